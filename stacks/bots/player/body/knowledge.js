// The game's recipe, drop, tool and food data for one version, by name and in one shape for all versions.
'use strict'

const { isNatural } = require('./nature')

/** @typedef {import('minecraft-data').IndexedData} Registry */

// Versions before 1.14 have no loot tables, and name items as the first one that has them does from 1.13 on.
const FIRST_LOOT_TABLES = '1.14.4'

/** The data writes an item as an id, as [id, metadata] or as {id, metadata}.
 * @param {Registry} registry @param {any} item @returns {string | undefined} */
function itemName (registry, item) {
  return registry.items[Array.isArray(item) ? item[0] : (item?.id ?? item)]?.name
}

/** @param {Registry} registry @param {any} recipe */
function describeRecipe (registry, recipe) {
  const cells = (recipe.inShape?.flat() ?? recipe.ingredients).filter((/** @type {any} */ cell) => cell !== null)
  /** @type {Record<string, number>} */
  const inputs = {}
  for (const cell of cells) {
    const name = itemName(registry, cell) ?? 'unknown'
    inputs[name] = (inputs[name] ?? 0) + 1
  }
  const shape = recipe.inShape ?? []
  const table = cells.length > 4 || shape.length > 2 || shape.some((/** @type {any[]} */ row) => row.length > 2)
  return { item: itemName(registry, recipe.result), count: recipe.result.count, inputs, table }
}

/** What a block always drops without silk touch. Drops by chance are left to the mind: the data misstates them.
 * @param {Registry} registry @param {import('minecraft-data').Block} block */
function sureDrop (registry, block) {
  if (registry.version['<']('1.13')) {
    const first = /** @type {any} */ (block.drops[0])
    return { item: itemName(registry, first?.drop), count: Math.max(1, first?.minCount ?? 1) }
  }
  const tables = registry.blockLoot ?? require('minecraft-data')(FIRST_LOOT_TABLES).blockLoot
  // The loot tables end at the blocks of 1.20.
  if (!tables[block.name]) return { item: itemName(registry, block.drops[0]), count: 1 }
  const drops = tables[block.name].drops.filter(drop => !drop.silkTouch)
  const drop = drops.find(({ item }) => item === block.name) ?? drops[0]
  return { item: drop?.item, count: Math.max(1, drop?.stackSizeRange[0] ?? 1) }
}

/** @param {Registry} registry */
function knowledge (registry) {
  const recipes = Object.values(registry.recipes).flat().map(recipe => describeRecipe(registry, recipe))
  const entityLoot = registry.entityLoot ?? require('minecraft-data')(FIRST_LOOT_TABLES).entityLoot
  return {
    stack_sizes: Object.fromEntries(registry.itemsArray.map(({ name, stackSize }) => [name, stackSize])),
    solid: registry.blocksArray.filter(({ boundingBox }) => boundingBox === 'block').map(({ name }) => name),
    all_blocks: registry.blocksArray.map(({ name }) => name),
    recipes: recipes.filter(({ item }) => item),
    blocks: registry.blocksArray.filter(({ name }) => isNatural(name)).map(block => ({
      name: block.name,
      hardness: block.hardness ?? 0,
      tools: Object.keys(block.harvestTools ?? {}).map(id => itemName(registry, id)),
      ...sureDrop(registry, block)
    })),
    creatures: Object.fromEntries(Object.values(entityLoot).map(({ entity, drops }) =>
      [entity, Object.fromEntries(drops.map(({ item, dropChance }) => [item, dropChance]))])),
    foods: Object.fromEntries(registry.foodsArray.map(({ name, foodPoints }) => [name, foodPoints]))
  }
}

module.exports = { knowledge }
