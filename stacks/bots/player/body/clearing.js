// Taking blocks away: an area, a tree, or its own scaffolding.
'use strict'

const { Vec3 } = require('vec3')
const { keyOf, nameAt, scaffolding } = require('./buildings')
const { breakBlock, inReach } = require('./hands')
const { isLog, mayDig } = require('./nature')
const { isSolid } = require('./senses')
const { feet, walk } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {[number, number, number]} Position */

const MOST_AT_ONCE = 24
const MOST_LOGS = 128
const CROWN_RADIUS = 4
const TIDY_RADIUS = 16

/** @param {Bot} bot @param {Vec3} at @param {AbortSignal} signal */
async function comeInReach (bot, at, signal) {
  if (inReach(bot, at)) return
  /** @param {import('./routes').Point} spot */
  const arrived = ({ x, y, z }) => Math.hypot(x - at.x, y + 1.12 - at.y, z - at.z) < 4
  await walk(bot, { near: at.offset(0, Math.max(-4, Math.min(1, feet(bot).y - at.y)), 0), arrived }, signal)
}

/** Whether the bot stands on the block, and would fall further than into its place.
 * @param {Bot} bot @param {Vec3} at */
const holdsItUp = (bot, at) => feet(bot).offset(0, -1, 0).equals(at) && !isSolid(bot, at.offset(0, -1, 0))

/** Digs some of the blocks that it may, the highest first. Returns how many of them are left.
 * @param {Bot} bot @param {{at: Position[]}} request @param {AbortSignal} signal */
async function clear (bot, { at }, signal) {
  const left = () => at.map(position => new Vec3(...position)).filter(block => mayDig(bot, block))
  /** @param {Vec3} block */
  const rank = block => block.distanceTo(bot.entity.position) - 100 * block.y
  for (let dug = 0; dug < MOST_AT_ONCE; dug++) {
    const [next] = left().filter(block => !holdsItUp(bot, block)).sort((a, b) => rank(a) - rank(b))
    if (!next) break
    await comeInReach(bot, next, signal)
    if (!holdsItUp(bot, next)) await breakBlock(bot, next, signal)
  }
  return left().length
}

/** The logs of the tree that has one at `at`, the lowest first.
 * @param {Bot} bot @param {{at: Position}} request */
function trunk (bot, { at }) {
  const root = new Vec3(...at)
  const [wood, logs] = [nameAt(bot, root), new Map([[keyOf(root), root]])]
  for (const log of logs.values()) {
    for (let cell = 0; cell < 27 && isLog(wood) && logs.size < MOST_LOGS; cell++) {
      const next = log.offset(cell % 3 - 1, Math.floor(cell / 9) - 1, Math.floor(cell / 3) % 3 - 1)
      const isNear = Math.hypot(next.x - root.x, next.z - root.z) <= CROWN_RADIUS
      if (isNear && nameAt(bot, next) === wood && mayDig(bot, next)) logs.set(keyOf(next), next)
    }
  }
  return [...logs.values()].sort((a, b) => a.y - b.y).map(log => log.toArray())
}

/** The top block of one of its pillars near `origin`: the highest in reach, or else the nearest.
 * @param {Bot} bot @param {Vec3} origin */
function nextToTidy (bot, origin) {
  const standing = [...scaffolding.values()]
    .filter(({ at, name, isEyesore }) => isEyesore && at.distanceTo(origin) < TIDY_RADIUS && nameAt(bot, at) === name)
  /** @param {Vec3} at */
  const rank = at => inReach(bot, at) ? -at.y : 1000 + at.distanceTo(bot.entity.position)
  return standing.filter(({ at }) => !standing.some(other => other.at.equals(at.offset(0, 1, 0))))
    .sort((a, b) => rank(a.at) - rank(b.at))[0]
}

/** Each block gets one try. Returns how many it took down.
 * @param {Bot} bot @param {object} _ @param {AbortSignal} signal */
async function tidy (bot, _, signal) {
  const origin = feet(bot)
  let dug = 0
  for (let tries = 0; tries < 2 * MOST_AT_ONCE && nextToTidy(bot, origin); tries++) {
    const { at, name } = nextToTidy(bot, origin)
    scaffolding.delete(keyOf(at))
    await comeInReach(bot, at, signal)
    if (holdsItUp(bot, at)) continue
    await breakBlock(bot, at, signal, found => found === name)
    dug++
  }
  return dug
}

module.exports = { clear, tidy, trunk }
