// Pockets of other rock, and ore veins, at about vanilla's depths and amounts.
const { stateOf } = require('../data')

const STONE = stateOf('stone')
const DEEPSLATE = stateOf('deepslate')

const evenly = (low, high) => dice => dice.between(low, high)
const peaking = (low, high) => dice => (dice.between(low, high) + dice.between(low, high)) >> 1

// Block, pockets in a chunk, radius, height.
const POCKETS = [
  ['granite', 2, 3, evenly(0, 68)],
  ['diorite', 2, 3, evenly(0, 68)],
  ['andesite', 2, 3, evenly(0, 68)],
  ['tuff', 2, 3, evenly(-60, 0)],
  ['dirt', 3, 2, evenly(0, 68)],
  ['gravel', 4, 2, evenly(-60, 68)]
].map(([name, count, radius, height]) => ({ state: stateOf(name), count, radius, height }))

// Ore, veins in a chunk, steps in a vein, height. A vein that falls outside the rock is lost, as in vanilla.
const VEINS = [
  ['coal', 20, 22, peaking(0, 192)],
  ['copper', 16, 11, peaking(-16, 112)],
  ['iron', 10, 8, peaking(-24, 56)],
  ['iron', 10, 4, evenly(-64, 72)],
  ['gold', 4, 8, peaking(-64, 32)],
  ['lapis', 2, 6, peaking(-32, 32)],
  ['lapis', 4, 6, evenly(-64, 64)],
  ['redstone', 4, 7, evenly(-64, 15)],
  ['redstone', 8, 7, peaking(-96, -32)],
  ['diamond', 7, 5, peaking(-144, 16)]
].map(([ore, count, steps, height]) =>
  ({ inStone: stateOf(`${ore}_ore`), inDeepslate: stateOf(`deepslate_${ore}_ore`), count, steps, height }))

function addPocket (chunk, dice, { state, radius, height }) {
  const [x, y, z] = [dice.between(radius, 15 - radius), height(dice), dice.between(radius, 15 - radius)]
  for (let dx = -radius; dx <= radius; dx++) {
    for (let dy = -radius; dy <= radius; dy++) {
      for (let dz = -radius; dz <= radius; dz++) {
        if (dx * dx + 2 * dy * dy + dz * dz > radius * (radius + 1)) continue
        const rock = chunk.get(x + dx, y + dy, z + dz)
        if (rock === STONE || rock === DEEPSLATE) chunk.set(x + dx, y + dy, z + dz, state)
      }
    }
  }
}

function addVein (chunk, dice, { inStone, inDeepslate, steps, height }) {
  const place = [dice.between(0, 15), height(dice), dice.between(0, 15)]
  for (let step = 0; step < steps; step++) {
    const [x, y, z] = place
    const rock = (x | z) >> 4 === 0 ? chunk.get(x, y, z) : null
    if (rock === STONE || rock === DEEPSLATE) chunk.set(x, y, z, rock === STONE ? inStone : inDeepslate)
    place[dice.between(0, 2)] += dice.next() < 0.5 ? -1 : 1
  }
}

/**
 * @param {import('./chunk').Chunk} chunk
 * @param {import('./noise').Dice} dice
 */
function addMinerals (chunk, dice) {
  for (const pocket of POCKETS) {
    for (let i = 0; i < pocket.count; i++) addPocket(chunk, dice, pocket)
  }
  for (const vein of VEINS) {
    for (let i = 0; i < vein.count; i++) addVein(chunk, dice, vein)
  }
}

module.exports = { addMinerals }
