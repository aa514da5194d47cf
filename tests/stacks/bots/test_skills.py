"""Each skill and each way of staying alive, with the whole bot on a lawn in the sandbox."""

import itertools

import pytest

from common.errors import Refused
from common.files import save_json
from stacks.bots.player import schematic_upload
from stacks.bots.player.blocks import Block
from tests.stacks.bots.game import Game
from tests.stacks.bots.scene import Scene
from tests.stacks.bots.test_schematics import saved, structure
from tests.support.sandbox import Client, SandboxServer

pytestmark = pytest.mark.slow

LAWN = (0, 200, 300)
_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with (
        SandboxServer(tmp_path_factory.mktemp("server"), view_distance=3, difficulty="normal") as server,
        Game(tmp_path_factory.mktemp("data"), {}, flavour="external", address=f"localhost:{server.port}") as game,
        Client(server.port, "Alex") as alex,
    ):
        yield game, server, alex


def on_the_lawn(stage, bots=1):
    scene = Scene(*stage, [f"bot{next(_numbers)}" for _ in range(bots)], LAWN)
    scene.server.command("kill @e[type=!player]", "Killed")
    scene.server.command("time set day", "Set")
    scene.server.send("clear Alex")
    scene.fill("air", (-16, 0, -16), (16, 12, 16))
    scene.fill("dirt", (-16, -5, -16), (16, -1, 16))
    for number, name in enumerate(scene.names):
        scene.place(name, 2 * number, 0, 0)
    scene.place("Alex", -8, 0, -8)
    return scene


@pytest.fixture
def scene(stage):
    return on_the_lawn(stage)


def test_it_builds_a_hut_from_a_goal_and_goes_in_and_out_by_the_door(scene):
    scene.give(oak_planks=30, oak_door=1)
    scene.tree(-5, 0)
    scene.set_goal("please build a small house and then wait")
    scene.wait_for(lambda: "build" in scene["task"] and scene["goal_state"] == "working")
    scene.wait_for(lambda: scene["buildings"])
    assert "hut of planks, 4 by 4 and 3 high" in scene["goal_detail"]
    assert (len(scene.blocks("_planks")), len(scene.blocks("_door"))) == (38, 2)

    scene.finish("go to hut")
    x, _, z = scene["buildings"][0]["position"]
    assert x + 1 < scene["position"]["x"] < x + 3
    assert z + 1 < scene["position"]["z"] < z + 3
    scene.set_goal("follow Alex")
    scene.wait_for(lambda: scene.distance_to_alex() < 5)
    assert len(scene.blocks("_planks")) == 38


def test_in_snow_it_builds_on_the_ground_below_and_not_on_ice(scene):
    scene.fill("ice", (-16, -1, -16), (4, -1, 16))
    scene.fill("snow", (-16, 0, -16), (16, 0, 16))
    scene.give(oak_planks=38, oak_door=1)
    scene.finish("build a small house")
    ground = scene.origin[1]
    assert sorted(y for _, y, _ in scene.blocks("_door")) == [ground, ground + 1]
    assert len(scene.blocks("_planks")) == 38
    assert min(x for x, _, _ in scene.blocks("_planks")) > scene.origin[0] + 4


def test_it_builds_a_tower_past_its_reach_a_pen_and_a_schematic(scene):
    scene.give(cobblestone=64, dirt=8, oak_fence=11, oak_fence_gate=1, glass=2)
    scene.finish("build a stone tower 7 high")
    assert len(scene.blocks("cobblestone")) == 7 * 8 - 2
    scene.finish("build a small pen")
    assert (len(scene.blocks("_fence")), len(scene.blocks("_gate"))) == (11, 1)
    blocks = {"glass": [[0, 1, 0], [1, 1, 0]], "cobblestone": [[0, 0, 0]]}
    save_json(scene.game.context.bot_memory / "_schematics" / "lamp-post.json", 1, {"blocks": blocks})
    scene.finish("build the lamp post")
    assert [y - LAWN[1] for _, y, _ in scene.blocks("glass")] == [1, 1]


