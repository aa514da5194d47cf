// Vanilla's furnace recipes and fuels, which minecraft-data lacks.
const { nameOf, stackOf } = require('./stack')

const WOOD = '(oak|spruce|birch|jungle|acacia|dark_oak)'
const LOG = `(stripped_)?${WOOD}_(log|wood)`

const table = entries => Object.entries(entries).map(([names, value]) => [new RegExp(`^(?:${names})$`), value])

// Input, and its product as a replacement pattern.
const PRODUCTS = table({
  'raw_(iron|gold|copper)': '$1_ingot',
  '(?:deepslate_)?(iron|gold|copper)_ore': '$1_ingot',
  '(?:deepslate_)?(coal|diamond|emerald|redstone)_ore': '$1',
  '(deepslate_)?lapis_ore': 'lapis_lazuli',
  [LOG]: 'charcoal',
  '(red_)?sand': 'glass',
  '(sandstone|red_sandstone|stone|basalt)': 'smooth_$1',
  '(stone_bricks|deepslate_bricks|deepslate_tiles)': 'cracked_$1',
  '(beef|porkchop|chicken|mutton|rabbit|cod|salmon)': 'cooked_$1',
  'iron_(pickaxe|axe|shovel|hoe|sword|helmet|chestplate|leggings|boots)': 'iron_nugget',
  'golden_(pickaxe|axe|shovel|hoe|sword|helmet|chestplate|leggings|boots)': 'gold_nugget',
  cobblestone: 'stone',
  cobbled_deepslate: 'deepslate',
  clay_ball: 'brick',
  clay: 'terracotta',
  netherrack: 'nether_brick',
  potato: 'baked_potato',
  kelp: 'dried_kelp',
  cactus: 'green_dye'
})

// Fuel, and the ticks that it burns for.
const FUELS = table({
  coal_block: 16000,
  blaze_rod: 2400,
  'coal|charcoal': 1600,
  [`${WOOD}_boat`]: 1200,
  [`${LOG}|${WOOD}_(planks|stairs|fence|fence_gate|trapdoor|pressure_plate)`]: 300,
  'crafting_table|chest|barrel|bookshelf|ladder|composter|bow|fishing_rod': 300,
  [`wooden_.*|${WOOD}_(door|sign)`]: 200,
  [`${WOOD}_slab`]: 150,
  [`stick|bowl|.*_sapling|.*_wool|dead_bush|${WOOD}_button`]: 100
})

/**
 * @param {import('./stack').Stack | null} input
 * @returns {import('./stack').Stack | null}
 */
function productOf (input) {
  const recipe = input && PRODUCTS.find(([names]) => names.test(nameOf(input)))
  return recipe ? stackOf(nameOf(input).replace(...recipe)) : null
}

/**
 * @param {import('./stack').Stack | null} fuel
 * @returns {number} 0 for what does not burn
 */
function burnTicksOf (fuel) {
  return (fuel && FUELS.find(([names]) => names.test(nameOf(fuel)))?.[1]) ?? 0
}

module.exports = { burnTicksOf, productOf }
