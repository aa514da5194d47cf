// Following a route move by move. The pathfinder's own follower stalls in shafts and cannot say that it failed.
'use strict'

const { Vec3 } = require('vec3')
const { keyOf, nameAt, scaffolding } = require('./buildings')
const { breakBlock, carried, placeHeld, until } = require('./hands')
const { SIDES } = require('./nature')
const { DOOR, Rules, findRoute } = require('./routes')
const { isSolid, otherPlayers, overlaps, surface } = require('./senses')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {import('mineflayer-pathfinder').Move} Move */

const MOVE_MS = 2500
const MOST_LEGS = 12
const MOST_STUMBLES = 4
const MOST_SCAFFOLDING = 500
const MOST_CHASES = 20
// As the pathfinder counts it, from the feet to the floor block. Each further block costs a point of health.
const SAFE_DROP = 4
const MOST_FALL_DAMAGE = 4
const DIVE_MS = 3500
const SINKING_PULL = 0.04 // of a player who sneaks in water, which mineflayer's physics lacks

let diving = false

/** @param {Bot} bot */
const inWater = bot => Boolean(/** @type {any} */ (bot.entity).isInWater)

/** @param {Bot} bot */
function prepareToWalk (bot) {
  bot.pathfinder.setMovements(new Rules(bot))
  bot.pathfinder.bestHarvestTool = () => null // the rules have counted the best tool in
  // Whatever else it is doing but diving, it treads water.
  let treading = false
  bot.on('physicsTick', () => {
    if (diving && inWater(bot)) bot.entity.velocity.y -= SINKING_PULL
    if (treading || inWater(bot)) bot.setControlState('jump', (treading = inWater(bot) && !diving))
  })
}

/** @param {Bot} bot */
const inLava = bot => Boolean(/** @type {any} */ (bot.entity).isInLava)

/** The block that the feet count as being in: on a slab or a path, the one above it.
 * @param {Bot} bot */
function feet (bot) {
  return bot.entity.position.offset(0, bot.entity.onGround ? 0.6 : 0, 0).floored()
}

/** An open door leaves a body only a finger's width, unless it keeps to the other side.
 * @param {Bot} bot @param {Vec3} block */
function middleOf (bot, block) {
  const [leaf] = DOOR.test(nameAt(bot, block)) ? bot.blockAt(block).shapes : []
  return leaf ? [0, 2].map(axis => 0.5 + (1 - leaf[axis] - leaf[axis + 3]) * 0.115) : [0.5, 0.5]
}

/** @param {Bot} bot @param {Vec3} position @param {boolean} open @param {AbortSignal} signal */
async function swing (bot, position, open, signal) {
  const isOpen = () => String(bot.blockAt(position)?.getProperties().open) === 'true'
  if (!DOOR.test(nameAt(bot, position)) || isOpen() === open) return
  bot.clearControlStates()
  await bot.lookAt(position.offset(0.5, 0.5, 0.5), true)
  await bot.activateBlock(bot.blockAt(position))
  await until(() => isOpen() === open, 1500, signal)
}

/** Sets the controls for one tick towards the middle of a block, and says whether the bot is there.
 * @param {Bot} bot @param {Vec3} block @param {boolean} halt whether to come to rest there */
function steer (bot, block, halt) {
  const { position, velocity, onGround } = bot.entity
  const slide = halt ? (onGround ? 2.2 : 4) : 0
  const [middleX, middleZ] = middleOf(bot, block)
  const [x, z] = [block.x + middleX - position.x, block.z + middleZ - position.z]
  const [aimX, aimZ] = [x - velocity.x * slide, z - velocity.z * slide]
  const rise = block.y - position.y
  bot.look(Math.atan2(-aimX, -aimZ), 0, true)
  bot.setControlState('forward', Math.hypot(aimX, aimZ) > 0.12)
  bot.setControlState('jump', inWater(bot) || inLava(bot) || (rise > 0.6 && Math.hypot(x, z) < 1.3))
  if (inWater(bot)) return Math.hypot(x, z) < 0.4 && rise < 1
  const level = onGround ? Math.abs(rise) < 0.6 : !halt && rise <= 0 && rise > -0.6
  return level && Math.hypot(x, z) < (halt ? 0.2 : 0.4)
}

/** @param {Bot} bot @param {Vec3} block @param {boolean} halt @param {AbortSignal} signal */
async function stepTo (bot, block, halt, signal) {
  const arrived = await until(() => steer(bot, block, halt), inWater(bot) ? 2 * MOVE_MS : MOVE_MS, signal)
  if (halt || !arrived) bot.clearControlStates()
  if (!arrived) throw new Error(`it could not step to ${block.toArray().join(' ')}`)
}

/** Lets itself sink onto something that lies in shallow water, until that is gone.
 * @param {Bot} bot @param {import('prismarine-entity').Entity} drop @param {AbortSignal} signal */
async function diveFor (bot, drop, signal) {
  const { x, y, z } = drop.position.floored()
  await walk(bot, { near: { x, y: y + 2, z }, arrived: spot => Math.hypot(spot.x - x, spot.z - z) <= 1 }, signal)
  diving = true
  await until(() => {
    steer(bot, drop.position.floored(), false)
    bot.setControlState('jump', false)
    return !drop.isValid
  }, DIVE_MS, signal).finally(() => { diving = false })
  bot.clearControlStates()
}

