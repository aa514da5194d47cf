// What each kind of click in a window does.
const { ResultSlot, distribute } = require('./slots')
const { countOf, limitOf, sameKind, withCount } = require('./stack')

/** @typedef {import('./slots').Slot} Slot */

const OUTSIDE = -999
const LEFT = 0
const OFF_HAND_BUTTON = 40
const [DRAG_START, DRAG_OVER, DRAG_END] = [0, 1, 2]

/** The mouse in a player's windows. */
class Pointer {
  /** @type {import('./stack').Stack | null} */
  carried = null
  /** @type {Set<Slot> | null} */
  #dragged = null

  /**
   * @param {import('./inventory').Inventory} inventory
   * @param {(stack: import('./stack').Stack | null) => void} toss
   */
  constructor (inventory, toss) {
    this.inventory = inventory
    this.toss = toss
  }

  /**
   * A click that means nothing is ignored.
   * @param {import('./menus').Menu} menu
   * @param {{mode: number, slot: number, mouseButton: number}} packet
   */
  click (menu, { mode, slot: index, mouseButton: button }) {
    const slot = menu.slots[index]
    if (mode === 5) return this.#drag(slot, button)
    this.#dragged = null
    if (index === OUTSIDE && mode <= 1) return this.#tossCarried(button === LEFT ? Infinity : 1)
    if (!slot) return
    if (mode === 0) this.#pickUpOrPut(slot, button === LEFT)
    else if (mode === 1) this.#shift(menu, slot)
    else if (mode === 2) swap(slot, button === OFF_HAND_BUTTON ? this.inventory.offHand : this.inventory.hotbar[button])
    else if (mode === 4 && !this.carried) this.toss(slot.take(button === LEFT ? 1 : Infinity))
    else if (mode === 6) this.#gather(menu)
  }

  /** @returns {import('./stack').Stack | null} what it carried */
  release () {
    const { carried } = this
    this.carried = null
    this.#dragged = null
    return carried
  }

  #tossCarried (most) {
    if (!this.carried) return
    const count = Math.min(most, this.carried.count)
    this.toss(withCount(this.carried, count))
    this.carried = withCount(this.carried, this.carried.count - count)
  }

  #pickUpOrPut (slot, whole) {
    const { carried } = this
    if (!carried) {
      this.carried = slot.take(whole ? Infinity : Math.ceil(countOf(slot.stack) / 2))
    } else if (!slot.accepts(carried)) {
      if (sameKind(slot.stack, carried) && carried.count + slot.stack.count <= limitOf(carried)) this.#addFrom(slot)
    } else if (!slot.stack || sameKind(slot.stack, carried)) {
      this.carried = slot.put(carried, whole ? Infinity : 1)
    } else {
      this.carried = slot.take()
      slot.put(carried)
    }
  }

  #addFrom (slot) {
    const { carried } = this
    this.carried = withCount(carried, carried.count + countOf(slot.take(limitOf(carried) - carried.count)))
  }

  #shift (menu, slot) {
    const { stack } = slot
    if (!stack) return
    const targets = menu.shiftTargets(slot)
    if (slot instanceof ResultSlot) {
      const fits = () => targets.reduce((room, target) => room + target.roomFor(stack), 0) >= stack.count
      while (sameKind(slot.stack, stack) && fits()) distribute(slot.take(), targets)
    } else {
      slot.take(stack.count - countOf(distribute(stack, targets)))
    }
  }

  /** A double-click. As in vanilla, full stacks are broken into last. */
  #gather (menu) {
    const alike = menu.slots.filter(slot => !(slot instanceof ResultSlot) && sameKind(slot.stack, this.carried))
    const isFull = slot => slot.stack.count === limitOf(slot.stack)
    for (const slot of [...alike.filter(slot => !isFull(slot)), ...alike.filter(isFull)]) this.#addFrom(slot)
  }

  #drag (slot, button) {
    const [stage, mouseButton] = [button & 3, button >> 2]
    if (!this.carried || ![0, 1].includes(mouseButton)) {
      this.#dragged = null
    } else if (stage === DRAG_START) {
      this.#dragged = new Set()
    } else if (stage === DRAG_OVER) {
      const suits = slot?.accepts(this.carried) && (!slot.stack || sameKind(slot.stack, this.carried))
      if (suits && this.#dragged?.size < this.carried.count) this.#dragged.add(slot)
    } else if (stage === DRAG_END && this.#dragged) {
      const share = mouseButton === LEFT ? Math.floor(this.carried.count / this.#dragged.size) : 1
      for (const target of this.#dragged) this.carried &&= target.put(this.carried, share)
      this.#dragged = null
    }
  }
}

/**
 * @param {Slot} slot
 * @param {Slot | undefined} hand a slot that takes anything
 */
function swap (slot, hand) {
  if (!hand || hand === slot || (hand.stack && !slot.accepts(hand.stack))) return
  const [taken, held] = [slot.take(), hand.take()]
  if (taken) hand.put(taken)
  if (held) slot.put(held)
}

module.exports = { Pointer, swap }
