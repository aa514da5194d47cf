// A column of blocks, 16 by 16. Plain arrays let a chunk be made and sent in about a millisecond.
const { AIR, registry } = require('../data')

const MIN_Y = -64
const SECTIONS = 24
const SECTION_BLOCKS = 4096

const indexOf = (x, y, z) => (y & 15) << 8 | (z & 15) << 4 | (x & 15)

/**
 * @param {number} y
 * @returns {boolean} whether a block can be at this height
 */
function inHeight (y) {
  return y >= MIN_Y && y < MIN_Y + 16 * SECTIONS
}

/**
 * @param {number} x the chunk's
 * @param {number} z
 * @returns {string}
 */
function chunkKey (x, z) {
  return `${x},${z}`
}

class Chunk {
  /** @type {(Uint16Array | null)[]} block states from the bottom up; null is all air */
  sections = new Array(SECTIONS).fill(null)
  /** @type {Map<string, import('../items/containers').Container>} by position */
  containers = new Map()
  changes = 0
  savedChanges = 0
  recentlyUsed = true

  /**
   * @param {number} x
   * @param {number} z
   */
  constructor (x, z) {
    this.x = x
    this.z = z
    this.key = chunkKey(x, z)
  }

  /**
   * @param {number} x in the world or in the chunk
   * @param {number} y
   * @param {number} z
   * @returns {number}
   */
  get (x, y, z) {
    return this.sections[(y - MIN_Y) >> 4]?.[indexOf(x, y, z)] ?? AIR
  }

  /**
   * @param {number} x in the world or in the chunk
   * @param {number} y
   * @param {number} z
   * @param {number} state
   */
  set (x, y, z, state) {
    this.#sectionAt(y)[indexOf(x, y, z)] = state
  }

  /**
   * @param {number} y
   * @param {number} state
   */
  fillLayer (y, state) {
    this.#sectionAt(y).fill(state, indexOf(0, y, 0), indexOf(15, y, 15) + 1)
  }

  #sectionAt (y) {
    return (this.sections[(y - MIN_Y) >> 4] ??= new Uint16Array(SECTION_BLOCKS))
  }
}

const paletteIndex = new Int16Array(registry.blocksArray.at(-1).maxStateId + 1).fill(-1)

/**
 * @param {Uint16Array} section
 * @returns {{palette: number[], indices: Uint16Array, solid: number}} `solid` counts what is not air
 */
function toPalette (section) {
  const palette = []
  const indices = new Uint16Array(SECTION_BLOCKS)
  let solid = 0
  for (let i = 0; i < SECTION_BLOCKS; i++) {
    const state = section[i]
    if (paletteIndex[state] < 0) paletteIndex[state] = palette.push(state) - 1
    indices[i] = paletteIndex[state]
    if (state !== AIR) solid++
  }
  for (const state of palette) paletteIndex[state] = -1
  return { palette, indices, solid }
}

/**
 * @param {number} paletteSize
 * @returns {number}
 */
function bitsFor (paletteSize) {
  return Math.max(4, 32 - Math.clz32(paletteSize - 1))
}

/**
 * Pack values as the game does on disk and on the wire: lowest bits first, and none across two longs.
 * @param {Uint16Array} values
 * @param {number} bits
 * @returns {Int32Array} each long's high half, then its low half
 */
function pack (values, bits) {
  const halves = new Int32Array(2 * Math.ceil(values.length / Math.floor(64 / bits)))
  for (let i = 0, high = 0; i < values.length; high += 2) {
    for (let shift = 0; shift + bits <= 64 && i < values.length; shift += bits, i++) {
      if (shift < 32) halves[high + 1] |= values[i] << shift
      if (shift + bits > 32) halves[high] |= shift < 32 ? values[i] >>> (32 - shift) : values[i] << (shift - 32)
    }
  }
  return halves
}

/**
 * @param {[number, number][]} longs as high and low halves
 * @param {number[]} palette
 * @returns {Uint16Array} the section
 */
function unpack (longs, palette) {
  const bits = bitsFor(palette.length)
  const perLong = Math.floor(64 / bits)
  return new Uint16Array(SECTION_BLOCKS).map((_, i) => {
    const long = longs[Math.floor(i / perLong)]
    const shift = i % perLong * bits
    const value = shift >= 32 ? long[0] >>> (shift - 32) : long[1] >>> shift | (shift && long[0] << (32 - shift))
    return palette[value & ((1 << bits) - 1)]
  })
}

module.exports = { Chunk, MIN_Y, SECTION_BLOCKS, bitsFor, chunkKey, inHeight, pack, toPalette, unpack }