def test_it_builds_a_schematic_with_each_blocks_direction_at_a_players_pace(scene, tmp_path):
    wall = {(x, y, 1): "oak_planks" for x in (0, 2, 3) for y in (0, 1)}
    details = {
        (1, 0, 1): "oak_door[facing=south]",
        (0, 1, 0): "white_wall_banner[facing=north]",
        (2, 1, 2): "wall_torch[facing=south]",
        (4, 1, 1): "ladder[facing=east]",
        (0, 2, 1): "oak_stairs[facing=east,half=bottom]",
        (1, 2, 1): "oak_stairs[facing=north,half=top]",
        (2, 2, 1): "oak_slab[type=top]",
        (3, 2, 1): "oak_log[axis=z]",
    }
    schematic_upload.add(
        scene.game.context.bot_memory / "_schematics", saved(tmp_path, structure(wall | details), "Cabin One.nbt")
    )
    scene.give(oak_planks=6, oak_door=1, white_banner=1, torch=1, ladder=1, oak_stairs=2, oak_slab=1, oak_log=1, dirt=3)
    scene.finish("build Cabin One")
    corner = scene["buildings"][0]["position"]
    for offset, text in details.items():
        at = [base + along for base, along in zip(corner, offset, strict=True)]
        script = f"const block = bot.blockAt(at(...{at})); return [block.name, block.getProperties()]"
        scene.soon(lambda script=script, text=text: str(Block.seen(*scene.alex.run(script))) == text)
    assert not [at for at in scene.blocks("dirt") if at[1] >= LAWN[1]]
    times = [
        step["time"] for step in scene.game.steps(scene.name) if step["action"] in ("choose a site", "place blocks")
    ]
    assert times[-1] - times[0] >= len(wall | details) / 5


