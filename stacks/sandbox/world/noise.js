// Randomness that depends on nothing but the seed and the place.

/**
 * @param {number} seed
 * @param {number} x
 * @param {number} z
 * @returns {number} from 0 up to 1
 */
function hash (seed, x, z) {
  let bits = Math.imul(seed ^ Math.imul(x, 0x9e3779b1), 0x85ebca6b)
  bits = Math.imul(bits ^ bits >>> 15 ^ Math.imul(z, 0x27d4eb2f), 0xc2b2ae35)
  bits = Math.imul(bits ^ bits >>> 13, 0x165667b1)
  return ((bits ^ bits >>> 16) >>> 0) / 2 ** 32
}

const blend = (from, to, share) => from + (to - from) * share * share * (3 - 2 * share)

/**
 * @param {number} seed
 * @param {number} x
 * @param {number} z
 * @returns {number} from -1 to 1, varying smoothly over about one unit
 */
function noise (seed, x, z) {
  const west = Math.floor(x)
  const north = Math.floor(z)
  const row = line => blend(hash(seed, west, line), hash(seed, west + 1, line), x - west)
  return 2 * blend(row(north), row(north + 1), z - north) - 1
}

class Dice {
  #throws = 0

  /**
   * @param {number} seed
   * @param {number} x
   * @param {number} z
   */
  constructor (seed, x, z) {
    this.seed = hash(seed, x, z) * 2 ** 32 | 0
  }

  /** @returns {number} from 0 up to 1 */
  next () {
    return hash(this.seed, this.#throws++, 0)
  }

  /**
   * @param {number} least
   * @param {number} most
   * @returns {number}
   */
  between (least, most) {
    return least + Math.floor(this.next() * (most - least + 1))
  }

  /**
   * @template T
   * @param {T[]} choices
   * @returns {T}
   */
  pick (choices) {
    return choices[this.between(0, choices.length - 1)]
  }
}

module.exports = { Dice, noise }
