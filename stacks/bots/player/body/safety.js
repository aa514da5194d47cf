// Keeping alive: eating, armour, light, shelter, sleep, and getting out of lava and walls.
'use strict'

const { Vec3 } = require('vec3')
const { isRemembered, nameAt } = require('./buildings')
const { breakBlock, carried, placeHeld, until } = require('./hands')
const { LIQUID, SIDES, UP, isNatural, mayDig } = require('./nature')
const { fillerOf } = require('./routes')
const { columnsByDistance, isSolid, otherPlayers } = require('./senses')
const { visit } = require('./stations')
const { feet, steer, stepTo, walk, within } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */

const DUSK = 12_000
const UNSEEN_SLEEP_MS = 5000
const FOOTINGS_TRIED = 5
const WADING_MS = 1000 // through a block of lava
const BURROW_DEPTH = 3
const BURROW_RADIUS = 10

/** @param {Bot} bot @param {{item: string}} request */
async function eat (bot, { item }) {
  await bot.equip(carried(bot, item), 'hand')
  await bot.consume()
}

/** @param {Bot} bot @param {{item: string, slot: import('mineflayer').EquipmentDestination}} request */
async function wear (bot, { item, slot }) {
  await bot.equip(carried(bot, item), slot)
}

/** Stands a torch on the floor, at its feet or beside them.
 * @param {Bot} bot */
async function torch (bot) {
  const site = [...SIDES, [0, 0]].map(([x, z]) => feet(bot).offset(x, 0, z))
    .find(at => nameAt(bot, at).endsWith('air') && isSolid(bot, at.minus(UP)) && !isRemembered(at))
  if (!site) throw new Error('there is no room for a torch here')
  await bot.equip(carried(bot, 'torch'), 'hand')
  await placeHeld(bot, site.minus(UP), UP)
  return site.toArray()
}

/** Digs itself out of a block that fell on it, or that the server did not let it break.
 * @param {Bot} bot @param {object} _ @param {AbortSignal} signal */
async function unbury (bot, _, signal) {
  for (const height of [1.62, 0.2]) await breakBlock(bot, bot.entity.position.offset(0, height, 0).floored(), signal)
}

/** Heads straight for each of the nearest safe footings in turn, since no route leads through lava.
 * @param {Bot} bot @param {object} _ @param {AbortSignal} signal */
async function escape (bot, _, signal) {
  /** @param {Vec3} at */
  const isClear = at => !isSolid(bot, at) && !/lava|fire/.test(nameAt(bot, at))
  /** @param {Vec3} at */
  const isInView = at => {
    const eyes = bot.entity.position.offset(0, 1.62, 0)
    const line = at.offset(0.5, 0.9, 0.5).minus(eyes)
    return !bot.world.raycast(eyes, line.unit(), line.norm() - 0.5)
  }
  const footings = columnsByDistance(6).flatMap(([x, z]) => [0, 1, -1, 2].map(y => feet(bot).offset(x, y, z)))
    .filter(at => isSolid(bot, at.minus(UP)) && isClear(at) && isClear(at.plus(UP)))
  for (const safe of [...footings.filter(isInView), ...footings].slice(0, FOOTINGS_TRIED)) {
    const milliseconds = 1500 + WADING_MS * safe.distanceTo(feet(bot))
    if (await until(() => steer(bot, safe, false), milliseconds, signal)) return
  }
  throw new Error('it found no way out')
}

/** Whether a shaft under a player standing at `top` would have solid walls and a floor.
 * @param {Bot} bot @param {Vec3} top */
function suitsBurrow (bot, top) {
  const shaft = Array.from({ length: BURROW_DEPTH }, (_, depth) => top.offset(0, -1 - depth, 0))
  return [top, top.plus(UP)].every(at => !isSolid(bot, at) && !LIQUID.test(nameAt(bot, at))) &&
    isSolid(bot, top.offset(0, -1 - BURROW_DEPTH, 0)) &&
    shaft.every(at => [[0, 0], ...SIDES].every(([x, z]) => isSolid(bot, at.offset(x, 0, z))) && mayDig(bot, at)) &&
    !otherPlayers(bot).some(other => Math.hypot(other.x - top.x - 0.5, other.z - top.z - 0.5) < 2.5)
}

/** Digs a shaft and closes it over its head.
 * @param {Bot} bot @param {object} _ @param {AbortSignal} signal */
async function burrow (bot, _, signal) {
  const sites = columnsByDistance(BURROW_RADIUS).flatMap(([x, z]) => [0, 1, -1, 2].map(y => feet(bot).offset(x, y, z)))
  const fits = (/** @type {Vec3} */ at) => suitsBurrow(bot, at)
  // Soil is quick to dig, and drops the lid with no tool.
  const top = sites.find(at => /dirt|grass/.test(nameAt(bot, at.minus(UP))) && fits(at)) ?? sites.find(fits)
  if (!top) throw new Error('there is no ground to dig into')
  await walk(bot, within(top, 0), signal)
  await stepTo(bot, top, true, signal)
  for (let depth = 1; depth <= BURROW_DEPTH; depth++) {
    await breakBlock(bot, top.offset(0, -depth, 0), signal, isNatural)
    await stepTo(bot, top.offset(0, -depth, 0), true, signal)
  }
  if (!await until(() => fillerOf(bot), 2000, signal)) throw new Error('it has no block to close the shaft with')
  await bot.equip(carried(bot, fillerOf(bot)), 'hand')
  await placeHeld(bot, top.offset(-1, -1, 0), new Vec3(1, 0, 0))
}

/** Returns once it is woken, or else gets up after `patience` seconds.
 * @param {Bot} bot @param {{at: [number, number, number], patience: number}} request @param {AbortSignal} signal */
async function sleep (bot, { at, patience }, signal) {
  const bed = await visit(bot, at, 'bed', signal, 2)
  const isDay = () => bot.time.timeOfDay < DUSK
  try {
    // Cuberite passes the night without showing the sleeper that they lie in bed.
    await bot.sleep(bed).catch(async error => {
      if (!error.message.includes('not sleeping') || !await until(isDay, UNSEEN_SLEEP_MS, signal)) throw error
    })
    await until(() => !bot.isSleeping, patience * 1000, signal)
  } finally {
    bot._client.write('entity_action', { entityId: bot.entity.id, actionId: 'stop_sleeping', jumpBoost: 0 })
  }
}

module.exports = { burrow, eat, escape, sleep, torch, unbury, wear }
