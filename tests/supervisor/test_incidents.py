import os
import signal
import sqlite3
import time
from unittest.mock import Mock

from common.backoff import Backoff
from supervisor.events import Event
from supervisor.history.database import Database
from supervisor.incidents import FIRST_STEPS, LAST_STEPS, RELAPSE_SECONDS, IncidentTracker, Trouble
from supervisor.spec import Component, Launch
from tests.supervisor.children import NEVER_AGAIN, child, reach
from tests.support.waiting import wait_for

ALWAYS_STEADY = Backoff(steady=0)


def incidents(supervisor, *arguments, **options):
    supervisor.history.flush()
    return supervisor.history.incidents(*arguments, **options)


def test_a_crash_and_all_that_followed_are_one_record(supervisor):
    supervisor.record("supervisor", "The heap was lowered.", actor="alex", kind="settings")
    server = child("server", "import time; print('last words'); time.sleep(600)", backoff=ALWAYS_STEADY)
    supervisor.apply([server, child("gate", needs=("server",)), child("bot", needs=("gate",)), child("other")])
    bot = reach(supervisor, "bot", "running").pid
    wait_for(lambda: any(point.memory_mb for point in supervisor.usage.recent("server")) and supervisor.log("server"))
    os.kill(supervisor.status("server").pid, signal.SIGKILL)
    reach(supervisor, "bot", "running", bot)
    assert supervisor.answers()
    (incident,) = incidents(supervisor)
    assert (incident.component, incident.kind, incident.count) == ("server", "crash", 1)
    assert (incident.cause, incident.last_lines) == ("It was killed by SIGKILL (signal 9).", ["last words"])
    assert incident.affected == ["gate", "bot"]
    assert incident.ended == incident.steps[-1]["time"] > incident.started
    assert (incident.steps[-1]["component"], incident.steps[-1]["state"]) == ("bot", "running")
    assert incident.usage[-1]["memory_mb"] > 0
    assert (incident.settings_change["text"], incident.settings_change["actor"]) == ("The heap was lowered.", "alex")
    assert incidents(supervisor, "LAST sigkill") == incidents(supervisor, component="bot") == [incident]
    assert incidents(supervisor, "absent") == incidents(supervisor, component="other") == []


def test_a_crash_loop_is_one_incident_whose_last_lines_outlast_a_stop(supervisor):
    supervisor.apply(
        [child("a", "print('no licence'); raise SystemExit(3)", ready="watcher", backoff=Backoff(0.001, maximum=0.001))]
    )
    wait_for(lambda: supervisor.status("a").restarts > 20, 60)
    assert incidents(supervisor)[0].ended is None
    supervisor.stop("a")
    status = reach(supervisor, "a", "stopped")
    assert supervisor.answers()
    (incident,) = incidents(supervisor)
    assert incident.count in (status.restarts, status.restarts + 1)
    assert (incident.outcome, len(incident.steps)) == ("Stopped by the operator.", FIRST_STEPS + LAST_STEPS)
    assert incident.last_lines == list(status.last_failure.last_lines) == ["no licence"]


def test_a_blocked_start_is_an_incident_until_it_is_removed_and_a_plain_stop_is_none(supervisor):
    supervisor.apply([Component("a", "services", Launch(["no-such-program"])), child("b")])
    reach(supervisor, "b", "running")
    supervisor.restart("b")
    supervisor.stop("b")
    reach(supervisor, "a", "blocked")
    reach(supervisor, "b", "stopped")
    assert [(one.kind, one.ended) for one in incidents(supervisor)] == [("blocked", None)]
    supervisor.apply([])
    assert "removed" in incidents(supervisor)[0].outcome


def test_an_alert_links_to_its_incident(supervisor, monkeypatch):
    sent = []
    monkeypatch.setattr(supervisor.alerts, "send", lambda *alert: sent.append(alert[2]))
    supervisor.apply([child("a", "", backoff=NEVER_AGAIN)])
    assert wait_for(lambda: sent)[0].endswith(f"\nhttps://panel.example/?incident={incidents(supervisor)[0].id}")


class Story:
    def __init__(self):
        self.tracker = IncidentTracker(lambda name: ["server"] if name == "bot" else [])

    def crash(self, name, when, steady=True, cause="It crashed."):
        self.tracker.observe(Event(0, when, name, cause, "backoff"), Trouble(cause, was_steady=steady))

    def run(self, name, when):
        self.tracker.observe(Event(0, when, name, "Running.", "running"))

    def told(self):
        return [(one.component, one.count, one.affected, one.ended) for one in self.tracker.changed.values()]


def test_a_dependent_that_dies_just_before_its_server_is_part_of_the_server_s_incident():
    story = Story()
    story.crash("bot", 100)
    story.crash("server", 100.5)
    story.run("server", 110)
    story.run("bot", 112)
    assert (story.told(), story.tracker.withdrawn) == ([("server", 1, ["bot"], 112)], {100_000_000})
    story.crash("bot", 200)
    assert story.told()[1:] == [("bot", 1, [], None)]


def test_a_loop_with_steady_running_between_its_crashes_stops_making_incidents():
    story = Story()
    for when in range(0, 6000, 60):
        story.crash("server", when, cause=f"Crash at {when}.")
        story.run("server", when + 5)
    story.crash("server", 6000 + RELAPSE_SECONDS)
    assert [count for _, count, _, _ in story.told()] == [1, 99, 1]
    loop = story.tracker.changed[60_000_000]
    assert (loop.cause, loop.latest_cause) == ("Crash at 60.", "Crash at 5940.")


def test_an_incident_that_joins_its_server_s_stays_joined_after_a_failed_write(supervisor, monkeypatch):
    def crash(name):
        supervisor.history.observe(Event(0, when, name, "It crashed.", "backoff"), Trouble("It crashed."))

    supervisor.apply([child("server", autostart=False), child("bot", autostart=False, needs=("server",))])
    when = time.time()
    crash("bot")
    assert [one.component for one in incidents(supervisor)] == ["bot"]
    with monkeypatch.context() as patch:
        patch.setattr(Database, "write", Mock(side_effect=sqlite3.OperationalError("database or disk is full")))
        when += 0.5
        crash("server")
        supervisor.history.flush()
    assert [(one.component, one.affected) for one in incidents(supervisor)] == [("server", ["bot"])]