/** @param {Bot} bot @param {any} place one of a move's `toPlace` @param {AbortSignal} signal */
async function build (bot, place, signal) {
  const [{ name } = {}] = /** @type {Rules} */ (bot.pathfinder.movements).spareBlocks()
  if (!name) throw new Error('it has no blocks to build with')
  const [support, face] = [new Vec3(place.x, place.y, place.z), new Vec3(place.dx, place.dy, place.dz)]
  const site = support.plus(face)
  if (nameAt(bot, site) === 'torch') await breakBlock(bot, site, signal, () => true)
  await bot.equip(carried(bot, name), 'hand')
  if (place.jump) {
    bot.setControlState('jump', true)
    const clear = await until(() => bot.entity.position.y > place.y + 2.05, 1500, signal)
    bot.setControlState('jump', false)
    if (!clear) throw new Error('it has no room to jump')
  }
  if (bot.blockAt(site)?.boundingBox === 'block' || otherPlayers(bot).some(other => overlaps(other, site))) {
    throw new Error('someone is in its way')
  }
  // What fills a shaft or bridges a gap may stay.
  const isOpen = SIDES.filter(([x, z]) => (surface(bot, site.x + x, site.z + z)?.y ?? Infinity) < site.y).length >= 2
  await placeHeld(bot, support, face)
  scaffolding.set(keyOf(site), { at: site, name, isEyesore: isOpen && isSolid(bot, site.offset(0, -1, 0)) })
  if (scaffolding.size > MOST_SCAFFOLDING) scaffolding.delete(scaffolding.keys().next().value)
}

/** @param {Bot} bot @param {Move[]} route @param {Partial<import('./routes').Destination>} destination
 * @param {AbortSignal} signal */
async function follow (bot, route, { run = false, stop }, signal) {
  /** @param {Move} move */
  const hasWork = move => move.toBreak.length + move.toPlace.length > 0 || DOOR.test(nameAt(bot, move))
  let last = feet(bot)
  if (route[0].toPlace.length > 0) await stepTo(bot, feet(bot), true, signal)
  for (const [index, move] of route.entries()) {
    for (const { x, y, z } of move.toBreak) await breakBlock(bot, new Vec3(x, y, z), signal)
    for (const place of move.toPlace) await build(bot, place, signal)
    const [block, next] = [new Vec3(move.x, move.y, move.z), route[index + 1]]
    await swing(bot, block, true, signal)
    const halt = !next || hasWork(next) || move.y < last.y - Number(run) || DOOR.test(nameAt(bot, last))
    bot.setControlState('sprint', run && !halt)
    await stepTo(bot, block, halt, signal)
    await swing(bot, last, false, signal)
    if (stop?.()) return bot.clearControlStates()
    last = block
  }
}

/** From a roof or a treetop with no harmless way down, it takes a fall that costs at most half its health.
 * @param {Bot} bot @param {import('./routes').Destination} destination @param {AbortSignal} signal */
async function routeOrJump (bot, destination, signal) {
  const { movements } = bot.pathfinder
  movements.maxDropDown = SAFE_DROP
  const route = await findRoute(bot, destination, signal)
  if (route.length > 0 || destination.near.y >= feet(bot).y) return route
  movements.maxDropDown = SAFE_DROP + Math.min(MOST_FALL_DAMAGE, Math.floor(bot.health / 2))
  return findRoute(bot, destination, signal)
}

/** @param {Bot} bot @param {import('./routes').Destination} destination @param {AbortSignal} signal */
async function walk (bot, destination, signal) {
  let stumbles = 0
  for (let leg = 0; leg < MOST_LEGS; leg++) {
    await until(() => bot.entity.onGround || inWater(bot), 2000, signal)
    if (destination.arrived(feet(bot)) || destination.stop?.()) return
    const route = await routeOrJump(bot, destination, signal)
    if (route.length === 0) break
    try {
      await follow(bot, route, destination, signal)
    } catch (error) {
      if (signal.aborted || ++stumbles === MOST_STUMBLES) throw error
    }
  }
  if (!destination.arrived(feet(bot))) throw new Error('it found no way there')
}

/** @param {Vec3} near @param {number} range @returns {import('./routes').Destination} */
function within (near, range) {
  return { near, arrived: ({ x, y, z }) => Math.hypot(x - near.x, y - near.y, z - near.z) <= range }
}

/** Walks until a creature is within `range`, with a new route whenever it has moved on.
 * @param {Bot} bot @param {import('prismarine-entity').Entity} target @param {number} range
 * @param {AbortSignal} signal */
async function chase (bot, target, range, signal) {
  const isClose = () => !target.isValid || target.position.distanceTo(bot.entity.position) <= range
  for (let tries = 0; tries < MOST_CHASES && !isClose(); tries++) {
    const seen = target.position.clone()
    const stop = () => isClose() || target.position.distanceTo(seen) > 3
    await walk(bot, { ...within(seen.floored(), Math.max(1, range - 1.3)), run: bot.food > 6, stop }, signal)
  }
}

module.exports = { chase, diveFor, feet, follow, inWater, prepareToWalk, steer, stepTo, walk, within }
