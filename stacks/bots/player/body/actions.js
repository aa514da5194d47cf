// Everything that the mind can ask for. An action throws an error that says why it failed.
'use strict'

const { Vec3 } = require('vec3')
const buckets = require('./buckets')
const building = require('./building')
const { nameAt, protect } = require('./buildings')
const { clear, tidy, trunk } = require('./clearing')
const { recallGear } = require('./cuberite')
const farming = require('./farming')
const fighting = require('./fighting')
const { breakBlock, carried, inReach, until } = require('./hands')
const { knowledge } = require('./knowledge')
const { isLog, isNatural, mayDig } = require('./nature')
const portals = require('./portals')
const safety = require('./safety')
const { columnsByDistance, creatureKind, surface } = require('./senses')
const sharing = require('./sharing')
const { carve, contents, craft, enchant, load, place, store, takeBack, unload, withdraw } = require('./stations')
const { survey } = require('./survey')
const { chase, feet, inWater, walk, within } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {[number, number, number]} Position */

const [SHORE_SIGHT, SHORE_GRID] = [80, 4]
const FALLS = /^(gravel|(red_)?sand)$/
const BRAND_MS = 3000
const TOUCHING_RANGE = 2.5

/** Digs from beside or below the block, so that its drop lands within reach and the bot does not fall.
 * @param {Bot} bot @param {{at: Position, tool?: string}} request @param {AbortSignal} signal */
async function dig (bot, { at, tool }, signal) {
  const target = new Vec3(...at)
  const name = bot.blockAt(target)?.name ?? ''
  const highest = isLog(name) ? 5 : 2
  const above = bot.blockAt(target.offset(0, 1, 0))
  const lowest = above?.name === 'water' ? -2 : above?.boundingBox === 'empty' ? -1 : 0
  const wouldBuryIt = [0, 1].some(y => FALLS.test(nameAt(bot, target.offset(0, y, 0))))
  /** @param {import('./routes').Point} spot */
  const arrived = ({ x, y, z }) => {
    const [across, up] = [Math.abs(target.x - x) + Math.abs(target.z - z), target.y - y]
    return across <= 1 && across >= Number(wouldBuryIt) && up >= (across === 0 ? 0 : lowest) && up <= highest
  }
  const near = target.offset(0, -Math.min(highest, Math.max(0, target.y - feet(bot).y)), 0)
  await walk(bot, { near, arrived }, signal)
  if (bot.blockAt(target)?.name !== name) return // dug on the way, or by someone else
  if (!mayDig(bot, target) || !inReach(bot, target)) throw new Error(`the ${name} cannot be dug from here`)
  await breakBlock(bot, target, signal, isNatural, tool)
}

/** @param {Bot} bot @param {{to: Position, range: number, any_height?: boolean}} request @param {AbortSignal} signal */
async function go (bot, { to, range, any_height: anyHeight }, signal) {
  const near = new Vec3(...to).floored()
  if (!anyHeight) return walk(bot, within(near, range), signal)
  const isIndoors = (surface(bot, feet(bot).x, feet(bot).z)?.y ?? 0) > feet(bot).y
  near.y = isIndoors ? feet(bot).y : (surface(bot, near.x, near.z)?.y ?? near.y) + 1
  await walk(bot, { near, arrived: ({ x, z }) => Math.hypot(x - near.x, z - near.z) <= range }, signal)
}

/** @param {Bot} bot @param {{player: string, range: number}} request @param {AbortSignal} signal */
async function approach (bot, { player, range }, signal) {
  const target = bot.players[player]?.entity
  if (!target) throw new Error(`${player} is out of sight`)
  await chase(bot, target, range, signal)
}

/** Goes to dry land about `distance` away, as near to `heading` (radians) as there is any.
 * @param {Bot} bot @param {{heading: number, distance: number, run?: boolean}} request @param {AbortSignal} signal
 * @returns {Promise<number>} the heading that it took */
async function roam (bot, { heading, distance, run = false }, signal) {
  const here = feet(bot)
  const turns = [0, 0.5, -0.5, 1, -1, 1.6, -1.6, ...(run ? [] : [2.3, -2.3, Math.PI])] // a flight never turns back
  for (const far of [distance, distance * 2, distance / 2, distance * 4]) {
    for (const turn of turns) {
      const x = here.x + Math.round(Math.cos(heading + turn) * far)
      const z = here.z + Math.round(Math.sin(heading + turn) * far)
      const ground = surface(bot, x, z)
      if (!ground?.dry) continue
      await walk(bot, { ...within(new Vec3(x, ground.y + 1, z), Math.min(3, far / 4)), run, flee: run }, signal)
      return heading + turn
    }
  }
  // On open water it swims towards any shore, and looks again from there. On land that could be a step over a cliff.
  if (!inWater(bot) && nameAt(bot, here.offset(0, -1, 0)) !== 'water') throw new Error('it sees no land')
  const shore = columnsByDistance(SHORE_SIGHT / SHORE_GRID)
    .find(([x, z, far]) => far > 1 && surface(bot, here.x + x * SHORE_GRID, here.z + z * SHORE_GRID)?.dry)
  if (shore && !run) heading = Math.atan2(shore[1], shore[0])
  await bot.look(Math.atan2(-Math.cos(heading), -Math.sin(heading)), 0, true)
  bot.setControlState('forward', true)
  if (!await until(() => bot.entity.position.distanceTo(here) > 8, 8000, signal)) throw new Error('it sees no land')
  return heading
}

/** Uses an item on an animal: shears, a bucket or its fodder.
 * @param {Bot} bot @param {{id: number, item: string}} request @param {AbortSignal} signal */
async function touch (bot, { id, item }, signal) {
  const target = bot.entities[id]
  if (!target || creatureKind(target) !== 'animal') throw new Error('the animal is gone')
  await chase(bot, target, TOUCHING_RANGE, signal)
  await bot.equip(carried(bot, item), 'hand') // only now, since it may dig on the way
  await bot.lookAt(target.position.offset(0, 1, 0), true)
  await bot.activateEntity(target)
  await bot.waitForTicks(6)
}

/** @type {Record<string, (bot: Bot, request: any, signal: AbortSignal) => unknown>} */
const actions = {
  // The recipes depend on the server, which may name itself late.
  knowledge: (bot, _, signal) =>
    until(() => bot.game.serverBrand, BRAND_MS, signal).then(() => knowledge(bot.registry)),
  recall_gear: recallGear,
  take_back: takeBack,
  settle: bot => bot.waitForChunksToLoad(),
  ...{ survey, protect, go, approach, roam, dig, touch },
  ...{ place, carve, craft, load, unload, store, withdraw, contents, enchant },
  ...{ clear, trunk, tidy },
  ...buckets,
  ...portals,
  ...building,
  ...farming,
  ...fighting,
  ...safety,
  ...sharing
}

module.exports = { actions }
