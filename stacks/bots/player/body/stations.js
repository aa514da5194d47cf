// Placing and using tables, furnaces, chests and beds.
'use strict'

const { Vec3 } = require('vec3')
const { isRemembered, nameAt } = require('./buildings')
const { REACH, breakBlock, inReach, until, useOn } = require('./hands')
const { SIDES, UP, mayDig } = require('./nature')
const { placeAs } = require('./placing')
const { creatureKind, isSolid, overlaps } = require('./senses')
const { feet, stepTo, walk, within } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {[number, number, number]} Position */

const SMELT_MS = 10_000

/** @param {Bot} bot @param {string} name */
const idOf = (bot, name) => bot.registry.itemsByName[name].id

/** Open ground nearby if there is any, or else a niche to dig.
 * @param {Bot} bot */
function siteFor (bot) {
  const here = feet(bot)
  const around = [...SIDES, [1, 1], [1, -1], [-1, 1], [-1, -1], ...SIDES.map(([x, z]) => [2 * x, 2 * z])]
  const bodies = Object.values(bot.entities).filter(creatureKind).map(({ position }) => position)
  const sites = [0, 1, -1]
    .flatMap(y => around.map(([x, z]) => here.offset(x, y, z)))
    .filter(site => bot.blockAt(site.minus(UP))?.boundingBox === 'block')
    .filter(site => !isRemembered(site) && !bodies.some(body => overlaps(body, site)))
    .filter(site => !/table|furnace|chest/.test(bot.blockAt(site.minus(UP))?.name ?? ''))
  const site = sites.find(site => bot.blockAt(site)?.name.endsWith('air')) ?? sites.find(site => mayDig(bot, site))
  if (!site) throw new Error('there is no room here')
  return site
}

/** A bed takes two blocks, in the direction that it faces. This clears them.
 * @param {Bot} bot @param {AbortSignal} signal */
async function siteForBed (bot, signal) {
  /** @param {Vec3} at */
  const fits = at => bot.blockAt(at.minus(UP))?.boundingBox === 'block' &&
    (bot.blockAt(at)?.name.endsWith('air') || mayDig(bot, at))
  /** @param {number[]} side */
  const parts = ([x, z]) => [1, 2].map(far => feet(bot).offset(far * x, 0, far * z))
  const side = SIDES.find(side => parts(side).every(fits) && !overlaps(bot.entity.position, parts(side)[0]))
  if (!side) throw new Error('there is no room here')
  for (const at of parts(side).flatMap(part => [part.plus(UP), part])) {
    if (mayDig(bot, at)) await breakBlock(bot, at, signal)
  }
  return { at: parts(side)[0], state: { facing: ['east', 'west', 'south', 'north'][SIDES.indexOf(side)] } }
}

/** Walks within reach of a place that it was given, but not into it.
 * @param {Bot} bot @param {Vec3} at @param {AbortSignal} signal */
async function reachFor (bot, at, signal) {
  if (inReach(bot, at) && !overlaps(bot.entity.position, at)) return
  /** @param {import('./routes').Point} spot */
  const arrived = ({ x, y, z }) =>
    (x !== at.x || z !== at.z) && Math.hypot(x - at.x, y + 1 - at.y, z - at.z) < REACH - 1
  await walk(bot, { near: at, arrived }, signal)
  await stepTo(bot, feet(bot), true, signal)
}

/** Puts a block where it is told, or else beside it. Returns where.
 * @param {Bot} bot @param {{item: string, at?: Position, state?: Record<string, string>}} request
 * @param {AbortSignal} signal */
async function place (bot, { item, ...request }, signal) {
  await until(() => bot.entity.onGround, 1000, signal)
  let site = request.at && { at: new Vec3(...request.at), state: request.state ?? {} }
  if (site) await reachFor(bot, site.at, signal)
  site ??= /(^|_)bed$/.test(item) ? await siteForBed(bot, signal) : { at: siteFor(bot), state: {} }
  const { at } = site
  if (!/air$|water$/.test(nameAt(bot, at))) {
    if (isSolid(bot, at) && !mayDig(bot, at)) throw new Error(`a ${nameAt(bot, at)} is in the way`)
    await breakBlock(bot, at, signal)
  }
  // A chest does not open under a solid block.
  if (item === 'chest' && mayDig(bot, at.plus(UP))) await breakBlock(bot, at.plus(UP), signal)
  await placeAs(bot, { item, ...site }, signal)
  return at.toArray()
}

/** Places a block, works it with a tool, as an axe strips a log, and digs up what that makes.
 * @param {Bot} bot @param {{item: string, tool: string}} request @param {AbortSignal} signal */
async function carve (bot, { item, tool }, signal) {
  const at = new Vec3(...await place(bot, { item }, signal))
  try {
    await useOn(bot, tool, at, UP, signal)
  } finally {
    await breakBlock(bot, at, signal, name => name.endsWith(item))
  }
}

/** @param {Bot} bot @param {Position} position @param {string} name @param {AbortSignal} signal
 * @param {number} [range] */
async function visit (bot, position, name, signal, range = 3) {
  const site = new Vec3(...position)
  await walk(bot, within(site, range), signal)
  const block = bot.blockAt(site)
  if (!block?.name.endsWith(name)) throw new Error(`the ${name} is gone`)
  await bot.lookAt(site.offset(0.5, 0.5, 0.5), true)
  return block
}

