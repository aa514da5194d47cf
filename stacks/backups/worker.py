"""The one thread that owns the backups. It runs jobs in turn, and between them the routine work."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any, TypeVar

from stacks.backups.server import Busy
from storage.errors import BackupError, explain
from supervisor.spec import Preparation

TICK_SECONDS = 0.25
SETTLE_SECONDS = 900  # how long a job waits for a server that is starting or stopping

_T = TypeVar("_T")
_logger = logging.getLogger(__name__)


class Unwanted(Exception):
    """Nobody waits for the job any more."""


@dataclass
class _Job:
    work: Callable[[], Any]
    future: Future[Any] = field(default_factory=Future)
    asked_at: float = field(default_factory=time.monotonic)
    wanted: bool = True


class Worker:
    def __init__(self, routine: Callable[[], None]) -> None:
        self.activity = ""  # what the present job is doing
        self._routine = routine
        self._jobs: list[_Job] = []
        self._job: _Job | None = None
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="backups", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[], _T]) -> Future[_T]:
        """Work that raises Busy is tried again, and lets later jobs pass: the server's start may be waiting for one."""
        return self._add(work).future

    def run_for(self, preparation: Preparation, work: Callable[[], _T]) -> _T:
        """For the server's start, which may be called off at any time."""
        job = self._add(work)
        try:
            while not wait([job.future], 0.05).done:
                preparation.progress(self.activity or "Waiting for a backup to end")
        finally:
            job.wanted = False
        result: _T = job.future.result()
        return result

    def progress(self, text: str) -> None:
        if job := self._job:
            if not job.wanted:
                raise Unwanted
            self.activity = text

    def wake(self) -> None:
        self._wake.set()

    def close(self) -> None:
        """The present job runs to its end, and no other begins."""
        self._closing.set()
        self._wake.set()
        self._thread.join()
        while self._jobs:
            self._jobs.pop().future.set_exception(BackupError("The panel is shutting down."))

    def _add(self, work: Callable[[], Any]) -> _Job:
        if self._closing.is_set():
            raise BackupError("The panel is shutting down.")
        self._jobs.append(job := _Job(work))
        self._wake.set()
        return job

    def _run(self) -> None:
        while not self._closing.is_set():
            self._wake.clear()
            for job in self._jobs.copy():
                if not self._closing.is_set() and self._try(job):
                    self._jobs.remove(job)
            try:
                self._routine()
            except Exception:  # a fault of ours must not end the backups
                _logger.exception("The routine work of the backups failed.")
            self._wake.wait(TICK_SECONDS)

    def _try(self, job: _Job) -> bool:
        self._job, result, failure = job, None, None
        try:
            self.progress("Working")
            if not job.future.running():
                job.future.set_running_or_notify_cancel()
            result = job.work()
        except Exception as error:
            if isinstance(error, Busy) and time.monotonic() - job.asked_at < SETTLE_SECONDS:
                self._job, self.activity = None, "Waiting for the server to finish starting or stopping"
                return False
            failure = BackupError(explain(error)) if isinstance(error, OSError) else error
        self._job, self.activity = None, ""
        job.future.set_exception(failure) if failure else job.future.set_result(result)
        return True
