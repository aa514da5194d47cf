// Digging and placing single blocks within reach, and waiting on the game.
'use strict'

const { setTimeout: sleep } = require('node:timers/promises')
const { isNatural } = require('./nature')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {import('prismarine-block').Block} Block */
/** @typedef {import('vec3').Vec3} Vec3 */

const TICK_MS = 50
const REACH = 4.5

/** Whether `condition` came true in time.
 * @param {() => unknown} condition @param {number} milliseconds @param {AbortSignal} signal */
async function until (condition, milliseconds, signal) {
  const deadline = performance.now() + milliseconds
  while (!condition()) {
    if (performance.now() > deadline) return false
    await sleep(TICK_MS / 2)
    signal.throwIfAborted()
  }
  return true
}

/** @param {Bot} bot @param {Vec3} position */
function inReach (bot, position) {
  return bot.entity.position.offset(0, 1.62, 0).distanceTo(position.offset(0.5, 0.5, 0.5)) <= REACH
}

/** @param {Bot} bot @param {string} name */
function carried (bot, name) {
  const item = bot.inventory.items().find(item => item.name === name)
  if (!item) throw new Error(`it has no ${name}`)
  return item
}

/** The fastest tool of those that make the block drop its item, or null if a bare hand does as well.
 * @param {Bot} bot @param {Block} block */
function bestTool (bot, block) {
  /** @param {number | null} type */
  const cost = type => block.digTime(type, false, false, false, [], []) + (block.canHarvest(type) ? 0 : 1e6)
  const tools = bot.inventory.items().filter(item => item.stackSize === 1 && cost(item.type) < cost(null))
  return tools.sort((a, b) => cost(a.type) - cost(b.type))[0] ?? null
}

/** @param {Bot} bot @param {Block} block */
async function takeToolFor (bot, block) {
  // With no tool to use, hold something that does not wear out.
  const spare = () => bot.heldItem?.stackSize === 1 && bot.inventory.items().find(item => item.stackSize > 1)
  const item = bestTool(bot, block) ?? spare()
  if (item) await bot.equip(item, 'hand')
}

/** Every dig passes through here.
 * @param {Bot} bot @param {Vec3} position @param {AbortSignal} signal */
async function breakBlock (bot, position, signal) {
  // Digging in mid-air takes five times as long.
  await until(() => bot.entity.onGround, 700, signal)
  const block = bot.blockAt(position)
  if (!block || block.name.endsWith('air')) return
  if (!isNatural(block.name)) throw new Error(`${block.name} is not a natural block`)
  if (!inReach(bot, position)) throw new Error(`the ${block.name} is out of reach`)
  await takeToolFor(bot, block)
  signal.throwIfAborted()
  const stop = () => bot.stopDigging()
  signal.addEventListener('abort', stop)
  try {
    await bot.dig(block, true)
  } finally {
    signal.removeEventListener('abort', stop)
  }
}

/** Puts the held block against a face of the one at `support`.
 * @param {Bot} bot @param {Vec3} support @param {Vec3} face */
async function placeHeld (bot, support, face) {
  const block = bot.blockAt(support)
  if (!block) throw new Error('that place is not loaded')
  // Only sneaking places a block against a table or a door instead of using it.
  bot.setControlState('sneak', !isNatural(block.name))
  try {
    // The public placeBlock turns the head slowly, which outlasts a jump.
    await /** @type {any} */ (bot)._placeBlockWithOptions(block, face, { swingArm: 'right', forceLook: true })
  } finally {
    bot.setControlState('sneak', false)
  }
}

module.exports = { TICK_MS, bestTool, breakBlock, carried, inReach, placeHeld, until }
