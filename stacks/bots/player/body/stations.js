// Placing and using crafting tables, furnaces, chests and beds.
'use strict'

const { Vec3 } = require('vec3')
const { isRemembered } = require('./buildings')
const { breakBlock, carried, placeHeld, turn, until } = require('./hands')
const { SIDES, mayDig } = require('./nature')
const { otherPlayers, overlaps } = require('./senses')
const { feet, walk, within } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {[number, number, number]} Position */

const SMELT_MS = 10_000
const UP = new Vec3(0, 1, 0)

/** @param {Bot} bot @param {string} name */
const idOf = (bot, name) => bot.registry.itemsByName[name].id

/** Open ground nearby if there is any, or else a niche to dig.
 * @param {Bot} bot */
function siteFor (bot) {
  const here = feet(bot)
  const around = [...SIDES, [1, 1], [1, -1], [-1, 1], [-1, -1], ...SIDES.map(([x, z]) => [2 * x, 2 * z])]
  const players = [bot.entity.position, ...otherPlayers(bot)]
  const sites = [0, 1, -1]
    .flatMap(y => around.map(([x, z]) => here.offset(x, y, z)))
    .filter(site => bot.blockAt(site.minus(UP))?.boundingBox === 'block')
    .filter(site => !isRemembered(site) && !players.some(player => overlaps(player, site)))
    .filter(site => !/table|furnace|chest/.test(bot.blockAt(site.minus(UP))?.name ?? ''))
  const site = sites.find(site => bot.blockAt(site)?.name.endsWith('air')) ?? sites.find(site => mayDig(bot, site))
  if (!site) throw new Error('there is no room here')
  return site
}

/** A bed takes two blocks, in the direction that the player faces. This clears them and turns that way.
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
  await turn(bot, Math.atan2(-side[0], -side[1]), signal)
  return parts(side)[0]
}

/** @param {Bot} bot @param {{item: string}} request @param {AbortSignal} signal */
async function place (bot, { item }, signal) {
  await until(() => bot.entity.onGround, 1000, signal)
  const isBed = /(^|_)bed$/.test(item)
  const site = isBed ? await siteForBed(bot, signal) : siteFor(bot)
  await breakBlock(bot, site, signal)
  // A chest does not open under a solid block.
  if (item === 'chest' && mayDig(bot, site.plus(UP))) await breakBlock(bot, site.plus(UP), signal)
  await bot.equip(carried(bot, item), 'hand')
  await placeHeld(bot, site.minus(UP), UP, isBed)
  if (bot.blockAt(site)?.name !== item) throw new Error(`the server did not let it place the ${item}`)
  return site.toArray()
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
async function smelt (bot, { input, times, fuel, at }, signal) {
  const furnace = await bot.openFurnace(await visit(bot, at, 'furnace', signal))
  try {
    await empty(furnace)
    await furnace.putInput(idOf(bot, input), null, times)
    await furnace.putFuel(idOf(bot, fuel[0]), null, fuel[1])
    for (let done = 1; done <= times; done++) {
      const cooked = await until(() => furnace.outputItem()?.count >= done, 2 * SMELT_MS, signal)
      if (!cooked) throw new Error('the furnace stopped')
    }
  } finally {
    await empty(furnace).finally(() => furnace.close())
  }
}

/** Takes back what an unfinished smelt left in a furnace.
 * @param {Bot} bot @param {{at: Position}} request @param {AbortSignal} signal */
async function unload (bot, { at }, signal) {
  const furnace = await bot.openFurnace(await visit(bot, at, 'furnace', signal))
  await empty(furnace).finally(() => furnace.close())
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

module.exports = { craft, place, smelt, store, unload, visit, withdraw }
