"""The bot's tables and adaptations, held against the game data of every version that it speaks."""

import re

import pytest

from stacks.bots.player.planner import Planner, Situation
from tests.stacks.bots.game_data import game_data, knowledge, run_node

# Blocks that no recipe makes, and that the bot must still not take for terrain.
NOT_TERRAIN = re.compile(
    # liquids, the unbreakable and the technical
    r"air$|water|lava|bubble|^(soul_)?fire$|bedrock|portal|gateway|barrier|^light$|command|structure|jigsaw|^test_|piston|"
    r"spawner|vault|reinforced|budding|infested|monster_egg|frosted|powder_snow|suspicious|heavy_core|sculk_(s|c)|"
    # what lives under water or in the End
    r"kelp|sea_?grass|sea_pickle|coral|sponge|chorus|dragon|"
    # what players place, plant, smelt or wear down
    r"wall_|potted|sapling|propagule|stripped|cobble|glass|concrete|glazed|cracked|smooth_|exposed|weathered|oxidized|"
    r"shulker|cauldron|_cake|skull|head|anvil|path$|farmland|carrots|potatoes|beetroots|nether_wart$|_stem$|torch|"
    r"pitcher|wire|egg$|frog|carved|obsidian|ancient_debris|bell|bee_nest|petrified|statue|wither_rose|slab|sign|banner|"
    r"^(un)?(lit|powered)_|inverted|(nether|end)_brick|resin|creaking|ghast|_wood$|shelf|copper|chain|lantern|_bed$"
)
# Their data lists the experimental items of the next release, with no recipes.
WITH_EXPERIMENTS = ("1.19.3", "1.19.4", "1.20.4", "1.20.6")


@pytest.fixture(scope="module")
def versions():
    return run_node("return require('mineflayer/lib/version').testedVersions")


@pytest.mark.slow
def test_no_block_of_the_terrain_and_no_item_is_unknown(versions):
    for version in versions:
        known = knowledge(version)
        crafted = {recipe["item"] for either in (version, versions[-1]) for recipe in game_data(either)["recipes"]}
        strange = {name for name in known.blocks - known.natural - crafted if not NOT_TERRAIN.search(name)}
        assert not strange, version
        # Before 1.13 the data does not tell the kinds of an item apart.
        if "oak_log" in known.items and version not in WITH_EXPERIMENTS:
            obtainable = known.obtainable(())
            assert not {item for item in known.items - obtainable if not known.obstacle(item, obtainable)}, version
            assert known.logs <= obtainable, version


def test_it_has_a_plan_for_most_items():
    planner = Planner(knowledge("1.21.4"), Situation({}, {}))
    assert sum(planner.plan(item, 1) is not None for item in planner.costs) >= 750
    for item in ("white_bed", "pale_oak_planks", "enchanting_table", "quartz_block", "red_concrete", "bow"):
        assert planner.plan(item, 1), item


def test_peaceful_is_seen_and_leaving_a_bed_and_sprinting_keep_their_meaning(versions):
    results = run_node(f"""
        const protocol = require('minecraft-protocol')
        return {versions[::4] + versions[-1:]}.map(version => {{
          function decoded (name, params, isServer) {{
            const writer = protocol.createSerializer({{ state: 'play', isServer, version }})
            const reader = protocol.createDeserializer({{ state: 'play', isServer: !isServer, version }})
            return reader.parsePacketBuffer(writer.createPacketBuffer({{ name, params }})).data.params
          }}
          const sent = []
          const bot = {{ game: {{}}, _client: new (require('node:events'))() }}
          bot._client.write = (name, params) => sent.push(decoded(name, params, false).actionId)
          body('joining').nameActions(bot)
          body('joining').readDifficulty(bot)
          for (const actionId of [2, 3, 4]) {{
            bot._client.write('entity_action', {{ entityId: 1, actionId, jumpBoost: 0 }})
          }}
          bot._client.emit('difficulty', decoded('difficulty', {{ difficulty: 0, difficultyLocked: false }}, true))
          return [bot.game.difficulty, ...sent].join(' ')
        }})
    """)
    assert set(results) == {"peaceful stop_sleeping start_sprinting stop_sprinting"}


def test_inside_its_building_it_may_dig_only_what_it_has_climbed_on():
    assert run_node("""
        const { Vec3 } = require('vec3')
        const [bot, at] = [{game: {dimension: 'overworld'}}, new Vec3(1, 0, 1)]
        body('buildings').protect(bot, {boxes: [[[0, 0, 0], [2, 7, 2]]], blocks: []})
        body('buildings').scaffolding.set('1,0,1', {at, name: 'dirt'})
        return [at, at.offset(0, 1, 0)].map(block => body('nature').isBuilt(bot, block, 'dirt'))
    """) == [False, True]


def test_it_digs_with_its_sword_only_a_cobweb():
    assert run_node("""
        const registry = require('prismarine-registry')('1.18.2')
        const sword = new (require('prismarine-item')(registry))(registry.itemsByName.iron_sword.id, 1)
        const Block = require('prismarine-block')(registry)
        const block = name => Block.fromStateId(registry.blocksByName[name].defaultState)
        const bot = {inventory: {items: () => [sword]}}
        return ['jungle_leaves', 'pumpkin', 'cobweb'].map(name => body('hands').bestTool(bot, block(name))?.name)
    """) == [None, None, "iron_sword"]
