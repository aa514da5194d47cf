// Which blocks are natural, and so may be dug.
'use strict'

const { isRemembered, nameAt, touchesBuilding } = require('./buildings')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {import('vec3').Vec3} Vec3 */

const GROUND = `stone deepslate granite diorite andesite tuff calcite dripstone_block dirt coarse_dirt rooted_dirt
  grass_block grass podzol mycelium mud moss_block sand red_sand sandstone red_sandstone gravel clay snow snow_block
  netherrack soul_sand soul_soil basalt blackstone end_stone`
const PLANTS = `short_grass tall_grass tallgrass fern large_fern dead_bush vine dandelion poppy blue_orchid allium
  azure_bluet red_tulip orange_tulip white_tulip pink_tulip oxeye_daisy cornflower lily_of_the_valley yellow_flower
  red_flower brown_mushroom red_mushroom sugar_cane reeds pumpkin melon melon_block sweet_berry_bush`
const GROUND_NAMES = new Set(GROUND.split(/\s+/))
const NAMED = new Set(`${GROUND} ${PLANTS}`.split(/\s+/))
const LOG = /^(?!stripped_)(\w+_)?log2?$/
const LEAVES = /(^|_)leaves2?$/
const LIQUID = /^(flowing_)?(water|lava)$/
const TALLEST_TRUNK = 32
const SIDES = [[1, 0], [-1, 0], [0, 1], [0, -1]]

/** @param {string} name */
const isLog = name => LOG.test(name)
/** @param {string} name */
const isLeaves = name => LEAVES.test(name)
/** @param {string} name */
const isNatural = name => NAMED.has(name) || name.endsWith('_ore') || isLog(name) || isLeaves(name)

/** People build with logs too, so a log counts only if its trunk ends in leaves.
 * @param {Bot} bot @param {Vec3} position */
function isPartOfTree (bot, position) {
  /** @param {number} x @param {number} y @param {number} z */
  const near = (x, y, z) => nameAt(bot, position.offset(x, y, z))
  let top = 0
  while (top < TALLEST_TRUNK && isLog(near(0, top + 1, 0))) top++
  return isLeaves(near(0, top + 1, 0)) || SIDES.some(([x, z]) => isLeaves(near(x, top, z)))
}

/** Whether a block of a natural kind is part of a building.
 * @param {Bot} bot @param {Vec3} position @param {string} name */
function isBuilt (bot, position, name) {
  return isRemembered(position) || (GROUND_NAMES.has(name) && touchesBuilding(bot, position))
}

/** Natural, part of no building, and holding back no water or lava.
 * @param {Bot} bot @param {Vec3} position */
function mayDig (bot, position) {
  const name = nameAt(bot, position)
  if (!isNatural(name) || isBuilt(bot, position, name) || (isLog(name) && !isPartOfTree(bot, position))) return false
  const neighbours = [position.offset(0, 1, 0), ...SIDES.map(([x, z]) => position.offset(x, 0, z))]
  return !neighbours.some(neighbour => LIQUID.test(nameAt(bot, neighbour)))
}

module.exports = { LIQUID, SIDES, isBuilt, isLeaves, isLog, isNatural, mayDig }
