"""Evidence from real hung children, and the probe's stacks."""

import os
import re
import signal
import subprocess
import sys

import pytest

from stacks.services import ServiceSettings, service_component
from supervisor.dumps.reading import where_in_java
from supervisor.spec import Component, Health, Launch, Stop
from tests.supervisor.children import NEVER_AGAIN, child, reach
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

READY = re.compile("ready")
PROGRAMS = {
    "python": (
        "service.py",
        """
import threading
def wait_for_the_ledger():
    threading.Event().wait()
print("ready"); input(); print("hanging"); wait_for_the_ledger()
""",
    ),
    "node": (
        "service.js",
        """
function spinOnTheLedger () { for (;;); }
process.stdin.on('data', () => { console.log('hanging'); spinOnTheLedger() })
console.log('ready')
""",
    ),
    "java": (
        "Service.java",
        """
public class Service {
    static void waitForTheLedger() throws Exception { Thread.sleep(600_000); }
    public static void main(String[] words) throws Exception {
        System.out.println("ready"); System.in.read(); System.out.println("hanging"); waitForTheLedger();
    }
}
""",
    ),
}


def program(folder, language, **options):
    name, code = PROGRAMS[language]
    (folder / name).write_text(code)
    # Under a wrapper, as an operator's start script would have it.
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable if language == "python" else language, name]
    settings = ServiceSettings.model_validate({"command": command, "ready": {"log": "ready"}})
    return Component(**{**vars(service_component("a", settings, folder)), "backoff": NEVER_AGAIN, **options})


def only_incident(supervisor):
    supervisor.history.flush()
    (incident,) = supervisor.history.incidents(component="a")
    return incident


@pytest.mark.parametrize(
    ("language", "where"),
    [
        ("python", "Its main thread is in wait_for_the_ledger (service.py:4), calling wait."),
        ("node", "Its main thread is in spinOnTheLedger (service.js:2)."),
        pytest.param("java", "“main” is in Service.waitForTheLedger (Service.java:3).", marks=pytest.mark.slow),
    ],
)
def test_a_hung_child_leaves_an_incident_that_names_the_function(supervisor, tmp_path, language, where):
    failing = []

    def check(*_):
        assert not failing

    supervisor.apply([program(tmp_path, language, health=(Health(check, every=0.05),))])
    pid = reach(supervisor, "a", "running").pid
    supervisor.console("a", "hang")
    wait_for(lambda: "hanging" in supervisor.log("a"))
    wait_for(lambda: where in supervisor.probe("a", 1, stacks=True).summary, 60)
    assert supervisor.status("a").pid == pid  # the probe did it no harm
    failing.append(True)
    reach(supervisor, "a", "backoff")
    incident = only_incident(supervisor)
    assert (incident.kind, incident.count) == ("hang", 1)
    assert where in incident.where
    assert "edger" in incident.stacks[0]["text"]
    assert incident.last_lines[:2] == supervisor.log("a").splitlines()[:2] == ["ready", "hanging"]
    assert "edger" not in supervisor.log("a")


def test_a_forked_python_worker_gives_its_own_stacks(supervisor):
    code = "import os\ndef work(): print('ready'); input()\ndef manage(): os.wait()\nmanage() if os.fork() else work()"
    supervisor.apply([Component("a", "services", Launch([sys.executable, "-c", code]), ready=READY)])
    reach(supervisor, "a", "running")
    places = sorted(re.findall(r"in (work|manage)", dump.text) for dump in supervisor.probe("a", 1, stacks=True).stacks)
    assert places == [["manage"], ["work"]]


def test_an_idle_node_says_so_and_runs_on(supervisor, tmp_path):
    supervisor.apply([program(tmp_path, "node")])
    reach(supervisor, "a", "running")
    wait_for(lambda: "event loop is idle" in supervisor.probe("a", 1, stacks=True).summary, 60)
    supervisor.console("a", "go")
    wait_for(lambda: "hanging" in supervisor.log("a"))