/** Digs up a table or furnace of its own.
 * @param {Bot} bot @param {{at: Position, name: string}} request @param {AbortSignal} signal */
async function takeBack (bot, { at, name }, signal) {
  const { position } = await visit(bot, at, name, signal, 1.5)
  await breakBlock(bot, position, signal, found => found.endsWith(name))
}

/** @param {Bot} bot @param {{item: string, inputs: string[], times: number, at?: Position}} request
 * @param {AbortSignal} signal */
async function craft (bot, { item, inputs, times, at }, signal) {
  const table = at && await visit(bot, at, 'crafting_table', signal)
  const allowed = new Set(inputs.map(name => idOf(bot, name)))
  const recipe = bot.recipesFor(idOf(bot, item), null, 1, table ?? null)
    .find(({ delta }) => delta.every(({ id, count }) => count > 0 || allowed.has(id)))
  if (!recipe) throw new Error(`it lacks the ingredients of ${item}`)
  await bot.craft(recipe, times, table)
}

/** @param {import('mineflayer').Furnace} furnace */
async function empty (furnace) {
  if (furnace.outputItem()) await furnace.takeOutput()
  if (furnace.inputItem()) await furnace.takeInput()
  if (furnace.fuelItem()) await furnace.takeFuel()
}

/** @param {Bot} bot @param {{input: string, times: number, fuel: [string, number], at: Position}} request
 * @param {AbortSignal} signal */
async function load (bot, { input, times, fuel, at }, signal) {
  const furnace = await bot.openFurnace(await visit(bot, at, 'furnace', signal))
  try {
    await empty(furnace)
    await furnace.putInput(idOf(bot, input), null, times)
    await furnace.putFuel(idOf(bot, fuel[0]), null, fuel[1])
  } finally {
    await furnace.close()
  }
}

/** Takes out all that is in a furnace, once it has smelted `times` items and any more that it is busy with.
 * If that is cut short, the furnace is left to burn on.
 * @param {Bot} bot @param {{at: Position, times: number}} request @param {AbortSignal} signal */
async function unload (bot, { at, times }, signal) {
  const block = await visit(bot, at, 'furnace', signal)
  const furnace = await bot.openFurnace(block)
  const made = () => furnace.outputItem()?.count ?? 0
  const isLit = block.name === 'lit_furnace' || String(block.getProperties().lit) === 'true'
  try {
    let before = made()
    while (before < times || (isLit && furnace.inputItem())) {
      if (!await until(() => made() > before, 2 * SMELT_MS, signal)) break
      before = made()
    }
    await empty(furnace)
    if (before < times) throw new Error('the furnace stopped')
  } finally {
    furnace.close()
  }
}

/** @param {Bot} bot @param {{items: Record<string, number>, at: Position}} request @param {AbortSignal} signal */
async function store (bot, { items, at }, signal) {
  const chest = await bot.openContainer(await visit(bot, at, 'chest', signal))
  try {
    for (const [name, count] of Object.entries(items)) {
      if (chest.firstEmptyContainerSlot() === null) throw new Error('the chest is full')
      await chest.deposit(idOf(bot, name), null, count)
    }
  } finally {
    chest.close()
  }
}

/** Takes up to `count` of the items named.
 * @param {Bot} bot @param {{items: string[], count: number, at: Position}} request @param {AbortSignal} signal */
async function withdraw (bot, { items, count, at }, signal) {
  const chest = await bot.openContainer(await visit(bot, at, 'chest', signal))
  try {
    for (const name of items) {
      const taken = Math.min(count, chest.containerCount(idOf(bot, name), null))
      if (taken > 0) await chest.withdraw(idOf(bot, name), null, taken)
      count -= taken
    }
  } finally {
    chest.close()
  }
}

/** @param {Bot} bot @param {{at: Position}} request @param {AbortSignal} signal
 * @returns {Promise<Record<string, number>>} what the chest holds */
async function contents (bot, { at }, signal) {
  const chest = await bot.openContainer(await visit(bot, at, 'chest', signal))
  /** @type {Record<string, number>} */
  const counts = {}
  for (const { name, count } of chest.containerItems()) counts[name] = (counts[name] ?? 0) + count
  await chest.close()
  return counts
}

/** Takes the cheapest offer.
 * @param {Bot} bot @param {{item: string, at: Position}} request @param {AbortSignal} signal */
async function enchant (bot, { item, at }, signal) {
  const table = await bot.openEnchantmentTable(await visit(bot, at, 'enchanting_table', signal))
  const level = bot.experience.level
  /** @param {string} name @param {number} slot */
  const put = (name, slot) => bot.moveSlotItem(table.findInventoryItem(idOf(bot, name), null).slot, slot)
  try {
    await put('lapis_lazuli', 1)
    await put(item, 0)
    await until(() => table.enchantments[0].level > 0, 3000, signal)
    const price = table.enchantments[0].level
    if (price > level) throw new Error(`it needs level ${price}, and has ${level}`)
    bot._client.write('enchant_item', { windowId: table.id, enchantment: 0 })
    if (!await until(() => bot.experience.level < level, 3000, signal)) throw new Error('the table did nothing')
  } finally {
    for (const slot of [0, 1]) if (table.slots[slot]) await bot.putAway(slot)
    await table.close()
  }
}

module.exports = { carve, contents, craft, enchant, load, place, store, takeBack, unload, visit, withdraw }
