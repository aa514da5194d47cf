// How blocks bear on their neighbours: what falls, what needs support, and what leaves with what.
const { Vec3 } = require('vec3')
const { AIR, blockOf } = require('../data')
const { lootOf } = require('../items/loot')
const { inHeight } = require('./chunk')

/** @typedef {import('../data').BlockState} BlockState */
/** @typedef {import('../server/game').Game} Game */

/** In the order of the protocol's face numbers. */
const DIRECTIONS = {
  down: new Vec3(0, -1, 0),
  up: new Vec3(0, 1, 0),
  north: new Vec3(0, 0, -1),
  south: new Vec3(0, 0, 1),
  west: new Vec3(-1, 0, 0),
  east: new Vec3(1, 0, 0)
}

const REPLACEABLE = /^(air|cave_air|water|grass|fern|dead_bush|snow|vine)$/
const FALLING = /^(sand|red_sand|gravel|.*_concrete_powder)$/
const ROOTED = /^(grass|fern|dandelion|poppy|cornflower|oxeye_daisy|azure_bluet|allium|.*_(tulip|sapling|berry_bush))$/
const STANDING = /^(torch|redstone_torch|redstone_wire|rail|(red|brown)_mushroom|.*_(carpet|pressure_plate))$/
const HANGING = /^(ladder|(redstone_)?wall_torch)$/
const SOIL = /^(grass_block|dirt|coarse_dirt|podzol|farmland)$/

/**
 * @param {BlockState} block
 * @returns {boolean} whether placing a block there simply replaces it
 */
function isReplaceable (block) {
  return REPLACEABLE.test(block.name)
}

/**
 * @param {BlockState} block
 * @returns {boolean}
 */
function isSolid (block) {
  return block.boundingBox === 'block'
}

/**
 * @param {import('./world').World} world
 * @param {Vec3} position
 * @param {BlockState} block
 * @returns {boolean} whether the block could stay there
 */
function isSupported (world, position, block) {
  const { name } = block
  const below = world.blockAt(position.plus(DIRECTIONS.down))
  if (ROOTED.test(name)) return SOIL.test(below.name)
  if (name === 'wheat') return below.name === 'farmland'
  if (STANDING.test(name)) return isSolid(below)
  if (HANGING.test(name)) return isSolid(world.blockAt(position.minus(DIRECTIONS[block.getProperties().facing])))
  if (name === 'sugar_cane') return SOIL.test(below.name) || ['sand', name].includes(below.name)
  if (name.endsWith('_door')) return block.getProperties().half === 'upper' ? below.name === name : isSolid(below)
  return true
}

/**
 * Break a block, and drop what it yields and what it held.
 * @param {Game} game
 * @param {Vec3} position
 * @param {import('../items/stack').Stack | null} tool
 */
function breakBlock (game, position, tool) {
  const { world, drops } = game
  const block = world.blockAt(position)
  const contents = world.containerAt(position)?.slots.filter(Boolean) ?? []
  world.setState(position, AIR)
  for (const stack of [...lootOf(block, tool), ...contents]) drops.add(stack, position.offset(0.5, 0.25, 0.5))
  const below = position.plus(DIRECTIONS.down)
  if (block.getProperties().half === 'upper' && world.blockAt(below).name === block.name) breakBlock(game, below, tool)
  for (const direction of Object.values(DIRECTIONS)) {
    const neighbour = position.plus(direction)
    if (!isSupported(world, neighbour, world.blockAt(neighbour))) breakBlock(game, neighbour, null)
  }
  letFall(game, position.plus(DIRECTIONS.up))
}

/**
 * Drop the sand or gravel at a position, and all that is piled on it, if there is nothing beneath.
 * @param {Game} game
 * @param {Vec3} position
 */
function letFall (game, position) {
  const { world } = game
  const state = world.stateAt(position)
  if (!FALLING.test(blockOf(state).name)) return
  let rest = position
  while (inHeight(rest.y - 1) && isReplaceable(world.blockAt(rest.plus(DIRECTIONS.down)))) rest = rest.offset(0, -1, 0)
  if (rest === position) return
  world.setState(position, AIR)
  world.setState(rest, state)
  const above = position.plus(DIRECTIONS.up)
  if (isSupported(world, above, world.blockAt(above))) letFall(game, above)
  else breakBlock(game, above, null)
}

module.exports = { DIRECTIONS, breakBlock, isReplaceable, isSolid, isSupported, letFall }
