// What a crafting grid makes, by minecraft-data's recipes.
const { registry } = require('../data')

const idOf = name => registry.itemsByName[name].id

// The data spells a recipe out once for each wood or stone, where vanilla lets them be mixed.
const INTERCHANGEABLE = [
  registry.itemsArray.filter(item => item.name.endsWith('_planks')).map(item => item.id),
  ['cobblestone', 'cobbled_deepslate', 'blackstone'].map(idOf)
]

/** The same for a shape wherever in the grid it lies. */
function shapeKey (rows) {
  const cells = rows.flatMap((row, y) => row.flatMap((id, x) => id === null ? [] : [{ id, x, y }]))
  return cells.map(({ id, x, y }) => `${id}@${x - cells[0].x},${y - cells[0].y}`).join(' ')
}

const bagKey = ids => ids.filter(id => id !== null).sort((a, b) => a - b).join('+')

const results = new Map()
for (const { inShape, ingredients, result } of Object.values(registry.recipes).flat()) {
  const keys = inShape ? [inShape, inShape.map(row => row.toReversed())].map(shapeKey) : [bagKey(ingredients)]
  for (const key of keys) results.set(key, { type: result.id, count: result.count, damage: 0 })
}

const exactResult = rows => results.get(shapeKey(rows)) ?? results.get(bagKey(rows.flat()))

/** A mixture counts if the recipe gives the same thing whichever member of the family is used. */
function mixedResult (rows, family) {
  const [first, second] = family.slice(0, 2).map(member =>
    exactResult(rows.map(row => row.map(id => family.includes(id) ? member : id))))
  return first?.type === second?.type ? first : undefined
}

/**
 * @param {(import('./stack').Stack | null)[]} grid 4 or 9 slots, row by row
 * @returns {import('./stack').Stack | null}
 */
function craftingResult (grid) {
  if (!grid.some(Boolean)) return null
  const side = Math.sqrt(grid.length)
  const ids = grid.map(stack => stack?.type ?? null)
  const rows = Array.from({ length: side }, (_, y) => ids.slice(y * side, (y + 1) * side))
  return exactResult(rows) ?? INTERCHANGEABLE.map(family => mixedResult(rows, family)).find(Boolean) ?? null
}

module.exports = { craftingResult }
