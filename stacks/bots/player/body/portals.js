// Lighting a Nether portal, and going through one.
'use strict'

const { Vec3 } = require('vec3')
const { nameAt } = require('./buildings')
const { until, useOn } = require('./hands')
const { UP } = require('./nature')
const { columnsByDistance, isSolid } = require('./senses')
const { feet, steer, walk, within } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {[number, number, number]} Position */

const CROSSING_MS = 40_000

/** @param {Bot} bot @param {Vec3} at */
const isPortal = (bot, at) => /^(nether_)?portal$/.test(nameAt(bot, at))

/** @param {Bot} bot @param {{at: Position}} request a block just above the frame's sill @param {AbortSignal} signal */
async function ignite (bot, { at }, signal) {
  const inside = new Vec3(...at)
  await walk(bot, { near: inside, arrived: spot => spot.z !== inside.z && inside.distanceTo(spot) < 3 }, signal)
  await useOn(bot, 'flint_and_steel', inside.minus(UP), UP, signal)
  if (!await until(() => isPortal(bot, inside), 3000, signal)) throw new Error('the portal did not light')
}

/** A lowest block of the nearest portal, if one is within a few blocks.
 * @param {Bot} bot @param {{around?: Position}} request */
function findPortal (bot, { around }) {
  const centre = around ? new Vec3(...around).floored() : feet(bot)
  return columnsByDistance(8).flatMap(([x, z]) => [0, 1, -1, 2, -2, -3].map(y => centre.offset(x, y, z)))
    .find(at => isPortal(bot, at) && isSolid(bot, at.minus(UP)))?.toArray()
}

/** @param {Bot} bot @param {{at: Position}} request @param {AbortSignal} signal */
async function cross (bot, { at }, signal) {
  const [inside, { dimension }] = [new Vec3(...at), bot.game]
  // One who has just come through must step out before the portal works again.
  /** @param {Vec3} spot */
  const isBeside = ({ x, y, z }) => !isPortal(bot, new Vec3(x, y, z)) && inside.distanceTo({ x, y, z }) < 4
  await walk(bot, { near: inside.offset(2, 0, 2), arrived: isBeside }, signal)
  await bot.waitForTicks(20)
  const hasCrossed = () => bot.game.dimension !== dimension
  await walk(bot, { ...within(inside, 0), stop: hasCrossed, intoPortal: true }, signal)
  await until(() => hasCrossed() || steer(bot, inside, true), 2000, signal)
  bot.clearControlStates()
  if (!await until(hasCrossed, CROSSING_MS, signal)) throw new Error('the portal led nowhere')
  await until(() => bot.entity.onGround && findPortal(bot, {}), CROSSING_MS / 2, signal)
}

module.exports = { cross, find_portal: findPortal, ignite }
