import os
import re
import signal
import socket
import threading
import time

import pytest

from common.backoff import Backoff
from supervisor.core import Supervisor
from supervisor.folder import FolderInUse
from supervisor.spec import Blocked, Cause, Component, ConsoleError, Diagnosis, Launch, Stop, Watcher
from tests.supervisor.children import FOREVER, NEVER_AGAIN, QUICK, child, printed_pid, reach, script, states_of
from tests.support.waiting import is_alive, wait_for

READY = re.compile("ready")
DEAF = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print('ready'); time.sleep(600)"


def test_an_exit_that_nobody_asked_for_is_a_crash_even_with_code_0(supervisor):
    supervisor.apply([child("a", "print('bye')")])
    wait_for(lambda: supervisor.status("a").restarts >= 3)
    failure = supervisor.status("a").last_failure
    assert "code 0" in failure.cause
    assert failure.last_lines == ("bye",)


def test_only_dependents_follow_a_crash_and_they_are_not_charged(supervisor):
    supervisor.apply([child("server"), child("bot", needs=("server",)), child("other")])
    bot, other = reach(supervisor, "bot", "running"), reach(supervisor, "other", "running")
    os.kill(supervisor.status("server").pid, signal.SIGKILL)
    bot = reach(supervisor, "bot", "running", bot.pid)
    assert (bot.restarts, supervisor.status("server").restarts, supervisor.status("other").pid) == (0, 1, other.pid)
    server = supervisor.status("server")
    os.kill(bot.pid, signal.SIGKILL)
    reach(supervisor, "bot", "running", bot.pid)
    assert supervisor.status("server").pid == server.pid


@pytest.mark.slow
def test_a_server_that_needs_15_seconds_to_save_gets_them(supervisor, tmp_path):
    code = "import sys, time; print('ready'); input(); time.sleep(15); open(sys.argv[1], 'w').write('saved')"
    supervisor.apply([child("a", code, tmp_path / "world", ready=READY, stop=Stop("stop", timeout=60))])
    reach(supervisor, "a", "running")
    supervisor.console("a", "stop")
    assert "stays down" in reach(supervisor, "a", "stopped").detail
    assert (tmp_path / "world").read_text() == "saved"


def test_what_ignores_every_request_is_killed_reported_as_forced_and_stays_down(supervisor):
    supervisor.apply([child("a", DEAF, ready=READY, stop=Stop("stop", timeout=0.2, grace=0.2))])
    pid = reach(supervisor, "a", "running").pid
    supervisor.stop("a")
    assert "forced" in reach(supervisor, "a", "stopped").detail
    assert not is_alive(pid)
    assert states_of(supervisor, "a") == ["starting", "running", "stopping", "stopped"]


def test_kill_gets_through_a_stuck_stop(supervisor):
    supervisor.apply([child("a", DEAF, ready=READY, stop=Stop(timeout=600))])
    reach(supervisor, "a", "running")
    supervisor.stop("a")
    supervisor.kill("a")
    assert reach(supervisor, "a", "stopped").detail == "Killed by the operator."


def test_typing_stop_counts_as_asking_without_a_stop_command_too(supervisor):
    supervisor.apply([child("a", "while input() != 'stop': print('heard')")])
    reach(supervisor, "a", "running")
    with pytest.raises(ConsoleError, match="line break"):
        supervisor.console("a", "say hi\nstop")
    supervisor.console("a", "hello")
    supervisor.console("a", "stop")
    assert reach(supervisor, "a", "stopped").restarts == 0
    assert supervisor.log("a") == "heard"


@pytest.mark.parametrize("typed", ["stop", " /stop ", "STOP"])
def test_a_stop_typed_in_the_console_says_that_it_stays_down(supervisor, typed):
    supervisor.apply([child("a", "input()", stop=Stop("stop"))])
    reach(supervisor, "a", "running")
    supervisor.console("a", typed)
    assert "stays down and is not restarted. Press Start" in reach(supervisor, "a", "stopped").detail


