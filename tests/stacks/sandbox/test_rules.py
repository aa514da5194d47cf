"""Vanilla's rules for reach, digging, placing, hunger and death."""

import pytest

pytestmark = pytest.mark.slow

START, FINISH = 0, 2


@pytest.mark.parametrize(
    ("block", "tool", "loot"),
    [
        ("stone", "wooden_pickaxe", {"cobblestone": 1}),
        ("iron_ore", "stone_pickaxe", {"raw_iron": 1}),
        ("diamond_ore", "iron_pickaxe", {"diamond": 1}),
        ("iron_ore", "golden_pickaxe", {}),
        ("netherrack", "stick", {}),
    ],
)
def test_a_block_drops_only_for_a_tool_that_suits_it(stage, block, tool, loot):
    stage.give(**{tool: 1})
    stage.put(block, 1, 0, 0)
    stage.dig(1, 0, 0)
    # Whatever the first block dropped is picked up before what this one drops.
    stage.put("torch", -1, 0, 0)
    stage.dig(-1, 0, 0)
    stage.player.wait_for_items(torch=1)
    assert stage.holds("air", 1, 0, 0)
    assert stage.player.inventory() == {tool: 1, "torch": 1, **loot}
    assert stage.refusals() == []


def test_digging_wears_the_tool(stage):
    stage.give(iron_pickaxe=1)
    stage.put("stone", 1, 0, 0)
    stage.dig(1, 0, 0)
    stage.player.wait_for_items(cobblestone=1)
    assert stage.player.run("return bot.heldItem.durabilityUsed") == 1


def test_a_dig_cannot_be_hurried(stage):
    for x in (1, -1):
        stage.put("obsidian", x, 0, 0)  # 250 s by hand
        stage.send_dig(START, x, 0, 0)
        stage.send_dig(FINISH, x, 0, 0)
    assert stage.wait_for_line("Alex's dig at .* was refused: too fast")
    assert stage.holds("obsidian", 1, 0, 0)
    assert stage.holds("obsidian", -1, 0, 0)


def test_a_dig_finished_early_completes_in_its_own_time(stage):
    stage.put("dirt", 1, 0, 0)
    stage.send_dig(START, 1, 0, 0)
    stage.send_dig(FINISH, 1, 0, 0)
    stage.player.wait_for_items(dirt=1)


@pytest.mark.parametrize(
    ("block", "x", "status", "why"),
    [
        ("slime_block", 7, START, "out of reach"),  # which would break at a touch
        ("bedrock", 1, START, "bedrock cannot be dug"),
        ("dirt", 1, FINISH, "never begun"),
    ],
)
def test_a_dig_against_the_rules_is_refused_with_a_warning(stage, block, x, status, why):
    stage.put(block, x, 0, 0)
    stage.send_dig(status, x, 0, 0)
    line = stage.wait_for_line(f"Alex's dig at .* was refused: {why}")
    assert any(raw.endswith(f"/WARN]: {line}") for raw in stage.server.output)
    assert stage.holds(block, x, 0, 0)


def test_a_block_at_the_edge_of_reach_can_be_dug(stage):
    stage.put("slime_block", 5, 0, 0)
    stage.send_dig(START, 5, 0, 0)
    stage.wait_for_block("air", 5, 0, 0)


@pytest.mark.parametrize(("x", "why"), [(9, "out of reach"), (5000, "out of reach"), (0, "dirt has no room")])
def test_a_placement_against_the_rules_is_refused_and_costs_nothing(stage, x, why):
    stage.give(dirt=1)
    stage.player.run(f"""
        const cursor = {{ cursorX: 0.5, cursorY: 1, cursorZ: 0.5, insideBlock: false }}
        bot._client.write('block_place', {{ hand: 0, location: {stage.vector(x, -1, 0)}, direction: 1, ...cursor }})""")
    assert stage.wait_for_line(f"Alex's placement at .* was refused: {why}")
    stage.settle()
    assert stage.player.inventory() == {"dirt": 1}
    assert stage.holds("air", x, 0, 0)


def test_a_leap_is_undone(stage):
    stage.player.run(f"""
        const movedBack = require('node:events').once(bot, 'forcedMove')
        bot._client.write('position', {{ ...{stage.vector(20, 0, 0)}, onGround: true }})
        await movedBack""")
    assert stage.wait_for_line("Alex's move at .* was refused")
    assert stage.player.position() == stage.place(0, 0, 0)


def test_gravel_falls_into_a_dug_hole(stage):
    stage.put("slime_block", 1, 0, 0)
    stage.put("gravel", 1, 1, 0)
    stage.send_dig(START, 1, 0, 0)
    stage.wait_for_block("gravel", 1, 0, 0)
    assert stage.holds("air", 1, 1, 0)


def test_sprinting_makes_hungry_and_eating_mends_it(stage):
    stage.respawn()
    stage.bring(stage.player)
    stage.give(bread=2)
    # 420 blocks cost 42 exhaustion, which is the 5 points of saturation and 5 of food.
    stage.player.run("""
        const { position, id: entityId } = bot.entity
        bot._client.write('entity_action', { entityId, actionId: 'start_sprinting', jumpBoost: 0 })
        for (let i = 1; i <= 210; i++) {
          bot._client.write('position', { ...position.offset(2 * (i % 2), 0, 0), onGround: true })
        }
        await until(() => bot.food === 15)
        await bot.consume()
        await until(() => bot.food === 20)""")
    stage.player.wait_for_items(bread=1)


def test_a_fall_hurts_and_food_heals(stage):
    stage.respawn()
    health = stage.player.run(f"""
        const hurt = require('node:events').once(bot._client, 'update_health')
        bot.chat('/tp {stage.words(0, 5, 0)}')
        return (await hurt)[0].health""")
    assert health == 18
    stage.player.run("await until(() => bot.health > 19 && bot.foodSaturation < 5)")


def test_the_dead_drop_their_items_and_respawn_on_ground_that_they_can_see(stage):
    stage.give(diamond=3)
    # The second death is at the spawn, whose chunks the client has had already.
    for _ in range(2):
        stage.respawn()
        x, y, z = stage.player.position()
        assert stage.player.block(x, y - 1, z) == "grass_block"
    assert (stage.player.run("return [bot.health, bot.food]"), stage.player.inventory()) == ([20, 20], {})
    stage.bring(stage.player)
    stage.player.wait_for_items(diamond=3)
