"""Crafting, smelting and moving items."""

import pytest

pytestmark = pytest.mark.slow


def craft(stage, item, table="null"):
    stage.player.run(f"await bot.craft(bot.recipesFor(id('{item}'), null, 1, {table})[0], 1, {table})")


def true_inventory(stage):
    """The server's, which a click with no known state makes it send."""
    stage.player.run("""
        bot._client.write('window_click', {
          windowId: 0, stateId: -1, slot: -1, mouseButton: 0, mode: 0, changedSlots: [], cursorItem: { present: false }
        })""")
    stage.settle()
    return stage.player.inventory()


def test_logs_become_a_pickaxe_by_hand_and_at_a_table(stage):
    stage.give(oak_log=3)
    for item in ["oak_planks"] * 3 + ["stick", "crafting_table"]:
        craft(stage, item)
    assert true_inventory(stage) == {"oak_planks": 6, "stick": 4, "crafting_table": 1}
    stage.equip("crafting_table")
    stage.player.run(f"await bot.placeBlock(bot.blockAt({stage.vector(2, -1, 0)}), at(0, 1, 0))")
    craft(stage, "wooden_pickaxe", f"bot.blockAt({stage.vector(2, 0, 0)})")
    assert true_inventory(stage) == {"oak_planks": 3, "stick": 2, "wooden_pickaxe": 1}
    assert stage.refusals() == []


def test_a_shift_click_crafts_as_many_as_it_can(stage):
    stage.give(birch_log=5)
    stage.player.run("await bot.moveSlotItem(36, 1); await bot.clickWindow(0, 0, 1)")
    assert true_inventory(stage) == {"birch_planks": 20}


def test_closing_a_table_returns_the_grid_and_the_cursor(stage):
    stage.give(cobblestone=5)
    stage.player.run(f"""
        const table = await bot.openBlock({stage.put("crafting_table", 1, 0, 0)})
        await bot.clickWindow(table.hotbarStart, 0, 0)
        await bot.clickWindow(1, 1, 0)
        table.close()""")
    assert true_inventory(stage) == {"cobblestone": 5}


def test_a_client_cannot_claim_items(stage):
    stage.player.run("""
        const item = { present: true, itemId: id('diamond'), itemCount: 64 }
        bot._client.write('set_creative_slot', { slot: 36, item })
        bot._client.write('window_click', {
          windowId: 0, stateId: 1, slot: 36, mouseButton: 0, mode: 0,
          changedSlots: [{ location: 36, item }, { location: 999, item }], cursorItem: item
        })""")
    assert true_inventory(stage) == {}


@pytest.mark.parametrize("block", ["crafting_table", "chest", "furnace"])
def test_random_clicks_neither_make_nor_lose_items(stage, block):
    stage.give(dirt=100, ender_pearl=20, saddle=2)  # stacks of 64, 16 and 1, which make nothing and do not burn
    stage.player.run(f"""
        const window = await bot.openBlock({stage.put(block, 1, 0, 0)})
        let state = 1
        const below = limit => (state = state * 48271 % 2147483647) % limit
        const click = (mode, slot, mouseButton, stateId) => bot._client.write('window_click', {{
          windowId: window.id, stateId, slot, mouseButton, mode, changedSlots: [], cursorItem: {{ present: false }}
        }})
        for (let i = 0; i < 600; i++) {{
          const mode = [0, 0, 1, 2, 3, 5, 5, 5, 6][below(9)]
          click(mode, below(window.slots.length + 2), below(mode < 2 ? 2 : 9), 1)
        }}
        // Empty the block's own slots, and have the truth sent.
        for (let slot = 0; slot < window.inventoryStart; slot++) click(1, slot, 0, -1)""")
    stage.settle()
    stage.player.run("bot.currentWindow.close()")
    assert true_inventory(stage) == {"dirt": 100, "ender_pearl": 20, "saddle": 2}


def test_a_furnace_lights_up_and_smelts(stage):
    stage.give(raw_iron=1, coal=2)
    furnace = stage.put("furnace", 1, 0, 0)
    stage.player.run(f"""
        let furnace = await bot.openFurnace({furnace})
        await furnace.putInput(id('raw_iron'), null, 1)
        await furnace.putFuel(id('coal'), null, 2)
        furnace.close()
        await until(() => {furnace}.getProperties().lit)
        furnace = await bot.openFurnace({furnace})
        await until(() => furnace.outputItem())
        await furnace.takeOutput()
        await furnace.takeFuel()
        furnace.close()""")
    assert true_inventory(stage) == {"iron_ingot": 1, "coal": 1}


def test_a_broken_chest_spills_its_items(stage):
    stage.give(diamond=10, diamond_axe=1)
    chest = stage.put("chest", 1, 0, 0)
    stage.player.run(f"const c = await bot.openChest({chest}); await c.deposit(id('diamond'), null, 10); c.close()")
    assert true_inventory(stage) == {"diamond_axe": 1}
    stage.equip("diamond_axe")
    stage.dig(1, 0, 0)
    stage.player.wait_for_items(diamond=10, chest=1)


def test_a_tossed_stack_can_be_picked_up_whole(stage):
    stage.give(dirt=20)
    stage.player.run("await bot.look(0, -Math.PI / 2, true); await bot.waitForTicks(3)")
    dropped = stage.player.run("""
        await bot.tossStack(bot.heldItem)
        const isNear = entity => entity.name === 'item' && entity.position.distanceTo(bot.entity.position) < 5
        await until(() => bot.nearestEntity(isNear)?.metadata[8])
        const item = bot.nearestEntity(isNear).getDroppedItem()
        return [item.name, item.count]""")
    assert dropped == ["dirt", 20]
    stage.player.wait_for_items(dirt=20)
