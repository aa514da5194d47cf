// The layout of each kind of window, and where a shift-click sends things in it.
const { ResultSlot, Slot, slotsOf } = require('./slots')
const { burnTicksOf, productOf } = require('./smelting')

/** @typedef {import('./inventory').Inventory} Inventory */
/**
 * @typedef {object} Menu
 * @property {Slot[]} slots as the protocol numbers them
 * @property {Slot[]} grid crafting slots, which go back to the player on closing
 * @property {(slot: Slot) => Slot[]} shiftTargets
 * @property {number} [type] the protocol's number for it
 * @property {string} [title] a translation key
 */

/** `preferred` names the menu's own slots that a carried stack should go to, if any. */
function layout (inventory, own, preferred) {
  const { pack, hotbar } = inventory
  const carried = [...pack, ...hotbar]
  return {
    slots: [...own, ...carried],
    grid: [],
    shiftTargets (slot) {
      if (carried.includes(slot)) return preferred(slot.stack) ?? (pack.includes(slot) ? hotbar : pack)
      const isOutput = !slot.accepts(slot.stack)
      return isOutput ? carried.toReversed() : carried
    }
  }
}

const newGrid = size => slotsOf(new Array(size).fill(null))

/**
 * @param {Inventory} inventory
 * @returns {Menu}
 */
function inventoryMenu (inventory) {
  const grid = newGrid(4)
  const menu = layout(inventory, [new ResultSlot(grid), ...grid, ...inventory.armour], stack => {
    const wearing = inventory.armour.find(slot => slot.roomFor(stack) > 0)
    return wearing && [wearing]
  })
  return { ...menu, slots: [...menu.slots, inventory.offHand], grid }
}

function craftingMenu (inventory) {
  const grid = newGrid(9)
  const preferred = stack => grid.some(slot => slot.roomFor(stack) > 0) ? grid : undefined
  const menu = layout(inventory, [new ResultSlot(grid), ...grid], preferred)
  return { ...menu, grid, type: 11, title: 'container.crafting' }
}

function chestMenu (inventory, chest) {
  const own = slotsOf(chest.slots)
  const menu = layout(inventory, own, () => own)
  const shiftTargets = slot => own.includes(slot) ? menu.shiftTargets(slot).toReversed() : own
  return { ...menu, shiftTargets, type: 2, title: 'container.chest' }
}

function furnaceMenu (inventory, { slots }) {
  const input = new Slot(slots, 0)
  const fuel = new Slot(slots, 1, stack => burnTicksOf(stack) > 0)
  const output = new Slot(slots, 2, () => false)
  const preferred = stack => {
    if (productOf(stack)) return [input]
    return fuel.accepts(stack) ? [fuel] : undefined
  }
  return { ...layout(inventory, [input, fuel, output], preferred), type: 13, title: 'container.furnace' }
}

/** @type {Map<string, (inventory: Inventory, container?: import('./containers').Container) => Menu>} by block */
const BLOCK_MENUS = new Map([['crafting_table', craftingMenu], ['chest', chestMenu], ['furnace', furnaceMenu]])

module.exports = { BLOCK_MENUS, inventoryMenu }
