"""What the history records beside each component's CPU and memory, and the warnings that follow from it."""

import contextlib
import shutil
import threading
import time
from collections.abc import Callable, Mapping

from brain.usage import Usage
from common.threads import Chore
from common.units import HOUR, MB
from panel.forecast import Trend
from stacks.context import Context, Notice
from supervisor.core import SELF
from supervisor.usage import SAMPLE_SECONDS

DISK_HOURS, MEMORY_HOURS = 6, 1  # warn when it will run out sooner than this
LOW_DISK_MB = 200
LOW_TICK_RATE, LOW_TICK_SECONDS = 15, 180


class Series:
    def __init__(self, context: Context, brain: Usage, clock: Callable[[], float] = time.monotonic) -> None:
        self.notices: list[Notice] = []
        self._context = context
        self._brain = brain
        self._clock = clock
        self._brain_totals = (clock(), 0, 0, 0.0)  # when, tokens, answers and their seconds
        self._disk, self._memory = Trend(), Trend()
        self._tick_rates: dict[str, Trend] = {}
        self._told_at: dict[str, float] = {}
        self._chore = Chore("history-series", self._record, SAMPLE_SECONDS)
        self._spending = threading.Lock()
        self._spent: dict[str, tuple[int, float]] = {}  # by caller, since the panel started
        self._spent_before, self._minute_began = self._spent, 0.0

    def start(self) -> None:
        self._chore.start()

    def close(self) -> None:
        self._chore.close()
        self.record_spending()

    def record_spending(self, *, end_minute: bool = False) -> None:
        """The history has a row for each caller and minute. A report ends the minute, so that the next one is exact."""
        with self._spending:
            now, tallies = time.time(), self._brain.tallies()["caller"]
            spent = {name: (one.tokens["prompt"] + one.tokens["completion"], one.cost) for name, one in tallies.items()}
            if self._spent == self._spent_before:
                self._minute_began = now
            for name, (tokens, cost) in spent.items() - self._spent.items():
                old_tokens, old_cost = self._spent_before.get(name, (0, 0))
                if tokens > old_tokens:
                    history = self._context.supervisor.history
                    history.add_spending(self._minute_began, name, tokens - old_tokens, cost - old_cost)
            if end_minute or now - self._minute_began >= 60:
                self._spent_before = spent
            self._spent = spent

    def sample(self) -> dict[str, float]:
        values = {**self._of_machine(), **self._of_game(), **self._of_brain()}
        self.watch(values)
        return values

    def watch(self, values: Mapping[str, float]) -> None:
        now, found = self._clock(), {}
        if (free := values.get("disk")) is not None:
            self._disk.add(now, free)
            fix = "Delete backups or unused models, or give the machine more disk."
            if (left := self._disk.seconds_left()) is not None and left < DISK_HOURS * HOUR:
                found["disk"] = Notice(SELF, f"At this rate the disk will be full in {_roughly(left)}. {fix}")
            elif free < LOW_DISK_MB:
                found["disk"] = Notice(SELF, f"The disk has only {free:.0f} MB free. {fix}")
        self._memory.add(now, values["memory"])
        if (left := self._memory.seconds_left()) is not None and left < MEMORY_HOURS * HOUR:
            fix = "The History tab shows which component is growing. Restart it, or give it a memory_limit_mb."
            found["memory"] = Notice(SELF, f"At this rate the memory will run out in {_roughly(left)}. {fix}")
        rates = {key.removesuffix("/tick_rate"): rate for key, rate in values.items() if key.endswith("/tick_rate")}
        self._tick_rates = {name: self._tick_rates.get(name) or Trend(LOW_TICK_SECONDS) for name in rates}
        for name, trend in self._tick_rates.items():
            trend.add(now, rates[name])
            if (rate := trend.median()) is not None and rate < LOW_TICK_RATE:
                fix = "Run fewer bots, lower view-distance, or probe it to see where it spends its time."
                found["ticks"] = Notice(name, f"It has run at {rate:.0f} of 20 ticks a second for minutes. {fix}")
        self.notices = list(found.values())
        for subject, notice in found.items():
            if now - self._told_at.get(subject, float("-inf")) >= DISK_HOURS * HOUR:
                self._told_at[subject] = now
                self._context.supervisor.record(notice.component, notice.text, alert=True)

    def _record(self) -> None:
        self._context.supervisor.history.add_samples(self.sample())
        self.record_spending()

    def _of_machine(self) -> dict[str, float]:
        """Free MB."""
        values = {"memory": self._context.supervisor.usage.free_memory(self._context.memory_limit) / MB}
        with contextlib.suppress(OSError):
            values["disk"] = shutil.disk_usage(self._context.data).free / MB
        return values

    def _of_game(self) -> dict[str, float]:
        values: dict[str, float] = {}
        for name, status in self._context.supervisor.statuses().items():
            if status.state.is_up and isinstance(players := status.published.get("players"), list):
                values[f"{name}/players"] = status.published.get("online", len(players))
            if status.state.is_up and (rate := status.published.get("tick_rate")) is not None:
                values[f"{name}/tick_rate"] = rate
        return values

    def _of_brain(self) -> dict[str, float]:
        tallies = self._brain.tallies()["caller"].values()
        tokens = sum(tally.tokens["prompt"] + tally.tokens["completion"] for tally in tallies)
        answers, seconds = sum(sum(one.latency.counts) for one in tallies), sum(one.latency.total for one in tallies)
        (then, old_tokens, old_answers, old_seconds), now = self._brain_totals, self._clock()
        self._brain_totals = (now, tokens, answers, seconds)
        values = {"tokens": max(0, tokens - old_tokens) * 60 / (now - then)} if tallies and now > then else {}
        if answers > old_answers:
            values["latency"] = (seconds - old_seconds) / (answers - old_answers)
        return values


def _roughly(seconds: float) -> str:
    return f"about {seconds / HOUR:.0f} hours" if seconds > 1.5 * HOUR else f"about {max(2, seconds / 60):.0f} minutes"
