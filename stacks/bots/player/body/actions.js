// Everything that the mind can ask for. An action throws an error that says why it failed.
'use strict'

const { Vec3 } = require('vec3')
const buckets = require('./buckets')
const building = require('./building')
const { protect } = require('./buildings')
const { clear, tidy, trunk } = require('./clearing')
const farming = require('./farming')
const { breakBlock, carried, inReach, until } = require('./hands')
const { knowledge } = require('./knowledge')
const { isLog, isNatural, mayDig } = require('./nature')
const portals = require('./portals')
const safety = require('./safety')
const { creatureKind, dead, slain, surface, survey } = require('./senses')
const sharing = require('./sharing')
const { carve, contents, craft, enchant, load, place, store, unload, withdraw } = require('./stations')
const { chase, feet, inWater, walk, within } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {[number, number, number]} Position */

const SWING_MS = 650
const KILLS_KEPT = 16
const OFF_HAND = 45
const STRIKING_RANGE = 3
const TIERS = ['netherite', 'diamond', 'iron', 'stone', 'wooden']
const WEAPONS = [...TIERS.flatMap(tier => [`${tier}_sword`, `${tier}_axe`]), ...TIERS.map(tier => `${tier}_pickaxe`)]

/** Digs from beside or below the block, so that its drop lands within reach and the bot does not fall.
 * @param {Bot} bot @param {{at: Position, tool?: string}} request @param {AbortSignal} signal */
async function dig (bot, { at, tool }, signal) {
  const target = new Vec3(...at)
  const name = bot.blockAt(target)?.name ?? ''
  const highest = isLog(name) ? 5 : 2
  const lowest = bot.blockAt(target.offset(0, 1, 0))?.boundingBox === 'empty' ? -1 : 0
  /** @param {import('./routes').Point} spot */
  const arrived = ({ x, y, z }) => {
    const [across, up] = [Math.abs(target.x - x) + Math.abs(target.z - z), target.y - y]
    return across <= 1 && up >= (across === 0 ? 0 : lowest) && up <= highest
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
  // On open water it swims on, and looks again from there. Anywhere else that could be a step over a cliff.
  if (!inWater(bot)) throw new Error('it sees no land')
  await bot.look(Math.atan2(-Math.cos(heading), -Math.sin(heading)), 0, true)
  bot.setControlState('forward', true)
  if (!await until(() => bot.entity.position.distanceTo(here) > 8, 8000, signal)) throw new Error('it sees no land')
  return heading
}

/** Attacks one hostile mob or animal until it is gone.
 * @param {Bot} bot @param {{id: number}} request @param {AbortSignal} signal */
async function attack (bot, { id }, signal) {
  const target = bot.entities[id]
  if (!target) return
  if (creatureKind(target) === 'player') throw new Error('it attacks no player')
  const weapon = WEAPONS.map(name => bot.inventory.items().find(item => item.name === name)).find(Boolean)
  if (weapon) await bot.equip(weapon, 'hand')
  while (creatureKind(target)) {
    await chase(bot, target, STRIKING_RANGE - 0.2, signal)
    if (creatureKind(target) && target.position.distanceTo(bot.entity.position) <= STRIKING_RANGE) {
      await bot.lookAt(target.position.offset(0, target.height / 2, 0), true)
      bot.attack(target)
      const parries = creatureKind(target) === 'hostile' && bot.inventory.slots[OFF_HAND]?.name === 'shield'
      if (parries) bot.activateItem(true)
      await until(() => !creatureKind(target), SWING_MS, signal).finally(() => parries && bot.deactivateItem())
    } else await until(() => false, 100, signal)
  }
  if (dead.has(target)) slain.push([id, target.name.toLowerCase()])
  if (slain.length > KILLS_KEPT) slain.shift()
}

/** Uses an item on an animal: shears, a bucket or its fodder.
 * @param {Bot} bot @param {{id: number, item: string}} request @param {AbortSignal} signal */
async function touch (bot, { id, item }, signal) {
  const target = bot.entities[id]
  if (!target || creatureKind(target) !== 'animal') throw new Error('the animal is gone')
  await bot.equip(carried(bot, item), 'hand')
  await chase(bot, target, STRIKING_RANGE - 0.5, signal)
  await bot.lookAt(target.position.offset(0, 1, 0), true)
  await bot.activateEntity(target)
  await bot.waitForTicks(6)
}

/** @type {Record<string, (bot: Bot, request: any, signal: AbortSignal) => unknown>} */
const actions = {
  knowledge: bot => knowledge(bot.registry),
  settle: bot => bot.waitForChunksToLoad(),
  ...{ survey, protect, go, approach, roam, dig, attack, touch },
  ...{ place, carve, craft, load, unload, store, withdraw, contents, enchant },
  ...{ clear, trunk, tidy },
  ...buckets,
  ...portals,
  ...building,
  ...farming,
  ...safety,
  ...sharing
}

module.exports = { actions }
