"""A world panel, a bot panel and two brain panels, each with its own data and password."""

import contextlib
import subprocess
import sys

import pytest

from tests.support.game import wait_for_wood
from tests.support.models import chat_model, embedding_model
from tests.support.panel import NO_GAME, ROOT, Panel
from tests.support.waiting import free_port, wait_for

pytestmark = pytest.mark.slow

BOTS = ("digger", "builder")


@contextlib.contextmanager
def joined(brain, panel, name):
    command = [sys.executable, ROOT / "app.py", "join", panel.url, "--name", name, "--every", "2"]
    environment = {**brain.env, "PANEL_PASSWORD": panel.env["PANEL_PASSWORD"]}
    with subprocess.Popen(command, cwd=brain.folder, env=environment) as process:
        try:
            yield
        finally:
            process.kill()


def expect_thinking(panel):
    """Each bot gets a further answer from a model. Unasked, it may rightly play on for minutes without one."""

    def tokens(bot):
        return panel.get("/v1/status").json()["usage"].get(bot, {}).get("completion_tokens", 0)

    before = {bot: tokens(bot) for bot in BOTS}
    for bot in BOTS:
        panel.post(f"/{bot}/console", json={"line": "make yourself useful"})  # it may refuse the small model's plan
    wait_for(lambda: all(tokens(bot) > before[bot] for bot in BOTS), 240, lambda: panel.get("/v1/status").text)


def test_bots_play_and_think_across_panels_and_outlast_a_brain_and_the_world(tmp_path):
    door = free_port()
    relays = {
        "relay": {"kind": "gate", "reserved_names": list(BOTS)},
        "door": {"kind": "private", "host": "127.0.0.1", "port": door, "allow_addresses": ["127.0.0.1"]},
    }
    world = Panel(tmp_path / "world", {"minecraft": {"seed": "1"}, "relays": relays, "bots": {}})
    players = {
        "minecraft": {"flavour": "external", "address": f"127.0.0.1:{door}"},
        "relays": {},
        "bots": {bot: {} for bot in BOTS},
    }
    bots = Panel(tmp_path / "bots", players, env={"PANEL_PASSWORD": "bots-password"})
    models = {
        "MINECRAFT_SERVER_ONLY": "0",
        "MODEL_PATH": chat_model(),
        "EMBED_PATH": embedding_model(),
        "CPU_THREADS": 1,
    }
    first, second = (
        Panel(tmp_path / name, NO_GAME, env={**models, "API_KEY": f"{name}-key"}) for name in ("one", "two")
    )

    def routes():
        return {route["name"] for route in bots.get("/routes").json()["routes"]}

    with world, bots, first, second, joined(first, bots, "one"), joined(second, bots, "two"):
        wait_for(lambda: routes() == {"one", "two"}, 120, routes)
        for bot in BOTS:
            wait_for_wood(bots, bot)
        expect_thinking(bots)

        for lost in (first, second):  # in turn, so each bot loses the one that it keeps to
            lost.kill()
            expect_thinking(bots)
            lost.start().wait_for_state("brain", "running")
            wait_for(lambda: routes() == {"one", "two"}, 120, routes)

        world.kill()
        wait_for(lambda: all(bots.status(bot)["state"] != "running" for bot in BOTS), 120)
        world.start()
        for bot in BOTS:
            bots.wait_for_state(bot, "running")
            wait_for(lambda bot=bot: bots.status(bot)["player"]["inventory"])
        assert set(world.status("minecraft")["players"]) == set(BOTS)
        expect_thinking(bots)
