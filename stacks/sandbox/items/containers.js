// Blocks that hold items.
const { burnTicksOf, productOf } = require('./smelting')
const { countOf, limitOf, sameKind, withCount } = require('./stack')

/** @typedef {Chest | Furnace} Container */

const SMELTING_TICKS = 200
const [INPUT, FUEL, OUTPUT] = [0, 1, 2]

class Chest {
  kind = 'chest'
  slots = new Array(27).fill(null)
  timers = {}

  /** @param {import('vec3').Vec3} position */
  constructor (position) {
    this.position = position
  }

  /** @returns {boolean} whether anything changed */
  tick () {
    return false
  }
}

class Furnace {
  kind = 'furnace'
  slots = [null, null, null]
  /** Named as they are saved, and in the order of the window's properties. */
  timers = { BurnTime: 0, BurnTimeTotal: 0, CookTime: 0, CookTimeTotal: SMELTING_TICKS }
  #lastInput

  /** @param {import('vec3').Vec3} position */
  constructor (position) {
    this.position = position
  }

  /** @returns {boolean} */
  get burning () {
    return this.timers.BurnTime > 0
  }

  /** @returns {boolean} whether anything changed */
  tick () {
    const { timers } = this
    const wasActive = this.burning || timers.CookTime > 0
    if (this.#lastInput && !sameKind(this.#lastInput, this.slots[INPUT])) timers.CookTime = 0
    this.#lastInput = this.slots[INPUT]
    if (this.burning) timers.BurnTime--
    const output = this.#nextOutput()
    if (output && !this.burning) this.#light()
    if (!output) timers.CookTime = 0
    else if (!this.burning) timers.CookTime = Math.max(0, timers.CookTime - 2)
    else if (++timers.CookTime >= SMELTING_TICKS) this.#finish(output)
    return wasActive || this.burning
  }

  /** What the output slot would hold after one more item, or null if none can be made. */
  #nextOutput () {
    const product = productOf(this.slots[INPUT])
    const made = this.slots[OUTPUT]
    if (!product || (made && (!sameKind(made, product) || made.count >= limitOf(made)))) return null
    return withCount(product, countOf(made) + 1)
  }

  #light () {
    const ticks = burnTicksOf(this.slots[FUEL])
    if (ticks === 0) return
    Object.assign(this.timers, { BurnTime: ticks, BurnTimeTotal: ticks })
    this.#useOne(FUEL)
  }

  #finish (output) {
    this.timers.CookTime = 0
    this.slots[OUTPUT] = output
    this.#useOne(INPUT)
  }

  #useOne (slot) {
    this.slots[slot] = withCount(this.slots[slot], this.slots[slot].count - 1)
  }
}

const KINDS = new Map([['chest', Chest], ['furnace', Furnace]])

/**
 * @param {string} blockName
 * @param {import('vec3').Vec3} position
 * @returns {Container | null} null for a block that holds nothing
 */
function newContainer (blockName, position) {
  const Kind = KINDS.get(blockName)
  return Kind ? new Kind(position) : null
}

module.exports = { newContainer }
