// What a broken block drops.
const { registry } = require('../data')
const { RIPE } = require('../world/crops')
const { nameOf, stackOf } = require('./stack')

const between = (least, most) => least + Math.floor(Math.random() * (most - least + 1))
const chance = share => Math.random() < share ? 1 : 0

// minecraft-data knows what drops, but not how often or how many. These are vanilla's odds.
const SPECIAL_LOOT = [
  [/_leaves$/, ({ name }) => ({
    [name.replace('_leaves', '_sapling')]: chance(1 / 20),
    stick: chance(1 / 50) * between(1, 2),
    apple: name.endsWith('oak_leaves') ? chance(1 / 200) : 0
  })],
  [/^(tall_)?grass$|fern$/, () => ({ wheat_seeds: chance(1 / 8) })],
  [/^gravel$/, () => chance(1 / 10) ? { flint: 1 } : { gravel: 1 }],
  [/^dead_bush$/, () => ({ stick: between(0, 2) })],
  [/^wheat$/, ({ metadata: age }) => age === RIPE ? { wheat: 1, wheat_seeds: between(1, 4) } : { wheat_seeds: 1 }],
  [/_bed$/, block => ({ [block.name]: block.getProperties().part === 'head' ? 1 : 0 })],
  [/^melon$/, () => ({ melon_slice: between(3, 7) })],
  [/^sweet_berry_bush$/, block => ({ sweet_berries: [0, 0, between(1, 2), between(2, 3)][block.getProperties().age] })],
  [/copper_ore$/, () => ({ raw_copper: between(2, 5) })],
  [/lapis_ore$/, () => ({ lapis_lazuli: between(4, 9) })],
  [/redstone_ore$/, () => ({ redstone: between(4, 5) })],
  [/_slab$/, block => ({ [block.name]: block.getProperties().type === 'double' ? 2 : 1 })],
  [/_door$/, block => ({ [block.name]: block.getProperties().half === 'lower' ? 1 : 0 })],
  [/wall_torch$/, ({ name }) => ({ [name.replace('wall_', '')]: 1 })]
]

const SHEARABLE = /_leaves$|^(grass|fern|dead_bush|vine)$/

function usualLoot ({ name }) {
  const drop = registry.blockLoot[name]?.drops.find(entry => !entry.silkTouch)
  return drop ? { [drop.item]: drop.stackSizeRange[0] ?? 1 } : {}
}

/**
 * @param {import('../data').BlockState} block
 * @param {import('./stack').Stack | null} tool
 * @returns {import('./stack').Stack[]}
 */
function lootOf (block, tool) {
  if (!block.canHarvest(tool?.type ?? null)) return []
  if (nameOf(tool) === 'shears' && SHEARABLE.test(block.name)) return [stackOf(block.name)]
  const loot = SPECIAL_LOOT.find(([names]) => names.test(block.name))?.[1] ?? usualLoot
  return Object.entries(loot(block))
    .filter(([name, count]) => count > 0 && name in registry.itemsByName)
    .map(([name, count]) => stackOf(name, count))
}

module.exports = { lootOf }
