// Finding a route, with mineflayer-pathfinder's search under our own rules on what may be dug and built.
'use strict'

const { setImmediate: breathe } = require('node:timers/promises')
const { Movements } = require('mineflayer-pathfinder')
const { Vec3 } = require('vec3')
const { nameAt } = require('./buildings')
const { bestTool } = require('./hands')
const { isBuilt, isLog, isNatural } = require('./nature')
const { otherPlayers, overlaps, positionsOf } = require('./senses')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {{x: number, y: number, z: number}} Point */
/** @typedef {object} Destination
 * @property {Point} near
 * @property {(feet: Point) => boolean} arrived
 * @property {boolean} [run]
 * @property {boolean} [flee] there is no time to dig, build or think long
 * @property {boolean} [intoPortal] other routes keep out of portals
 * @property {() => boolean} [stop] ends the walk early */

// Blocks to climb and bridge with, and how many of each to keep for crafting.
const SCAFFOLDING = {
  dirt: 0, netherrack: 0, tuff: 1, andesite: 4, diorite: 4, granite: 4, cobbled_deepslate: 12, cobblestone: 12
}
// Bounds the memory and time of one search. A longer way is found in several legs.
const MOST_NODES = 2500
const MOST_NODES_IN_FLIGHT = 100
// Overstating what is left keeps a search through rock from spreading in all directions.
const COST_ACROSS = 3
const COST_UP = 8
const COST_DOWN = 5
const COST_OF_A_BLOCK = 2
// It goes round water. Once it swims, a stroke that cost more than COST_ACROSS would spread the search over the sea.
const [COST_OF_WATER, COST_OF_SWIMMING_ON] = [6, 1]
// The search drops a move that costs more than 100.
const IMPOSSIBLE = 101
// A route bends round a monster, unless it leads to that one.
const MONSTER_ROOM = 6
const COST_NEAR_MONSTER = 5
const COST_OF_A_PORTAL = 20
const OPENS = /(table|furnace|chest|bed)$/
const DOOR = /^(?!iron_)(\w+_door|(\w+_)?fence_gate)$/

class Rules extends Movements {
  /** @param {Bot} bot */
  constructor (bot) {
    super(bot)
    const blocks = bot.registry.blocksArray
    const harmful = /^(cactus|magma_block|sweet_berry_bush|powder_snow|soul_fire|flowing_lava|wither_rose)$/
    const lasting = blocks.filter(({ name }) => !(isNatural(name) || name in SCAFFOLDING) || isLog(name))
    this.blocksCantBreak = new Set(lasting.map(({ id }) => id))
    for (const { id, name } of blocks) if (harmful.test(name)) this.blocksToAvoid.add(id)
    this.allowParkour = false
    this.allowEntityDetection = false
    this.infiniteLiquidDropdownDistance = false
    this.doors = new Set(blocks.filter(({ name }) => DOOR.test(name)).map(({ id }) => id))
    this.exclusionAreasBreak = [({ position, name }) => position && isBuilt(bot, position, name) ? IMPOSSIBLE : 0]
    /** @type {Map<number, any>} what the search needs to know of each block state, until the next search */
    this.states = new Map()
  }

  /** A door is no obstacle, since the bot opens it on the way. Water bears it, so it can climb a bank from the deep.
   * @param {Vec3} position */
  describe (position) {
    const block = super.getBlock(position, 0, 0, 0)
    const isDoor = this.doors.has(block.type)
    const top = block.name === 'water' ? 1 : isDoor ? 0 : block.height - position.y
    const digTime = block.digTime(bestTool(this.bot, block)?.type ?? null, false, false, false, [], [])
    return { ...block, safe: block.safe || isDoor, physical: block.physical && !isDoor, top, digTime: () => digTime }
  }

  /** The search reads some 150 blocks for each step that it tries, and mineflayer is slow to make a Block.
   * @param {any} node @param {number} x @param {number} y @param {number} z */
  getBlock (node, x, y, z) {
    const position = node && new Vec3(node.x + x, node.y + y, node.z + z)
    const chunk = position && this.bot.world.getColumnAt(position)
    if (!chunk) return super.getBlock(null, x, y, z)
    const id = chunk.getBlockStateId(new Vec3(position.x & 15, position.y, position.z & 15))
    if (!this.states.has(id)) this.states.set(id, this.describe(position))
    const { type, name, safe, physical, replaceable, liquid, climbable, canFall, top, digTime } = this.states.get(id)
    const height = position.y + top
    return { type, name, safe, physical, replaceable, liquid, climbable, canFall, digTime, position, height }
  }

