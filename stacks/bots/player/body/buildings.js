// Which blocks of a natural kind are part of something that the bot or a player built.
'use strict'

const { Vec3 } = require('vec3')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {[number[], number[]]} Box the lowest corner and the highest */

const CRAFTED = /planks|_door|glass|brick|_stairs|_slab|fence|_wall$|wool|_bed$|carpet|concrete/
const TOUCHING = [[0, 1, 0], [1, 0, 0], [-1, 0, 0], [0, 0, 1], [0, 0, -1]]
const BUILDERS_REACH = 7
const MOST_REMEMBERED = 4000

/** @type {Box[]} */
let boxes = []
/** @type {Set<string>} blocks that it saw a player place, as "x,y,z" */
let placed = new Set()

/** What it has climbed and bridged on, by their keys. A pillar in the open is an eyesore.
 * @type {Map<string, {at: Vec3, name: string, isEyesore: boolean}>} */
const scaffolding = new Map()
/** @param {Vec3} position @param {string} name */
const isScaffolding = (position, name) => scaffolding.get(keyOf(position))?.name === name

/** @param {{x: number, y: number, z: number}} position */
const keyOf = ({ x, y, z }) => `${x},${y},${z}`

/** Much quicker than `blockAt`, which builds a whole Block.
 * @param {Bot} bot @param {Vec3} position */
function nameAt (bot, position) {
  return bot.registry.blocksByStateId[bot.world.getBlockStateId(position)]?.name ?? ''
}

/** @param {Bot} _ @param {{boxes: Box[], blocks: string[]}} request */
function protect (_, request) {
  boxes = request.boxes
  placed = new Set(request.blocks)
}

/** @param {Vec3} position */
function isRemembered (position) {
  const point = position.toArray()
  const holds = (/** @type {Box} */ [low, high]) => point.every((at, axis) => at >= low[axis] && at <= high[axis])
  return placed.has(keyOf(position)) || boxes.some(holds)
}

/** Ground beside or beneath crafted blocks is probably the wall or floor of a building.
 * @param {Bot} bot @param {Vec3} position */
function touchesBuilding (bot, position) {
  return TOUCHING.some(offset => CRAFTED.test(nameAt(bot, position.plus(new Vec3(...offset)))))
}

/** No packet says who placed a block, so a block counts as placed if a player near it holds one like it.
 * @param {Bot} bot @param {(name: string) => boolean} matters @param {(key: string) => void} tell */
function watchBuilders (bot, matters, tell) {
  bot.on('blockUpdate', (before, after) => {
    if (!before || before.type === after.type || before.boundingBox === 'block' || !matters(after.name)) return
    const isBuilder = (/** @type {import('mineflayer').Player} */ { entity }) => entity && entity !== bot.entity &&
      entity.heldItem?.name === after.name && entity.position.distanceTo(after.position) < BUILDERS_REACH
    if (!Object.values(bot.players).some(isBuilder)) return
    if (placed.size >= MOST_REMEMBERED) placed.delete(placed.values().next().value)
    placed.add(keyOf(after.position))
    tell(keyOf(after.position))
  })
}

module.exports = { isRemembered, isScaffolding, keyOf, nameAt, protect, scaffolding, touchesBuilding, watchBuilders }