@pytest.mark.parametrize("error", [KeyError("port"), OSError(5, "Input/output error"), AssertionError()])
def test_a_fault_in_preparing_a_start_leaves_its_traceback_in_the_log(supervisor, error):
    def faulty_launch(_):
        raise error

    supervisor.apply([Component("a", "services", faulty_launch, backoff=NEVER_AGAIN)])
    assert re.fullmatch(r"It could not be prepared: \S.*", reach(supervisor, "a", "backoff").detail)
    assert "in faulty_launch" in supervisor.log("a")


def test_shutdown_flushes_first_then_stops_in_reverse_order(supervisor, tmp_path):
    order = tmp_path / "order"
    server = """
        import sys
        print('ready'); line = ''
        while line != 'stop': print(line := input(), file=open(sys.argv[1], 'a'))
    """
    bot = """
        import os, signal, sys, time
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]); print('ready'); signal.sigwait([signal.SIGTERM])
        while not os.path.exists(sys.argv[1]) or not os.path.getsize(sys.argv[1]): time.sleep(0.01)
        print('bot left', file=open(sys.argv[1], 'a'))
    """
    supervisor.apply(
        [
            child("server", server, order, ready=READY, stop=Stop("stop", flush="flush")),
            child("bot", bot, order, ready=READY, needs=("server",)),
        ]
    )
    reach(supervisor, "bot", "running")
    supervisor.stop_all()
    supervisor.start("bot", "server")
    assert order.read_text().splitlines() == ["flush", "bot left", "stop"]
    assert {status.state for status in supervisor.statuses().values()} == {"stopped"}


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_the_wall_clock_has_no_say_in_start_backoff_or_stop(supervisor, monkeypatch, jump):
    real_time, offset = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real_time() + offset[0])

    def jump_clock():
        offset[0] += jump
        assert supervisor.answers(60)

    code = (
        "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); input(); print('ready'); time.sleep(600)"
    )
    supervisor.apply(
        [
            child("patient", code, ready=READY, stop=Stop(timeout=600), backoff=NEVER_AGAIN),
            child("hasty", DEAF, ready=READY, stop=Stop(timeout=0.5), backoff=Backoff(initial=0.5, steady=600)),
        ]
    )
    run = wait_for(lambda: supervisor.run_of("patient"))
    jump_clock()
    run.send("go")
    for name in ("patient", "hasty"):
        os.kill(reach(supervisor, name, "running").pid, signal.SIGKILL)
        wait_for(lambda name=name: "backoff" in states_of(supervisor, name))
    jump_clock()
    reach(supervisor, "hasty", "running")
    assert 400 < supervisor.status("patient").retry_in_seconds <= 600
    supervisor.start("patient")
    wait_for(lambda: supervisor.run_of("patient")).send("go")
    reach(supervisor, "patient", "running")
    supervisor.stop("patient", "hasty")
    jump_clock()
    reach(supervisor, "hasty", "stopped")
    assert supervisor.status("patient").state == "stopping"
    supervisor.kill("patient")


def test_desired_states_and_events_outlive_a_restart_until_the_flag_changes(tmp_path):
    def run_with(*specs, then=None):
        supervisor = Supervisor(tmp_path, os.environ)
        try:
            supervisor.apply(specs)
            if then:
                then(supervisor)
            return [status.wanted for status in supervisor.statuses().values()], supervisor.events.after()
        finally:
            supervisor.close()

    on, off = child("on"), child("off", autostart=False)
    _, early = run_with(on, off, then=lambda supervisor: (supervisor.stop("on"), supervisor.start("off")))
    with (tmp_path / "logs" / "events.jsonl").open("a") as events:
        events.write('{"id": 99, "ti')
    wanted, late = run_with(on, off)
    assert wanted == [False, True]
    assert late[: len(early)] == early
    assert [event.id for event in late] == list(range(1, len(late) + 1))
    assert run_with(child("on", autostart_explicit=True), child("off", autostart=False, autostart_explicit=True))[
        0
    ] == [
        True,
        False,
    ]


