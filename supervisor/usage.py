"""Samples each component's CPU and memory, keeps a day of it, and enforces memory ceilings."""

import math
import threading
import time
from array import array
from collections.abc import Callable, Mapping
from typing import NamedTuple

from supervisor.keeper import tree
from supervisor.keeper.client import KeeperClient
from supervisor.loop import View

SAMPLE_SECONDS = 2
POINT_SECONDS = 30
POINTS_KEPT = 25 * 3600 // POINT_SECONDS


class Usage(NamedTuple):
    time: float  # seconds since the epoch
    cpu_percent: float  # of one core
    memory_mb: float


class _History:
    """Points of mean CPU and peak memory, packed, since a day of tuples for 100 services is 40 MB."""

    def __init__(self) -> None:
        self._numbers = array("d")
        self._open: list[Usage] = []

    def add(self, usage: Usage) -> None:
        self._open.append(usage)
        if len(self._open) * SAMPLE_SECONDS >= POINT_SECONDS:
            self._numbers.extend(_summary(self._open))
            self._open = []
            del self._numbers[: -3 * POINTS_KEPT]

    def points(self, until: float = math.inf) -> list[Usage]:
        numbers, latest = self._numbers[:], [usage for usage in self._open if usage.time <= until]
        closed = [Usage(*numbers[index : index + 3]) for index in range(0, len(numbers), 3) if numbers[index] <= until]
        return [*closed, _summary(latest)] if latest else closed


def _summary(samples: list[Usage]) -> Usage:
    mean_cpu = sum(sample.cpu_percent for sample in samples) / len(samples)
    return Usage(samples[-1].time, mean_cpu, max(sample.memory_mb for sample in samples))


class UsageSampler:
    def __init__(self, keeper: KeeperClient, views: Callable[[], Mapping[str, View]]) -> None:
        self.latest: dict[str, Usage] = {}
        self._keeper = keeper
        self._views = views
        self._histories: dict[str, _History] = {}
        self._cpu_seconds: dict[int, float] = {}
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="supervisor-usage", daemon=True)
        self._thread.start()

    def history(self, name: str, until: float = math.inf) -> list[Usage]:
        history = self._histories.get(name)
        return history.points(until) if history else []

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
            latest[name] = Usage(time.time(), cpu, sum(one.memory for one in vitals) / 2**20)
            _enforce_ceiling(view, latest[name].memory_mb)
        self._histories = {name: self._histories.get(name) or _History() for name in views}
        for name, usage in latest.items():
            self._histories[name].add(usage)
        self.latest, self._cpu_seconds = latest, cpu_seconds


def _enforce_ceiling(view: View, memory_mb: float) -> None:
    limit = view.unit.spec.memory_limit_mb
    if view.process and limit and memory_mb > limit:
        view.process.fail(
            f"It used {memory_mb:.0f} MB of memory, over its ceiling of {limit:g} MB. "
            "If it needs that much, raise memory_limit_mb."
        )