  /** It builds on nothing that opens at a click, since not every server knows of sneaking.
   * @param {any} node */
  getNeighbors (node) {
    /** @param {Point} support */
    const opens = support => OPENS.test(this.getBlock(support, 0, 0, 0).name)
    return super.getNeighbors(node).filter(({ toPlace }) => !toPlace.some(opens))
  }

  /** Each kind of block that can be spared, with the number to spare. */
  spareBlocks () {
    const { inventory, registry } = this.bot
    return Object.entries(SCAFFOLDING)
      .filter(([name]) => registry.itemsByName[name])
      .map(([name, kept]) => ({ name, count: inventory.count(registry.itemsByName[name].id, null) - kept }))
      .filter(({ count }) => count > 0)
  }

  countScaffoldingItems () {
    return this.spareBlocks().reduce((sum, { count }) => sum + count, 0)
  }

  /** Only over open, level ground: a body catches on corners.
   * @param {any} node @param {{x: number, z: number}} direction @param {any[]} neighbours */
  getMoveDiagonal (node, direction, neighbours) {
    const { x, z } = direction
    /** @param {number} dx @param {number} dz */
    const open = (dx, dz) => [0, 1].map(y => this.getBlock(node, dx, y, dz))
      .every(({ safe, type }) => safe && !this.doors.has(type))
    if (open(0, 0) && open(x, 0) && open(0, z) && open(x, z) && this.getBlock(node, x, -1, z).physical) {
      super.getMoveDiagonal(node, direction, neighbours)
    }
  }
}

/** Any common block that it carries, to close a shaft or place against.
 * @param {Bot} bot */
const fillerOf = bot => Object.keys(SCAFFOLDING).find(name => bot.inventory.items().some(item => item.name === name))

/** @param {Point} from @param {Point} to */
function costLeft (from, to) {
  const up = to.y - from.y
  return COST_ACROSS * Math.hypot(to.x - from.x, to.z - from.z) + (up > 0 ? COST_UP * up : COST_DOWN * -up)
}

/** The moves to the destination, or as far towards it as one search gets.
 * @param {Bot} bot @param {Destination} destination @param {AbortSignal} signal
 * @returns {Promise<import('mineflayer-pathfinder').Move[]>} */
async function findRoute (bot, { near, arrived, flee = false, intoPortal = false }, signal) {
  const rules = /** @type {Rules} */ (bot.pathfinder.movements)
  Object.assign(rules, { canDig: !flee, placeCost: flee ? IMPOSSIBLE : COST_OF_A_BLOCK })
  rules.states.clear() // its tools may have changed
  const swims = [0, -1].some(y => nameAt(bot, bot.entity.position.offset(0, y, 0).floored()) === 'water')
  rules.liquidCost = swims ? COST_OF_SWIMMING_ON : COST_OF_WATER
  const mostNodes = flee ? MOST_NODES_IN_FLIGHT : MOST_NODES
  const goal = /** @type {any} */ ({ heuristic: (/** @type {Point} */ node) => costLeft(node, near), isEnd: arrived })
  const options = { optimizePath: false, tickTimeout: 15, timeout: 20_000 }
  const others = otherPlayers(bot)
  rules.exclusionAreasPlace = [
    ({ position }) => position && others.some(other => overlaps(other, position)) ? IMPOSSIBLE : 0
  ]
  const monsters = positionsOf(bot, 'hostile').filter(monster => monster.distanceTo(near) > 3)
  rules.exclusionAreasStep = [
    ({ position }) => position && monsters.some(at => at.distanceTo(position) < MONSTER_ROOM) ? COST_NEAR_MONSTER : 0,
    ({ name }) => !intoPortal && name?.endsWith('portal') ? COST_OF_A_PORTAL : 0
  ]
  const search = bot.pathfinder.getPathFromTo(rules, bot.entity.position, goal, options)
  for (const { result } of search) {
    if (result.status !== 'partial' || result.visitedNodes > mostNodes) return result.path
    await breathe()
    signal.throwIfAborted()
  }
  return []
}

module.exports = { DOOR, Rules, fillerOf, findRoute }