def test_desired_states_that_arrive_late_are_obeyed(supervisor, tmp_path):
    supervisor.apply([child("a"), child("b", autostart=False), child("c")])
    supervisor.stop("a")
    supervisor.start("b")
    file = tmp_path / "data" / "state" / "wishes.json"
    stored, untouched = file.read_bytes(), reach(supervisor, "c", "running").pid
    supervisor.start("a")
    supervisor.stop("b")
    file.write_bytes(stored)
    supervisor.reload_desired_states()
    reach(supervisor, "a", "stopped")
    reach(supervisor, "b", "running")
    assert supervisor.status("c").pid == untouched


def test_a_second_supervisor_on_the_folder_is_refused(supervisor, tmp_path):
    with pytest.raises(FolderInUse, match=f"pid {os.getpid()}.*CRAFTDECK_DATA"):
        Supervisor(tmp_path / "data", os.environ)


def test_a_hold_stops_and_returns_only_what_was_running(supervisor):
    supervisor.apply(
        [child("server"), child("bot", needs=("server",)), child("idle", needs=("server",), autostart=False)]
    )
    pids = [reach(supervisor, name, "running").pid for name in ("server", "bot")]
    with supervisor.held(["server"], "Restoring."):
        assert not any(map(is_alive, pids))
        supervisor.start("server")
        assert supervisor.status("server").detail == "Restoring."
    reach(supervisor, "bot", "running")
    assert supervisor.status("idle").state == "stopped"


def test_installing_shows_progress_and_stop_ends_the_installer(supervisor):
    def launch(preparation):
        preparation.progress("Fetching.")
        preparation.run(script("import os, time; print('pid', os.getpid()); time.sleep(600)"))

    supervisor.apply([Component("a", "services", launch)])
    assert reach(supervisor, "a", "installing").detail == "Fetching."
    installer = printed_pid(supervisor, "a")
    supervisor.stop("a")
    reach(supervisor, "a", "stopped")
    assert not is_alive(installer)


def test_kill_abandons_a_stuck_preparation_and_the_next_waits_its_turn(supervisor):
    entered, release = [], threading.Event()

    def launch(_):
        entered.append(1)
        release.wait()
        return script("import os, time; print('pid', os.getpid()); time.sleep(600)")

    supervisor.apply([Component("a", "services", launch)])
    wait_for(lambda: entered)
    supervisor.kill("a")
    reach(supervisor, "a", "stopped")
    supervisor.start("a")
    reach(supervisor, "a", "waiting")
    release.set()
    assert reach(supervisor, "a", "running").pid == printed_pid(supervisor, "a")
    assert len(supervisor.log("a").splitlines()) == 1


def test_blocked_stays_until_retried(supervisor):
    attempts = []

    def launch(_):
        attempts.append(1)
        if len(attempts) == 1:
            raise Blocked("Accept the terms.")
        return script(FOREVER)

    supervisor.apply([Component("a", "services", launch, backoff=QUICK)])
    assert reach(supervisor, "a", "blocked").detail == "Accept the terms."
    supervisor.retry("a")
    assert reach(supervisor, "a", "running").restarts == 0


def test_a_watcher_can_publish_and_finish_and_a_faulty_one_harms_nothing(supervisor):
    class Reader(Watcher):
        def line(self, text):
            if text == "done":
                self.run.finish("It reached its limit.")
            raise RuntimeError

        def report(self, message):
            self.run.publish("score", message["score"])

    code = r"""
        import os
        os.write(int(os.environ['CRAFTDECK_REPORT_FD']), b'junk\n{"score": 7}\n'); input(); print('done')
    """
    supervisor.apply([child("a", code, watcher=Reader, idle_status={"score": 0})])
    wait_for(lambda: supervisor.status("a").as_json()["score"] == 7)
    supervisor.console("a", "go")
    status = reach(supervisor, "a", "stopped")
    assert (status.detail, status.published) == ("It reached its limit.", {"score": 0})


def test_a_watcher_can_hide_lines_and_name_the_cause_of_an_exit(supervisor):
    class Reader(Watcher):
        fatal = None

        def hides(self, line):
            return line.startswith("private")

        def line(self, text):
            self.fatal = self.fatal or Cause(f"It said {text}.", blocks=True)

        def cause(self):
            return self.fatal

    supervisor.apply([child("a", "print('private trouble'); print('public')", watcher=Reader)])
    assert (reach(supervisor, "a", "blocked").detail, supervisor.log("a")) == ("It said private trouble.", "public")


