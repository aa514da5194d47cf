// Striking monsters and animals.
'use strict'

const { until } = require('./hands')
const { findRoute } = require('./routes')
const { creatureKind, dead, slain } = require('./senses')
const { chase, follow } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {import('prismarine-entity').Entity} Entity */

const SWING_MS = 650
const KILLS_KEPT = 16
const OFF_HAND = 45
const STRIKING_RANGE = 3
// A creeper's fuse is lit within 3 blocks, and goes out beyond 7. An arm reaches its side just before the first.
const [ARMS_LENGTH, FUSE_RANGE] = [3.3, 7.5]
const AMBUSH_MS = 4000
const TIERS = ['netherite', 'diamond', 'iron', 'stone', 'wooden']
const WEAPONS = [...TIERS.flatMap(tier => [`${tier}_sword`, `${tier}_axe`]), ...TIERS.map(tier => `${tier}_pickaxe`)]

/** @param {Bot} bot */
async function draw (bot) {
  const weapon = WEAPONS.map(name => bot.inventory.items().find(item => item.name === name)).find(Boolean)
  if (weapon) await bot.equip(weapon, 'hand')
}

/** @param {Bot} bot @param {Entity} target */
async function strike (bot, target) {
  await bot.lookAt(target.position.offset(0, target.height / 2, 0), true)
  bot.attack(target)
}

/** @param {Entity} target */
function countKill (target) {
  if (dead.has(target)) slain.push([target.id, target.name.toLowerCase()])
  if (slain.length > KILLS_KEPT) slain.shift()
}

/** Attacks one hostile mob or animal until it is gone.
 * @param {Bot} bot @param {{id: number}} request @param {AbortSignal} signal */
async function attack (bot, { id }, signal) {
  const target = bot.entities[id]
  if (!target) return
  if (creatureKind(target) === 'player') throw new Error('it attacks no player')
  await draw(bot)
  while (creatureKind(target)) {
    await chase(bot, target, STRIKING_RANGE - 0.2, signal)
    await draw(bot) // again, since it may dig on the way
    if (creatureKind(target) && target.position.distanceTo(bot.entity.position) <= STRIKING_RANGE) {
      await strike(bot, target)
      const parries = creatureKind(target) === 'hostile' && bot.inventory.slots[OFF_HAND]?.name === 'shield'
      if (parries) bot.activateItem(true)
      await until(() => !creatureKind(target), SWING_MS, signal).finally(() => parries && bot.deactivateItem())
    } else await until(() => false, 100, signal)
  }
  countKill(target)
}

/** A way to where the creeper's fuse goes out. It may not begin by passing the creeper.
 * @param {Bot} bot @param {Entity} creeper @param {AbortSignal} signal */
async function retreatFrom (bot, { position }, signal) {
  const here = bot.entity.position.clone()
  const away = here.minus(position).offset(0, position.y - here.y, 0).unit()
  const blast = here.minus(away.scaled(Math.min(ARMS_LENGTH, here.distanceTo(position))))
  /** @param {import('./routes').Point} spot */
  const gap = ({ x, y, z }) => Math.hypot(x + 0.5 - blast.x, y - blast.y, z + 0.5 - blast.z)
  const destination = { near: here.plus(away.scaled(FUSE_RANGE)), arrived: spot => gap(spot) > FUSE_RANGE, flee: true }
  const route = await findRoute(bot, destination, signal)
  const isClear = route.length > 0 && route.length < 10 && gap(route.at(-1)) > FUSE_RANGE &&
    route.every(move => gap(move) > blast.distanceTo(here) - 0.5)
  if (!isClear) throw new Error('it has no room to fall back')
  return route
}

/** Lets a creeper come, strikes it once, and falls back before it bursts. One that is only fled from follows all day.
 * @param {Bot} bot @param {{id: number}} request @param {AbortSignal} signal */
async function skirmish (bot, { id }, signal) {
  const creeper = bot.entities[id]
  if (!creeper || creatureKind(creeper) !== 'hostile') return
  const distance = () => creeper.position.distanceTo(bot.entity.position)
  await draw(bot)
  await retreatFrom(bot, creeper, signal)
  if (!await until(() => distance() < ARMS_LENGTH + 1, AMBUSH_MS, signal)) throw new Error('the creeper keeps away')
  const route = await retreatFrom(bot, creeper, signal) // it may have come from another side
  if (!await until(() => distance() < ARMS_LENGTH, AMBUSH_MS / 2, signal)) throw new Error('the creeper keeps away')
  await strike(bot, creeper)
  await follow(bot, route, { run: true }, signal)
  countKill(creeper)
}

module.exports = { attack, skirmish }
