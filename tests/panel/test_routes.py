import os
import signal
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.panel.services import ECHO
from tests.support.panel import NO_GAME, Panel
from tests.support.waiting import free_port, wait_for

pytestmark = pytest.mark.slow


def test_health_is_open_and_holds_only_the_promised_fields(guarded):
    health = guarded.get("/health", headers={}).json()
    assert health.pop("supervisor_last_check") > 0
    assert health.pop("supervisor_recoveries") >= 0
    assert health.pop("supervisor_last_action").split(": ")[0] in ("echo", "follower", "broken")
    assert health == {
        "status": "ok",
        "mode": "server-only",
        "server_only": True,
        "ready": False,
        "loading": False,
        "backend": "cpu-only",
        "n_gpu_layers": 0,
        "local_models": False,
    }


def test_health_can_stand_for_the_brains_readiness(guarded):
    assert guarded.get("/health?ready=1", headers={}).status_code == 503


def test_status_events_and_metrics_tell_of_a_crash(guarded):
    before, seen = guarded.status("echo"), guarded.get("/events").json()["events"][-1]["id"]
    os.kill(before["pid"], signal.SIGKILL)
    after = guarded.wait_for_state("echo", "running", other_than_pid=before["pid"])
    assert (after["restarts"], after["retry_in_seconds"]) == (before["restarts"] + 1, None)
    assert {"components", "brain", "host"} <= guarded.get("/status").json().keys()
    events = guarded.get("/events", params={"after": seen}).json()["events"]
    assert (events[0]["id"], events[0]["state"], "SIGKILL" in events[0]["text"]) == (seen + 1, "backoff", True)
    samples = [
        sample for family in text_string_to_metric_families(guarded.get("/metrics").text) for sample in family.samples
    ]
    assert ("craftdeck_component_restarts_total", {"component": "echo"}, after["restarts"]) in [
        one[:3] for one in samples
    ]


def test_console_log_and_probe(guarded):
    assert guarded.post("/echo/console", data='{"line": "a Needle, api-key-1"}').status_code == 202
    found = wait_for(lambda: guarded.get("/echo/log", params={"find": "needle"}).json()["log"])
    assert found == "heard a Needle, ********"
    assert found in guarded.get("/echo/log.txt").text
    assert guarded.get("/follower/probe?seconds=1").json()["verdict"] == "idle"


def test_a_stack_stops_and_starts_as_one(guarded):
    assert guarded.post("/stacks/services/stop").status_code == 202
    guarded.wait_for_state("echo", "stopped")
    guarded.post("/stacks/services/start")
    guarded.wait_for_state("follower", "running")
    assert "no-such-program was not found" in guarded.wait_for_state("broken", "blocked")["detail"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "message"),
    [
        ("GET", "/ecko/status", None, 404, "echo, follower, broken"),
        ("POST", "/echo/explode", None, 404, "start, stop, restart, kill"),
        ("POST", "/stacks/things/stop", None, 404, "minecraft, relays"),
        ("GET", "/echo/probe?seconds=31", None, 422, "30"),
        ("GET", "/echo/log?lines=-1", None, 422, "lines"),
        ("POST", "/echo/console", {"line": "a\nstop"}, 400, "line break"),
        ("POST", "/echo/console", {"line": "a" * 5000}, 400, "4096"),
        ("POST", "/echo/console", {"line": "a" * (5 << 20)}, 413, "4 MB"),
        ("POST", "/echo/console", ["list"], 400, "Send JSON"),
        ("POST", "/broken/console", {"line": "list"}, 409, "stopped"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_its_cause(guarded, method, path, body, status, message):
    response = guarded.request(method, path, json=body)
    assert (response.status_code, message in response.text) == (status, True)


def test_a_second_panel_on_the_same_data_is_refused(guarded, tmp_path):
    second = Panel(tmp_path, NO_GAME, env={"CRAFTDECK_DATA": guarded.data}).launch()
    assert second.process.wait(60) == 2
    assert f"Another panel (pid {guarded.process.pid})" in second.output()
    assert guarded.status("follower")["state"] == "running"


@pytest.mark.parametrize(
    ("needs", "port_taken", "message"),
    [(["a"], False, "cycle"), (["b"], False, "a needs b"), ([], True, "already in use")],
)
def test_a_panel_that_cannot_start_says_why_and_starts_nothing(guarded, tmp_path, needs, port_taken, message):
    config = {**NO_GAME, "services": {"a": {"command": ["touch", "started"], "needs": needs}}}
    panel = Panel(tmp_path, config, env={"PORT": guarded.port} if port_taken else {}).launch()
    assert panel.process.wait(60) == 2
    assert (message in panel.output(), "Traceback" in panel.output(), (tmp_path / "started").exists()) == (
        True,
        False,
        False,
    )


def test_services_follow_their_yaml_across_a_restart_of_the_panel(start_panel):
    port = free_port()
    web = {
        "setup": ["sh", "-c", "mkdir site && echo $GREETING > site/index.html"],
        "command": [sys.executable, "-m", "http.server", str(port), "--bind", "127.0.0.1"],
        "cwd": "site",
        "env": {"GREETING": "hello"},
        "needs": ["brain"],
        "ready": {"tcp": port},
        "health": {"http": f"http://127.0.0.1:{port}/", "every": 0.3, "failures": 2, "timeout": 3},
    }
    panel = start_panel({**NO_GAME, "services": {"web": web, "echo": ECHO}})
    frozen = panel.wait_for_state("web", "running")["pid"]
    assert (panel.folder / "site" / "index.html").read_text() == "hello\n"
    os.kill(frozen, signal.SIGSTOP)
    assert "health check" in panel.wait_for_state("web", "running", other_than_pid=frozen)["last_failure"]["cause"]
    panel.post("/echo/stop")
    panel.kill()
    (panel.data / "overlay.yaml").write_text("format: 1\nchanges: {services: {web: {command: [touch, taken-over]}}}")
    panel.start()
    assert panel.wait_for_state("web", "running")["restarts"] == 0  # a second `mkdir site` would have failed
    assert panel.status("echo")["state"] == "stopped"
    assert "only in the file on disk" in panel.get("/status").json()["notices"][0]["text"]
