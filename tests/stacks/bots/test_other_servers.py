"""The whole bot on stock flying-squid, as it is and with the quirks of Paper and Cuberite."""

import contextlib
import json
from pathlib import Path

import pytest

from stacks.bots.player import endings
from stacks.bots.player.knowledge import Knowledge
from tests.stacks.bots.game import Game
from tests.stacks.bots.game_data import run_node
from tests.stacks.bots.scene import keep_waiting
from tests.support.sandbox import Child, node_launch
from tests.support.waiting import free_port

ALEX, EVE, GUEST = (f"00000000-0000-4000-8000-00000000000{number}" for number in "123")
ONLINE = [{"username": name, "uuid": uuid} for name, uuid in (("Alex", ALEX), ("Eve", EVE), (".Alex", GUEST))]


class OtherServer(Child):
    def __init__(self, version, *quirks):
        self.port = free_port()
        self._spawn(node_launch(Path(__file__).with_name("other_server.js")), str(self.port), version, *quirks)

    def answer(self, after=0):
        lines = self._wait(lambda: [line for line in self.output[after:] if '{"value"' in line], "an answer", 120)
        return json.loads(lines[0][lines[0].index('{"value"') :])["value"]

    def run(self, script):
        before = len(self.output)
        self.send(json.dumps(script))
        return self.answer(before)

    def set_block(self, name, x, y, z):
        self.run(
            f"const block = server.registry.blocksByName.{name}\n"
            f"await server.setBlock(player.world, at({x}, {y}, {z}), block.defaultState ?? block.id << 4)"
        )

    def block(self, x, y, z):
        return self.run(f"return (await player.world.getBlock(at({x}, {y}, {z}))).name")

    def feet(self):
        return self.run("return player.position.floored().toArray()")


@contextlib.contextmanager
def playing(folder, version, *quirks):
    """A bot named scout that waits for orders."""
    keep_waiting(folder / "bots" / "scout")
    with OtherServer(version, *quirks) as server:
        server.answer()
        with Game(folder, {"scout": {}}, flavour="external", address=f"127.0.0.1:{server.port}") as game:
            if "slow" in quirks:
                game.wait_for("scout", lambda: "Being configured" in game.supervisor.status("scout").detail)
                game.wait_for("scout", lambda: server.run("server.admit?.(); return Boolean(server.admit)"))
            game.wait_for_state("scout")
            game.wait_for("scout", lambda: "waiting" in game.player("scout")["task"])
            yield server, game


def shared_versions():
    return run_node("""
        const theirs = require('flying-squid/src/lib/version').testedVersions
        return require('mineflayer/lib/version').testedVersions.filter(version => theirs.includes(version))
    """)


def walk_and_dig(server, game):
    x, y, z = server.feet()
    server.set_block("sand", x + 7, y, z)
    game.supervisor.console("scout", "get sand")
    game.wait_for("scout", lambda: server.block(x + 7, y, z) == "air")
    game.supervisor.console("scout", "wait")
    assert server.feet()[0] >= x + 5


@pytest.mark.slow
def test_it_walks_and_digs_on_the_newest_stock_flying_squid(tmp_path):
    with playing(tmp_path, shared_versions()[-1]) as (server, game):
        walk_and_dig(server, game)


@pytest.mark.slow
def test_it_walks_digs_and_fights_on_the_oldest_and_respawns_with_no_health_packet(tmp_path):
    with playing(tmp_path, shared_versions()[0]) as (server, game):
        pid = game.supervisor.status("scout").pid
        walk_and_dig(server, game)
        server.run("""
            const { id } = server.registry.entitiesByName.Zombie
            server.spawnMob(id, player.world, player.position.offset(4, 0, 0)).health = 1
        """)
        game.wait_for("scout", lambda: "| fight the zombie | done |" in game.supervisor.log("scout"))

        server.run("server.quirks['silent-respawn'](player._client); player.updateHealth(0)")
        game.wait_for("scout", lambda: (game.player("scout")["deaths"], game.player("scout")["health"]) == (1, 20))
        assert game.supervisor.status("scout").pid == pid


@pytest.mark.slow
def test_it_passes_a_resource_pack_and_a_slow_login_climbs_a_step_and_hears_a_decorated_name(tmp_path):
    with playing(tmp_path, "1.21.4", "slow", "pack", "hitbox") as (server, game):
        x, y, z = server.feet()
        for across in range(-6, 7):
            for along in (3, 4, 5):
                server.set_block("oak_planks", x + along, y, z + across)
        server.set_block("sand", x + 5, y + 1, z)
        server.run(f"server.step = at({x + 3}, {y}, {z}); await player.teleport(server.step.offset(-0.33, 0, 0.5))")
        game.wait_for("scout", lambda: game.player("scout")["position"]["x"] > x + 2)
        game.supervisor.console("scout", "get sand")
        game.wait_for("scout", lambda: server.block(x + 5, y + 1, z) == "air")
        game.supervisor.console("scout", "wait")
        assert min(server.run("return server.touches")) >= 0

        server.run(f"""
            const data = [{{uuid: '{ALEX}', player: {{name: 'Alex', properties: []}}}}]
            player._client.write('player_info', {{action: {{add_player: true}}, data}})
            player.chat('[VIP] Alex: scout, help')
        """)
        game.wait_for("scout", lambda: "[chat] Alex: help | answer" in game.supervisor.log("scout"))