def test_it_places_holds_drops_digs_and_walks_as_told(scene):
    scene.give(furnace=1, stone_sword=1, iron_shovel=1, sand=5)
    scene.finish(f"place a furnace at {scene.words(-3, 0, 2)} and equip your sword")
    scene.soon(lambda: scene.blocks("furnace") == [scene.at(-3, 0, 2)])
    scene.soon(lambda: scene.alex.run(f"return bot.players.{scene.name}.entity.heldItem?.name") == "stone_sword")
    scene.finish("drop 3 sand")
    assert scene.holds("sand") == 2
    scene.place(scene.name, 0, 0, 0)
    scene.finish("go 5 blocks north")
    assert (scene["position"]["x"] // 1, scene["position"]["z"] // 1) == tuple(scene.at(0, 0, -5)[::2])
    scene.finish("dig a 2x3 hole 2 deep")
    holes = [scene.at(x, y, z) for x in (2, 3) for y in (-1, -2) for z in (-6, -5, -4)]
    scene.soon(lambda: [scene.alex.block(*at) for at in holes] == ["air"] * 12)
    scene.summon("skeleton", -9, 0, 12)
    scene.wait_for(lambda: any(near["kind"] == "hostile" for near in scene["nearby"]))
    scene.finish("kill the skeleton")
    scene.soon(lambda: f"Skeleton was slain by {scene.name}" in scene.server.messages)


def test_it_digs_its_way_down_a_pillar_of_its_own_cobblestone(scene):
    scene.give(stone_pickaxe=1, cobblestone=64)
    scene.order(f"go to {scene.words(0, 50, 0)}")
    scene.wait_for(lambda: scene["position"]["y"] > LAWN[1] + 10)
    scene.finish(f"go to {scene.words(9, 0, 0)}")
    assert "no way there" not in scene.log() and scene["health"] == 20


def test_it_fells_a_tall_tree_takes_its_scaffolding_away_and_plants_saplings(scene):
    scene.give(iron_axe=1, dirt=8, oak_sapling=2)
    scene.tree(5, 0, height=9)
    scene.finish("fell the tree and plant 2 saplings")
    assert "take its scaffolding down" in scene.log()
    scene.soon(lambda: (len(scene.blocks("oak_log")), len(scene.blocks("oak_sapling"))) == (0, 2))
    assert not [at for at in scene.blocks("dirt") if at[1] >= LAWN[1]]


def test_it_strips_shears_and_hardens(scene):
    scene.give(diamond_pickaxe=1, iron_axe=1, shears=1, bucket=2, oak_log=5, red_concrete_powder=1, dirt=4)
    scene.fill("water", (4, -1, 4))
    scene.fill("lava", (-6, -1, 4))
    scene.fill("birch_leaves", (0, 0, -5))
    scene.finish("get a stripped oak log, birch leaves, an obsidian and a red concrete")
    made = ("stripped_oak_log", "birch_leaves", "obsidian", "red_concrete", "water_bucket")
    assert [scene.holds(item) for item in made] == [1] * 5
    assert scene["health"] == 20


def test_it_dives_for_clay_and_climbs_out_of_deep_water(scene):
    scene.fill("water", (3, -2, -3), (9, -1, 3))
    scene.fill("clay", (6, -3, 0))
    scene.finish("get 4 clay balls, then go to " + scene.words(-4, 0, 0))
    assert (scene.holds("clay_ball"), scene["position"]["y"], scene["health"]) == (4, scene.origin[1], 20)


def test_it_gives_follows_and_goes_back_to_a_remembered_place(scene):
    scene.give(oak_log=3)
    scene.finish("remember this place as camp")
    scene.alex.chat(f"{scene.name}, could you get me two oak logs please?")
    scene.alex.wait_for_items(oak_log=2)
    scene.alex.wait_for_event("message", "Done: give 2 oak_log to Alex")
    scene.order("follow Alex")
    scene.place("Alex", 12, 0, 10)
    scene.wait_for(lambda: scene.distance_to_alex() < 5)
    scene.finish("go to camp")
    assert abs(scene["position"]["x"]) + abs(scene["position"]["z"] - LAWN[2]) < 6
    with pytest.raises(Refused, match="Did you mean torches"):
        scene.order("get 8 tourches")


def test_it_stores_fetches_wears_and_lights(scene):
    scene.give(chest=1, coal=10, torch=2, iron_ingot=5, crafting_table=1)
    scene.finish("put 7 coal in the chest")
    assert scene.holds("coal") == 3
    scene.finish("take two coal out of the chest")
    assert scene.holds("coal") == 5
    scene.finish("wear an iron helmet and place 2 torches")
    assert (scene["worn"], len(scene.blocks("torch"))) == (["iron_helmet"], 2)


def test_it_farms_replants_and_sleeps(scene):
    scene.give(wooden_hoe=1, wheat_seeds=2, red_bed=1)
    scene.finish("plant 2 wheat")
    assert len(scene.blocks("wheat")) == 2
    scene.server.command("gamerule randomTickSpeed 500", "Gamerule")
    scene.finish("farm 2 wheat")
    scene.server.command("gamerule randomTickSpeed 3", "Gamerule")
    assert scene.holds("wheat") >= 2
    assert len(scene.blocks("wheat")) == 2

    scene.server.command("time set night", "Set")
    scene.order("go to bed, then wait")
    scene.wait_for(lambda: scene["task"] == "sleep" and scene.blocks("_bed"))
    scene.soon(lambda: scene.alex.run(f"return bot.players.{scene.name}.entity.metadata[6]") == 2)
    scene.server.command("time set day", "Set")
    scene.wait_for(lambda: scene["plan"][-1]["state"] == "now")


def test_it_guards_a_player_answers_a_skeleton_and_leaves_lava_and_a_wall(scene):
    scene.give(stone_sword=1, bread=8)
    before = len(scene.server.output)
    scene.order("guard Alex")
    scene.wait_for(lambda: scene["task"] == "on guard")
    scene.summon("zombie", 2, 0, -8)
    scene.server.wait_for_line(f"Zombie was slain by {scene.name}", before)
    scene.order("wait")
    scene.place("Alex", -15, 0, -15)
    scene.place(scene.name, 0, 0, 0)
    scene.summon("skeleton", 12, 0, 0)
    scene.server.wait_for_line(f"Skeleton was slain by {scene.name}", before)

    scene.place(scene.name, 0, 0, 0)
    scene.fill("sand", (0, 0, 0), (0, 1, 0))
    # Once it is out, hunger may cut either step short, so the world is the judge.
    scene.wait_for(lambda: "| dig itself out |" in scene.log() and len(scene.blocks("sand")) < 2)
    scene.wait_for(lambda: scene["health"] > 14)
    scene.fill("lava", (0, 0, 0))
    scene.wait_for(lambda: "| get out of the fire |" in scene.log())
    x, _, z = scene.at(0.5, 0, 0.5)
    scene.wait_for(lambda: max(abs(scene["position"]["x"] - x), abs(scene["position"]["z"] - z)) > 0.45)
    assert scene["deaths"] == 0


def test_it_digs_in_at_dusk_and_goes_back_to_its_goal_at_dawn(scene):
    scene.give(wooden_sword=1)
    scene.server.command("time set 12400", "Set")
    scene.summon("skeleton", 0, -25, 0)
    scene.wait_for(lambda: any(near["kind"] == "hostile" for near in scene["nearby"]))
    scene.tree(6, 6)
    scene.set_goal("two oak logs")
    scene.wait_for(lambda: scene["task"] == "sheltering until dawn")
    assert (scene["position"]["y"], scene["goal_state"]) == (LAWN[1] - 3, "working")
    scene.server.command("time set day", "Set")
    scene.wait_for(lambda: scene["goal_state"] == "reached")
    assert scene.holds("oak_log") >= 2


def test_a_team_builds_one_wall_and_brings_its_shares_together(stage):
    scene = on_the_lawn(stage, bots=2)
    for name in scene.names:
        scene.give(name, cobblestone=9, coal=8)
    scene.set_goal("build a stone wall 6 long and 3 high, get 16 coal, then wait")
    scene.wait_for(lambda: all(scene.game.player(name)["aim"] == "wait" for name in scene.names) and scene["buildings"])
    assert len(scene.blocks("cobblestone")) == 18
    assert sorted(scene.game.player(name)["inventory"].get("coal", 0) for name in scene.names) == [0, 16]


def test_a_team_whose_members_each_hold_enough_logs_does_not_wait_for_each_other(stage):
    scene = on_the_lawn(stage, bots=2)
    for name in scene.names:
        scene.give(name, oak_log=3)
    scene.set_goal("build a wooden wall 4 long and 2 high")
    scene.wait_for(lambda: scene["goal_state"] == "reached")
    scene.soon(lambda: len(scene.blocks("oak_planks")) == 8)


def test_it_spares_what_a_player_placed_and_drops_its_surplus_out_of_reach(scene):
    """The last test on the lawn, which it leaves strewn with hoes."""
    scene.server.command("give Alex sand 2", "Gave")
    scene.alex.wait_for_items(sand=2)
    scene.place("Alex", 0, 0, 4)
    scene.alex.run("await bot.equip(id('sand'), 'hand'); await bot.waitForTicks(10)")
    scene.alex.run(f"await bot.placeBlock(bot.blockAt(at(...{scene.at(0, -1, 2)})), at(0, 1, 0))")
    scene.place("Alex", -14, 0, -14)
    scene.fill("sand", (0, 0, 10))
    scene.give(wooden_hoe=36)
    scene.finish("get sand")
    assert scene.blocks("sand") == [scene.at(0, 0, 2)]
    assert scene.holds("wooden_hoe") < 10
