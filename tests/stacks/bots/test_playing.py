"""The whole bot, under the supervisor, on real servers."""

import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from stacks.bots.player import component
from tests.stacks.bots.game import Game
from tests.support.sandbox import Client, SandboxServer, node_launch
from tests.support.waiting import free_port, is_alive, wait_for

BOT = "the-scout"
NAME = "the_scout"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with SandboxServer(tmp_path_factory.mktemp("server"), view_distance=3) as server:
        yield server


@pytest.fixture(scope="module")
def game(server, tmp_path_factory):
    """One bot, on what is an external server to it."""
    bots = {BOT: {"obeys": ["Alex"]}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(component, "MAX_SILENCE", 6)
        with Game(
            tmp_path_factory.mktemp("data"), bots, flavour="external", address=f"localhost:{server.port}"
        ) as game:
            yield game


@pytest.fixture
def on_a_platform(game, server):
    """Stands the bot, with empty hands and told to wait, on a floor of planks high above the land."""
    game.wait_for_state(BOT)
    game.supervisor.console(BOT, "wait")
    game.wait_for(BOT, lambda: "waiting" in game.player(BOT)["task"])
    server.command("fill -8 149 -8 8 160 8 air")
    server.command("fill -8 149 -8 8 150 8 oak_planks")
    server.command(f"clear {NAME}")
    server.command(f"tp {NAME} 0.5 151 0.5")
    game.wait_for(BOT, lambda: game.player(BOT)["position"] == {"x": 0.5, "y": 151, "z": 0.5})
    game.wait_for(BOT, lambda: not game.player(BOT)["inventory"])


def holds(game, item, count=1, timeout=180):
    game.wait_for(BOT, lambda: game.player(BOT)["inventory"].get(item, 0) >= count, timeout)


def give(game, server, **items):
    for item, count in items.items():
        server.command(f"give {NAME} {item} {count}", "Gave")
        holds(game, item, count)


def test_from_empty_hands_it_makes_a_pickaxe_and_reports_each_step(game):
    game.wait_for_state(BOT)
    holds(game, "wooden_pickaxe")
    player = game.player(BOT)
    assert (player["tool_tier"], player["deaths"]) == ("wooden", 0)
    assert player["goal"].endswith("pickaxe")
    mined = next(step for step in game.steps(BOT) if step["action"].startswith("mine") and step["ok"])
    assert re.fullmatch(r"\+\d \w+_log", mined["result"])
    assert "health 20" in mined["observation"]
    view = game.stack.bots[BOT].map
    assert len(view["cells"]) == (2 * view["radius"] + 1) ** 2
    assert "grass_block" in view["palette"]


@pytest.mark.usefixtures("on_a_platform")
def test_it_smelts_and_takes_a_new_goal_without_reconnecting(game, server):
    pid = game.supervisor.status(BOT).pid
    give(game, server, furnace=1, coal=1, raw_iron=1)
    game.configure({BOT: {"obeys": ["Alex"], "goal": "iron_nugget"}})
    holds(game, "iron_nugget")
    assert game.wait_for(BOT, lambda: game.player(BOT)["goal_reached"])
    assert (game.player(BOT)["goal"], game.supervisor.status(BOT).pid) == ("iron_nugget", pid)


@pytest.mark.usefixtures("on_a_platform")
def test_it_digs_the_tree_and_not_the_house(game, server):
    server.command("fill 2 151 -3 2 153 3 oak_planks")
    server.command("setblock 1 151 0 spruce_log")
    server.command("setblock 5 151 0 spruce_log")
    server.command("setblock 5 152 0 spruce_leaves")
    game.supervisor.console(BOT, "get spruce_log")
    holds(game, "spruce_log")
    game.supervisor.console(BOT, "wait")
    with Client(server.port, "Witness") as witness:
        assert [witness.block(x, 151, 0) for x in (1, 2, 5)] == ["spruce_log", "oak_planks", "air"]


@pytest.mark.usefixtures("on_a_platform")
def test_it_climbs_out_of_water(game, server):
    server.command("fill -2 150 -2 2 150 2 water")
    game.wait_for(BOT, lambda: any(step["action"] == "swim ashore" and step["ok"] for step in game.steps(BOT)))
    position = game.player(BOT)["position"]
    assert max(abs(position["x"] - 0.5), abs(position["z"] - 0.5)) > 2.5


@pytest.mark.usefixtures("on_a_platform")
def test_a_full_inventory_is_put_in_a_chest(game, server):
    give(game, server, chest=1, oak_log=1, wooden_hoe=32)
    game.supervisor.console(BOT, "get oak_button")
    holds(game, "oak_button")
    assert "wooden_hoe" not in game.player(BOT)["inventory"]
    assert any(step["action"].startswith("store") and step["ok"] for step in game.steps(BOT))


@pytest.mark.usefixtures("on_a_platform")
def test_it_obeys_only_listed_players_and_sends_no_command(game, server):
    give(game, server, oak_planks=2)
    with Client(server.port, "Eve") as eve, Client(server.port, "Alex") as alex:
        eve.chat(f"/me <Alex> {NAME} resume")
        eve.chat(f"<Alex> {NAME} resume")
        eve.chat(f"{NAME} resume")
        eve.wait_for_event("message", "I take orders only")
        assert game.player(BOT)["aim"] == "wait"
        alex.chat(f"{NAME}, get a stick")
        holds(game, "stick")
        game.supervisor.console(BOT, "say  /kill Eve")
        eve.wait_for_event("message", f"<{NAME}> kill Eve")


def test_it_plays_on_after_a_death(game, server):
    game.wait_for_state(BOT)
    game.supervisor.console(BOT, "resume")
    deaths, died = game.player(BOT)["deaths"], game.steps(BOT)[-1]["time"]
    server.command(f"kill {NAME}")
    game.wait_for(BOT, lambda: game.player(BOT)["deaths"] == deaths + 1 and game.player(BOT)["health"] == 20)
    game.supervisor.console(BOT, "get dirt")
    game.wait_for(BOT, lambda: any(step["result"] == "+1 dirt" for step in game.steps(BOT) if step["time"] > died))


@pytest.mark.parametrize("frozen", ["mind", "body"])
def test_a_frozen_half_is_replaced_and_its_memory_kept(game, frozen):
    mind = psutil.Process(game.wait_for_state(BOT).pid)
    (body,) = mind.children()
    unique_items = game.player(BOT)["unique_items"]
    os.kill({"mind": mind, "body": body}[frozen].pid, signal.SIGSTOP)
    status = game.wait_for_state(BOT, other_than_pid=mind.pid)
    assert "heartbeat" in status.last_failure.cause
    assert not is_alive(body.pid)
    assert game.player(BOT)["unique_items"] >= unique_items


def test_a_ban_blocks_it_with_the_fix(game, server):
    game.wait_for_state(BOT)
    server.command(f"ban {NAME}", "Banned")
    try:
        assert "Pardon that name" in game.wait_for_state(BOT, "blocked").detail
        assert game.player(BOT) | {"goal": None} == dict.fromkeys(["position", "health", "goal", "task"]) | {
            "inventory": {}
        }
    finally:
        server.command(f"pardon {NAME}")
        game.supervisor.retry(BOT)


def test_bots_come_back_after_the_server_is_killed(tmp_path):
    with Game(tmp_path, {"one": {}, "two": {"goal": "dirt"}}, seed="1") as game:
        pids = {name: game.wait_for_state(name).pid for name in ("one", "two")}
        os.kill(game.supervisor.status("minecraft").pid, signal.SIGKILL)
        for name, pid in pids.items():
            game.wait_for_state(name, other_than_pid=pid)
            game.wait_for(name, lambda name=name: game.player(name)["inventory"])
        assert game.wait_for("two", lambda: game.player("two")["goal_reached"])


def test_it_fights_a_mob_on_a_server_of_another_version(tmp_path):
    port, launch = free_port(), node_launch(Path(__file__).with_name("other_server.js"))
    command, env = [*launch.command, str(port), "1.16.5"], {**os.environ, **launch.env}
    with subprocess.Popen(command, env=env, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as server:
        try:
            with Game(tmp_path, {BOT: {}}, flavour="external", address=f"127.0.0.1:{port}") as game:
                game.wait_for(BOT, lambda: any(s["action"] == "fight the zombie" and s["ok"] for s in game.steps(BOT)))
                wait_for(lambda: not game.player(BOT)["nearby"])
        finally:
            server.kill()
