"""The one thread that computes. Models take turns on it, so together they never use more than the cores allowed."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Protocol, TypeVar

import psutil

from brain.errors import BrainError

T = TypeVar("T")

SLOW_STEP_FACTOR = 20  # a step that keeps using the CPU gets this many times the patience of one that does not
_IDLE_POLL_SECONDS = 0.25

_log = logging.getLogger(__name__)


class Stepper(Protocol):
    def has_work(self) -> bool: ...

    def step(self) -> None:
        """Do a little of the work. A failure must reach the requests concerned before it is raised."""


class StallWatch:
    """Tells slow from stuck: a slow load or a long prompt keeps using the CPU."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._cpu_seconds = 0.0
        self._last_busy = time.monotonic()

    def verdict(self, began: float | None, cpu_seconds: float) -> str | None:
        """`began` is when the work in hand last showed progress, or None if there is none."""
        now = time.monotonic()
        if cpu_seconds - self._cpu_seconds > 0.01 * max(now - self._last_busy, 1):
            self._last_busy, self._cpu_seconds = now, cpu_seconds
        elif began is None:
            self._last_busy = now
        if began is None:
            return None
        if (idle := now - max(began, self._last_busy)) > self._patience:
            return f"Inference has done nothing for {idle:.0f} s while a request waits."
        if now - began > SLOW_STEP_FACTOR * self._patience:
            return f"One step of inference has taken {now - began:.0f} s."
        return None


class InferenceThread:
    def __init__(self, stall_seconds: float, *, has_peers: bool) -> None:
        self._has_peers = has_peers
        self.steppers: list[Stepper] = []  # changed only by posted functions
        self.turn = asyncio.Lock()  # held by a request that is computed in several calls
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._began: float | None = None
        self._watch = StallWatch(stall_seconds)
        self._thread = threading.Thread(target=self._serve, name="inference", daemon=True)
        self._thread.start()

    def post(self, function: Callable[[], object]) -> None:
        self._inbox.put(function)

    async def call(self, function: Callable[[], T]) -> T:
        """Run a function between two steps."""
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except Exception as error:
                    future.set_exception(error)

        self.post(run)
        return await asyncio.wrap_future(future)

    async def repeat_while_idle(self, advance: Callable[[], bool]) -> None:
        """Call `advance` until it returns True, but only at moments when no model has a request."""

        def attempt() -> bool | None:
            return None if self._working() or self.turn.locked() else advance()

        while not (done := await self.call(attempt)):
            if done is None:
                await asyncio.sleep(_IDLE_POLL_SECONDS)

    def stall(self) -> str | None:
        if not self._thread.is_alive():
            return "The inference thread has ended."
        if self._has_peers:  # waiting for them takes no CPU here, and their heartbeats show that they live
            return self._watch.verdict(self._began, time.monotonic())
        own = [thread for thread in psutil.Process().threads() if thread.id == self._thread.native_id]
        cpu_seconds = own[0].user_time + own[0].system_time if own else time.process_time()
        return self._watch.verdict(self._began, cpu_seconds)

    def _working(self) -> list[Stepper]:
        return [stepper for stepper in self.steppers if stepper.has_work()]

    def _serve(self) -> None:
        """What has been posted and the steppers take turns. With nothing to do, it waits at the inbox."""
        while True:
            for _ in range(max(self._inbox.qsize(), 0 if self._working() else 1)):
                self._run(self._inbox.get())
            for stepper in self._working():
                self._run(stepper.step)

    def _run(self, step: Callable[[], object]) -> None:
        self._began = time.monotonic()
        try:
            step()
        except Exception:
            _log.exception("A step of inference failed")
        self._began = None


async def off_loop(function: Callable[[], T]) -> T:
    """Run on another thread, and see it end even if cancelled: it uses weights that may be freed afterwards."""
    work = asyncio.ensure_future(asyncio.to_thread(function))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.gather(work, return_exceptions=True)
        raise


def inference_failed(error: Exception) -> BrainError:
    return BrainError(500, f"Inference failed: {error}.", code="inference_failed")
