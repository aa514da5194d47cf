"""Run the schedules through APScheduler, whatever the wall clock does."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from stacks.minecraft import timing
from stacks.minecraft.settings import Schedule

CLOCK_CHECK_SECONDS = 20.0
_CLOCK_STEP_SECONDS = 5

# It warns of each run that it skips because the last is still going, which is what we want it to do.
logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)


class Scheduler:
    def __init__(self, run: Callable[[str, Schedule, threading.Event], None]) -> None:
        """The event that `run` gets is set once that schedule is paused, changed or removed."""
        self._run = run
        self._schedules: dict[str, Schedule] = {}
        self._interval_began: dict[str, float] = {}  # on the monotonic clock
        self._withdrawn: dict[str, threading.Event] = {}
        self._changing = threading.Lock()
        self._closed = threading.Event()
        # However many runs were missed, and however long ago, one is made up.
        self._jobs = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})

    def configure(self, schedules: Mapping[str, Schedule]) -> None:
        """A schedule that has not changed keeps its next time."""
        wanted = {name: schedule for name, schedule in schedules.items() if schedule.enabled}
        with self._changing:
            if wanted and not self._jobs.running:
                self._jobs.start()
                threading.Thread(target=self._follow_clock, name="schedule clock", daemon=True).start()
            for name, schedule in self._schedules.items():
                if wanted.get(name) != schedule:
                    self._withdrawn.pop(name).set()
                    if self._jobs.get_job(name):
                        self._jobs.remove_job(name)
            for name, schedule in wanted.items():
                if self._schedules.get(name) != schedule:
                    self._add(name, schedule)
            self._schedules = wanted

    def next_run(self, name: str) -> datetime | None:
        job = self._jobs.get_job(name)
        return job.next_run_time if job else None

    def close(self) -> None:
        self._closed.set()
        self.configure({})
        if self._jobs.running:
            self._jobs.shutdown(wait=False)

    def _add(self, name: str, schedule: Schedule) -> None:
        if schedule.every:
            trigger = IntervalTrigger(seconds=timing.interval_seconds(schedule.every), timezone=UTC)
        else:
            trigger = timing.cron_trigger(schedule.cron or "", schedule.timezone)
        self._interval_began[name] = time.monotonic()
        self._withdrawn[name] = threading.Event()
        self._jobs.add_job(self._fire, trigger, (name, schedule, self._withdrawn[name]), id=name)

    def _fire(self, name: str, schedule: Schedule, withdrawn: threading.Event) -> None:
        self._interval_began[name] = time.monotonic()
        self._run(name, schedule, withdrawn)

    def _follow_clock(self) -> None:
        offset = _clock_offset()
        while not self._closed.wait(CLOCK_CHECK_SECONDS):
            before, offset = offset, _clock_offset()
            if abs(offset - before) > _CLOCK_STEP_SECONDS:
                self._clock_stepped()

    def _clock_stepped(self) -> None:
        """APScheduler keeps wall-clock times, so setting the clock back would put off every interval as long."""
        with self._changing:
            for name, schedule in self._schedules.items():
                if schedule.every:
                    left = timing.interval_seconds(schedule.every) - (time.monotonic() - self._interval_began[name])
                    self._jobs.modify_job(name, next_run_time=datetime.now(UTC) + timedelta(seconds=max(left, 0)))
            self._jobs.wakeup()


def _clock_offset() -> float:
    return datetime.now(UTC).timestamp() - time.monotonic()
