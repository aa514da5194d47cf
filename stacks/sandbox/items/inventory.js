// What a player carries, numbered as vanilla saves it.
const { Slot, distribute, slotsOf } = require('./slots')
const { nameOf } = require('./stack')

/** @typedef {import('./stack').Stack} Stack */

const HOTBAR_SIZE = 9
const CARRIED_SIZE = 36
const OFF_HAND = 40
const ARMOUR = [/_helmet$|^carved_pumpkin$/, /_chestplate$|^elytra$/, /_leggings$/, /_boots$/]

class Inventory {
  /** @type {(Stack | null)[]} the hotbar, the rest of the pack, armour from the feet up, and the off hand */
  stacks = new Array(OFF_HAND + 1).fill(null)
  selected = 0

  constructor () {
    const slots = slotsOf(this.stacks)
    this.hotbar = slots.slice(0, HOTBAR_SIZE)
    this.pack = slots.slice(HOTBAR_SIZE, CARRIED_SIZE)
    this.armour = ARMOUR.map((names, i) => new Slot(this.stacks, OFF_HAND - 1 - i, stack => names.test(nameOf(stack))))
    this.offHand = slots[OFF_HAND]
  }

  /** @returns {Slot} */
  get mainHand () {
    return this.hotbar[this.selected]
  }

  /**
   * @param {Stack} stack
   * @returns {Stack | null} what did not fit
   */
  add (stack) {
    return distribute(stack, [...this.hotbar, ...this.pack])
  }

  /** @returns {Stack[]} all that it held */
  empty () {
    const held = this.stacks.filter(Boolean)
    this.stacks.fill(null)
    return held
  }
}

module.exports = { HOTBAR_SIZE, Inventory }