def test_a_start_that_hangs_and_a_stop_that_is_ignored_leave_stacks_too(supervisor, tmp_path):
    code = "import signal, time\nsignal.signal(15, signal.SIG_IGN)\ndef load(): print('ready'); time.sleep(600)\nload()"
    launch = Launch([sys.executable, "-c", code])
    quick = {"stop": Stop(timeout=0.1), "backoff": NEVER_AGAIN}
    supervisor.apply([Component("a", "services", launch, ready=READY, **quick)])
    reach(supervisor, "a", "running")
    supervisor.stop("a")
    reach(supervisor, "a", "stopped")
    incident = only_incident(supervisor)
    assert (incident.cause[:15], incident.where[:26]) == ("It did not stop", "Its main thread is in load")
    assert incident.ended
    supervisor.apply([Component("b", "services", launch, ready="watcher", start_timeout=2, **quick)])
    reach(supervisor, "b", "backoff")
    supervisor.history.flush()
    assert "is in load" in supervisor.history.incidents("not ready within")[0].where


def test_a_process_with_no_hook_is_never_signalled(supervisor):
    off = Launch([sys.executable, "-c", "print('ready'); input()"], env={"CRAFTDECK_STACKS": "0"})
    supervisor.apply([child("a", "print('ready'); input()", ready=READY), Component("b", "services", off, ready=READY)])
    for name in "ab":
        pid = reach(supervisor, name, "running").pid
        (dump,) = supervisor.probe(name, 1, stacks=True).stacks
        assert (dump.text, supervisor.status(name).pid) == ("", pid)


def test_a_suspended_process_is_said_to_have_no_stacks(supervisor):
    supervisor.apply([child("a")])
    os.kill(reach(supervisor, "a", "running").pid, signal.SIGSTOP)
    assert "suspended" in supervisor.probe("a", 1, stacks=True).stacks[0].where


def test_the_hooks_leave_a_program_s_own_settings_in_force(supervisor, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('own python hook')")
    (tmp_path / "own.js").write_text("console.log('own node hook')")
    env = {"PYTHONPATH": str(tmp_path), "NODE_OPTIONS": "--require ./own.js"}
    command = ["sh", "-c", '"$0" -c pass && node -e 0 && echo ready && exec sleep 600', sys.executable]
    supervisor.apply([Component("a", "services", Launch(command, tmp_path, env), ready=READY)])
    reach(supervisor, "a", "running")
    assert supervisor.log("a").splitlines() == ["own python hook", "own node hook", "ready"]


def test_a_busy_process_that_gets_no_cpu_is_starved_and_not_idle(supervisor):
    core = max(os.sched_getaffinity(0))
    spin = f"import os; os.sched_setaffinity(0, [{core}]); print('ready')\nwhile True: pass"
    supervisor.apply([child("a", spin, ready=READY), child("calm")])
    os.setpriority(os.PRIO_PROCESS, pid := reach(supervisor, "a", "running").pid, 19)
    # Each session has a share of its own where the kernel groups by session.
    if os.path.exists(group := f"/proc/{pid}/autogroup"):  # noqa: PTH110
        subprocess.run(["sh", "-c", 'echo 19 > "$0"', group], check=True)
    with subprocess.Popen([sys.executable, "-Sc", spin], stdout=subprocess.PIPE, start_new_session=True) as hog:
        try:
            hog.stdout.readline()
            probe = supervisor.probe("a", 2)
        finally:
            hog.kill()
    assert (probe.starved, probe.verdict, probe.summary[:13]) == (True, "busy", "It is starved")
    assert not supervisor.probe("calm", 1).starved


def test_of_a_jvm_s_threads_those_in_a_deadlock_are_named_first():
    dump = """Full thread dump OpenJDK 64-Bit Server VM (21.0.4+7 mixed mode, sharing):

"Netty IO #1" #40 [71] daemon prio=5 os_prio=0 cpu=9000.10ms elapsed=60.00s tid=0x01 nid=71 runnable  [0x02]
   java.lang.Thread.State: RUNNABLE
\tat io.netty.channel.epoll.Native.epollWait(Native Method)

"Server thread" #31 [60] prio=5 os_prio=0 cpu=812.55ms elapsed=61.20s tid=0x03 nid=60 waiting for monitor entry  [0x04]
   java.lang.Thread.State: BLOCKED (on object monitor)
\tat java.util.Hashtable.get(java.base@21.0.4/Hashtable.java:380)
\tat Shop-1.2.jar//org.example.shop.Till.pay(Till.java:42)

Found one Java-level deadlock:
"""
    assert where_in_java(dump).startswith(
        "Its threads are deadlocked. "
        "The thread “Server thread” waits for a lock in org.example.shop.Till.pay (Till.java:42)."
    )
