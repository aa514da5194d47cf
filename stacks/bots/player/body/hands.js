// Digging and placing single blocks within reach, and waiting on the game.
'use strict'

const { setTimeout: sleep } = require('node:timers/promises')
const { isScaffolding, nameAt } = require('./buildings')
const { isNatural } = require('./nature')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {import('prismarine-block').Block} Block */
/** @typedef {import('vec3').Vec3} Vec3 */

const TICK_MS = 50
const REACH = 4.5
const [ANSWER_MS, SILENCE_MS] = [3000, 300]

/** Whether the server tells a digger what became of the block, which flying-squid does not. Unknown at first.
 * @type {boolean | undefined} */
let serverAnswers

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
  // Shears change what a block drops, and a walk through a jungle would wear a sword out.
  const spared = block.name.endsWith('web') ? /^shears$/ : /^shears$|_sword$/
  const tools = bot.inventory.items()
    .filter(item => item.stackSize === 1 && !spared.test(item.name) && cost(item.type) < cost(null))
  return tools.sort((a, b) => cost(a.type) - cost(b.type))[0] ?? null
}

/** @param {Bot} bot @param {Block} block */
async function takeToolFor (bot, block) {
  // With no tool to use, hold something that does not wear out.
  const spare = () => bot.heldItem?.stackSize === 1 && bot.inventory.items().find(item => item.stackSize > 1)
  const item = bestTool(bot, block) ?? spare()
  if (item) await bot.equip(item, 'hand')
  else if (bot.heldItem?.name === 'shears') await bot.unequip('hand')
}

/** Faces a direction, and waits for the server to have been told.
 * @param {Bot} bot @param {number} yaw @param {AbortSignal} signal @param {number} [pitch] */
async function turn (bot, yaw, signal, pitch = 0) {
  await bot.look(yaw, pitch, true)
  await bot.waitForTicks(2)
  signal.throwIfAborted()
}

/** mineflayer erases a block when its own dig timer ends, so after a refusal the bot would walk into the block.
 * This ends the dig without erasing it, and leaves the change to the server's word.
 * @param {Bot} bot */
function awaitDigResults (bot) {
  const anyBot = /** @type {any} */ (bot)
  anyBot._updateBlockState = (/** @type {Vec3} */ position) => anyBot.emit(`blockUpdate:${position}`, null, { type: 0 })
}

/** Every dig passes through here.
 * @param {Bot} bot @param {Vec3} position @param {AbortSignal} signal @param {(name: string) => boolean} [allowed]
 * @param {string} [tool] instead of the quickest */
async function breakBlock (bot, position, signal, allowed = isNatural, tool) {
  if (bot.blockAt(position, false)?.name.endsWith('air')) return
  // Digging in mid-air takes five times as long.
  await until(() => bot.entity.onGround, 700, signal)
  const block = bot.blockAt(position)
  if (!block || block.name.endsWith('air')) return
  if (!allowed(block.name) && !isScaffolding(position, block.name)) {
    throw new Error(`${block.name} is not a natural block`)
  }
  if (!inReach(bot, position)) throw new Error(`the ${block.name} is out of reach`)
  await (tool ? bot.equip(carried(bot, tool), 'hand') : takeToolFor(bot, block))
  signal.throwIfAborted()
  const stop = () => bot.stopDigging()
  let gone = false
  /** @param {Block | null} _ @param {Block} now */
  const onUpdate = (_, now) => {
    if (!now.position.equals(position)) return
    serverAnswers = true
    gone ||= now.type !== block.type
  }
  signal.addEventListener('abort', stop)
  bot.on('blockUpdate', onUpdate)
  try {
    await bot.dig(block, true)
    await until(() => gone, serverAnswers === false ? SILENCE_MS : ANSWER_MS, signal)
  } finally {
    bot.off('blockUpdate', onUpdate)
    signal.removeEventListener('abort', stop)
  }
  serverAnswers ??= false
  if (!serverAnswers) bot.world.setBlockStateId(position, 0)
  else if (!gone) throw new Error(`the server did not let it dig the ${block.name}`)
}

/** Puts the held block against a face of the one at `support`.
 * @param {Bot} bot @param {Vec3} support @param {Vec3} face @param {object} [options] mineflayer's */
async function placeHeld (bot, support, face, options = {}) {
  const block = bot.blockAt(support)
  if (!block) throw new Error('that place is not loaded')
  // Only sneaking places a block against a table or a door instead of using it.
  bot.setControlState('sneak', !isNatural(block.name))
  try {
    // The public placeBlock turns the head slowly, which outlasts a jump.
    const manner = { swingArm: 'right', forceLook: true, ...options }
    await /** @type {any} */ (bot)._placeBlockWithOptions(block, face, manner)
  } finally {
    bot.setControlState('sneak', false)
  }
}

/** Uses an item, such as a hoe or a seed, on a face of a block, and waits for that block or the next to change.
 * @param {Bot} bot @param {string} item @param {Vec3} at @param {Vec3} face @param {AbortSignal} signal */
async function useOn (bot, item, at, face, signal) {
  const state = () => `${nameAt(bot, at)} ${nameAt(bot, at.plus(face))}`
  const before = state()
  await bot.equip(carried(bot, item), 'hand')
  await /** @type {any} */ (bot)._genericPlace(bot.blockAt(at), face, { swingArm: 'right', forceLook: true })
  if (!await until(() => state() !== before, ANSWER_MS, signal)) throw new Error(`the ${item} had no effect there`)
}

module.exports = {
  REACH, TICK_MS, awaitDigResults, bestTool, breakBlock, carried, inReach, placeHeld, turn, until, useOn
}
