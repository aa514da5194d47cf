"""Samples each component's CPU and memory, keeps the last minutes of it, and enforces memory ceilings."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

from common.units import MB
from supervisor.keeper import tree
from supervisor.keeper.client import KeeperClient
from supervisor.loop import View

SAMPLE_SECONDS = 2
SAMPLES_KEPT = 150


class Usage(NamedTuple):
    time: float  # seconds since the epoch
    cpu_percent: float  # of one core
    memory_mb: float


class UsageSampler:
    def __init__(self, keeper: KeeperClient, views: Callable[[], Mapping[str, View]]) -> None:
        self.latest: dict[str, Usage] = {}
        self._keeper = keeper
        self._views = views
        self._recent: dict[str, deque[Usage]] = {}
        self._cpu_seconds: dict[int, float] = {}
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="supervisor-usage", daemon=True)
        self._thread.start()

    def recent(self, name: str) -> list[Usage]:
        return list(self._recent.get(name, ()))

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _run(self) -> None:
        sampled_at = time.monotonic()
        while not self._closed.wait(SAMPLE_SECONDS):
            now = time.monotonic()
            self._keeper.nudge()
            self._sample(now - sampled_at)
            sampled_at = now

    def _sample(self, elapsed: float) -> None:
        views, members = self._views(), tree.tagged(self._keeper.owner)
        latest, cpu_seconds = {}, {}
        for name, view in views.items():
            tag = view.process.job.tag if view.process and view.process.job else 0
            vitals = [tree.vitals(pid) for pid in members.get(tag, ())]
            cpu_seconds[tag] = sum(one.cpu_seconds for one in vitals)
            cpu = max(0, cpu_seconds[tag] - self._cpu_seconds.get(tag, 0)) / elapsed * 100
            latest[name] = Usage(time.time(), cpu, sum(one.memory for one in vitals) / MB)
            _enforce_ceiling(view, latest[name].memory_mb)
        self._recent = {name: self._recent.get(name) or deque(maxlen=SAMPLES_KEPT) for name in views}
        for name, usage in latest.items():
            self._recent[name].append(usage)
        self.latest, self._cpu_seconds = latest, cpu_seconds


def _enforce_ceiling(view: View, memory_mb: float) -> None:
    limit = view.unit.spec.memory_limit_mb
    if view.process and limit and memory_mb > limit:
        view.process.fail(
            f"It used {memory_mb:.0f} MB of memory, over its ceiling of {limit:g} MB. "
            "If it needs that much, raise memory_limit_mb."
        )
