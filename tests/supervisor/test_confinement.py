"""What a confined child can reach, in each ordinary layout of the settings, the data folder and the store."""

import ast
import contextlib
import os
import socket
import sys

import pytest

from stacks.install.cache import entry_path, seal
from stacks.java import find_java, java_version
from supervisor import landlock
from supervisor.boundary import Boundary
from supervisor.core import Supervisor
from supervisor.spec import Component, Confinement, Launch
from tests.support.attempts import script, worked
from tests.support.panel import ROOT
from tests.support.waiting import wait_for

LAYOUTS = {
    "all in the folder of the settings": ("home/data", "home/data/backups"),
    "the store beside the data": ("home/data", "home/store"),
    "the data within the store": ("volume/data", "volume"),
    "each apart": ("data", "store"),
}


class Machine:
    def __init__(self, stack, folder, data="home/data", store="home/store", closed_port=None):
        self.home, self.data, self.store = folder / "home", folder / data, folder / store
        self.own = self.data / "servers" / "paper"
        for file in (
            self.home / "craftdeck.yaml",
            self.home / "craftdeck.yaml.bak",
            self.home / "notes.txt",
            self.store / "object",
            self.data / "state/keys.json",
            self.data / "work/friends/token.json",
        ):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("text")
        private = [self.home / ".env", self.home / "craftdeck.yaml", self.store]
        supervisor = Supervisor(
            self.data, os.environ, private=private, closed_port=closed_port, cache=self.store / "cache"
        )
        self.supervisor = stack.enter_context(contextlib.closing(supervisor))

    def start(self, text, cwd=None, **confinement):
        confinement = Confinement(self.data / "work/.homes/child", **{"writes": (self.own,), **confinement})
        launch = Launch(("sh", "-c", f"{text}\nexec sleep 600"), cwd or self.home)
        self.supervisor.apply([Component("child", "bots", launch, confinement=confinement)])

    def worked(self):
        return worked(lambda: self.supervisor.log("child"))


