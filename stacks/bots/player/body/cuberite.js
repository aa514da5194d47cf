// Cuberite's inventory packets and recipes differ from the game's, so that the bot could neither craft nor keep a tool.
'use strict'

const { once } = require('node:events')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {import('minecraft-data').IndexedData} Registry */

const AIR = 0
const NOTHING = { present: false, blockId: -1 } // in the forms of all versions
const ECHO_MS = 3000
// Its dyes are those of 1.12, whatever the version, and only two flowers give one.
const OLD_DYES = { blue_dye: 'lapis_lazuli', white_dye: 'bone_meal', brown_dye: 'cocoa_beans', black_dye: 'ink_sac' }
const DYE_FLOWERS = ['poppy', 'dandelion']

/** The last tool or armour that each slot held.
 * @type {number[]} */
const last = []

/** mineflayer waits for each click in a window to be confirmed, which Cuberite never does. It only echoes the slots.
 * A click that does not wait for the echo of the last is made on stale slots. Cuberite answers packets in order, so the
 * answer to a request for statistics shows that the echo has come.
 * @param {Bot} bot */
function confirmClicks (bot) {
  const client = bot._client
  const [write, emit] = [client.write.bind(client), bot.emit.bind(bot)]
  const echoed = () => {
    write('client_command', { actionId: 'request_stats' })
    return once(client, 'statistics', { signal: AbortSignal.timeout(ECHO_MS) }).catch(() => {})
  }
  client.write = (name, packet) => {
    write(name, packet)
    if (name === 'window_click') queueMicrotask(() => client.emit('transaction', { ...packet, accepted: true }))
  }
  bot.emit = (name, ...details) => {
    if (!String(name).startsWith('confirmTransaction')) return emit(name, ...details)
    echoed().then(() => emit(name, ...details))
    return true
  }
  // What a failed craft left on the cursor or in the grid spoils each later craft. Closing the window
  // drops those at the bot's feet, and a click on the empty result makes it send the whole inventory.
  const { craft } = bot
  bot.craft = async (...request) => {
    try {
      await craft(...request)
    } finally {
      await echoed()
      write('close_window', { windowId: 0 })
      write('window_click', { windowId: 0, slot: 0, mouseButton: 0, action: 0, mode: 0, item: NOTHING })
      bot.inventory.selectedItem = null
      await echoed()
    }
  }
}

/** It echoes the closing of a window, and mineflayer takes a late echo to close the next window too.
 * @param {Bot} bot */
function ignoreLateCloses (bot) {
  const client = bot._client
  const emit = client.emit.bind(client)
  client.emit = (name, packet, ...details) =>
    (name === 'close_window' && packet.windowId !== bot.currentWindow?.id) || emit(name, packet, ...details)
}

/** A tool or armour that has lost durability comes as one item of air. It is taken to be the slot's last one.
 * @param {Bot} bot */
function recogniseWornItems (bot) {
  bot.on('death', () => last.splice(0)) // what it picks up again goes to other slots
  bot.inventory.on('updateSlot', (slot, _, item) => item?.maxDurability && (last[slot] = item.type))
  /** @param {number} slot @param {{itemId?: number}} item */
  const mend = (slot, item) => item.itemId === AIR && (item.itemId = last[slot] ?? AIR)
  bot._client.prependListener('set_slot', ({ windowId, slot, item }) => windowId === 0 && mend(slot, item))
  bot._client.prependListener('window_items', ({ windowId, items }) => {
    const shift = windowId === 0 ? 0 : bot.inventory.inventoryEnd - items.length // any window ends in the inventory
    for (const [slot, item] of items.entries()) mend(slot + shift, item)
  })
}

/** Names the worn items that it joined with, after what their slots held when it last played.
 * @param {Bot} bot @param {{gear: Record<string, string>}} request */
function recallGear ({ inventory, registry }, { gear }) {
  for (const [slot, name] of Object.entries(gear)) {
    const worn = /** @type {any} */ (inventory.slots[Number(slot)])
    const known = registry.itemsByName[name]
    if (known && worn?.type === AIR) inventory.updateSlot(Number(slot), new worn.constructor(known.id, 1))
  }
}

/** Its concrete powder has a shape, which the game's has not.
 * @param {any} recipe @param {Registry} registry */
function shaped ({ ingredients, result }, { itemsByName }) {
  const [sand, gravel] = [itemsByName.sand.id, itemsByName.gravel.id]
  const dye = ingredients.find((/** @type {number} */ id) => id !== sand && id !== gravel)
  return { result, inShape: [[sand, gravel, sand], [gravel, dye, gravel], [sand, gravel, sand]] }
}

/** @param {Registry} registry */
function useItsRecipes (registry) {
  const { blocksByName, items, itemsByName, recipes } = registry
  if (!itemsByName.blue_dye) return
  /** @param {number | null} id */
  const old = id => itemsByName[OLD_DYES[items[id]?.name]]?.id ?? id
  /** @param {number} id */
  const givesNoDye = id => items[id].name in blocksByName && !DYE_FLOWERS.includes(items[id].name)
  for (const [id, ways] of Object.entries(/** @type {Record<string, any[]>} */ (recipes))) {
    const { name } = items[Number(id)]
    recipes[Number(id)] = ways
      .filter(({ ingredients }) => !(name in OLD_DYES) && !(name.endsWith('_dye') && ingredients?.some(givesNoDye)))
      .filter(({ inShape }) => !(name.endsWith('_carpet') && inShape.length > 1)) // it dyes no carpet
      .map(way => name.endsWith('_concrete_powder') ? shaped(way, registry) : way)
      .map(way => ({ ...way, ingredients: way.ingredients?.map(old), inShape: way.inShape?.map(row => row.map(old)) }))
  }
}

/** It names itself on a channel that mineflayer does not read.
 * @param {Bot} bot */
function adaptToCuberite (bot) {
  bot._client.on('custom_payload', function recognise ({ channel, data }) {
    if (!/brand$/i.test(channel) || !data.includes('Cuberite')) return
    bot._client.off('custom_payload', recognise)
    bot.game.serverBrand = 'Cuberite'
    confirmClicks(bot)
    ignoreLateCloses(bot)
    recogniseWornItems(bot)
    useItsRecipes(bot.registry)
  })
}

module.exports = { adaptToCuberite, recallGear, useItsRecipes }
