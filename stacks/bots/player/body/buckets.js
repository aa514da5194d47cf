// Water and lava: filling a bucket, and hardening lava into obsidian or powder into concrete.
'use strict'

const { Vec3 } = require('vec3')
const { nameAt } = require('./buildings')
const { breakBlock, carried, turn, until } = require('./hands')
const { LIQUID, SIDES, UP, mayDig } = require('./nature')
const { placeAs } = require('./placing')
const { fillerOf } = require('./routes')
const { columnsByDistance, isSolid } = require('./senses')
const { feet, steer, stepTo, walk, within } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */

const SCOOP_RANGE = 3.8
const MOULD_RADIUS = 8

/** The server follows the player's gaze to find what a bucket is used on.
 * @param {Bot} bot @param {string} bucket @param {Vec3} point @param {AbortSignal} signal */
async function useBucket (bot, bucket, point, signal) {
  const count = () => bot.inventory.count(bot.registry.itemsByName[bucket].id, null)
  const before = count()
  await bot.equip(carried(bot, bucket), 'hand')
  await bot.lookAt(point, true)
  await turn(bot, bot.entity.yaw, signal, bot.entity.pitch)
  bot.activateItem()
  if (!await until(() => count() < before, 2000, signal)) throw new Error(`the ${bucket} had no effect there`)
}

/** @param {Bot} bot @param {{at: [number, number, number]}} request @param {AbortSignal} signal */
async function fill (bot, { at }, signal) {
  const source = new Vec3(...at)
  const top = source.offset(0.5, 0.85, 0.5)
  /** @param {import('./routes').Point} spot */
  const arrived = ({ x, y, z }) => {
    if (y <= source.y || LIQUID.test(nameAt(bot, new Vec3(x, y - 1, z)))) return false
    if (y === source.y + 1 && Math.abs(x - source.x) + Math.abs(z - source.z) === 1) return true
    const eyes = new Vec3(x + 0.5, y + 1.62, z + 0.5)
    const line = top.minus(eyes)
    if (line.norm() > SCOOP_RANGE) return false
    const hit = bot.world.raycast(eyes, line.unit(), line.norm())
    return !hit || hit.intersect.distanceTo(eyes) >= line.norm()
  }
  await walk(bot, { near: source.plus(UP), arrived }, signal)
  await stepTo(bot, feet(bot), true, signal)
  await useBucket(bot, 'bucket', top, signal)
}

/** A place to stand, and beside it a block of floor whose hole would hold a liquid.
 * @param {Bot} bot */
function findMould (bot) {
  /** @param {Vec3} at */
  const canOpen = at => nameAt(bot, at).endsWith('air') || mayDig(bot, at)
  for (const [x, z] of columnsByDistance(MOULD_RADIUS)) {
    for (const stand of [0, 1, -1].map(y => feet(bot).offset(x, y, z))) {
      for (const side of SIDES.map(([dx, dz]) => new Vec3(dx, 0, dz))) {
        const pit = stand.plus(side).minus(UP)
        const walls = [pit.minus(UP), ...SIDES.map(([dx, dz]) => pit.offset(dx, 0, dz))]
        const room = [pit, pit.plus(UP), pit.offset(0, 2, 0), stand, stand.plus(UP)]
        // Water that spreads to a pool of lava would harden that too.
        const isDry = () => columnsByDistance(2)
          .every(([dx, dz]) => [0, 1].every(dy => !LIQUID.test(nameAt(bot, pit.offset(dx, dy, dz)))))
        if (walls.every(at => isSolid(bot, at)) && room.every(canOpen) && isDry()) return { stand, side, pit }
      }
    }
  }
  throw new Error('there is no firm ground for a mould')
}

/** Puts lava or powder in a hole, pours water over it, takes the water back, and digs out what has hardened.
 * @param {Bot} bot @param {{input: string, item: string}} request @param {AbortSignal} signal */
async function harden (bot, { input, item }, signal) {
  const { stand, side, pit } = findMould(bot)
  await walk(bot, within(stand, 0), signal)
  await stepTo(bot, stand, true, signal)
  const [above, back] = [pit.plus(UP), pit.plus(UP).plus(side)]
  for (const at of [above.plus(UP), above, pit]) await breakBlock(bot, at, signal)
  if (!isSolid(bot, back)) {
    await breakBlock(bot, back, signal, name => name.endsWith('torch') || mayDig(bot, back))
    await placeAs(bot, { at: back, item: fillerOf(bot) ?? 'dirt' }, signal)
  }
  if (input === 'lava_bucket') await useBucket(bot, input, pit.offset(0.5, 0, 0.5).plus(side.scaled(0.25)), signal)
  else await placeAs(bot, { at: pit, item: input }, signal)
  // Nothing may stop it now, or it would leave a flood behind.
  const steady = AbortSignal.timeout(15_000)
  const wall = above.offset(0.5, 0.5, 0.5).plus(side.scaled(0.5))
  await useBucket(bot, 'water_bucket', wall, steady)
  // The water would push it away.
  const hardened = await until(() => steer(bot, stand, true) && nameAt(bot, pit) === item, 3000, steady)
  bot.clearControlStates()
  await useBucket(bot, 'bucket', wall, steady)
  if (!hardened) throw new Error(`the water made no ${item}`)
  await until(() => ![above, feet(bot)].some(at => LIQUID.test(nameAt(bot, at))), 4000, signal)
  await breakBlock(bot, pit, signal, name => name === item)
}

module.exports = { fill, harden }
