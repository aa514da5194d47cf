// Buckets. Liquids do not flow, so water hardens only the lava or powder right below it.
const { AIR, stateOf } = require('../data')
const { nameOf, stackOf } = require('../items/stack')
const { isSolid } = require('../world/blocks')

const REACH = 5
const STEPS_A_BLOCK = 20

/** The first block along the player's gaze that `stops` it, and the block before that one. */
function lookAlong ({ eyes, gaze, game }, stops) {
  const path = Array.from({ length: REACH * STEPS_A_BLOCK }, (_, n) => eyes.plus(gaze.scaled(n / STEPS_A_BLOCK)))
    .map(point => point.floored())
  const index = path.findIndex(position => stops(game.world.blockAt(position)))
  return index > 0 ? [path[index], path[index - 1]] : []
}

/**
 * @param {import('./player').Player} player
 * @param {import('../items/slots').Slot} slot
 */
function useBucket (player, slot) {
  const { world, drops } = player.game
  const [, liquid] = /^(?:(water|lava)_)?bucket$/.exec(nameOf(slot.stack)) ?? [null, null]
  if (liquid === null) return
  const [hit, before] = lookAlong(player, block => isSolid(block) || (!liquid && /water|lava/.test(block.name)))
  if (!hit || (!liquid && isSolid(world.blockAt(hit)))) return
  slot.take(1)
  const result = stackOf(liquid ? 'bucket' : `${world.blockAt(hit).name}_bucket`)
  if (slot.stack) drops.add(result, player.position)
  else slot.put(result)
  player.screen.sync()
  world.setState(liquid ? before : hit, liquid ? stateOf(liquid) : AIR)
  const below = before.offset(0, -1, 0)
  const hardened = world.blockAt(below).name.replace(/^lava$/, 'obsidian').replace(/_powder$/, '')
  if (liquid === 'water' && hardened !== world.blockAt(below).name) world.setState(below, stateOf(hardened))
}

module.exports = { useBucket }