def test_children_get_only_the_environment_that_they_need(tmp_path):
    secrets = {"PANEL_PASSWORD": "p", "BRAIN_API_KEY": "k", "AWS_SECRET_ACCESS_KEY": "s", "HF_TOKEN": "t"}
    secrets |= {"HUGGING_FACE_HUB_TOKEN": "t", "npm_config__auth": "a", "UV_INDEX_MINE_PASSWORD": "p"}
    downloads = {"https_proxy": "x", "HF_ENDPOINT": "e", "npm_config_registry": "r", "SSL_CERT_FILE": "c"}

    def launch(preparation):
        preparation.run(Launch(["sh", "-c", "env > installer"], tmp_path))
        return Launch(["sh", "-c", "env > child; echo ready; sleep 600"], tmp_path, {"OWN": "1"})

    supervisor = Supervisor(tmp_path / "data", {"PATH": os.environ["PATH"], **secrets, **downloads})
    try:
        supervisor.apply([Component("a", "services", launch, ready=READY)])
        reach(supervisor, "a", "running")
    finally:
        supervisor.close()
    installer, own = (
        {line.split("=")[0] for line in (tmp_path / name).read_text().split()} for name in ("installer", "child")
    )
    assert own & {*secrets, *downloads, "OWN", "PATH"} == {"OWN", "PATH"}
    assert installer & {*secrets, *downloads} == set(downloads)


@pytest.mark.parametrize(
    ("launch", "state", "cause"),
    [
        (Launch(["no-such-program"]), "blocked", "no-such-program was not found"),
        (Launch(["/etc/passwd"]), "blocked", "Make it executable"),
        (Launch(["true"], cwd="/no/such/folder"), "blocked", "folder /no/such/folder"),
        (Launch(["sh", "-c", "no-such-program"]), "blocked", "not found.*no-such-program"),
        (script("import os; os.kill(os.getpid(), 11)"), "backoff", "SIGSEGV"),
        (script("import os; print('bad licence'); os.kill(os.getpid(), 9)"), "backoff", "killed by SIGKILL"),
        (script("bytearray(1 << 60)"), "backoff", "out of memory"),
        (
            script("print('KeyError: x'); print('  at frame'); exit = 3; raise SystemExit(3)"),
            "backoff",
            "code 3.*KeyError: x",
        ),
        (script("print('bad licence')"), "blocked", "^Renew the licence"),
    ],
)
def test_each_failure_has_its_cause(supervisor, launch, state, cause):
    diagnosis = Diagnosis(re.compile("bad (licence)"), lambda match: f"Renew the {match[1]}.", blocks=True)
    supervisor.apply([Component("a", "services", launch, diagnoses=(diagnosis,), backoff=NEVER_AGAIN)])
    assert re.search(cause, reach(supervisor, "a", state).detail)


def test_a_kill_by_the_kernel_is_told_from_any_other(supervisor, tmp_path, monkeypatch):
    counter = tmp_path / "memory.events"
    counter.write_text("oom 4\noom_kill 4\n")
    monkeypatch.setattr("supervisor.diagnosis._OOM_COUNTERS", (counter,))
    supervisor.apply([child("a", backoff=NEVER_AGAIN)])
    pid = reach(supervisor, "a", "running").pid
    counter.write_text("oom 5\noom_kill 5\n")
    os.kill(pid, signal.SIGKILL)
    assert "out of memory" in reach(supervisor, "a", "backoff").detail


def test_a_taken_port_is_named_with_its_holder(supervisor):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        code = "import socket, sys; socket.socket().bind(('127.0.0.1', int(sys.argv[1])))"
        supervisor.apply([child("a", code, port, backoff=NEVER_AGAIN)])
        assert re.search(f"Port {port} .*pid {os.getpid()}", reach(supervisor, "a", "backoff").detail)
