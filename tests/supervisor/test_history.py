import contextlib
import gzip
import os
import re
import shutil
import signal
import sqlite3
import threading
import time

import pytest

from common.units import DAY, HOUR, MB
from supervisor.core import Supervisor
from supervisor.events import key_of
from supervisor.history import database as limits
from supervisor.history.database import Database
from supervisor.history.days import DayFiles
from supervisor.history.queries import MAX_POINTS, Queries, row_of
from supervisor.incidents import Incident
from tests.supervisor.children import NEVER_AGAIN, child, reach
from tests.support.waiting import wait_for

NOW = time.time()
MIDNIGHT = NOW // DAY * DAY


@pytest.fixture
def database(tmp_path):
    database = Database(tmp_path / "history.sqlite")
    database.prepare()
    return database


@contextlib.contextmanager
def running(data):
    with contextlib.closing(Supervisor(data, os.environ)) as supervisor:
        yield supervisor


def event(when, text, component="a", kind="note"):
    return key_of(when), component, kind, None, None, text


def test_events_are_searched_filtered_and_paged(database):
    texts = ["java.lang.OutOfMemoryError: heap", "Port 25565 is in use", "Zoë was kicked", 'He said "no" OR left']
    database.write(
        {"events": [event(NOW + n, texts[n % 4], "ab"[n % 2], ["note", "action"][n > 7]) for n in range(12)]}
    )
    search = Queries(database).events

    def found(*arguments, **options):
        return [round(one.time - NOW) for one in search(*arguments, **options)]

    assert found("outofmemory") == found("HEAP java.lang") == [8, 4, 0]
    assert found("zoe") == found("ZOË kick") == [10, 6, 2]
    assert found('"no" OR') == found("said -") == [11, 7, 3]
    assert found("port", "b", "action") == [9]
    assert found("port", "a") == found("%") == found("NEAR( \0 \ud800") == found(component="a OR b") == []
    assert found(component="b", since=NOW + 6.5) == [11, 9, 7]
    assert found(limit=2, before=search(limit=3)[-1].id) == [8, 7]


def test_the_time_that_the_panel_was_down_is_a_gap_and_not_drawn_as_running(database):
    noon = MIDNIGHT - 12 * HOUR
    sessions = [(noon, noon + 600, ""), (noon + 300, noon + 500, "stopped"), (noon + 1800, noon + 3600, "stopped")]
    database.write(
        {
            "sessions": [(key_of(start), key_of(end), ending) for start, end, ending in sessions],
            "states": [("a", key_of(noon), "running"), ("a", key_of(noon + 1800), "running")],
            "uptime": [(key_of(noon), "a", 600, 0, 0), (key_of(noon + 1800), "a", 1800, 0, 0)],
            "incidents": [row_of(Incident(key_of(noon + 60), "b", "blocked", noon + 60, "No Java."), noon + 60)],
        }
    )
    history = Queries(database)
    spans = history.timeline("a", noon - 600, noon + 3600)
    assert [(span.start - noon, span.end - noon) for span in spans] == [(0, 600), (1800, 3600)]
    gap, left_open = history.incidents()
    assert (gap.kind, gap.started - noon, gap.ended - noon, "killed" in gap.cause) == ("gap", 600, 1800, True)
    assert (left_open.ended, left_open.outcome) == (gap.started, "The panel went down before it was over.")
    (day,) = history.uptime(90)["a"]
    assert (day["up_seconds"], day["panel_down_seconds"], day["uptime_percent"]) == (2400, 1200, 66.667)


def test_a_sleep_and_a_shutdown_are_gaps_and_uptime_leaves_them_out(tmp_path, monkeypatch):
    clock, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: clock() - NOW + MIDNIGHT + ahead[0])
    with running(tmp_path) as supervisor:
        supervisor.apply([child("a"), child("idle", autostart=False)])
        reach(supervisor, "a", "running")
        supervisor.answers()  # by then the history has heard of it
        ahead[0] += 1
        supervisor.history.flush()
        ahead[0] += HOUR
        supervisor.history.flush()
    ahead[0] += HOUR
    with running(tmp_path) as supervisor:
        supervisor.history.flush()
        shutdown, sleep = supervisor.history.incidents()
        uptime = supervisor.history.uptime(1)
    assert ("shut down" in shutdown.cause, "asleep" in sleep.cause) == (True, True)
    assert 0 < uptime["a"][0]["up_seconds"] < 600
    assert uptime["a"][0]["panel_down_seconds"] == pytest.approx(2 * HOUR, abs=120)
    assert uptime["idle"][0]["uptime_percent"] is None


