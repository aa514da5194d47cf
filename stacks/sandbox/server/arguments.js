// The arguments of commands. Each function returns what the word means, or throws a Refusal.
const { Vec3 } = require('vec3')
const { lookUp, registry, stateOf, valuesOf } = require('../data')
const { Refusal } = require('../log')
const { BORDER } = require('../world/world')
const { PLAYER_NAME, offlineProfile } = require('./access')

/** @typedef {import('./commands').Call} Call */

const MAX_HEIGHT = 2048

/**
 * @param {Call} call
 * @param {string} [word] a name, `@a`, or `@s` for the player who gave the command
 * @returns {import('../player/player').Player[]}
 */
function players ({ game, source }, word = '@s') {
  const selected = word === '@a' ? [...game.players] : [word === '@s' ? source.player : game.playerNamed(word)]
  if (!selected[0]) throw new Refusal('No player was found')
  return selected
}

/**
 * @param {Call} call
 * @param {string} name
 * @returns {import('./access').Profile}
 */
function profile ({ game }, name) {
  const player = game.playerNamed(name)
  if (player) return player
  if (!PLAYER_NAME.test(name)) throw new Refusal('That player does not exist')
  return offlineProfile(name)
}

/**
 * @param {string[]} words three numbers, each of which may be relative, as in `~2`
 * @param {Vec3} origin
 * @returns {Vec3}
 */
function position (words, origin) {
  const [x, y, z] = origin.toArray().map((base, axis) => {
    const [, relative, number] = /^(~?)(-?\d*\.?\d+)?$/.exec(words[axis]) ?? []
    if (!relative && !number) throw new Refusal('Expected a coordinate, such as 12, -3.5 or ~1')
    return (relative ? base : 0) + Number(number ?? 0)
  })
  if (Math.abs(x) >= BORDER || Math.abs(z) >= BORDER || Math.abs(y) > MAX_HEIGHT) {
    throw new Refusal('That position is out of this world!')
  }
  return new Vec3(x, y, z)
}

/**
 * @param {string} word such as `stone` or `minecraft:oak_log[axis=x]`
 * @returns {number}
 */
function blockState (word) {
  const [, name = '', list = ''] = /^([^[]*)(?:\[(.*)\])?$/.exec(word) ?? []
  const block = lookUp(registry.blocksByName, name)
  if (!block) throw new Refusal(`Unknown block type '${word}'`)
  const wanted = list.split(',').filter(Boolean).map(pair => pair.split('='))
  for (const [key, value] of wanted) {
    const property = block.states.find(state => state.name === key)
    if (!property || !valuesOf(property).includes(value)) {
      throw new Refusal(`Block minecraft:${block.name} does not accept '${value}' for ${key} property`)
    }
  }
  return stateOf(block.name, Object.fromEntries(wanted))
}

/**
 * @param {string} word
 * @returns {import('minecraft-data').Item}
 */
function item (word) {
  const found = lookUp(registry.itemsByName, word)
  if (!found || found.name === 'air') throw new Refusal(`Unknown item '${word}'`)
  return found
}

module.exports = { blockState, item, players, position, profile }
