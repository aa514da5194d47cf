// Items on the ground: picking them up, throwing them to a player, and throwing them away.
'use strict'

const { Vec3 } = require('vec3')
const { nameAt } = require('./buildings')
const { breakBlock, carried, turn, until } = require('./hands')
const { SIDES, mayDig } = require('./nature')
const { isSolid } = require('./senses')
const { chase, diveFor, feet, stepTo, walk } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {import('prismarine-entity').Entity} Entity */

const MOST_DROPS = 40
const PICKUP_MS = 900
const HANDOVER_MS = 6000
const THROW_BLOCKS = 3

/** What it threw away itself, and so does not go after.
 * @type {WeakSet<Entity>} */
const rubbish = new WeakSet()

/** The item that a dropped entity is, where the server says so.
 * @param {import('prismarine-entity').Entity} entity */
function droppedName (entity) {
  try {
    return entity.getDroppedItem()?.name
  } catch {
    return undefined
  }
}

/** @param {Bot} bot @param {Entity} drop */
const liesInTheShallows = (bot, { position }) =>
  /^(water ){1,2}air/.test([1, 2, 3].map(y => nameAt(bot, position.offset(0, y + 0.2, 0).floored())).join(' '))

/** Picks up the drops nearby: all of them, or only those of one item.
 * @param {Bot} bot @param {{item?: string, radius: number}} request @param {AbortSignal} signal */
async function collect (bot, { item, radius }, signal) {
  const origin = bot.entity.position.clone()
  const tried = new Set()
  const nextDrop = () => bot.nearestEntity(entity =>
    /^item(_stack)?$/i.test(entity.name ?? '') && !tried.has(entity) && entity.position.distanceTo(origin) < radius &&
    !rubbish.has(entity) && (!item || (droppedName(entity) ?? item) === item))
  await until(nextDrop, 400, signal)
  for (let drop = nextDrop(); drop && tried.size < MOST_DROPS; drop = nextDrop()) {
    const entity = drop
    const gone = () => !entity.isValid
    tried.add(entity)
    if (await until(gone, tried.size === 1 ? PICKUP_MS : 0, signal)) continue
    try {
      if (liesInTheShallows(bot, entity)) await diveFor(bot, entity, signal)
      if (gone()) continue
      await walk(bot, beside(entity.position.offset(0, 0.2, 0).floored(), 1), signal)
      if (await until(gone, 300, signal)) continue
      await walk(bot, beside(entity.position.offset(0, 0.2, 0).floored(), 0), signal)
      await until(gone, PICKUP_MS, signal)
    } catch {
      signal.throwIfAborted() // one drop out of reach is no reason to leave the others
    }
  }
}

/** @param {Vec3} near @param {number} range @returns {import('./routes').Destination} */
function beside (near, range) {
  return {
    near,
    arrived: ({ x, y, z }) => Math.abs(near.x - x) + Math.abs(near.z - z) <= range && near.y - y >= 0 && near.y - y <= 1
  }
}

/** Throws items to a player. Returns how many the server says that they picked up.
 * @param {Bot} bot @param {{player: string, item: string, count: number}} request @param {AbortSignal} signal */
async function give (bot, { player, item, count }, signal) {
  const target = bot.players[player]?.entity
  if (!target) throw new Error(`${player} is out of sight`)
  await chase(bot, target, 2.6, signal)
  let taken = 0
  /** @param {{collectorEntityId: number, collectedEntityId: number, pickupItemCount?: number}} packet */
  const onPickup = ({ collectorEntityId, collectedEntityId, pickupItemCount = count }) => {
    const drop = bot.entities[collectedEntityId]
    if (collectorEntityId === target.id && ((drop && droppedName(drop)) ?? item) === item) taken += pickupItemCount
  }
  bot._client.on('collect', onPickup)
  try {
    await bot.lookAt(target.position.offset(0, 0.6, 0), true)
    await turn(bot, bot.entity.yaw, signal, bot.entity.pitch)
    await bot.toss(carried(bot, item).type, null, count)
    // Of two players in reach of an item, either may get it.
    const away = feet(bot).plus(bot.entity.position.minus(target.position).normalize().scaled(2.5).rounded())
    await walk(bot, { near: away, arrived: spot => target.position.distanceTo(spot) > 4 }, signal).catch(() => {})
    await until(() => taken >= count, HANDOVER_MS, signal)
  } finally {
    bot._client.off('collect', onPickup)
  }
  return Math.min(taken, count)
}

/** Throws items out of its own reach, into a niche that it digs if there is no room. Returns the heading of the throw.
 * @param {Bot} bot @param {{items: Record<string, number>}} request @param {AbortSignal} signal */
async function discard (bot, { items }, signal) {
  await stepTo(bot, feet(bot), true, signal)
  const lanes = SIDES.map(([x, z]) => ({
    direction: new Vec3(x, 0, z),
    blocked: Array.from({ length: THROW_BLOCKS }, (_, far) => feet(bot).offset(x * (far + 1), 1, z * (far + 1)))
      .filter(at => isSolid(bot, at))
  }))
  const diggable = lanes.filter(({ blocked }) => blocked.every(at => mayDig(bot, at)))
  const [lane] = diggable.sort((a, b) => a.blocked.length - b.blocked.length)
  if (!lane) throw new Error('there is no room to throw anything')
  for (const at of lane.blocked) await breakBlock(bot, at, signal)
  await turn(bot, Math.atan2(-lane.direction.x, -lane.direction.z), signal)
  const mark = (/** @type {Entity} */ entity) => rubbish.add(entity)
  bot.on('entitySpawn', mark)
  try {
    for (const [name, count] of Object.entries(items)) {
      const { type } = carried(bot, name)
      await bot.toss(type, null, Math.min(count, bot.inventory.count(type, null)))
      signal.throwIfAborted()
    }
    await until(() => false, 300, signal)
  } finally {
    bot.off('entitySpawn', mark)
  }
  return Math.atan2(lane.direction.z, lane.direction.x)
}

module.exports = { collect, discard, give }
