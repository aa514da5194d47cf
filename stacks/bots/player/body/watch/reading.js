// Reads blocks in bulk, in the same terms on every game version.
'use strict'

const { deflateSync } = require('node:zlib')
const { Vec3 } = require('vec3')
const { inNether } = require('../nature')

/** @typedef {import('mineflayer').Bot} Bot */

const MOST_KINDS = 256 // in one section, so that a block takes one byte
const UNSEEN = /^((cave_|void_)?air|light|barrier|structure_void|moving_piston)$/

/** The lowest and the highest height of the bot's dimension.
 * @param {Bot} bot */
function heightRange (bot) {
  const { minY = 0, height = 256 } = /** @type {any} */ (bot.game)
  return [minY, minY + height - 1]
}

/** A block as the page draws it: its name, then its boxes unless it is a whole cube. Air has the name ''.
 * @param {Bot} bot @param {number} state */
function describe (bot, state) {
  const { name, shapes } = require('prismarine-block')(bot.registry).fromStateId(state, 0)
  if (!name || UNSEEN.test(name)) return ['', []]
  return String(shapes) === '0,0,0,1,1,1' ? [name] : [name, shapes ?? []]
}

/** Makes a reader of 16x16x16 sections, which gives null for one that is all air.
 * @param {Bot} bot */
function sectionReader (bot) {
  const described = new Map()
  /** @param {number} x @param {number} y @param {number} z */
  return (x, y, z) => {
    const chunk = bot.world.getColumn(x, z)
    const kinds = new Map()
    const cells = Buffer.alloc(4096)
    const place = new Vec3(0, 0, 0)
    for (let index = 0; index < 4096; index++) {
      const state = chunk.getBlockStateId(place.set(index & 15, y * 16 + (index >> 8), index >> 4 & 15)) ?? 0
      if (!kinds.has(state) && kinds.size < MOST_KINDS) kinds.set(state, kinds.size)
      cells[index] = kinds.get(state) ?? 0
    }
    const palette = [...kinds.keys()].map(state => {
      if (!described.has(state)) described.set(state, describe(bot, state))
      return described.get(state)
    })
    return palette.some(([name]) => name) ? { palette, cells: deflateSync(cells).toString('base64') } : null
  }
}

/** The name and height of the top solid or liquid block of each of a chunk's 256 columns, row by row.
 * The Nether has a roof, so it is cut open at the height of the bot's head.
 * @param {Bot} bot @param {number} x @param {number} z */
function tops (bot, x, z) {
  const chunk = bot.world.getColumn(x, z)
  const [lowest, highest] = heightRange(bot)
  const place = new Vec3(0, 0, 0)
  const filled = chunk.sections?.findLastIndex(section => section && section.solidBlockCount !== 0)
  const top = filled === undefined ? highest : lowest + filled * 16 + 15
  const start = inNether(bot) ? Math.floor(bot.entity.position.y) + 1 : top
  return Array.from({ length: 256 }, (_, index) => {
    for (let y = start; y >= lowest; y--) {
      const block = bot.registry.blocksByStateId[chunk.getBlockStateId(place.set(index & 15, y, index >> 4))]
      const shows = block && (block.boundingBox === 'block' || /water|lava|snow/.test(block.name))
      if (shows && !UNSEEN.test(block.name)) return { name: block.name, y }
    }
    return { name: '', y: lowest }
  })
}

module.exports = { heightRange, sectionReader, tops }