@pytest.fixture
def machine(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda *layout, **options: Machine(stack, tmp_path, *layout, **options)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_reaches_its_own_folders_and_nothing_private(machine, layout, tmp_path):
    m = machine(*LAYOUTS[layout])
    allowed = {
        "own folder": f"cd {m.own} && mkdir a b && echo 1 > a/f && mv a/f b/f && cat b/f && rm -r a b",
        "home and temporary files": 'echo 1 > "$HOME/f" && echo 1 > "$(mktemp)"',
        "a file beside the settings": "cat notes.txt",
        "python": f"{sys.executable} -c 'import yaml, multiprocessing as m; m.Lock()'",
    }
    private = [
        ".env",
        "craftdeck.yaml",
        "craftdeck.yaml.bak",
        m.store / "object",
        m.data / "state/keys.json",
        m.data / "work/friends/token.json",
    ]
    refused = {
        **{f"read {path}": f"cat {path}" for path in private},
        **{f"write {path}": f"echo 1 >> {path}" for path in (*private, "notes.txt", "new", tmp_path / "new")},
        **{f"list {path}": f"ls {path}" for path in (m.store, m.data / "state")},
        "read by way of /proc": f"cat /proc/self/root{m.home}/craftdeck.yaml",
        "remove": "rm craftdeck.yaml",
        "hard link": f"ln craftdeck.yaml {m.own}/copy",
        "symbolic link": f"ln -s {m.home}/.env {m.own}/latest.log",
        "a link at home": 'ln -s / "$HOME/link"',
        "a pipe that the panel would wait on": f"mkfifo {m.own}/ops.json",
        "our code": f"test -e {ROOT}/stacks/node.py && : >> {ROOT}/stacks/node.py",
        "the panel's variables": f"cat /proc/{os.getpid()}/environ",
        "a signal to the panel": f"kill -0 {os.getpid()}",
    }
    m.start(f"echo waiting; read line\n{script(allowed | refused)}", reads=(tmp_path, m.data / "state", m.store))
    wait_for(lambda: "waiting" in m.supervisor.log("child"), what=lambda: m.supervisor.status("child"))
    (m.home / ".env").write_text("made after it started")
    m.supervisor.console("child", "go")
    assert m.worked() == set(allowed)


def test_a_cache_within_the_store_can_be_read(machine):
    m = machine()
    (m.store / "cache/node").mkdir(parents=True)
    (m.store / "cache/node/index.js").write_text("text")
    reads = {"cache": f"cat {m.store}/cache/node/index.js", "store": f"cat {m.store}/object"}
    m.start(script(reads), reads=(m.store / "cache/node", m.store))
    assert m.worked() == {"cache"}


def test_its_own_java_options_come_after_those_that_give_it_a_home(tmp_path):
    launch = Launch(("true",), env={"JAVA_TOOL_OPTIONS": "-Dmine=1"}, confinement=Confinement(tmp_path))
    options = Boundary(os.environ).order(launch)["env"]["JAVA_TOOL_OPTIONS"]
    assert (f"-Duser.home={tmp_path}" in options, options.endswith(" -Dmine=1")) == (True, True)


@pytest.mark.slow
def test_java_runs_and_its_log_does_not_begin_with_our_options(machine):
    m = machine()
    m.start("java -version; echo done")
    log = wait_for(lambda: "done" in (text := m.supervisor.log("child")) and text)
    assert ("version" in log, "Picked up" in log) == (True, False)


def test_the_java_that_is_chosen_runs_confined_though_a_version_managers_shim_is_first(machine, tmp_path, monkeypatch):
    m = machine()
    real, shim = entry_path(tmp_path / "cache", "temurin-99") / "bin/java", tmp_path / "manager/shims/java"
    for program, text in {real: "echo 'openjdk version \"99\"' >&2", shim: '. "$HOME/.java-version"'}.items():
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\n{text}\n")
        program.chmod(0o755)
    seal(real.parents[1])
    (m.home / ".java-version").write_text(f"exec {real}")
    monkeypatch.setenv("HOME", str(m.home))
    monkeypatch.setenv("PATH", str(shim.parent), prepend=os.pathsep)
    assert java_version(shim) == 99
    m.start(script({"chosen": find_java(99, tmp_path / "cache", None), "shim": shim}), reads=(real.parents[1],))
    assert m.worked() == {"chosen"}


def test_settings_that_are_a_link_are_private_at_both_ends(machine):
    m = machine()
    (m.home / ".env").symlink_to("notes.txt")
    m.start(script({"link": "cat .env", "target": "cat notes.txt", "own": f"ls {m.own}"}))
    assert m.worked() == {"own"}


@pytest.mark.parametrize("folder", ["home", "home/store/world", "home/data"])
def test_a_folder_that_holds_what_is_private_blocks_it(machine, tmp_path, folder):
    m = machine()
    m.start("true", writes=(tmp_path / folder,))
    wait_for(lambda: m.supervisor.status("child").state == "blocked")
    assert f"Its folder {tmp_path / folder}" in m.supervisor.status("child").detail


def test_a_link_planted_in_its_folder_gains_it_nothing_at_the_next_start(machine, tmp_path):
    m = machine()
    (tmp_path / "ssh").mkdir()
    (tmp_path / "ssh/key").write_text("text")
    m.own.mkdir(parents=True)
    (m.own / "planted").symlink_to(tmp_path / "ssh")
    attempts = script({"key": f"cat {tmp_path}/ssh/key", "link": f"ln -s x {m.own}/link"})
    launch = Launch(("sh", "-c", attempts, str(m.own / "planted")), confinement=Confinement(m.own, links=True))
    m.supervisor.apply([Component("child", "services", lambda _: launch)])
    assert m.worked() == {"link"}


def test_a_link_that_the_operator_made_in_its_folder_leads_anywhere_that_is_not_private(machine, tmp_path):
    m = machine()
    for folder in (m.own, tmp_path / "disk"):
        folder.mkdir(parents=True)
    for name, target in {"world": tmp_path / "disk", "home": m.home, "state": m.data / "state"}.items():
        (m.own / name).symlink_to(target)
    attempts = {name: f"echo 1 > {name}/new" for name in ("world", "home", "state")} | {"move": "mv world other"}
    m.start(script(attempts), cwd=m.own)
    assert m.worked() == {"world"}


def test_it_cannot_connect_to_the_closed_port_or_to_a_socket_of_the_operators(machine, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as closed,
        socket.create_server(("127.0.0.1", 0)) as other,
        socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX),
    ):
        m = machine(closed_port=closed.getsockname()[1])
        connect = f'{sys.executable} -c "from socket import *; socket({{}}).connect({{!r}})"'.format
        attempts = {"closed": connect("", closed.getsockname()), "other": connect("", other.getsockname())}
        if landlock.version() >= landlock.WITH_SOCKETS:
            attempts["socket"] = connect("AF_UNIX", str(tmp_path / "s"))
        m.start(script(attempts))
        assert m.worked() == {"other"}


def test_a_failure_that_confinement_caused_says_so(machine):
    m = machine()
    m.start("echo 1 > new || exit 1")
    assert f"confined to {m.own}" in wait_for(lambda: m.supervisor.status("child").last_failure).cause


def test_a_service_keeps_its_files_and_cannot_read_another_childs_variables(supervisor, tmp_path):
    supervisor.apply([other := Component("other", "services", Launch(("sleep", "600")))])
    pid = wait_for(lambda: supervisor.status("other").pid)
    attempts = {
        "files": f"cd {tmp_path} && mkdir a b && echo 1 > a/f && ln a/f b/f",
        "other": f"cat /proc/{pid}/environ",
    }
    supervisor.apply([other, Component("child", "services", Launch(("sh", "-c", script(attempts))))])
    assert worked(lambda: supervisor.log("child")) == {"files"}


@pytest.mark.slow
def test_the_panel_starts_processes_in_one_place():
    """The others are children themselves, whose own children inherit their confinement."""
    children = ("stacks/bots/player/__main__.py", "brain/local/llama_server.py")
    starters = {
        "Popen",
        "system",
        "popen",
        "fork",
        "posix_spawn",
        "create_subprocess_exec",
        "create_subprocess_shell",
        "check_output",
        "check_call",
        "getoutput",
    }
    found = set()
    for package in ("app.py", "brain", "common", "panel", "stacks", "storage", "supervisor"):
        for file in [ROOT / package] if package.endswith(".py") else (ROOT / package).rglob("*.py"):
            calls = {
                ast.unparse(node.func) for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Call)
            }
            if any(
                call.startswith(("subprocess.run", "subprocess.call", "multiprocessing.", "os.exec", "os.spawn"))
                or call.rpartition(".")[2] in starters
                for call in calls - {"platform.system"}
            ):
                found.add(str(file.relative_to(ROOT)))
    assert found - {*children} == {"supervisor/spawn.py"}
