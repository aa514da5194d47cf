// Finding the handiest block of each kind. It passes over each section of 16 blocks a side that holds nothing better.
'use strict'

const { Vec3 } = require('vec3')
const { nameAt } = require('./buildings')
const { LIQUID, isNatural, mayDig } = require('./nature')
const { column, otherPlayers, positionsOf, surface } = require('./senses')

/** @typedef {import('mineflayer').Bot} Bot */

// A block that is this near another player, and nearer to them than to the bot, is left to them if there is a choice.
const ELBOW_ROOM = 10
const COURTESY_SECONDS = 10
// A block this near a monster, such as an ore in the wall of its cave, is a last choice too.
const MONSTER_ROOM = 14
const WARY_SECONDS = 40
// At night it takes only blocks that lie this far under the surface.
const SAFE_DEPTH = 6
const SECTION = 16

/** For each chunk, the ids of the blocks that its sections have held, by their lowest levels.
 * @type {WeakMap<object, Map<number, Set<number>>>} */
const contents = new WeakMap()

/** @param {Bot} bot @param {Vec3} at */
const chunkAt = (bot, { x, z }) => bot.world.getColumn(x >> 4, z >> 4)

/** @param {Bot} bot */
function trackSections (bot) {
  bot.on('chunkColumnLoad', corner => contents.delete(chunkAt(bot, corner)))
  bot.on('blockUpdate', (_, { position, type }) =>
    contents.get(chunkAt(bot, position))?.get(position.y & -SECTION)?.add(type))
}

/** Calls `visit` for each block of a box.
 * @param {Bot} bot @param {Vec3} low @param {Vec3} high
 * @param {(block: import('minecraft-data').Block, x: number, y: number, z: number) => unknown} visit */
function scan (bot, low, high, visit) {
  for (let x = low.x; x <= high.x; x++) {
    for (let z = low.z; z <= high.z; z++) {
      const blockAt = column(bot, x, z)
      for (let y = low.y; blockAt && y <= high.y; y++) {
        const block = blockAt(y)
        if (block) visit(block, x, y, z)
      }
    }
  }
}

/** @param {Bot} bot @param {Vec3} corner of a section */
function idsIn (bot, corner) {
  const chunk = chunkAt(bot, corner)
  if (!chunk) return []
  if (!contents.has(chunk)) contents.set(chunk, new Map())
  if (!contents.get(chunk).has(corner.y)) {
    const ids = new Set()
    scan(bot, corner, corner.offset(SECTION - 1, SECTION - 1, SECTION - 1), ({ id }) => ids.add(id))
    contents.get(chunk).set(corner.y, ids)
  }
  return [...contents.get(chunk).get(corner.y)]
}

/** About how many seconds it takes to get at a block: digging down is slow, and climbing is slower.
 * @param {number} across @param {number} up */
function secondsAway (across, up) {
  return across / 4 + (up < 0 ? -up * 1.2 : up * 0.1 + Math.max(0, up - 4) * 2.5)
}

/** The parts of a box that lie in each section, with the `least` seconds to any block of each. The nearest comes first.
 * @param {Vec3} origin @param {Vec3} from @param {Vec3} to */
function sectionsOf (origin, from, to) {
  const parts = []
  for (let x = from.x & -SECTION; x <= to.x; x += SECTION) {
    for (let y = from.y & -SECTION; y <= to.y; y += SECTION) {
      for (let z = from.z & -SECTION; z <= to.z; z += SECTION) {
        const corner = new Vec3(x, y, z)
        const [low, high] = [corner.max(from), corner.offset(SECTION - 1, SECTION - 1, SECTION - 1).min(to)]
        const way = origin.max(low).min(high).minus(origin)
        const across = Math.hypot(way.x, way.z)
        parts.push({ corner, low, high, across, least: secondsAway(across, way.y) })
      }
    }
  }
  return parts.sort((a, b) => a.least - b.least)
}

/** Whether a bucket can be filled there.
 * @param {Bot} bot @param {Vec3} position @param {import('minecraft-data').Block} liquid */
function isSpring (bot, position, liquid) {
  const isSource = bot.world.getBlockStateId(position) === liquid.minStateId
  return isSource && nameAt(bot, position.offset(0, 1, 0)).endsWith('air')
}

/** The handiest block of each natural kind and each liquid, leaving out those within 2 blocks of a `shunned` place.
 * @param {Bot} bot @param {{radius: number, shunned: number[][], underground: boolean}} request */
function survey (bot, { radius, shunned, underground }) {
  const origin = bot.entity.position.floored()
  const [others, monsters] = [otherPlayers(bot), positionsOf(bot, 'hostile')]
  const wanted = bot.registry.blocksArray.filter(({ name }) => isNatural(name) || LIQUID.test(name)).map(({ id }) => id)
  /** @type {Record<string, {position: number[], seconds: number}>} */
  const found = {}
  const best = new Float64Array(Math.max(...wanted) + 1).fill(-1)
  for (const id of wanted) best[id] = Infinity
  /** @param {import('minecraft-data').Block} block @param {number} x @param {number} y @param {number} z */
  function consider (block, x, y, z) {
    const across = Math.sqrt((x - origin.x) ** 2 + (z - origin.z) ** 2)
    let seconds = secondsAway(across, y - origin.y)
    if (!(seconds < best[block.id]) || across > radius) return
    const position = new Vec3(x, y, z)
    const room = Math.min(ELBOW_ROOM, bot.entity.position.distanceTo(position))
    if (others.some(other => other.distanceTo(position) < room)) seconds += COURTESY_SECONDS
    if (monsters.some(monster => monster.distanceTo(position) < MONSTER_ROOM)) seconds += WARY_SECONDS
    if (seconds >= best[block.id]) return
    if (!(LIQUID.test(block.name) ? isSpring(bot, position, block) : mayDig(bot, position))) return
    if (shunned.some(place => Math.hypot(place[0] - x, place[1] - y, place[2] - z) <= 2)) return
    if (underground && y > (surface(bot, x, z)?.y ?? 0) - SAFE_DEPTH) return
    best[block.id] = seconds
    found[block.name] = { position: [x, y, z], seconds }
  }
  const [from, to] = [origin.offset(-radius, -radius, -radius), origin.offset(radius, underground ? 1 : radius, radius)]
  for (const { corner, low, high, across, least } of sectionsOf(origin, from, to)) {
    if (across <= radius && idsIn(bot, corner).some(id => least < best[id])) scan(bot, low, high, consider)
  }
  return found
}

module.exports = { survey, trackSections }
