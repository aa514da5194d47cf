// Placing a block so that it comes out in a wanted state: which face to click, how high, and where to look.
'use strict'

const { setTimeout: sleep } = require('node:timers/promises')
const { Vec3 } = require('vec3')
const { nameAt } = require('./buildings')
const { carried, placeHeld, turn, until } = require('./hands')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {{at: Vec3, item: string, block?: string, state?: Record<string, string>}} Placement */
/** @typedef {{face: Vec3, half?: 'top' | 'bottom'}} Click `face` points from the clicked block to the new one */

const DIRECTIONS = {
  up: new Vec3(0, 1, 0),
  east: new Vec3(1, 0, 0),
  west: new Vec3(-1, 0, 0),
  south: new Vec3(0, 0, 1),
  north: new Vec3(0, 0, -1),
  down: new Vec3(0, -1, 0)
}
const { up: UP, down: DOWN } = DIRECTIONS
const FACES = Object.values(DIRECTIONS)
const AROUND = FACES.filter(({ y }) => y === 0)
const POINTS_FROM_ITS_SUPPORT = /wall_(torch|sign|banner|head|skull|fan)$|^ladder$|tripwire_hook|_rod$|shulker_box/
const STANDS = /((^|_)door|bed|lantern|carpet|flower_pot|repeater|comparator|candle|cake|_head|_skull|cactus)$/
const FACES_AS_THE_PLAYER = /_stairs$|(^|_)(door|bed)$|fence_gate$|observer|campfire|decorated_pot/
const NO_SUPPORT = /door$|fence_gate$/
const MOST_PROPS = 3
// As often as a player's held button repeats.
const PLACE_EVERY_MS = 250

let lastPlaced = -Infinity

/** The game's rules for each family of blocks.
 * @param {Bot} bot @param {Placement} placement @returns {Click[]} */
function clicksFor (bot, { item, block = item, state = {} }) {
  const { axis, face, hanging } = state
  const [facing, half] = [DIRECTIONS[state.facing], state.half ?? state.type?.replace('double', 'bottom')]
  if (axis) return FACES.filter(side => side[axis] !== 0).map(face => ({ face }))
  if (face) return [{ face: { floor: UP, ceiling: DOWN }[face] ?? facing }]
  if (facing && POINTS_FROM_ITS_SUPPORT.test(block)) return [{ face: facing }]
  if (facing && block === 'hopper') return [{ face: facing.scaled(-1) }]
  if (hanging === 'true' || block.endsWith('hanging_sign')) return [{ face: DOWN }]
  if (half) {
    const sides = facing && block.endsWith('trapdoor') ? [facing] : AROUND
    return [{ face: half === 'top' ? DOWN : UP }, ...sides.map(face => ({ face, half }))]
  }
  const stands = STANDS.test(block) || bot.registry.blocksByName[block]?.boundingBox === 'empty'
  return (stands && block !== 'sea_lantern' && block !== 'jack_o_lantern' ? [UP] : FACES).map(face => ({ face }))
}

/** The yaw and pitch that the player must have, if they matter.
 * @param {Placement} placement @returns {[number, number] | undefined} */
function lookFor ({ item, block = item, state = {} }) {
  if (state.rotation) return [-Number(state.rotation) * Math.PI / 8, 0]
  const facing = DIRECTIONS[state.facing]
  if (!facing) return undefined
  const along = FACES_AS_THE_PLAYER.test(block) || ['floor', 'ceiling'].includes(state.face)
  const { x, y, z } = along ? facing : facing.scaled(-1)
  return [Math.atan2(-x, -z) - (block.endsWith('anvil') ? Math.PI / 2 : 0), y * Math.PI / 2]
}

/** The first click that has a block to land on.
 * @param {Bot} bot @param {Placement} placement */
function supportedClick (bot, placement) {
  return clicksFor(bot, placement).find(({ face }) => {
    const support = bot.blockAt(placement.at.minus(face), false)
    // A slab that is clicked on its open side is filled up instead.
    const fills = support?.name === placement.item && support.name.endsWith('_slab') &&
      (face.y !== 0 || support.getProperties().type !== (placement.state?.type ?? 'bottom'))
    return support?.boundingBox === 'block' && !NO_SUPPORT.test(support.name) && !fills
  })
}

/** Where blocks could be put for a moment, in order, to place against. None for what would fall off again.
 * @param {Bot} bot @param {Placement} placement @returns {Vec3[]} */
function propsFor (bot, placement) {
  const { item, block = item, at } = placement
  if (bot.registry.blocksByName[block]?.boundingBox !== 'block' || block === 'ladder' || STANDS.test(block)) return []
  const chains = clicksFor(bot, placement).map(({ face }) => [at.minus(face)])
  for (const chain of chains) {
    const [prop] = chain
    if (prop.equals(at) || !nameAt(bot, prop).endsWith('air')) continue
    if (supportedClick(bot, { at: prop, item: 'dirt' })) return chain
    if (chain.length < MOST_PROPS) chains.push([prop.plus(DOWN), ...chain])
  }
  return []
}

/** @param {Bot} bot @param {Placement} placement @param {AbortSignal} signal */
async function placeAs (bot, placement, signal) {
  const { at, item, state } = placement
  const click = supportedClick(bot, placement)
  if (!click) throw new Error(`the ${item} has nothing to rest on`)
  await bot.equip(carried(bot, item), 'hand')
  const look = lookFor(placement)
  if (look) await turn(bot, look[0], signal, look[1])
  await sleep(Math.max(0, lastPlaced + PLACE_EVERY_MS - performance.now()))
  lastPlaced = performance.now()
  await placeHeld(bot, at.minus(click.face), click.face, { half: click.half, ...look && { forceLook: 'ignore' } })
  if (state?.type !== 'double') return
  await bot.equip(carried(bot, item), 'hand')
  await /** @type {any} */ (bot)._genericPlace(bot.blockAt(at), UP, { swingArm: 'right', forceLook: true })
  await until(() => bot.blockAt(at)?.getProperties().type === 'double', 2000, signal)
}

module.exports = { placeAs, propsFor, supportedClick }
