// Cuberite's inventory packets differ from the game's, in ways that would leave the bot unable to craft or keep a tool.
'use strict'

const { setTimeout: sleep } = require('node:timers/promises')

/** @typedef {import('mineflayer').Bot} Bot */

const AIR = 0
const ECHO_MS = 150

/** mineflayer waits for each click in a window to be confirmed, which Cuberite never does. It only corrects slots.
 * @param {Bot} bot */
function confirmClicks (bot) {
  const client = bot._client
  const write = client.write.bind(client)
  let lastClick = -Infinity
  client.write = (name, packet) => {
    write(name, packet)
    if (name !== 'window_click') return
    lastClick = performance.now()
    queueMicrotask(() => client.emit('transaction', { ...packet, accepted: true }))
  }
  // Its corrections replay each click, so the slots are in an earlier state for a moment.
  const settle = () => sleep(Math.max(0, lastClick + ECHO_MS - performance.now()))
  for (const name of ['equip', 'craft']) {
    const act = bot[name]
    bot[name] = (...request) => settle().then(() => act(...request)).then(settle)
  }
}

/** A tool or armour that has lost durability comes as one item of air. It is taken to be the slot's last one.
 * @param {Bot} bot */
function recogniseWornItems (bot) {
  /** @type {number[]} */
  const last = []
  bot.inventory.on('updateSlot', (slot, _, item) => item?.maxDurability && (last[slot] = item.type))
  /** @param {number} slot @param {{itemId?: number}} item */
  const mend = (slot, item) => item.itemId === AIR && (item.itemId = last[slot] ?? AIR)
  bot._client.prependListener('set_slot', ({ windowId, slot, item }) => windowId === 0 && mend(slot, item))
  bot._client.prependListener('window_items', ({ windowId, items }) => {
    const shift = windowId === 0 ? 0 : bot.inventory.inventoryEnd - items.length // any window ends in the inventory
    for (const [slot, item] of items.entries()) mend(slot + shift, item)
  })
}

/** It names itself on a channel that mineflayer does not read.
 * @param {Bot} bot */
function adaptToCuberite (bot) {
  bot._client.on('custom_payload', function recognise ({ channel, data }) {
    if (!/brand$/i.test(channel) || !data.includes('Cuberite')) return
    bot._client.off('custom_payload', recognise)
    confirmClicks(bot)
    recogniseWornItems(bot)
  })
}

module.exports = { adaptToCuberite }
