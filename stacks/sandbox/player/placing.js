// A right-click on a block: open it, or place what is held against it.
const { Vec3 } = require('vec3')
const { blockOf, lookUp, registry, stateOf, withProperties } = require('../data')
const { nameOf } = require('../items/stack')
const { DIRECTIONS, isReplaceable, isSupported, letFall } = require('../world/blocks')
const { inHeight } = require('../world/chunk')

const REACH = 8
const FACES = Object.keys(DIRECTIONS)
const COMPASS = ['south', 'west', 'north', 'east']
const BLOCK_OF_ITEM = {
  sweet_berries: 'sweet_berry_bush', redstone: 'redstone_wire', wheat_seeds: 'wheat', wheat: 'no block'
}
const HINGED = /^(?!iron_).*_(door|trapdoor|fence_gate)$/
const HALF_WIDTH = 0.3 - 1e-6
const HEIGHT = 1.8

/**
 * @param {import('./player').Player} player
 * @param {object} packet a `block_place`
 */
function useOnBlock (player, { hand, location, direction, cursorY }) {
  const { world } = player.game
  const clicked = new Vec3(location.x, location.y, location.z)
  const face = FACES[direction]
  if (!face) return player.refuse('placement', clicked, 'no such face')
  // Looking at a block that far away would load its chunk.
  if (!player.view.shows(clicked)) return player.refuse('placement', clicked, 'out of reach')
  const slot = player.hand(hand)
  if (player.position.distanceTo(clicked.offset(0.5, 0.5, 0.5)) < REACH) {
    const bypasses = player.movement.sneaking && slot.stack
    if (!bypasses && player.screen.open(clicked)) return
    const { name } = world.blockAt(clicked)
    const tills = /_hoe$/.test(nameOf(slot.stack)) && world.blockAt(clicked.plus(DIRECTIONS.up)).name === 'air'
    const carved = carvedBy(nameOf(slot.stack), name)
    if (!bypasses && HINGED.test(name)) swing(world, clicked)
    else if (!bypasses && name.endsWith('_bed')) player.sleep.begin()
    else if (tills && ['dirt', 'grass_block'].includes(name)) world.setState(clicked, stateOf('farmland'))
    else if (carved) world.setState(clicked, stateOf(carved))
    else place(player, slot, { clicked, face, high: face === 'down' || (face !== 'up' && cursorY > 0.5) })
  } else {
    player.refuse('placement', clicked, 'out of reach')
  }
  // Placed or not, the client gets the truth about all that it may have predicted.
  player.screen.doubt(slot)
  player.screen.sync()
  for (const position of [clicked, clicked.plus(DIRECTIONS[face])]) {
    player.send('block_change', { location: position, type: world.stateAt(position) })
  }
}

function carvedBy (tool, block) {
  const product = { axe: `stripped_${block}`, shears: `carved_${block}` }[tool?.split('_').at(-1)]
  return product in registry.blocksByName && product
}

function swing (world, position) {
  const block = world.blockAt(position)
  const { open, half } = block.getProperties()
  const otherHalf = { lower: [DIRECTIONS.up], upper: [DIRECTIONS.down] }[half] ?? []
  for (const part of [position, ...otherHalf.map(direction => position.plus(direction))]) {
    if (world.blockAt(part).name !== block.name) continue
    world.setState(part, withProperties(world.stateAt(part), { open: !open }))
  }
}

function place (player, slot, click) {
  const { game } = player
  const item = nameOf(slot.stack)
  const kind = item && lookUp(registry.blocksByName, BLOCK_OF_ITEM[item] ?? item)
  if (!kind) return
  const position = isReplaceable(game.world.blockAt(click.clicked))
    ? click.clicked
    : click.clicked.plus(DIRECTIONS[click.face])
  const state = oriented(kind.name, click, player.yaw)
  const parts = [[position, state]]
  if (kind.name.endsWith('_door')) parts.push([position.plus(DIRECTIONS.up), withProperties(state, { half: 'upper' })])
  if (kind.name.endsWith('_bed')) {
    const head = position.plus(DIRECTIONS[blockOf(state).getProperties().facing])
    parts.push([head, withProperties(state, { part: 'head' })])
  }
  if (!isSupported(game.world, position, blockOf(state)) || !parts.every(part => fits(game, ...part))) {
    return player.refuse('placement', position, `${kind.name} has no room or no support`)
  }
  slot.take(1)
  player.screen.sync()
  for (const part of parts) game.world.setState(...part)
  letFall(game, position)
}

function oriented (name, { face, high }, yaw) {
  const onWall = COMPASS.includes(face)
  const hung = name.replace(/torch$|banner$/, 'wall_$&')
  if (onWall && hung !== name) return stateOf(hung, { facing: face })
  const quarter = Math.round(yaw / 90)
  const facesAway = /_(stairs|door|fence_gate|bed)$/.test(name)
  const half = high ? 'top' : 'bottom'
  return stateOf(name, {
    facing: onWall && /ladder|trapdoor|button|lever/.test(name) ? face : COMPASS[(quarter + (facesAway ? 0 : 2)) & 3],
    axis: ['x', 'y', 'z'].find(axis => DIRECTIONS[face][axis] !== 0),
    half,
    type: half,
    persistent: true
  })
}

function fits (game, position, state) {
  if (!inHeight(position.y) || !isReplaceable(game.world.blockAt(position))) return false
  return [...game.players].every(player => {
    const { x, y, z } = player.position.minus(position)
    return player.vitals.dead || !blockOf(state).shapes.some(([west, bottom, north, east, top, south]) =>
      x + HALF_WIDTH > west && x - HALF_WIDTH < east && z + HALF_WIDTH > north && z - HALF_WIDTH < south &&
      y + HEIGHT > bottom && y + 1e-6 < top)
  })
}

module.exports = { useOnBlock }
