"""The predecessor's routes and variables, as docs/moving-in.md promises them."""

import re
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from panel.api import predecessor
from panel.settings.configuration import Configuration
from panel.startup import after_listening
from supervisor.spec import Component, Launch
from supervisor.status import State
from tests.panel.services import ECHO
from tests.support.panel import ROOT, Panel
from tests.support.waiting import NOWHERE, wait_for

SUPERVISOR = "supervisor_recoveries supervisor_last_action supervisor_last_check"
MACHINE = """status backend cpu_only gpu_offload_supported gpu_enabled n_gpu_layers threads threads_batch effective_cpus
    cgroup_cpu_quota player_mode memory_limit_gib system_memory_total_gib system_memory_available_gib process_rss_gib"""
BRAIN_URL = f"http://{NOWHERE}/v1"


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    """A game Space. Services stand in for the bots, since the routes go by name."""
    config = {"minecraft": {"autostart": False}, "bots": {}, "services": {"voyager": ECHO, "altoclef": ECHO}}
    variables = {"PANEL_PASSWORD": "word-1", "BRAIN_BASE_URL": BRAIN_URL, "MINECRAFT_GAME_GOAL": "diamond"}
    with Panel(tmp_path_factory.mktemp("game"), config, env=variables | {"MINECRAFT_TYPE": "PAPER"}) as panel:
        panel.wait_for_state("voyager", "running")
        yield panel


@pytest.mark.slow
class TestRoutes:
    def test_health_keeps_addresses_and_the_goal_for_callers_with_a_token(self, game):
        public, private = game.get("/health", headers={}).json(), game.get("/health").json()
        assert {"status", "n_gpu_layers", "mode", "server_only", *SUPERVISOR.split()} <= public.keys()
        assert (public["backend"], public["local_models"]) == ("cpu-only", False)
        assert {key: private[key] for key in private.keys() - public.keys()} == {
            "brain_base_url": BRAIN_URL,
            "goal": "diamond",
            "roles": {"chat": f"{BRAIN_URL}/chat/completions", "embeddings": f"{BRAIN_URL}/embeddings"},
        }
        assert game.get("/health", headers={"X-API-Key": "wrong"}).json().keys() == public.keys()

    def test_status_has_the_machines_fields(self, game):
        wanted = {*MACHINE.split(), "mode", "server_only", "brain_base_url", "local_models", "roles"}
        assert wanted - game.get("/status").json().keys() == set()

    def test_the_servers_status_lists_its_processes(self, game):
        status = game.status("minecraft")
        running = {name: process["running"] for name, process in status["processes"].items()}
        assert (status["state"], status["access_state"], set(running)) == ("stopped", "stopped", {"minecraft", "relay"})
        assert running["minecraft"] is False

    def test_each_bot_has_state_and_running_even_if_it_is_not_set_up(self, game):
        found = {name: game.status(name) for name in ("voyager", "gemini-bot", "opencode-bot")}
        assert [(one["state"], one["running"]) for one in found.values()] == [
            *(("running", True), ("stopped", False), ("running", True))
        ]
        assert (found["opencode-bot"]["name"], game.log("gemini-bot")) == ("altoclef", "")
        wait_for(lambda: "ready" in game.log("opencode-bot"))

    def test_the_log_says_what_was_asked_for(self, game):
        answer = game.get("/voyager/log?lines=5&find=READY").json()
        assert [answer[key] for key in ("lines", "find", "bytes", "log")] == [5, "READY", 5, "ready"]

    @pytest.mark.parametrize(("asked", "taken"), [(-4, 1), (0, 2)])
    def test_the_probes_seconds_are_clamped(self, game, asked, taken):
        assert taken <= round(game.get(f"/voyager/probe?seconds={asked}").json()["seconds"]) < 30

    def test_a_variable_with_no_effect_is_named_on_the_page_and_in_the_log(self, game):
        warning = "MINECRAFT_TYPE has no effect. Did you mean MINECRAFT_FLAVOUR?"
        assert warning in [notice["text"] for notice in game.get("/status").json()["notices"]]
        assert warning in game.output()


def test_access_is_degraded_while_the_xbox_session_is_lost():
    def status(name, stack, state):
        return SimpleNamespace(name=name, stack=stack, state=state, pid=1)

    server, friends = status("minecraft", "minecraft", State.RUNNING), status("xbox", "relays", State.DEGRADED)
    deck = SimpleNamespace(
        supervisor=SimpleNamespace(statuses=lambda: {"minecraft": server, "xbox": friends}),
        settings=SimpleNamespace(relays={"xbox": SimpleNamespace(kind="friends")}),
    )
    assert predecessor.status_fields(deck, server)["access_state"] == "degraded"
    friends.state = State.RUNNING
    assert predecessor.status_fields(deck, server)["access_state"] == "running"


def test_the_manuals_lines_are_obeyed_and_bring_back_the_old_defaults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^ *([A-Z_]+)=(\S+)$", (ROOT / "docs" / "moving-in.md").read_text(), re.MULTILINE)
    configuration = Configuration.load(dict(lines))
    brain = configuration.settings.brain
    assert (configuration.warnings, brain.default_max_tokens, str(brain.hub_cache)) == ((), 384, "/persist/hf-cache")
    assert (len(brain.main.aliases), len(brain.aux.aliases), brain.default_temperature) == (14, 2, 0)
    assert {"gemini-bot", "altoclef"} <= configuration.settings.bots.keys()


def test_a_bot_is_launched_only_once_the_panel_listens(supervisor):
    listening = threading.Event()
    specs = [Component(name, stack, Launch(("sleep", "600"))) for name, stack in (("a", "bots"), ("b", "services"))]
    supervisor.apply([after_listening(listening, spec) for spec in specs])
    wait_for(lambda: supervisor.status("b").pid and "open its port" in supervisor.status("a").detail)
    assert supervisor.status("a").pid is None
    listening.set()
    wait_for(lambda: supervisor.status("a").pid)


def test_the_command_prints_its_version():
    printed = subprocess.check_output([sys.executable, ROOT / "app.py", "--version"], text=True)
    assert f'version = "{printed.removeprefix("craftdeck ").strip()}"' in (ROOT / "pyproject.toml").read_text()
