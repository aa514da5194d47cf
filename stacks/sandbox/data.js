// The game's own tables of blocks and items.
const VERSION = '1.18.2'
const registry = require('prismarine-registry')(VERSION)
const Block = require('prismarine-block')(registry)

/** @typedef {import('prismarine-block').Block} BlockState */

const AIR = 0
const TICKS_PER_SECOND = 20

/** @type {Map<number, BlockState>} */
const states = new Map()

/**
 * The result is shared, and has no position.
 * @param {number} stateId
 * @returns {BlockState}
 */
function blockOf (stateId) {
  if (!states.has(stateId)) states.set(stateId, Block.fromStateId(stateId, 0))
  return states.get(stateId)
}

/**
 * @param {string} name a block's name
 * @param {Record<string, string | number | boolean>} [wanted] those that the block does not have are ignored
 * @returns {number} the block's default state, with the wanted properties
 */
function stateOf (name, wanted = {}) {
  return withProperties(registry.blocksByName[name].defaultState, wanted)
}

/**
 * @param {number} stateId
 * @param {Record<string, string | number | boolean>} wanted those that the block does not have are ignored
 * @returns {number}
 */
function withProperties (stateId, wanted) {
  const { minStateId, states: properties } = registry.blocksByStateId[stateId]
  // A state is a number in mixed radix, with one digit for each property.
  let result = stateId
  let weight = 1
  for (const property of properties.toReversed()) {
    const values = valuesOf(property)
    const digit = values.indexOf(String(wanted[property.name]))
    if (digit >= 0) result += (digit - Math.floor((stateId - minStateId) / weight) % values.length) * weight
    weight *= values.length
  }
  return result
}

/**
 * @param {{type: string, num_values: number, values?: string[]}} property of a block
 * @returns {string[]} in the order of their states
 */
function valuesOf (property) {
  if (property.type === 'bool') return ['true', 'false']
  return property.values ?? Array.from({ length: property.num_values }, (_, value) => String(value))
}

/**
 * @template T
 * @param {Record<string, T>} table
 * @param {string} name from outside, with or without `minecraft:`
 * @returns {T | undefined}
 */
function lookUp (table, name) {
  const key = name.replace(/^minecraft:/, '')
  return Object.hasOwn(table, key) ? table[key] : undefined
}

module.exports = { AIR, TICKS_PER_SECOND, VERSION, blockOf, lookUp, registry, stateOf, valuesOf, withProperties }
