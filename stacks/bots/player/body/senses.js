// What the body can tell: its own state, and the creatures and the lie of the land nearby.
'use strict'

const { Vec3 } = require('vec3')
const { isRemembered, nameAt } = require('./buildings')
const { LIQUID, SIDES, inNether, isLeaves, isLog } = require('./nature')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {import('prismarine-entity').Entity} Entity */

const ANIMALS = ['cow', 'pig', 'sheep', 'chicken', 'rabbit']
const SIGHT = 32
// Beyond SIGHT, only the nearest animal of each sort is told.
const SIGHT_OF = { player: Infinity, hostile: SIGHT, animal: 80 }
const MOST_CREATURES = 24
const [HIGHEST_HILL, NETHER_ROOF] = [130, 122]
const TORCH_RANGE = 6
const WORN_SLOTS = [5, 6, 7, 8, 45] // armour, and the off hand
// These leave a player alone unless provoked.
const NEUTRAL = new Set(['enderman', 'zombified_piglin', 'zombie_pigman', 'pigzombie', 'piglin'])
// Some versions' data does not mark these as hostile.
const UNMARKED = new Set(['slime', 'magma_cube', 'phantom', 'ghast', 'hoglin'])
const COLOURS = ['white', 'orange', 'magenta', 'light_blue', 'yellow', 'lime', 'pink', 'gray', 'light_gray', 'cyan',
  'purple', 'blue', 'brown', 'green', 'red', 'black']
const PEN_RADIUS = 16
const SHORN = 0x10
// Where an animal's metadata has its youth, from each version on, until the data names the keys itself.
const YOUTH_INDEX = [['1.17', 16], ['1.15', 15], ['1.14', 14], ['1.10', 12]]

/** A killed mob stays in the world while it falls over.
 * @type {WeakSet<Entity>} */
const dead = new WeakSet()
/** The ids and names of what it has killed, the latest last.
 * @type {[number, string][]} */
const slain = []

/** @param {Entity} entity @returns {'player' | 'hostile' | 'animal' | null} */
function creatureKind (entity) {
  const name = entity.name?.toLowerCase() ?? ''
  if (entity.type === 'player' || entity.username) return 'player'
  if (dead.has(entity) || !entity.isValid) return null
  if (NEUTRAL.has(name)) return null
  if (entity.type === 'hostile' || entity.kind === 'Hostile mobs' || UNMARKED.has(name)) return 'hostile'
  return ANIMALS.includes(name) ? 'animal' : null
}

/** Where the feet of the other creatures of one kind are.
 * @param {Bot} bot @param {'player' | 'hostile'} kind */
function positionsOf (bot, kind) {
  return Object.values(bot.entities)
    .filter(entity => entity !== bot.entity && creatureKind(entity) === kind)
    .map(({ position }) => position)
}

/** @param {Bot} bot */
const otherPlayers = bot => positionsOf(bot, 'player')

/** Whether a player whose feet are at `feet` is in the way of a block at `site`.
 * @param {Vec3} feet @param {Vec3} site */
function overlaps (feet, site) {
  const across = Math.max(Math.abs(feet.x - site.x - 0.5), Math.abs(feet.z - site.z - 0.5))
  return across < 0.82 && Math.abs(feet.y + 0.4 - site.y) < 1.4
}

/** @param {Bot} bot @param {Vec3} position */
function isSolid (bot, position) {
  return bot.registry.blocksByName[nameAt(bot, position)]?.boundingBox === 'block'
}

/** @param {Bot} bot @param {Entity} entity */
function canSee (bot, entity) {
  const eyes = bot.entity.position.offset(0, 1.62, 0)
  const line = entity.position.offset(0, (entity.height || 1) * 0.8, 0).minus(eyes)
  const hit = bot.world.raycast(eyes, line.unit(), line.norm())
  return !hit || hit.intersect.distanceTo(eyes) >= line.norm()
}

/** @param {Bot} bot @param {Vec3} here */
function isTorchNear (bot, here) {
  return columnsByDistance(TORCH_RANGE).some(([x, z]) => {
    const blockAt = column(bot, here.x + x, here.z + z)
    return [0, 1, -1, 2, -2, 3, -3, 4, -4].some(y => blockAt?.(here.y + y)?.name.endsWith('torch'))
  })
}

/** What matters to staying alive. Light is judged by torches, since mineflayer's light levels go stale.
 * @param {Bot} bot */
function surroundings (bot) {
  const here = bot.entity.position.offset(0, 0.2, 0).floored()
  const head = bot.blockAt(bot.entity.position.offset(0, 1.62, 0), false)
  const depth = inNether(bot) ? 0 : (surface(bot, here.x, here.z)?.y ?? -Infinity) - here.y
  const walls = [here.offset(0, 2, 0), ...SIDES.flatMap(([x, z]) => [here.offset(x, 0, z), here.offset(x, 1, z)])]
  const { dimension, difficulty, serverBrand } = bot.game
  return {
    dimension,
    time: bot.time.doDaylightCycle && dimension === 'overworld' ? bot.time.timeOfDay : null,
    peaceful: difficulty === 'peaceful',
    mobs_spawn: serverBrand !== 'craftdeck-sandbox',
    burning: [here, here.offset(0, 1, 0)].some(at => /lava|^(soul_)?fire$/.test(nameAt(bot, at))),
    buried: head?.boundingBox === 'block' && !head.transparent && String(head.shapes) === '0,0,0,1,1,1',
    sheltered: walls.every(at => isSolid(bot, at)),
    covered: depth >= 2,
    dark: depth > 3 && !isRemembered(here) && !isTorchNear(bot, here)
  }
}

/** @param {Vec3} position */
const rounded = position => position.toArray().map(value => Math.round(value * 10) / 10)