def test_a_search_in_the_middle_of_an_outage_finds_it(database):
    spans = {"over": (-9, -8), "during": (-7, -2), "open": (-6, None), "later": (-1, -0.5)}
    incidents = [
        Incident(key_of(NOW + start * HOUR), name, "crash", NOW + start * HOUR, "Why.", end and NOW + end * HOUR)
        for name, (start, end) in spans.items()
    ]
    database.write({"incidents": [row_of(one, one.ended or one.started) for one in incidents]})
    found = Queries(database).incidents(since=NOW - 5 * HOUR, before=key_of(NOW - 4 * HOUR))
    assert [one.component for one in found] == ["open", "during"]
    assert Queries(database).incident(key_of(NOW - 5 * HOUR)) is None


def test_only_a_failure_counts_against_uptime(supervisor):
    def lost():
        supervisor.history.flush()
        return sum(day["down_seconds"] for day in supervisor.history.uptime(2)["a"])

    slow = "import time; time.sleep(0.2); print('up', flush=True); time.sleep(600)"
    supervisor.apply([child("a", slow, ready=re.compile("up"))])
    pid = reach(supervisor, "a", "running").pid
    supervisor.restart("a")
    wait_for(lambda: supervisor.status("a").pid != pid and supervisor.status("a").state == "running")
    assert lost() == 0
    os.kill(pid := supervisor.status("a").pid, signal.SIGKILL)
    wait_for(lambda: supervisor.status("a").pid != pid and supervisor.status("a").state == "running")
    assert lost() >= 0.19


def test_usage_and_further_series_are_sampled(supervisor):
    supervisor.history.add_samples({"players": 3})
    supervisor.apply([child("a")])

    def points(name):
        supervisor.history.flush()
        return supervisor.history.series(name, time.time() - HOUR, time.time())[0]

    assert wait_for(lambda: points("players"))[0][1:] == (3, 3)
    assert wait_for(lambda: points("a/memory"))[0].peak > 1


def test_a_long_window_is_thinned_and_keeps_its_peak(database):
    hours = [MIDNIGHT - n * HOUR for n in range(2000)]
    states = [("a", key_of(NOW - n * 600), ["running", "backoff"][n % 2]) for n in range(5000)]
    samples = [("a/cpu", HOUR, key_of(at), 10, 10, 99 if at == hours[777] else 1) for at in hours]
    database.write({"samples": samples, "states": states})
    points, _ = Queries(database).series("a/cpu", NOW - 90 * DAY, NOW)
    assert (len(points) <= MAX_POINTS, max(point.peak for point in points), points[0].mean) == (True, 99, 1)
    assert 100 < len(Queries(database).timeline("a", NOW - 90 * DAY, NOW)) <= 2 * MAX_POINTS


def test_a_short_state_does_not_hide_the_one_that_lasted(database):
    changes = [(-60, "starting"), (-59.9, "running")]
    database.write({"states": [("a", key_of(MIDNIGHT + when), state) for when, state in changes]})
    spans = Queries(database).timeline("a", MIDNIGHT - DAY, MIDNIGHT)
    assert (spans[-1].state, round(spans[-1].end - spans[-1].start)) == ("running", 60)


def test_history_is_bounded_by_age_count_and_size(database, monkeypatch):
    search = Queries(database).events
    database.write({"events": [event(NOW - 92 * DAY, "ancient"), event(NOW - 89 * DAY, "old"), event(NOW - 1, "new")]})
    database.prune(NOW)
    assert ([one.text for one in search()], search("ancient")) == (["new", "old"], [])
    monkeypatch.setattr(limits, "MAX_EVENTS", 1)
    database.prune(NOW)
    assert [one.text for one in search()] == ["new"]
    monkeypatch.setattr(limits, "MAX_EVENTS", 10**6)
    monkeypatch.setattr(limits, "MAX_BYTES", 2 * MB)
    for batch in range(40):
        database.write(
            {"events": [event(NOW + batch * 50 + n, f"n{batch} {os.urandom(400).hex()}") for n in range(50)]}
        )
        database.prune(NOW)
        assert database.path.stat().st_size <= 2 * MB
    assert (len(search("n39")), search("n0")) == (50, [])


