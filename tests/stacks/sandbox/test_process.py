"""How the server starts, refuses to start, and ends."""

import signal
import socket
from pathlib import Path

import psutil
import pytest
from mcstatus import JavaServer

from stacks.minecraft.log_problems import LogProblems
from tests.support.sandbox import Client, SandboxServer

pytestmark = pytest.mark.slow


def is_diagnosed(server):
    problems = LogProblems()
    for line in server.output:
        problems.read(line)
    return problems.cause()


def test_a_crash_saves_and_exits_with_1(tmp_path, monkeypatch):
    monkeypatch.setenv("NODE_OPTIONS", f'--require "{Path(__file__).with_name("throw_on_signal.js")}"')
    with SandboxServer(tmp_path) as server, Client(server.port) as alex:
        server.command("setblock 0 100 0 gold_block", "Changed")
        server.process.send_signal(signal.SIGUSR2)
        assert server.wait() == 1
        assert server.wait_for_line("Encountered an unexpected exception: Error: planted fault")
        assert alex.wait_for_event("kicked", "Server closed")
    with SandboxServer(tmp_path) as server:
        assert server.command("setblock 0 100 0 gold_block") == "Could not set the block"


def test_a_taken_port_is_diagnosed(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as holder,
        SandboxServer(tmp_path, ready=False, server_port=holder.getsockname()[1]) as server,
    ):
        assert server.wait() == 1
        assert server.wait_for_line(r"\*{4} FAILED TO BIND TO PORT")
        assert is_diagnosed(server)


def test_a_second_server_is_kept_out_of_the_world(tmp_path):
    with SandboxServer(tmp_path), SandboxServer(tmp_path, ready=False) as second:
        assert second.wait() == 1
        assert second.wait_for_line(".*already locked")
        assert is_diagnosed(second)


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"view_distance": "far"}, 'view-distance in server.properties is "far". Set it to a whole number from 2 to'),
        ({"difficulty": "brutal"}, 'difficulty in server.properties is "brutal". Set it to peaceful'),
        ({"online_mode": "true"}, "The sandbox cannot check accounts"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, properties, message):
    with SandboxServer(tmp_path, ready=False, **properties) as server:
        assert server.wait() == 1
        assert server.messages[-1].startswith(message)


def test_it_listens_on_loopback_and_outlives_its_console(tmp_path):
    with SandboxServer(tmp_path, motd=r"Caf\u00e9\: open") as server:
        server.process.stdin.close()
        listening = [c.laddr.ip for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        assert JavaServer("127.0.0.1", server.port, timeout=30).status().motd.to_plain() == "Café: open"