/** @param {Bot} bot @param {Entity} animal @returns {{young: boolean, penned: boolean, wool?: string}} */
function looksOf (bot, { name = '', metadata, position }) {
  const penned = SIDES.every(([x, z]) => Array.from({ length: PEN_RADIUS })
    .some((_, far) => /fence|_wall$/.test(nameAt(bot, position.offset(x * far, 0.1, z * far).floored()))))
  const keys = /** @type {any} */ (bot.registry.entitiesByName[name])?.metadataKeys
  const youth = keys?.indexOf('baby') ?? YOUTH_INDEX.find(([since]) => bot.registry.version['>='](since))?.[1] ?? -2
  const [young, coat] = [Boolean(metadata[youth]), Number(metadata[keys?.indexOf('wool') ?? youth + 1] ?? 0)]
  return { young, penned, wool: name === 'sheep' && !young && !(coat & SHORN) ? COLOURS[coat & 15] : undefined }
}

/** @param {Bot} bot */
function creatures (bot) {
  const sorts = new Set()
  /** @param {{name: string, young?: boolean, penned?: boolean, wool?: string}} animal */
  const isFirstOfItsSort = ({ name, young, penned, wool }) =>
    sorts.size < sorts.add(String([name, young || penned, wool])).size
  return Object.values(bot.entities)
    .filter(entity => entity !== bot.entity && creatureKind(entity))
    .filter(entity => entity.position.distanceTo(bot.entity.position) < SIGHT_OF[creatureKind(entity)])
    .map(entity => ({
      id: entity.id,
      kind: creatureKind(entity),
      name: entity.username ?? entity.name?.toLowerCase(),
      position: rounded(entity.position),
      distance: entity.position.distanceTo(bot.entity.position),
      visible: creatureKind(entity) !== 'hostile' || canSee(bot, entity),
      ...creatureKind(entity) === 'animal' && looksOf(bot, entity)
    }))
    .sort((a, b) => a.distance - b.distance)
    .filter((creature, index) => (creature.kind === 'animal' && isFirstOfItsSort(creature)) ||
      creature.kind === 'player' || (index < MOST_CREATURES && creature.distance < SIGHT))
}

/** @param {Bot} bot */
function senses (bot) {
  /** @type {Record<string, number>} */
  const inventory = {}
  const { slots } = bot.inventory
  for (const { name, count } of bot.inventory.items()) {
    if (name !== 'air' && name in bot.registry.itemsByName) inventory[name] = (inventory[name] ?? 0) + count
  }
  /** @param {number} height */
  const liquidAt = height => LIQUID.test(bot.blockAt(bot.entity.position.offset(0, height, 0), false)?.name ?? '')
  return {
    position: rounded(bot.entity.position),
    yaw: bot.entity.yaw,
    health: bot.health,
    food: bot.food,
    inventory,
    free_slots: bot.inventory.emptySlotCount(),
    swimming: liquidAt(0),
    submerged: liquidAt(1.6),
    creatures: creatures(bot),
    level: bot.experience.level ?? 0,
    slain: Object.fromEntries(slain),
    in_hand: bot.heldItem?.name ?? null,
    worn: WORN_SLOTS.flatMap(slot => slots[slot]?.name ?? []),
    gear: Object.fromEntries(slots.filter(item => item?.maxDurability).map(item => [item.slot, item.name])),
    ...surroundings(bot)
  }
}

/** Reads one column of the world without making Block objects, which are too slow for a scan.
 * @param {Bot} bot @param {number} x @param {number} z
 * @returns {((y: number) => import('minecraft-data').Block | undefined) | null} null where nothing is loaded */
function column (bot, x, z) {
  const chunk = bot.world.getColumn(x >> 4, z >> 4)
  if (!chunk) return null
  const { minY = 0, height = 256 } = /** @type {any} */ (bot.game)
  const blocks = bot.registry.blocksByStateId
  const inChunk = new Vec3(x & 15, 0, z & 15)
  return y => {
    inChunk.y = y
    return y < minY || y >= minY + height ? undefined : blocks[chunk.getBlockStateId(inChunk)]
  }
}

/** @type {Map<number, number[][]>} */
const discs = new Map()

/** Nearest first, so that a scan soon has a good candidate and can pass over the rest cheaply.
 * @param {number} radius */
function columnsByDistance (radius) {
  if (discs.has(radius)) return discs.get(radius)
  const columns = []
  for (let x = -radius; x <= radius; x++) {
    for (let z = -radius; z <= radius; z++) columns.push([x, z, Math.hypot(x, z)])
  }
  discs.set(radius, columns.filter(([, , across]) => across <= radius).sort((a, b) => a[2] - b[2]))
  return discs.get(radius)
}

/** The highest ground or liquid of a column, looking through trees. In the Nether, the floor near the bot's level.
 * @param {Bot} bot @param {number} x @param {number} z */
function surface (bot, x, z) {
  const blockAt = column(bot, x, z)
  const level = Math.floor(bot.entity.position.y)
  let y = Math.max(level + 40, HIGHEST_HILL)
  if (inNether(bot)) {
    y = Math.min(level + 8, NETHER_ROOF)
    while (y > level - 24 && blockAt?.(y)?.boundingBox === 'block') y--
  }
  for (; blockAt && y > level - 64; y--) {
    const block = blockAt(y)
    if (!block || block.name.endsWith('air') || isLeaves(block.name) || isLog(block.name)) continue
    if (LIQUID.test(block.name)) return { y, dry: false }
    if (block.boundingBox === 'block') return { y, dry: true }
  }
  return null
}

module.exports = {
  column, columnsByDistance, creatureKind, dead, isSolid, otherPlayers, overlaps, positionsOf, senses, slain, surface
}
