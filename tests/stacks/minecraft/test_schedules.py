import threading
from datetime import UTC, datetime, timedelta

import pytest
from apscheduler.executors import base as executors
from apscheduler.schedulers import base as schedulers
from apscheduler.triggers import interval
from pydantic import ValidationError

from stacks.minecraft import scheduled_jobs, schedules
from stacks.minecraft.settings import Schedule
from stacks.minecraft.timing import cron_trigger, interval_seconds
from tests.support.waiting import wait_for

FRIDAY = datetime(2026, 10, 2, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)


@pytest.mark.parametrize(
    ("line", "days"),
    [
        ("0 4 * * 0", [4, 11, 18]),
        ("0 4 * * 7", [4, 11, 18]),
        ("0 4 * * 1-5", [5, 6, 7]),
        ("0 4 * * 5-7", [3, 4, 9]),
        ("0 4 * * FRI-SUN", [3, 4, 9]),
        ("0 4 * * */3", [3, 4, 7]),
        ("0 4 6 * 1", [5, 6, 12]),  # either the day or the weekday
        ("0 4 * * sat-mon", [3, 4, 5, 10]),
        ("0 4 * * 6-2/2,Thursday", [3, 5, 8, 10]),
        ("00 04 ? October Monday-Tuesday", [5, 6, 12]),
        ("0 4 */2 * 1", [5, 19, 9]),  # both, since the day begins with a star
        ("0 4 5/10 * *", [5, 15, 25]),
        ("0 4 last * *", [31, 30, 31]),
        ("0 4 L * *", [31, 30, 31]),
        ("0 4 * * 5L", [30, 27]),
        ("0 4 * * mon#2", [12, 9]),
        ("0\t4  1 jan-dec/6 *", [1, 1]),
        ("@Annually", [1, 1]),
        ("@weekly", [4, 11, 18]),
    ],
)
def test_weekdays_are_cron_s(line, days):
    trigger, now, fired = cron_trigger(line, "UTC"), FRIDAY, []
    for _ in days:
        now = trigger.get_next_fire_time(None, now + timedelta(seconds=1))
        fired.append(now.day)
    assert fired == days


def test_a_time_that_summer_time_skips_runs_when_the_clock_has_jumped():
    due = cron_trigger("30 2 * * *", "Europe/Berlin").get_next_fire_time(None, datetime(2027, 3, 27, 12, tzinfo=UTC))
    assert due == datetime(2027, 3, 28, 1, tzinfo=UTC)


def test_intervals():
    spelled = {"90": 90, "30m": 1800, "1h30m": 5400, "1.5 Hours": 5400, "2 days": 172_800}
    assert {text: interval_seconds(text) for text in spelled} == spelled


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ({}, "either `every`"),
        ({"every": "1 month"}, "no interval"),
        ({"every": "0s"}, "no interval"),
        ({"cron": "0 4 * *"}, "five cron fields"),
        ({"cron": "0 4 * * 8"}, "no weekday"),
        ({"cron": "61 4 * * *"}, "cannot read"),
        ({"cron": "0 4 30 2 *"}, "never comes"),
        ({"cron": "0 4 * * *", "timezone": "../Mars"}, "no time zone"),
        ({"every": "1h", "action": "command"}, "go together"),
        ({"every": "1h", "action": "command", "line": "say a\nstop"}, "pattern"),
    ],
)
def test_bad_schedules_are_explained(schedule, message):
    with pytest.raises(ValidationError, match=message):
        Schedule(**schedule)


class Clocked:
    """A scheduler whose wall clock can be set."""

    def __init__(self, monkeypatch):
        offset = self._offset = [timedelta()]

        class Wall(datetime):
            @classmethod
            def now(cls, tz=None):
                return (datetime.now(UTC) + offset[0]).astimezone(tz)

        for module in (schedules, schedulers, executors, interval):
            monkeypatch.setattr(module, "datetime", Wall)
        monkeypatch.setattr(schedules, "CLOCK_CHECK_SECONDS", 0.02)
        self.runs = []
        self.scheduler = schedules.Scheduler(lambda name, *_: self.runs.append(name))

    def set(self, now):
        self._offset[0] = now - datetime.now(UTC)

    def wait_until_next(self, name, expected):
        next_run = self.scheduler.next_run
        wait_for(lambda: abs(next_run(name) - expected) < HOUR / 6, what=lambda: next_run(name))

    def let_a_second_pass(self):
        ticks = self.runs.count("tick")
        wait_for(lambda: self.runs.count("tick") >= ticks + 2)