@pytest.mark.slow
def test_it_needs_no_confirmed_clicks_and_keeps_a_worn_item_that_comes_as_air(tmp_path):
    with playing(tmp_path, "1.15.2", "cuberite") as (server, game):
        give = "player.inventory.updateSlot({}, new (require('prismarine-item')('1.15.2'))({}, 1))"
        server.run(give.format(9, "server.registry.itemsByName.iron_helmet.id"))
        game.wait_for("scout", lambda: "| put on iron_helmet | done" in game.supervisor.log("scout"))
        server.run("""
            const [air, none] = [{present: true, itemId: 0, itemCount: 1}, {present: false}]
            for (const item of [none, air]) player._client.write('set_slot', {windowId: 0, slot: 5, item})
        """)
        server.run(give.format(10, "server.registry.itemsByName.dirt.id"))
        game.wait_for("scout", lambda: "dirt" in game.player("scout")["inventory"])
        assert game.player("scout")["worn"] == ["iron_helmet"]


@pytest.mark.parametrize("version", ["1.18.2", "26.1"])
def test_iron_ore_takes_the_games_own_time_to_dig(version):
    milliseconds = run_node(f"""
        const registry = require('prismarine-registry')('{version}')
        body('joining').correctDigTimes(registry)
        const ore = require('prismarine-block')(registry).fromStateId(registry.blocksByName.iron_ore.defaultState, 0)
        return ['stone', 'iron'].map(tier => ore.digTime(registry.itemsByName[tier + '_pickaxe'].id))
    """)
    assert milliseconds == [1150, 750]


def test_the_speaker_is_told_by_real_name_whatever_the_decoration():
    speakers = {
        ("<Alex> hi", None): "Alex",
        ("<.Alex> hi", None): ".Alex",
        ("<.Alex> hi", GUEST): ".Alex",
        ("<[VIP] Alex> hi", None): "Alex",
        ("[VIP] <Alex> hi", None): "Alex",
        ("[world][VIP] Alex: hi", None): "Alex",
        ("★ Knight Alex [AFK] » hi", None): "Alex",
        ("<Sir Lancelot> hi", ALEX): "Alex",
        ("<Alex> hi", EVE): "Eve",
        ("<[Alex] Eve> hi", None): "Eve",
        ("<Alex Eve> hi", None): '"Alex Eve"',
        ("<~Alex> hi", None): '"~Alex"',
        ("<Nobody> hi", None): '"Nobody"',
        ("[Server] <Alex> hi", None): None,
        ("[Server] Alex: hi", None): None,
        ("* Eve <Alex> hi", None): None,
        ("[Eve: Gave 2 [stick] to Alex]", None): None,
        ("Tip: hi", None): None,
        ("Alex joined the game", None): None,
    }
    heard = run_node(f"""
        return {json.dumps(list(speakers))}.map(([line, sender]) => body('chat').chatLine({ONLINE}, {{line, sender}}))
    """)
    assert heard == [name and {"player": name, "text": "hi"} for name in speakers.values()]


def test_only_the_games_own_public_chat_counts_as_public():
    audiences = {
        "<Alex> hi": "public",
        "<[VIP] Alex> hi": "public",
        "Alex whispers to you: hi": "whisper",
        "<VIP> Alex whispers to you: hi": "whisper",
        "[Red] <Alex> hi": "unknown",
        "[Alex -> me] hi": "unknown",
        "From Alex: hi": "unknown",
    }
    assert run_node(f"return {json.dumps(list(audiences))}.map(body('chat').audienceOf)") == list(audiences.values())


@pytest.mark.parametrize(
    "kick",
    ["You are not white-listed on this server!", "multiplayer.disconnect.not_whitelisted", "Not on the allow list"],
)
def test_an_allowlist_refusal_names_the_command_that_cures_it(kick):
    advice, needs_operator = endings.explain("scout", f"kicked: {kick}")
    assert needs_operator
    assert "`whitelist add scout`" in advice


@pytest.mark.slow
def test_a_window_that_changes_under_it_does_not_end_the_body(tmp_path):
    with playing(tmp_path, "1.15.2") as (server, game):
        pid = game.supervisor.status("scout").pid
        server.run("""
            const item = {present: true, itemId: 1, itemCount: 1}
            player._client.write('open_window', {windowId: 9, inventoryType: 999, windowTitle: '""'})
            player._client.write('close_window', {windowId: 9})
            player._client.write('set_slot', {windowId: 0, slot: 36, item})
        """)
        game.wait_for("scout", lambda: "stone" in game.player("scout")["inventory"])
        assert "a window changed" in game.supervisor.log("scout")
        assert game.supervisor.status("scout").pid == pid


def test_on_cuberite_it_dyes_with_what_that_server_takes():
    data = run_node("""
        const registry = require('prismarine-registry')('1.14.4')
        body('cuberite').useItsRecipes(registry)
        return body('knowledge').knowledge(registry)
    """)
    ways = {item: [dict(way.inputs) for way in ways] for item, ways in Knowledge(data).ways.items()}
    assert ways["blue_concrete_powder"] == [{"sand": 4, "gravel": 4, "lapis_lazuli": 1}]
    assert ways["pink_dye"] == [{"red_dye": 1, "bone_meal": 1}]
    assert ways["yellow_dye"] == [{"dandelion": 1}]
    assert ways["red_carpet"] == [{"red_wool": 2}]
    assert "blue_dye" not in ways
