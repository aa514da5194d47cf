// The live feed. The panel connects to a socket while anybody watches, and nothing is computed otherwise.
// Each line is a JSON patch of what is in view: a key with its new value, or with null once it is gone.
'use strict'

const fs = require('node:fs')
const net = require('node:net')
const { listen } = require('../chat')
const { heightRange, sectionReader } = require('./reading')

/** @typedef {import('mineflayer').Bot} Bot */

const FRAME_MS = 200
const RADIUS = 4.3 // chunks
const KEPT_RADIUS = 6 // so that pacing over a border sends nothing again
const [BELOW, ABOVE] = [20, 36]
const WORK_MS = 15 // in each frame, so that the bot's physics never waits long
const BURST_BYTES = 400_000 // the first view comes at once
const BYTES_A_FRAME = 3000 // then terrain comes nearest first, at this rate
const SIGHT = 48
const MOST_CREATURES = 30
const CHAT_KEPT = 10

/** @param {number} value */
const rounded = value => Math.round(value * 100) / 100

class Terrain {
  /** @param {Bot} bot */
  constructor (bot) {
    this.bot = bot
    this.read = sectionReader(bot)
    /** @type {Map<string, {place: number[], stale: boolean}>} */
    this.sent = new Map()
    this.allowance = BURST_BYTES
  }

  /** @param {number} x @param {number} y @param {number} z the section's coordinates */
  changed (x, y, z) {
    const section = this.sent.get(`section ${x} ${y} ${z}`)
    if (section) section.stale = true
  }

  /** The sections in view that are new or have changed, nearest first. */
  due () {
    const { x, y, z } = this.bot.entity.position
    const [lowest, highest] = heightRange(this.bot)
    const found = []
    for (let cx = (x >> 4) - 4; cx <= (x >> 4) + 4; cx++) {
      for (let cz = (z >> 4) - 4; cz <= (z >> 4) + 4; cz++) {
        const across = Math.hypot(cx + 0.5 - x / 16, cz + 0.5 - z / 16)
        if (across > RADIUS || !this.bot.world.getColumn(cx, cz)) continue
        for (let cy = Math.max(lowest, y - BELOW) >> 4; cy <= Math.min(highest, y + ABOVE) >> 4; cy++) {
          const key = `section ${cx} ${cy} ${cz}`
          const away = Math.hypot(across, cy + 0.5 - y / 16)
          if (this.sent.get(key)?.stale ?? true) found.push({ key, place: [cx, cy, cz], away })
        }
      }
    }
    return found.sort((a, b) => a.away - b.away)
  }

  patch () {
    const patch = {}
    const { x, y, z } = this.bot.entity.position.scaled(1 / 16)
    for (const [key, { place }] of this.sent) {
      if (Math.hypot(place[0] - x, place[2] - z) > KEPT_RADIUS || Math.abs(place[1] - y) > 4) {
        this.sent.delete(key)
        patch[key] = null
      }
    }
    this.allowance = Math.min(BURST_BYTES, this.allowance + BYTES_A_FRAME)
    const deadline = performance.now() + WORK_MS
    for (const { key, place } of this.due()) {
      if (this.allowance < 0 || performance.now() > deadline) break
      patch[key] = this.read(...place)
      this.sent.set(key, { place, stale: false })
      this.allowance -= JSON.stringify(patch[key]).length
    }
    return patch
  }
}

/** The bot, the creatures and dropped items around it, and the time of day.
 * @param {Bot} bot */
function moving (bot) {
  const away = entity => entity.position.distanceTo(bot.entity.position)
  const near = Object.values(bot.entities).filter(entity => entity.name && away(entity) < SIGHT)
  const state = { time: Math.floor((bot.time.timeOfDay ?? 6000) / 20) * 20 }
  for (const entity of near.sort((a, b) => away(a) - away(b)).slice(0, MOST_CREATURES)) {
    const isSelf = entity === bot.entity
    state[isSelf ? 'self' : `entity ${entity.id}`] = {
      kind: entity.name.toLowerCase(),
      name: isSelf ? bot.username : entity.username,
      at: [...entity.position.toArray(), entity.yaw, entity.pitch].map(rounded),
      size: [entity.width, entity.height].map(rounded),
      holds: entity.heldItem?.name,
      digs: isSelf ? bot.targetDigBlock?.position.toArray() : undefined
    }
  }
  return state
}

/** @param {Bot} bot @param {net.Socket} panel @param {() => object[]} chat */
function feed (bot, panel, chat) {
  const terrain = new Terrain(bot)
  let shown = {}
  const blockChanged = (_, { position: { x, y, z } }) => terrain.changed(x >> 4, y >> 4, z >> 4)
  const chunkLoaded = ({ x, z }) => {
    const [lowest, highest] = heightRange(bot)
    for (let y = lowest; y <= highest; y += 16) terrain.changed(x >> 4, y >> 4, z >> 4)
  }
  const frame = () => {
    if (panel.writableNeedDrain) return
    const now = { ...moving(bot), chat: chat() }
    const patch = terrain.patch()
    for (const key of Object.keys({ ...shown, ...now })) {
      if (JSON.stringify(shown[key]) !== JSON.stringify(now[key])) patch[key] = now[key] ?? null
    }
    shown = now
    if (Object.keys(patch).length > 0) panel.write(`${JSON.stringify(patch)}\n`)
  }
  const timer = setInterval(() => {
    try {
      frame()
    } catch (error) { // watching must never end the bot's play
      console.error(`The watch page's feed failed: ${error.stack}`)
      clearInterval(timer)
    }
  }, FRAME_MS)
  // Another dimension has other blocks at the same places. The panel connects again, and starts afresh.
  const restart = () => panel.destroy()
  bot.on('blockUpdate', blockChanged).on('chunkColumnLoad', chunkLoaded).on('respawn', restart)
  panel.resume().on('error', restart).on('close', () => {
    clearInterval(timer)
    bot.off('blockUpdate', blockChanged).off('chunkColumnLoad', chunkLoaded).off('respawn', restart)
  })
}

/** @param {Bot} bot @param {string} folder */
function serveFeed (bot, folder) {
  let chat = []
  listen(bot, ({ player, text, audience }) => {
    if (audience === 'public') chat = [...chat, { player, text }].slice(-CHAT_KEPT)
  })
  const report = error => console.error(`The watch page has no live view: ${error.message}`)
  try {
    fs.mkdirSync(folder, { recursive: true })
    // By the folder's descriptor, since a socket's path may have only 108 bytes.
    const socket = `/proc/self/fd/${fs.openSync(folder, 'r')}/feed.sock`
    fs.rmSync(socket, { force: true })
    net.createServer(panel => feed(bot, panel, () => chat)).on('error', report).listen(socket)
  } catch (error) {
    report(error)
  }
}

module.exports = { serveFeed }