def test_the_files_of_a_killed_panel_give_its_incidents_to_another_however_late_they_arrive(tmp_path):
    with running(tmp_path / "old") as old:
        old.apply([child("a", "print('For cheese, enter the code XK42QP')", backoff=NEVER_AGAIN)])
        reach(old, "a", "backoff")
        wait_for(lambda: old.history.flush() or old.history.incidents())
        shutil.copytree(tmp_path / "old/history", tmp_path / "stored")
    with running(tmp_path / "new") as new:
        new.record("a", "After the wipe.")
        new.history.flush()
        shutil.copytree(tmp_path / "stored", tmp_path / "new/history", dirs_exist_ok=True)
        (incident,) = wait_for(lambda: new.history.flush() or new.history.incidents("cheese"))
    assert "code 0" in incident.cause
    assert new.history.incidents("xk42") == new.history.events("xk42") == []
    files = list((tmp_path / "new/history").iterdir())
    assert len(files) == len({file.name[:10] for file in files})
    whole = b"".join(gzip.decompress(file.read_bytes()) for file in files)
    assert (b"After the wipe" in whole, b"cheese" in whole, b"XK42QP" in whole) == (True, True, False)


def test_days_that_cannot_be_read_are_left_alone_and_old_ones_expire(database, tmp_path):
    today, folder, troubles = time.strftime("%Y-%m-%d", time.gmtime()), tmp_path / "history", []
    contents = [b"torn", gzip.compress(b'{"format": 9}'), gzip.compress(b'{"format": 1, "samples": [[]]}')]
    unreadable = {f"{today}-{n:016}.json.gz": data for n, data in enumerate(contents)}
    folder.mkdir()
    for name, data in {**unreadable, "notes.txt": b"", f"2001-01-01-{0:016}.json.gz": b""}.items():
        (folder / name).write_bytes(data)
    database.write({"events": [event(time.time(), "new")]})
    files = DayFiles(database, folder, troubles.append)
    assert files.merge() and files.merge()
    files.save({}, whole=True)
    left = {file.name for file in folder.iterdir()}
    assert (len(troubles), len(left), left > {*unreadable, "notes.txt"}) == (3, 5, True)


def test_a_damaged_database_is_set_aside_and_filled_again(tmp_path):
    with running(tmp_path) as supervisor:
        supervisor.record("a", "Before the damage.")
    supervisor.history.database.path.write_bytes(b"not a database" * 1000)
    with running(tmp_path) as supervisor:
        wait_for(lambda: supervisor.history.flush() or supervisor.history.events("set aside"))
        assert supervisor.history.events("before the damage")
    assert (tmp_path / "state" / "history.sqlite.damaged").exists()


def test_a_later_release_s_database_is_left_untouched(tmp_path):
    (tmp_path / "state").mkdir()
    with contextlib.closing(sqlite3.connect(file := tmp_path / "state" / "history.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 9")
    before = file.read_bytes()
    with running(tmp_path) as supervisor:
        assert "Upgrade Craftdeck" in wait_for(lambda: supervisor.history.trouble)
        assert supervisor.history.incidents() == []
    assert file.read_bytes() == before


def test_a_stuck_or_full_disk_delays_no_restart_and_loses_no_incident(supervisor, monkeypatch):
    entered, release = threading.Event(), threading.Event()

    def stuck(*_):
        entered.set()
        release.wait()
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Database, "write", stuck)
        supervisor.record("a", "Something to write.")
        assert entered.wait(60)
        supervisor.apply([child("a", "")])
        wait_for(lambda: supervisor.status("a").restarts > 2)
        supervisor.stop("a")
        release.set()
        supervisor.history.flush()
        assert "disk is full" in supervisor.history.trouble
    supervisor.history.flush()
    assert (supervisor.history.trouble, supervisor.history.incidents()[0].count > 2) == (None, True)
    assert supervisor.history.events("something to write")
