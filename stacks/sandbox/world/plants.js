// Trees and small plants. Each stays inside its chunk, so that chunks can be made in any order.
const { AIR, stateOf } = require('../data')

/**
 * @typedef {object} Site
 * @property {(x: number, z: number) => number} groundAt the height of the ground, by the place in the chunk
 * @property {number} woodedness from -1 to 1
 * @property {number} coldness from -1 to 1
 * @property {boolean} fruitful whether it has every kind of food, whatever the dice say
 */

const GRASS_BLOCK = stateOf('grass_block')
const DIRT = stateOf('dirt')
const SAND = stateOf('sand')
const WATER = stateOf('water')
const SUGAR_CANE = stateOf('sugar_cane')

// `crown` gives the radius of each layer of leaves, from the one above the trunk downwards.
const species = (name, trunk, crown) =>
  ({ log: stateOf(`${name}_log`), leaves: stateOf(`${name}_leaves`, { distance: 1 }), trunk, crown })
const OAK = species('oak', [4, 6], [1, 1, 2, 2])
const BIRCH = species('birch', [5, 6], [1, 1, 2, 2])
const SPRUCE = species('spruce', [6, 7], [0, 1, 2, 1, 2])

const FOODS = ['sweet_berry_bush', 'melon']
const FLOWERS = ['dandelion', 'poppy', 'cornflower', 'oxeye_daisy', 'azure_bluet', 'allium', 'red_tulip']

// The kinds that a patch may be of, the chance that a chunk has one, and the plants in it.
const PATCHES = [
  [['grass'], 1, 8],
  [['grass', 'fern'], 0.7, 6],
  [FLOWERS, 0.6, 4],
  [['brown_mushroom', 'red_mushroom'], 0.2, 3],
  ...FOODS.map(food => [[food], 0.1, 4]),
  [['pumpkin'], 0.03, 4]
].map(([names, chance, size]) =>
  ({ states: names.map(name => stateOf(name, { age: 3 })), chance, size, isFood: FOODS.includes(names[0]) }))

function addTree (chunk, dice, site, { log, leaves, trunk, crown }) {
  const [x, z] = [dice.between(2, 13), dice.between(2, 13)]
  const ground = site.groundAt(x, z)
  const top = ground + dice.between(...trunk)
  if (chunk.get(x, ground, z) !== GRASS_BLOCK || chunk.get(x, ground + 4, z) !== AIR) return
  crown.forEach((radius, depth) => {
    for (let dx = -radius; dx <= radius; dx++) {
      for (let dz = -radius; dz <= radius; dz++) {
        const isCorner = radius > 0 && Math.abs(dx * dz) === radius * radius
        const place = [x + dx, top + 1 - depth, z + dz]
        if (chunk.get(...place) === AIR && !(isCorner && dice.next() < 0.7)) chunk.set(...place, leaves)
      }
    }
  })
  chunk.set(x, ground, z, DIRT)
  for (let y = ground + 1; y <= top; y++) chunk.set(x, y, z, log)
}

function addPatch (chunk, dice, site, { states, size }) {
  const [state, centreX, centreZ] = [dice.pick(states), dice.between(3, 12), dice.between(3, 12)]
  for (let i = 0; i < size; i++) {
    const [x, z] = [centreX + dice.between(-3, 3), centreZ + dice.between(-3, 3)]
    const y = site.groundAt(x, z)
    if (chunk.get(x, y, z) === GRASS_BLOCK && chunk.get(x, y + 1, z) === AIR) chunk.set(x, y + 1, z, state)
  }
}

function addSugarCane (chunk, dice, site) {
  const [x, z] = [dice.between(1, 14), dice.between(1, 14)]
  const y = site.groundAt(x, z)
  const byWater = [[1, 0], [-1, 0], [0, 1], [0, -1]].some(([dx, dz]) => chunk.get(x + dx, y, z + dz) === WATER)
  if (!byWater || chunk.get(x, y, z) !== SAND || chunk.get(x, y + 1, z) !== AIR) return
  for (let height = dice.between(2, 3); height > 0; height--) chunk.set(x, y + height, z, SUGAR_CANE)
}

/**
 * @param {import('./chunk').Chunk} chunk
 * @param {import('./noise').Dice} dice
 * @param {Site} site
 */
function addPlants (chunk, dice, site) {
  const local = site.coldness > 0.3 ? [SPRUCE, SPRUCE, OAK] : [OAK, OAK, OAK, BIRCH]
  const trees = Math.max(1, Math.round(2 + 4 * site.woodedness))
  for (let i = 0; i < trees; i++) addTree(chunk, dice, site, dice.pick(local))
  for (const patch of PATCHES) {
    if (dice.next() < patch.chance || (patch.isFood && site.fruitful)) addPatch(chunk, dice, site, patch)
  }
  for (let i = 0; i < 12; i++) addSugarCane(chunk, dice, site)
}

module.exports = { addPlants }
