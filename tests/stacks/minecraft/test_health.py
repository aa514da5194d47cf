import json
import os
import signal
import socket
import threading
from dataclasses import replace

import pytest

from stacks.minecraft import health
from stacks.minecraft.flavours import FLAVOURS
from stacks.relays.gate import protocol
from storage.errors import BackupError
from supervisor.core import Supervisor
from supervisor.spec import Component
from tests.stacks.minecraft.mirror import NEWEST
from tests.stacks.minecraft.rig import Rig, write
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

FAILURES = 4


@pytest.fixture(autouse=True)
def checks(monkeypatch):
    """Shortens the patience with Java, and counts the console checks."""
    for name in ("jar", "external"):
        monkeypatch.setitem(FLAVOURS, name, replace(FLAVOURS[name], health=(0.4, FAILURES)))
    made = []
    ask = health._ask_console
    monkeypatch.setattr(health, "_ask_console", lambda *given: (made.append(1), ask(*given)))
    return made


def assert_outlasts_its_checks(rig, checks):
    pid, before = rig.status.pid, len(checks)
    wait_for(lambda: len(checks) > before + FAILURES + 1, what=lambda: rig.status)
    assert (rig.status.state, rig.status.pid, rig.status.restarts) == ("running", pid, 0)


def test_a_hung_game_thread_is_replaced_though_pings_are_answered(rig):
    pid = rig.start().status.pid
    rig.type("test-hang")
    health.ping("127.0.0.1", rig.stack.access.port, 10)
    assert "console did not answer" in rig.wait("running", pid).last_failure.cause


def test_a_server_that_freezes_in_a_save_is_replaced(rig, checks):
    pid = rig.start().status.pid
    wait_for(lambda: len(checks) > 2)
    write(rig.folder, {"hold-save": ""})
    rig.ask("save-all", "Saving the game")
    os.kill(pid, signal.SIGSTOP)
    (rig.folder / "hold-save").unlink()
    assert "status ping" in rig.wait("running", pid).last_failure.cause


def test_a_slow_start_and_a_long_save_are_left_alone(rig, checks):
    rig.configure(run=False)
    write(rig.folder, {"hold-start": ""})
    rig.supervisor.start("minecraft")
    rig.wait_for_log("Starting minecraft server")
    assert (rig.status.state, checks) == ("starting", [])
    (rig.folder / "hold-start").unlink()
    rig.wait("running")
    write(rig.folder, {"hold-save": ""})
    rig.ask("save-all", "Saving the game")
    assert_outlasts_its_checks(rig, checks)
    (rig.folder / "hold-save").unlink()


def test_an_idle_server_with_no_status_is_left_alone_and_its_log_stays_quiet(rig, checks):
    rig.configure(run=False)
    write(rig.folder, {"server.properties": "enable-status=false\n"})
    assert_outlasts_its_checks(rig.start(), checks)
    assert rig.log().count("players online") < FAILURES  # only an answer that came after its timeout is logged


def test_a_plugin_may_take_over_the_list_command(rig, checks):
    rig.start().type("test-take-over-list")
    assert_outlasts_its_checks(rig, checks)


def test_a_frozen_sandbox_is_replaced(sandbox_rig):
    pid = sandbox_rig.start().status.pid
    os.kill(pid, signal.SIGSTOP)
    assert "stopped answering" in sandbox_rig.wait("running", pid).last_failure.cause


def test_the_world_is_flushed_before_it_is_stopped(rig):
    rig.start().supervisor.stop_all()
    assert 0 < rig.log().index("Saved the game") < rig.log().index("Stopping the server")


def test_an_external_server_is_watched_and_never_started(rig, tmp_path):
    supervisor = Supervisor(tmp_path / "watching", os.environ)
    watching = Rig(replace(rig.context, supervisor=supervisor, data=tmp_path / "watching"))
    try:
        port = rig.configure(run=False).stack.access.port
        watching.configure(flavour="external", address=f"127.0.0.1:{port}")
        wait_for(lambda: f"Waiting for 127.0.0.1:{port}" in watching.status.detail, what=lambda: watching.status)
        rig.start()
        status = watching.wait("running")
        assert (status.pid, status.published["version"], watching.stack.version()) == (None, NEWEST, NEWEST)
        with pytest.raises(BackupError, match="does not run the server"):
            watching.back_up()
        rig.supervisor.stop("minecraft")
        wait_for(lambda: not watching.status.state.is_up)
        rig.supervisor.start("minecraft")
        watching.wait("running")
    finally:
        watching.close()
        supervisor.close()


def test_an_external_server_that_takes_many_versions_and_names_nobody_shows_its_newest_and_its_count(supervisor):
    def answer_as_cuberite_does():
        with listener.accept()[0] as client:
            knows_it = client.recv(3, socket.MSG_WAITALL)[2] == 47
            status = {"version": {"name": f"Cuberite 1.8{'' if knows_it else '.x-1.12.x'}", "protocol": 47}}
            text = json.dumps(status | {"players": {"max": 9, "online": 4}, "description": ""}).encode()
            client.sendall(protocol.framed(bytes([0, len(text)]) + text))
            while client.recv(1000):
                pass

    class Run(dict):
        publish = dict.__setitem__

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer_as_cuberite_does, daemon=True).start()
        supervisor.apply([Component("my-bot", "bots", lambda _: None)])
        wait_for(lambda: supervisor.status("my-bot").state == "running")
        health.ExternalServer(supervisor, *listener.getsockname()).check(run := Run(), 30)
    assert run == {"version": "1.12", "players": ["my_bot"], "online": 4}