@pytest.fixture
def clocked(monkeypatch):
    clocked = Clocked(monkeypatch)
    yield clocked
    clocked.scheduler.close()


@pytest.mark.slow
def test_a_clock_change_brings_no_repeat_no_burst_and_no_stall(clocked):
    clocked.set(FRIDAY - HOUR / 2)
    clocked.scheduler.configure(
        {"cron": Schedule(cron="0 * * * *"), "hourly": Schedule(every="1h"), "tick": Schedule(every="1s")}
    )
    clocked.set(FRIDAY)
    wait_for(lambda: "cron" in clocked.runs)

    clocked.set(FRIDAY - HOUR)
    clocked.let_a_second_pass()
    clocked.wait_until_next("hourly", FRIDAY)
    clocked.set(FRIDAY - timedelta(seconds=0.5))
    clocked.let_a_second_pass()
    assert (clocked.runs.count("cron"), clocked.runs.count("hourly")) == (1, 0)

    clocked.set(FRIDAY + 10.5 * HOUR)
    clocked.wait_until_next("cron", FRIDAY + 11 * HOUR)
    clocked.let_a_second_pass()
    assert clocked.runs.count("cron") == 2
    assert clocked.runs.count("hourly") <= 1
    assert clocked.runs.count("tick") < 100


def test_the_hour_that_summer_time_repeats_runs_a_daily_job_once(clocked):
    first = datetime(2026, 10, 25, 0, 30, tzinfo=UTC)
    clocked.set(first - HOUR)
    clocked.scheduler.configure(
        {"daily": Schedule(cron="30 2 * * *", timezone="Europe/Berlin"), "tick": Schedule(every="1s")}
    )
    clocked.set(first)
    wait_for(lambda: "daily" in clocked.runs)
    clocked.set(first + HOUR)
    clocked.wait_until_next("daily", first + 25 * HOUR)
    clocked.let_a_second_pass()
    assert clocked.runs.count("daily") == 1


def test_an_unchanged_schedule_keeps_its_time(clocked):
    scheduler = clocked.scheduler
    scheduler.configure({"a": Schedule(every="1h"), "b": Schedule(every="1h")})
    due = scheduler.next_run("a")
    scheduler.configure({"a": Schedule(every="1h"), "b": Schedule(every="1h", enabled=False)})
    assert (scheduler.next_run("a"), scheduler.next_run("b")) == (due, None)


@pytest.mark.slow
def test_backups_and_commands_run(rig):
    rig.start(schedules={"copy": {"every": "1s"}, "hello": {"action": "command", "line": "/say hello", "every": "1s"}})
    rig.wait_for_log("[Server] hello")
    assert wait_for(rig.backups.listing)[0].manifest.reason == "scheduled"
    acts = {("schedule copy", "Asked for a backup."), ("schedule hello", "Console command: say")}
    wait_for(lambda: acts <= {(event.actor, event.text) for event in rig.supervisor.events.after()})


@pytest.mark.slow
def test_a_restart_counts_down(rig):
    pid = rig.start().status.pid
    scheduled_jobs.perform(
        rig.stack.live, rig.backups, "nightly", Schedule(action="restart", every="1d", countdown=2), threading.Event()
    )
    assert rig.wait("running", pid).last_failure is None
    log = rig.log()
    assert log.index("restarts in 2 seconds.") < log.index("restarts in 1 second.") < log.index("Stopping the server")


@pytest.mark.slow
def test_a_stopped_server_is_neither_started_nor_backed_up_again(rig):
    rig.start().supervisor.stop("minecraft")
    rig.wait("stopped")
    for action in ("restart", "backup", "backup"):
        scheduled_jobs.perform(
            rig.stack.live, rig.backups, "each", Schedule(action=action, every="1d", countdown=0), threading.Event()
        )
    assert (rig.status.wanted, len(rig.backups.listing())) == (False, 1)


@pytest.mark.slow
def test_pausing_changing_or_removing_a_schedule_ends_its_countdown(rig):
    restart = {"action": "restart", "every": "1s", "countdown": 3600}
    pid = rig.start().status.pid
    for count, after in enumerate(({**restart, "enabled": False}, {**restart, "every": "1d"}, None), 1):
        rig.configure(schedules={f"nightly{count}": restart})
        wait_for(lambda count=count: rig.log().count("restarts in 60 minutes.") == count, what=rig.log)
        rig.configure(schedules=after and {f"nightly{count}": after})
        wait_for(lambda count=count: rig.log().count("The restart is called off.") == count, what=rig.log)
    assert (rig.status.state, rig.status.pid) == ("running", pid)
