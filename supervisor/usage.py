"""Samples each component's CPU and memory, keeps the last minutes of it, and enforces memory ceilings."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

import psutil

from common.threads import Chore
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
    def __init__(
        self, keeper: KeeperClient, views: Callable[[], Mapping[str, View]], keep: Callable[[dict[str, float]], None]
    ) -> None:
        """`keep` gets each sample, by the name of its series."""
        self.latest: dict[str, Usage] = {}
        self._keeper, self._views, self._keep = keeper, views, keep
        self._recent: dict[str, deque[Usage]] = {}
        self._cpu_seconds: dict[int, float] = {}
        self._sampled_at = time.monotonic()
        self.chore = Chore("supervisor-usage", self._sample, SAMPLE_SECONDS)

    def recent(self, name: str) -> list[Usage]:
        return list(self._recent.get(name, ()))

    def free_memory(self, limit: int) -> float:
        """In bytes. In a container the machine's own figure is the host's, so what we use is taken from our `limit`."""
        ours = sum(usage.memory_mb for usage in self.latest.values()) * MB + psutil.Process().memory_info().rss
        machine = psutil.virtual_memory()
        return max(0.0, min(machine.available, limit - ours if limit < machine.total else limit))

    def _sample(self) -> None:
        self._keeper.nudge()
        views, members, now = self._views(), tree.tagged(self._keeper.owner), time.monotonic()
        latest, cpu_seconds = {}, {}
        for name, view in views.items():
            tag = view.process.job.tag if view.process and view.process.job else 0
            vitals = [tree.vitals(pid) for pid in members.get(tag, ())]
            cpu_seconds[tag] = sum(one.cpu_seconds for one in vitals)
            cpu = max(0, cpu_seconds[tag] - self._cpu_seconds.get(tag, 0)) / (now - self._sampled_at) * 100
            latest[name] = Usage(time.time(), cpu, sum(one.memory for one in vitals) / MB)
            _enforce_ceiling(view, latest[name].memory_mb)
        self._recent = {name: self._recent.get(name) or deque(maxlen=SAMPLES_KEPT) for name in views}
        for name, usage in latest.items():
            self._recent[name].append(usage)
        self.latest, self._cpu_seconds, self._sampled_at = latest, cpu_seconds, now
        running = {name: usage for name, usage in latest.items() if usage.memory_mb}
        cpu_series = {f"{name}/cpu": usage.cpu_percent for name, usage in running.items()}
        self._keep(cpu_series | {f"{name}/memory": usage.memory_mb for name, usage in running.items()})


def _enforce_ceiling(view: View, memory_mb: float) -> None:
    limit = view.unit.spec.memory_limit_mb
    if view.process and limit and memory_mb > limit:
        view.process.fail(
            f"It used {memory_mb:.0f} MB of memory, over its ceiling of {limit:g} MB. "
            "If it needs that much, raise memory_limit_mb."
        )
