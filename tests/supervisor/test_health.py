import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from common.backoff import Backoff
from supervisor import checks
from supervisor.spec import Component, ConsoleError, Health, Launch
from tests.supervisor.children import NEVER_AGAIN, child, reach
from tests.support.waiting import free_port, is_alive, wait_for

READY = re.compile("ready")
# Answers until told to hang, and keeps its port open after that.
HANGER = """
import socket, sys, threading
listener, hang = socket.create_server(("127.0.0.1", int(sys.argv[1]))), threading.Event()
threading.Thread(target=lambda: (input(), hang.set()), daemon=True).start()
while not hang.is_set():
    client, _ = listener.accept()
    client.recv(4096); client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n"); client.close()
threading.Event().wait()
"""


def counting(check, calls):
    def counted(run, timeout):
        calls.append(1)
        check(run, timeout)

    return counted


def always_failing(*_):
    raise checks.CheckFailed("no answer")


@pytest.mark.slow
def test_a_server_that_keeps_its_port_but_answers_nothing_is_replaced(supervisor):
    port = free_port()
    request = checks.http(f"http://127.0.0.1:{port}/")
    health = Health(request, every=0.05, failures=2, timeout=2)
    supervisor.apply([child("a", HANGER, port, ready=request, health=(health,), backoff=NEVER_AGAIN)])
    pid = reach(supervisor, "a", "running").pid
    supervisor.console("a", "hang")
    assert "health check failed 2 times" in reach(supervisor, "a", "backoff").detail
    assert not is_alive(pid)


def test_a_slow_start_and_a_degraded_component_are_not_replaced(supervisor):
    polls, checked = [], []
    health = Health(counting(always_failing, checked), every=0.01, failures=1)
    supervisor.apply([child("a", ready=counting(always_failing, polls), health=(health,), backoff=NEVER_AGAIN)])
    wait_for(lambda: len(polls) > 10)
    assert (supervisor.status("a").state, checked) == ("starting", [])
    supervisor.run_of("a").degraded("Reconnecting.")
    wait_for(lambda: len(checked) > 10)
    assert supervisor.status("a").state == "degraded"
    supervisor.run_of("a").ready()
    assert "no answer" in reach(supervisor, "a", "backoff").detail


def test_a_missing_heartbeat_replaces_even_a_degraded_component_if_asked(supervisor):
    health = Health(checks.heartbeat(0.1), every=0.05, while_degraded=True)
    supervisor.apply([child("a", ready="watcher", health=(health,), backoff=NEVER_AGAIN)])
    wait_for(lambda: supervisor.run_of("a")).degraded("Reconnecting.")
    assert "no heartbeat" in reach(supervisor, "a", "backoff").detail


def test_a_command_check_passes_and_fails_by_its_exit_code(supervisor, tmp_path):
    (tmp_path / "ok").touch()
    check = checks.command(Launch(["test", "-e", "ok"], tmp_path))
    supervisor.apply([child("a", ready=check, health=(Health(check, every=0.05, timeout=30),), backoff=NEVER_AGAIN)])
    reach(supervisor, "a", "running")
    (tmp_path / "ok").unlink()
    assert "test ended with code 1" in reach(supervisor, "a", "backoff").detail


def test_a_check_that_blocks_holds_up_nothing_else(supervisor):
    entered, release = threading.Event(), threading.Event()
    supervisor.apply([child("a", health=(Health(lambda *_: (entered.set(), release.wait()), every=0.01),))])
    assert entered.wait(60)
    supervisor.stop("a")
    assert reach(supervisor, "a", "stopped").pid is None
    release.set()


def test_a_console_round_trip_can_stay_out_of_the_log(supervisor):
    supervisor.apply([child("a", "while (line := input()) != 'die': print('noise'); print('echo', line)")])
    reach(supervisor, "a", "running")
    run = supervisor.run_of("a")
    assert run.ask("list", lambda line: line.startswith("echo"), 60, quiet=True) == "echo list"
    assert supervisor.log("a") == "noise"
    with pytest.raises(ConsoleError, match="ended before"):
        run.ask("die", lambda _: False, 60)


