// Finding fields, and tilling, sowing and reaping single blocks.
'use strict'

const { Vec3 } = require('vec3')
const { isRemembered, nameAt } = require('./buildings')
const { breakBlock, useOn } = require('./hands')
const { UP, isNatural } = require('./nature')
const { columnsByDistance, isSolid } = require('./senses')
const { feet, walk, within } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {[number, number, number]} Position */

const RIPE_AGE = { wheat: 7, carrots: 7, potatoes: 7, beetroots: 3 }
const WATER_RANGE = 4
const MOST_LISTED = 64

/** Snow or a weed, which must go before the soil is tilled.
 * @param {Bot} bot @param {Vec3} at */
const isCover = (bot, at) => /^(snow(_layer)?|fern|(short_|tall)?grass)$/.test(nameAt(bot, at)) &&
  (!isSolid(bot, at) || bot.blockAt(at).shapes.length === 0)

/** The soil around a place, nearest first: with its crop, bare, or fit to be tilled. Watered soil is tilled first.
 * @param {Bot} bot @param {{around: Position, radius: number}} request */
function fields (bot, { around, radius }) {
  const centre = new Vec3(...around).floored()
  const [crops, bare, soil, water] = [[], [], [], []]
  for (const [x, z] of columnsByDistance(radius)) {
    for (let y = -3; y <= 2; y++) {
      const at = centre.offset(x, y, z)
      const [name, above] = [nameAt(bot, at), nameAt(bot, at.plus(UP))]
      if (name === 'water') water.push(at)
      if (name === 'farmland' && above in RIPE_AGE) {
        crops.push({ at: at.toArray(), crop: above, ripe: bot.blockAt(at.plus(UP)).metadata >= RIPE_AGE[above] })
      }
      if (name === 'farmland' && above === 'air') bare.push(at.toArray())
      const isSoil = /^(grass_block|grass|dirt)$/.test(name) && isSolid(bot, at) // from 1.13 `grass` is the plant
      if (isSoil && (above === 'air' || isCover(bot, at.plus(UP))) && !isRemembered(at)) soil.push(at)
    }
  }
  /** @param {Vec3} at */
  const isWatered = at => water.some(({ x, y, z }) =>
    y === at.y && Math.max(Math.abs(x - at.x), Math.abs(z - at.z)) <= WATER_RANGE)
  const watered = soil.filter(isWatered)
  return { crops, bare, soil: (watered.length > 0 ? watered : soil).slice(0, MOST_LISTED).map(at => at.toArray()) }
}

/** Uses a hoe, a seed or a sapling on the top of the soil at `at`.
 * @param {Bot} bot @param {{at: Position, item: string}} request @param {AbortSignal} signal */
async function tend (bot, { at, item }, signal) {
  const soil = new Vec3(...at)
  await walk(bot, within(soil.plus(UP), 2.5), signal)
  if (isCover(bot, soil.plus(UP))) await breakBlock(bot, soil.plus(UP), signal)
  await useOn(bot, item, soil, UP, signal)
}

/** @param {Bot} bot @param {{at: Position}} request @param {AbortSignal} signal */
async function reap (bot, { at }, signal) {
  const crop = new Vec3(...at).plus(UP)
  if (feet(bot).distanceTo(crop) > 1.5) await walk(bot, within(crop, 1.5), signal)
  await breakBlock(bot, crop, signal, name => name in RIPE_AGE || isNatural(name))
}

module.exports = { fields, reap, tend }
