import os
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from supervisor.core import Supervisor
from supervisor.spec import Component, Launch, Stop
from tests.supervisor.children import NEVER_AGAIN, QUICK, child, printed_pid, reach
from tests.support.panel import ROOT
from tests.support.waiting import free_port, is_alive, wait_for

pytestmark = pytest.mark.slow

HOLDER = """
import os, socket, sys, time
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("pid", os.getpid(), flush=True)
time.sleep(600)
"""
MANAGER = """
import os, sys, time
from pathlib import Path
from supervisor.core import Supervisor
from supervisor.spec import Component, Launch, Stop
supervisor = Supervisor(Path(sys.argv[1]), os.environ)
supervisor.apply([Component("a", "services", Launch(sys.argv[2:]), stop=Stop("stop", timeout=60))])
while "pid" not in supervisor.log("a"):
    time.sleep(0.02)
print(supervisor.log("a").split()[-1], flush=True)
time.sleep(600)
"""


def wrapper(port, shell='"$@" & wait'):
    return ["sh", "-c", shell, "sh", sys.executable, "-c", HOLDER, str(port)]


@pytest.fixture
def manager(tmp_path):
    """Runs a supervisor in a process of its own, and returns that with the pid that its child printed."""
    managers = []

    def start(command):
        process = subprocess.Popen(
            [sys.executable, "-c", MANAGER, tmp_path / "data", *command], cwd=ROOT, stdout=subprocess.PIPE
        )
        managers.append(process)
        with process.stdout:
            return process, int(process.stdout.readline())

    yield start
    for process in managers:
        process.kill()
        process.wait()


@pytest.mark.parametrize("shell", ['"$@" & wait', 'setsid "$@" & wait', '(env -i setsid "$@" &); sleep 600'])
def test_descendants_end_with_a_killed_wrapper_before_it_is_started_again(supervisor, shell):
    supervisor.apply([Component("a", "services", Launch(wrapper(free_port(), shell)), backoff=QUICK)])
    first = printed_pid(supervisor, "a")
    os.kill(reach(supervisor, "a", "running").pid, signal.SIGKILL)
    wait_for(lambda: printed_pid(supervisor, "a") != first)
    assert not is_alive(first)
    assert supervisor.status("a").restarts == 1
    assert "SIGKILL" in supervisor.status("a").last_failure.cause


def test_a_descendant_that_ignores_sigterm_is_killed_and_other_components_are_spared(supervisor):
    stubborn = Launch(wrapper(free_port(), 'trap "" TERM; setsid "$@" & wait'))
    daemon = Launch(wrapper(free_port(), '(env -i setsid "$@" &); sleep 600'))
    supervisor.apply(
        [
            Component("a", "services", stubborn, stop=Stop(grace=0.2), backoff=NEVER_AGAIN),
            Component("b", "services", daemon),
        ]
    )
    doomed, spared = printed_pid(supervisor, "a"), printed_pid(supervisor, "b")
    os.kill(reach(supervisor, "a", "running").pid, signal.SIGKILL)
    reach(supervisor, "a", "backoff")
    assert (is_alive(doomed), is_alive(spared)) == (False, True)


def test_children_of_a_killed_manager_save_and_the_next_manager_waits_for_them(manager, tmp_path):
    saved, go_on = tmp_path / "saved", tmp_path / "go-on"
    server = textwrap.dedent(f"""
        import os, time
        print("pid", os.getpid())
        command = input()
        print("x" * 1_000_000)
        while not os.path.exists("{go_on}"): time.sleep(0.01)
        open("{saved}", "w").write(command)
    """)
    process, first = manager([sys.executable, "-c", server])
    keeper = psutil.Process(first).ppid()
    process.kill()
    process.wait()
    successor = Supervisor(tmp_path / "data", os.environ)
    try:
        successor.apply([child("a")])
        assert "earlier panel" in reach(successor, "a", "waiting").detail
        assert is_alive(first)
        go_on.touch()
        reach(successor, "a", "running")
        assert (saved.read_text(), is_alive(first)) == ("stop", False)
        wait_for(lambda: not is_alive(keeper))
    finally:
        go_on.touch()
        successor.close()


def test_what_survives_both_manager_and_keeper_is_ended_and_a_lookalike_is_not(manager, tmp_path):
    port = free_port()
    process, first = manager(wrapper(port))
    keeper = psutil.Process(process.pid).children()[0]
    keeper.suspend()
    process.kill()
    keeper.kill()
    process.wait()
    assert is_alive(first)
    with subprocess.Popen([sys.executable, "-c", HOLDER, "0"], stdout=subprocess.DEVNULL) as stranger:
        successor = Supervisor(tmp_path / "data", os.environ)
        try:
            successor.apply([Component("b", "services", Launch(wrapper(port)))])
            printed_pid(successor, "b")
            assert (is_alive(first), stranger.poll(), successor.status("b").restarts) == (False, None, 0)
        finally:
            successor.close()
            stranger.kill()


def test_a_killed_keeper_is_replaced_with_one_copy_of_each_child(supervisor):
    supervisor.apply([Component("a", "services", Launch(wrapper(free_port())), backoff=QUICK)])
    first = printed_pid(supervisor, "a")
    psutil.Process(reach(supervisor, "a", "running").pid).parent().kill()
    wait_for(lambda: printed_pid(supervisor, "a") != first)
    assert not is_alive(first)
    assert "keeper" in supervisor.status("a").last_failure.cause


def test_a_suspended_keeper_is_woken(supervisor):
    supervisor.apply([child("a")])
    pid = reach(supervisor, "a", "running").pid
    psutil.Process(pid).parent().suspend()
    os.kill(pid, signal.SIGKILL)
    assert reach(supervisor, "a", "running", pid).restarts == 1


def test_restarts_leak_no_descriptors(supervisor):
    supervisor.apply([Component("a", "services", Launch(["true"]), backoff=QUICK), child("b")])
    keeper = psutil.Process(reach(supervisor, "b", "running").pid).parent()
    before = psutil.Process().num_fds() + keeper.num_fds()
    wait_for(lambda: supervisor.status("a").restarts >= 30, 60)
    assert psutil.Process().num_fds() + keeper.num_fds() < before + 25