def test_the_memory_ceiling_counts_the_whole_tree(supervisor):
    code = "import os, time\nif not os.fork(): ballast = b'x' * (80 << 20)\ntime.sleep(600)"
    supervisor.apply([child("a", code, memory_limit_mb=60, backoff=NEVER_AGAIN), child("b", memory_limit_mb=60)])
    assert "over its ceiling of 60 MB" in reach(supervisor, "a", "backoff").detail
    assert supervisor.status("b").restarts == 0


def test_something_elsewhere_is_watched_without_a_process(supervisor):
    up = threading.Event()

    def check(*_):
        assert up.is_set()

    supervisor.apply([Component("a", "services", lambda _: None, ready=check, health=(Health(check, every=0.02),))])
    up.set()
    assert reach(supervisor, "a", "running").pid is None
    up.clear()
    wait_for(lambda: supervisor.status("a").last_failure)
    up.set()
    reach(supervisor, "a", "running")


@pytest.mark.slow
def test_the_probe_tells_busy_idle_frozen_and_dead_apart(supervisor):
    calm = "import time; print('ready'); time.sleep(600)"
    supervisor.apply(
        [
            child("busy", "import os\nif os.fork(): os.wait()\nprint('ready')\nwhile True: pass", ready=READY),
            child("idle", calm, ready=READY),
            child("suspended", calm, ready=READY),
            child("deadlocked", calm, ready=READY, health=(Health(always_failing, every=0.1, failures=100_000),)),
            child("dead", autostart=False),
        ]
    )
    for name in ("busy", "idle", "deadlocked"):
        reach(supervisor, name, "running")
    os.kill(reach(supervisor, "suspended", "running").pid, signal.SIGSTOP)
    probes = {name: supervisor.probe(name, 1) for name in supervisor.statuses()}
    assert [probe.verdict for probe in probes.values()] == ["busy", "idle", "frozen", "frozen", "dead"]
    assert (len(probes["busy"].processes), probes["busy"].cpu_seconds > 0) == (2, True)
    assert probes["idle"].seconds_since_output >= 1


@pytest.fixture
def inbox():
    """A loopback webhook. It stalls while `open` is clear."""

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            server.messages.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            server.open.wait()
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.messages, server.open, server.url = [], threading.Event(), f"json://127.0.0.1:{server.server_port}/"
        server.open.set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.open.set()
        server.shutdown()


@pytest.mark.slow
def test_alerts_tell_of_a_crash_loop_once_and_a_stalled_service_stalls_nothing(supervisor, inbox, tmp_path):
    inbox.open.clear()
    supervisor.alerts.configure([inbox.url], 300)
    code = "import os, sys, time\nif os.path.exists(sys.argv[1]): time.sleep(600)"
    supervisor.apply([child("a", code, tmp_path / "mended", backoff=Backoff(0.01, maximum=0.02, steady=3))])
    wait_for(lambda: inbox.messages and supervisor.status("a").restarts > 10, 60)
    inbox.open.set()
    (tmp_path / "mended").touch()
    wait_for(lambda: len(inbox.messages) == 3, 60)
    assert [re.search(r'Craftdeck: a: ([a-z ]+)"', text)[1] for text in inbox.messages] == [
        "crash",
        "crash loop",
        "recovered",
    ]


@pytest.mark.slow
def test_a_starved_process_is_replaced_only_once_it_has_had_its_share_of_the_cpu(supervisor):
    spin = f"import os; os.sched_setaffinity(0, [{max(os.sched_getaffinity(0))}]); print('ready', flush=True)"
    spin += "\nwhile True: pass"
    with ExitStack() as hogs:
        for _ in range(4):
            hog = subprocess.Popen([sys.executable, "-Sc", spin], stdout=subprocess.PIPE, start_new_session=True)
            hogs.callback(hogs.enter_context(hog).kill)
            hog.stdout.readline()
        health = Health(always_failing, every=0.25, failures=3)
        supervisor.apply([child("a", spin, ready=READY, health=(health,), backoff=NEVER_AGAIN)])
        detail = reach(supervisor, "a", "backoff").detail
    assert int(re.search(r"failed (\d+) times", detail)[1]) > 6
