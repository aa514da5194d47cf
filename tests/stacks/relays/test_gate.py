import contextlib
import os
import random
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from mcstatus import JavaServer

from tests.stacks.relays.rig import handshake, is_closed
from tests.support.waiting import free_port, wait_for

GATE = {"relay": {}}
# These tests must hold without opening a port to other machines, so a second loopback address plays the stranger.
STRANGER = "127.0.0.2"


def test_carries_bytes_both_ways_and_counts_them(rig):
    rig.start(GATE)
    assert rig.motd() == "The real server"
    player = rig.login("Alex")
    data = random.Random(1).randbytes(8 << 20)
    with ThreadPoolExecutor() as pool, player.connection.makefile("rb") as stream:
        pool.submit(player.connection.sendall, data)
        assert stream.read(len(data)) == data
    wait_for(lambda: rig.traffic()["bytes_out"] == len(data) + 7, what=rig.traffic)
    traffic = rig.traffic()
    assert (traffic["players"], traffic["logins"], traffic["bytes_in"]) == (1, 1, len(data) + 24)
    assert traffic["connections"] == traffic["pings"] + 1
    del player
    wait_for(lambda: rig.traffic()["players"] == 0)


def test_listens_on_loopback_alone_by_default(rig):
    rig.start(GATE)
    sockets = psutil.Process(rig.supervisor.status("relay").pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_stays_up_and_tells_the_real_state_while_the_server_is_down(rig):
    rig.start(GATE)
    gate = rig.supervisor.status("relay").pid
    assert rig.motd() == "The real server"
    player = rig.login("Alex")

    os.kill(rig.supervisor.status("minecraft").pid, signal.SIGKILL)
    assert is_closed(player.connection)
    countdown = re.compile(r"Restarting, back in (\d+) s")
    first = int(wait_for(lambda: countdown.fullmatch(rig.motd()))[1])
    assert countdown.fullmatch(rig.login("Alex").answer)
    assert JavaServer("127.0.0.1", rig.port).ping() > 0

    rig.supervisor.stop("minecraft")
    wait_for(lambda: rig.motd() == "The server is stopped")
    assert rig.login("Alex").answer == "The server is stopped"

    rig.supervisor.start("minecraft")
    wait_for(lambda: rig.login("Alex").answer == "welcome")
    assert 0 < first <= 100
    assert rig.supervisor.status("relay").pid == gate


def test_a_restarted_gate_learns_the_state(rig):
    rig.start(GATE)
    rig.supervisor.stop("minecraft")
    rig.reaches("minecraft", "stopped")
    os.kill(rig.supervisor.status("relay").pid, signal.SIGKILL)
    wait_for(lambda: rig.supervisor.status("relay").restarts)
    rig.reaches("relay", "running")
    assert rig.motd() == "The server is stopped"


def test_refuses_names_of_bots_in_any_case_and_odd_names(rig):
    rig.start({"relay": {"reserved_names": "far_bot"}})
    for name in ("scout", "SCOUT", "Far_Bot"):
        assert "belongs to a bot" in rig.login(name).answer
    for name in ("", "scout ", "x" * 17, "Eve\nDone", "sc\u00f6ut"):
        assert "1 to 16 letters" in rig.login(name).answer
    wait_for(lambda: rig.traffic().get("refused") == {"bot_name": 3, "bad_name": 5})
    assert "login" not in rig.supervisor.log("minecraft")
    assert all("Refused" in line for line in rig.supervisor.log("relay", find="Done").splitlines())


def test_allowlists(rig):
    rig.start({"relay": {"allow_names": ["Alex"], "allow_addresses": ["127.0.0.0/31"]}})
    assert rig.login("alex").answer == "welcome"
    assert "name is not on" in rig.login("Eve").answer
    assert "address is not on" in rig.login("Alex", source=STRANGER).answer
    with rig.connect(source=STRANGER) as connection:
        connection.sendall(handshake(1) + b"\x01\x00")
        assert is_closed(connection)


def test_changed_lists_apply_at_once_and_drop_only_whom_they_name(rig):
    rig.start(GATE)
    gate = rig.supervisor.status("relay").pid
    assert rig.motd() == "The real server"
    alex, eve, miner = rig.login("Alex"), rig.login("Eve", source=STRANGER), rig.login("miner")

    rig.apply({"relay": {"banned_addresses": [STRANGER], "allow_names": ["Sam", "Eve"]}}, bot_names=["miner"])
    assert is_closed(eve.connection)
    assert is_closed(miner.connection)
    assert alex.is_connected()
    assert "banned" in rig.login("Eve", source=STRANGER).answer
    assert "name is not on" in rig.login("Alex").answer

    rig.apply(GATE, bot_names=[])
    wait_for(lambda: rig.login("scout", source=STRANGER).answer == "welcome")
    assert alex.is_connected()
    assert rig.supervisor.status("relay").pid == gate


def test_limits_the_rate_of_each_address_and_of_its_own_log(rig):
    rig.start({"relay": {"connections_per_minute": 1}})
    answers = [rig.login("Eve", source=STRANGER).answer for _ in range(100)]
    assert "Too many" not in answers[0]
    assert sum("Too many connections from your address" in answer for answer in answers) >= 95
    assert "Too many" not in rig.login("Alex").answer
    assert len(rig.supervisor.log("relay").splitlines()) < 60


def test_limits_the_number_of_players(rig):
    rig.start({"relay": {"max_connections": 2}})
    players = [rig.login("Alex"), rig.login("Eve")]
    assert "Too many players" in rig.login("Sam").answer
    assert rig.motd() == "The real server"
    players.pop()
    wait_for(lambda: rig.login("Sam").answer == "welcome")


def test_silent_connections_from_one_address_do_not_shut_others_out(rig):
    rig.start(GATE)
    with contextlib.ExitStack() as held:
        silent = [held.enter_context(rig.connect(source=STRANGER)) for _ in range(65)]
        wait_for(lambda: rig.traffic().get("refused") == {"rate": 1})
        assert rig.login("Alex").answer == "welcome"
        assert all(is_closed(connection) for connection in silent)


def test_stops_quietly_with_players_connected(rig):
    rig.start(GATE)
    player = rig.login("Alex")
    rig.supervisor.stop("relay")
    rig.reaches("relay", "stopped")
    assert is_closed(player.connection)
    assert "Traceback" not in rig.supervisor.log("relay")


def test_hangs_up_on_what_is_no_handshake(rig):
    rig.start(GATE)
    oversized, endless_length, unknown_intent, cut_short = b"\xff\xff\x7f", b"\xff" * 8, handshake(9), b"\x02\x00\x80"
    packets = [oversized, endless_length, unknown_intent, cut_short, handshake(2) + oversized]
    for packet in packets:
        with rig.connect() as connection:
            connection.sendall(packet)
            assert is_closed(connection)
    wait_for(lambda: rig.traffic().get("refused") == {"bad_packet": len(packets)})
    assert rig.login("Alex").answer == "welcome"
    assert "Traceback" not in rig.supervisor.log("relay")


def test_a_player_cannot_claim_another_address(rig):
    rig.start({"relay": {"allow_addresses": ["127.0.0.1"]}})
    header = b"\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c" + socket.inet_aton("127.0.0.1") * 2 + bytes(4)
    assert rig.login("Eve", source=STRANGER, prefix=header).answer is None


def test_health_checks_leave_no_trace_and_find_a_frozen_gate(rig):
    relays = {"relay": {"connections_per_minute": 1, "allow_addresses": [STRANGER], "stop": {"timeout": 1}}}
    rig.start(relays, check_every=0.05)
    run = rig.supervisor.run_of("relay")
    for _ in range(5):
        passed = run.monitor.last_good_at
        wait_for(lambda passed=passed: run.monitor.last_good_at != passed)
    assert rig.login("Alex", source=STRANGER).answer == "welcome"
    wait_for(lambda: rig.traffic().get("logins"))
    assert (rig.traffic()["connections"], rig.traffic()["pings"], rig.traffic()["refused"]) == (1, 0, {})
    assert "127.0.0.1 (" not in rig.supervisor.log("relay")

    os.kill(rig.supervisor.status("relay").pid, signal.SIGSTOP)
    assert "health check failed" in rig.failure("relay")


def test_typing_in_its_console_does_no_harm(rig):
    rig.start(GATE)
    for line in ("help", "[]", '{"a": 1}', '{"state": [], "retry_at": "x"}', ' {"rules": {}}'):
        rig.supervisor.console("relay", line)
    wait_for(lambda: rig.supervisor.log("relay").count("takes no commands") == 5)
    assert rig.login("Alex").answer == "welcome"


def test_it_starts_and_takes_bans_with_no_disk_to_write_to(rig):
    rig.context.workdir("relay").parent.mkdir(exist_ok=True)
    rig.context.workdir("relay").touch()  # a file in its folder's place fails every write, as a full disk does
    rig.start(GATE)
    many = [f"10.0.{number // 250}.{number % 250}" for number in range(9_999)]
    rig.apply({"relay": {"banned_addresses": [*many, "127.0.0.2"]}})
    wait_for(lambda: "banned" in (rig.login("Eve", source="127.0.0.2").answer or ""))
    assert rig.supervisor.status("relay").restarts == 0


def test_a_taken_port_is_named(rig):
    with socket.create_server(("127.0.0.1", rig.port)):
        rig.apply(GATE)
        assert f"Port {rig.port} is already in use" in rig.failure("relay")
    rig.reaches("relay", "running")


@pytest.fixture
def stranger_is_remote(monkeypatch):
    monkeypatch.setattr("stacks.relays.listeners.is_loopback", lambda host: host == "127.0.0.1")


@pytest.mark.usefixtures("stranger_is_remote")
def test_opening_an_offline_server_takes_consent_and_shows_a_warning(rig):
    rig.server.online = True
    rig.start({"relay": {"host": STRANGER}})
    assert not rig.notices("relay")

    rig.server.online = False
    rig.apply({"relay": {"host": STRANGER}})
    rig.reaches("relay", "blocked", "RELAY_ALLOW_OFFLINE=1")

    rig.start({"relay": {"host": STRANGER, "allow_offline": "yes"}})
    assert "offline mode" in rig.notices("relay")[0].text
    rig.supervisor.stop("relay")
    wait_for(lambda: not rig.notices("relay"))


def test_the_private_listener_lets_listed_machines_bots_through(rig):
    port = free_port()
    door = {"kind": "private", "host": "127.0.0.1", "port": port}
    rig.apply({"door": door})
    rig.reaches("door", "blocked", "allow_addresses")

    rig.start({"relay": {"reserved_names": ["far_bot"]}, "door": door | {"allow_addresses": ["127.0.0.1"]}})
    assert "belongs to a bot" in rig.login("far_bot").answer
    bot = rig.login("far_bot", port)
    assert bot.answer == "welcome"
    assert rig.login("far_bot", port, source=STRANGER).answer is None
    assert {rig.motd(port) for _ in range(150)} == {"The real server"}

    rig.apply({"door": door | {"allow_addresses": [STRANGER]}})
    assert is_closed(bot.connection)


def test_the_private_listener_does_not_answer_pings_for_a_server_that_is_down(rig):
    port = free_port()
    rig.start({"door": {"kind": "private", "host": "127.0.0.1", "port": port, "allow_addresses": "127.0.0.1"}})
    rig.supervisor.stop("minecraft")
    wait_for(lambda: rig.login("far_bot", port).answer == "The server is stopped")
    with pytest.raises(OSError):
        rig.motd(port)


def test_the_process_needs_only_the_standard_library(pytestconfig):
    subprocess.run(
        [sys.executable, "-S", "-c", "import stacks.relays.gate.__main__"], cwd=pytestconfig.rootpath, check=True
    )
