// The slots of a window. Each is a view of one place in an inventory, a container or a crafting grid.
const { craftingResult } = require('./recipes')
const { countOf, limitOf, sameKind, withCount } = require('./stack')

/** @typedef {import('./stack').Stack} Stack */

class Slot {
  /**
   * @param {(Stack | null)[]} store
   * @param {number} index
   * @param {(stack: Stack) => boolean} [accepts]
   */
  constructor (store, index, accepts = () => true) {
    this.store = store
    this.index = index
    this.accepts = accepts
  }

  /** @returns {Stack | null} */
  get stack () {
    return this.store[this.index]
  }

  /**
   * @param {Stack} stack
   * @returns {number} how many more of its kind fit here
   */
  roomFor (stack) {
    if (!this.accepts(stack) || (this.stack && !sameKind(this.stack, stack))) return 0
    return limitOf(stack) - countOf(this.stack)
  }

  /**
   * @param {Stack} stack
   * @param {number} [most]
   * @returns {Stack | null} what is left of it
   */
  put (stack, most = stack.count) {
    const count = Math.min(most, stack.count, this.roomFor(stack))
    if (count > 0) this.store[this.index] = withCount(stack, countOf(this.stack) + count)
    return withCount(stack, stack.count - count)
  }

  /**
   * @param {number} [most]
   * @returns {Stack | null} what was taken
   */
  take (most = Infinity) {
    const { stack } = this
    if (!stack) return null
    const count = Math.min(most, stack.count)
    this.store[this.index] = withCount(stack, stack.count - count)
    return withCount(stack, count)
  }
}

/** Shows what a grid would make. Taking it, which is all or nothing, uses up the ingredients. */
class ResultSlot extends Slot {
  /** @param {Slot[]} grid */
  constructor (grid) {
    super([], 0, () => false)
    this.grid = grid
  }

  /** @returns {Stack | null} */
  get stack () {
    return craftingResult(this.grid.map(slot => slot.stack))
  }

  /** @returns {Stack | null} */
  take () {
    const { stack } = this
    if (stack) this.grid.forEach(slot => slot.take(1))
    return stack
  }
}

/**
 * @param {(Stack | null)[]} store
 * @returns {Slot[]}
 */
function slotsOf (store) {
  return store.map((_, index) => new Slot(store, index))
}

/**
 * Top up the stacks of its kind, then use empty slots.
 * @param {Stack} stack
 * @param {Slot[]} slots in order of preference
 * @returns {Stack | null} what did not fit
 */
function distribute (stack, slots) {
  const started = slots.filter(slot => slot.stack)
  const empty = slots.filter(slot => !slot.stack)
  return [...started, ...empty].reduce((left, slot) => left && slot.put(left), stack)
}

module.exports = { ResultSlot, Slot, distribute, slotsOf }
