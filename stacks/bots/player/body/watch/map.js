// Keeps a map of each dimension in the bot's memory: tiles of 128x128 columns, and its trail and deaths.
'use strict'

const fs = require('node:fs')
const path = require('node:path')
const { gunzipSync, gzipSync } = require('node:zlib')
const { tops } = require('./reading')

/** @typedef {import('mineflayer').Bot} Bot */

const FORMAT = 1
const SIDE = 128
const MOST_TILES = 4096
const CHUNK_EVERY_MS = 100
const SAVE_EVERY_MS = 5000
const STRIDE = 4 // blocks between two points of the trail
const TRAIL_KEPT = 1000
const DEATHS_KEPT = 100
// With which the names of each dimension's files begin. A dimension that a server has added is not drawn.
const PREFIXES = { overworld: '', the_nether: 'the_nether.', the_end: 'the_end.' }

/** A file of the map, which is written only if it has changed. */
class Sheet {
  /** @param {string} file @param {() => object} blank */
  constructor (file, blank) {
    this.file = file
    try {
      this.saved = gunzipSync(fs.readFileSync(file)).toString()
      this.content = JSON.parse(this.saved)
    } catch { // what is missing or damaged is drawn again
      this.content = { format: FORMAT, ...blank() }
    }
    this.isNewer = this.content.format > FORMAT
    if (this.isNewer) this.content = blank()
  }

  save () {
    const text = JSON.stringify(this.content)
    if (text === this.saved || this.isNewer) return
    fs.mkdirSync(path.dirname(this.file), { recursive: true })
    const draft = path.join(path.dirname(this.file), '.draft.tmp')
    fs.writeFileSync(draft, gzipSync(text))
    fs.renameSync(draft, this.file)
    this.saved = text
  }
}

const blankTile = () => ({ palette: [''], blocks: Array(SIDE ** 2).fill(0), heights: Array(SIDE ** 2).fill(0) })

/** @param {Bot} bot @param {{palette: string[], blocks: number[], heights: number[]}} tile
 * @param {number} x @param {number} z the chunk's coordinates */
function drawChunk (bot, tile, x, z) {
  tops(bot, x, z).forEach(({ name, y }, index) => {
    const cell = ((z & 7) * 16 + (index >> 4)) * SIDE + (x & 7) * 16 + (index & 15)
    if (!tile.palette.includes(name)) tile.palette.push(name)
    tile.blocks[cell] = tile.palette.indexOf(name)
    tile.heights[cell] = y
  })
}

/** @param {Bot} bot @param {string} folder */
function drawMap (bot, folder) {
  const marksOf = new Map(Object.entries(PREFIXES).map(([dimension, prefix]) =>
    [dimension, new Sheet(path.join(folder, `${prefix}marks.json.gz`), () => ({ trail: [], deaths: [] }))]))
  const due = new Set(bot.world.getColumns().map(({ chunkX, chunkZ }) => `${chunkX} ${chunkZ}`))
  /** @type {Map<string, Sheet>} */
  const open = new Map()
  const here = () => [bot.entity.position.x, bot.entity.position.z].map(Math.round)
  const changedAt = ({ x, z }) => due.add(`${x >> 4} ${z >> 4}`)
  bot.on('chunkColumnLoad', changedAt).on('blockUpdate', (_, block) => changedAt(block.position))
  bot.on('death', () => {
    const marks = marksOf.get(bot.game.dimension)
    if (marks) marks.content.deaths = [...marks.content.deaths, here()].slice(-DEATHS_KEPT)
  })

  const draw = () => {
    const marks = marksOf.get(bot.game.dimension)
    if (!marks) return due.clear()
    const [last, now] = [marks.content.trail.at(-1), here()]
    if (!last || Math.hypot(now[0] - last[0], now[1] - last[1]) >= STRIDE) {
      marks.content.trail = [...marks.content.trail, now].slice(-TRAIL_KEPT)
    }
    const [next] = due
    if (!due.delete(next)) return
    const [x, z] = next.split(' ').map(Number)
    if (!bot.world.getColumn(x, z)) return
    const file = path.join(folder, `${PREFIXES[bot.game.dimension]}${x >> 3}_${z >> 3}.json.gz`)
    if (!open.has(file)) open.set(file, new Sheet(file, blankTile))
    drawChunk(bot, open.get(file).content, x, z)
  }
  const save = () => {
    const tiles = [...open.values()]
    open.clear()
    for (const marks of marksOf.values()) if (marks.content.trail.length > 0) marks.save()
    for (const tile of tiles) if (tile.saved || fs.readdirSync(folder).length <= MOST_TILES) tile.save()
  }
  let trouble
  for (const [work, every] of [[draw, CHUNK_EVERY_MS], [save, SAVE_EVERY_MS]]) {
    setInterval(() => {
      try {
        work()
      } catch (error) { // such as a full disk, which must not end the bot's play
        if (trouble !== error.message) console.error(`Cannot keep the map: ${trouble = error.message}`)
      }
    }, every)
  }
}

module.exports = { drawMap }
