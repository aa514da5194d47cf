// Which blocks are natural, and so may be dug.
'use strict'

const { Vec3 } = require('vec3')
const { isRemembered, isScaffolding, nameAt, touchesBuilding } = require('./buildings')

/** @typedef {import('mineflayer').Bot} Bot */

/** minecraft-data has no tags, so these are lists. A test holds them against each version's blocks.
 * @param {string} names each a pattern */
const anyOf = names => new RegExp(`^(${names.trim().split(/\s+/).join('|')})$`)

const CLAY = anyOf('((white|orange|yellow|brown|red|light_gray)_)?terracotta (stained_)?hardened_clay')
const NETHER = anyOf(`netherrack soul_sand soul_soil basalt blackstone gilded_blackstone magma(_block)? glowstone
  \\w+_nylium (nether|warped)_wart_block shroomlight (crimson|warped)_(stem|roots|fungus) nether_sprouts
  (weeping|twisting)_vines(_plant)? (nether_)?quartz_ore nether_gold_ore`)
const GROUND = anyOf(`stone deepslate granite diorite andesite tuff calcite dripstone_block smooth_basalt
  (coarse_|rooted_)?dirt grass(_block)? podzol mycelium mud (pale_)?moss_block (red_)?sand(stone)? gravel clay
  snow(_block|_layer)? (packed_)?ice sculk amethyst_block end_stone`)
const GROWTH = anyOf(`(short_|tall_?)grass (short|tall)_dry_grass (large_)?fern dead_?bush (firefly_|sweet_berry_)?bush
  vine cave_vines(_plant)? glow_lichen hanging_roots pale_hanging_moss (pale_)?moss_carpet leaf_litter sculk_vein
  dandelion poppy blue_orchid allium azure_bluet \\w+_tulip oxeye_daisy cornflower lily_of_the_valley wildflowers
  (yellow|red)_flower pink_petals (open|closed)_eyeblossom sunflower lilac rose_bush peony double_plant spore_blossom
  (brown|red)_mushroom(_block)? mushroom_stem (flowering_)?azalea (big|small)_dripleaf(_stem)? (muddy_)?mangrove_roots
  sugar_cane reeds pumpkin melon(_block)? cactus(_flower)? bamboo(_sapling)? cocoa lily_pad waterlily
  (cob)?web pointed_dripstone amethyst_cluster \\w+_amethyst_bud`)
const LOG = /^((?!stripped_)(\w+_)?log2?|(crimson|warped)_stem)$/
const LEAVES = /(^|_)leaves2?$|_wart_block$/
const LIQUID = /^(flowing_)?(water|lava)$/
const TALLEST_TRUNK = 32
const UP = new Vec3(0, 1, 0)
const SIDES = [[1, 0], [-1, 0], [0, 1], [0, -1]]

/** @param {Bot} bot */
const inNether = bot => /nether/.test(bot.game.dimension)
/** @param {string} name */
const isLog = name => LOG.test(name)
/** @param {string} name */
const isLeaves = name => LEAVES.test(name)
/** @type {Map<string, boolean>} */
const verdicts = new Map()
/** @param {string} name */
function isNatural (name) {
  if (!verdicts.has(name)) {
    verdicts.set(name, [GROUND, CLAY, GROWTH, NETHER, LOG, LEAVES, /_ore$/].some(kind => kind.test(name)))
  }
  return Boolean(verdicts.get(name))
}

/** People build with terracotta too. In the badlands it goes down to the rock, and not to the soil.
 * @param {Bot} bot @param {Vec3} position */
function standsOnSoil (bot, position) {
  let below = position
  while (CLAY.test(nameAt(bot, below))) below = below.offset(0, -1, 0)
  return /^(grass_block|grass|dirt)$|planks|cobble|brick/.test(nameAt(bot, below))
}

/** People build with logs too, so a log counts only if its trunk ends in leaves.
 * @param {Bot} bot @param {Vec3} position */
function isPartOfTree (bot, position) {
  /** @param {number} x @param {number} y @param {number} z */
  const near = (x, y, z) => nameAt(bot, position.offset(x, y, z))
  let top = 0
  while (top < TALLEST_TRUNK && isLog(near(0, top + 1, 0))) top++
  return isLeaves(near(0, top + 1, 0)) || SIDES.some(([x, z]) => isLeaves(near(x, top, z)))
}

/** Whether a block is part of a building. Its scaffolding is not, or it could wall itself in or stay on a pillar.
 * @param {Bot} bot @param {Vec3} position @param {string} name */
function isBuilt (bot, position, name) {
  if (isScaffolding(position, name)) return false
  if (!isNatural(name) || isRemembered(position)) return true
  if (NETHER.test(name) && !inNether(bot)) return true
  if (CLAY.test(name) && standsOnSoil(bot, position)) return true
  return [GROUND, CLAY, NETHER].some(kind => kind.test(name)) && touchesBuilding(bot, position)
}

/** Clay is found hardly anywhere but under water, and the hole that it leaves there only fills up.
 * @param {Bot} bot @param {Vec3} position */
function isInTheShallows (bot, position) {
  const above = () => [1, 2, 3].map(y => nameAt(bot, position.offset(0, y, 0))).join(' ')
  if (nameAt(bot, position) !== 'clay' || !/^(water ){1,2}air/.test(above())) return false
  const walls = [position.minus(UP), ...SIDES.map(([x, z]) => position.offset(x, 0, z))]
  return !walls.some(wall => /air$|lava/.test(nameAt(bot, wall)))
}

/** Natural, part of no building, and holding back no water or lava.
 * @param {Bot} bot @param {Vec3} position */
function mayDig (bot, position) {
  const name = nameAt(bot, position)
  if (isBuilt(bot, position, name) || (isLog(name) && !isPartOfTree(bot, position))) return false
  const neighbours = [position.offset(0, 1, 0), ...SIDES.map(([x, z]) => position.offset(x, 0, z))]
  return !neighbours.some(neighbour => LIQUID.test(nameAt(bot, neighbour))) || isInTheShallows(bot, position)
}

module.exports = { LIQUID, SIDES, UP, inNether, isBuilt, isLeaves, isLog, isNatural, mayDig }
