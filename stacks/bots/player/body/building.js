// Choosing a site, and making its blocks match a blueprint.
'use strict'

const { Vec3 } = require('vec3')
const { isRemembered, keyOf, nameAt } = require('./buildings')
const { REACH, breakBlock, carried, inReach, placeHeld, turn } = require('./hands')
const { isLog, isNatural } = require('./nature')
const { columnsByDistance, otherPlayers, overlaps, surface } = require('./senses')
const { feet, walk } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {[number, number, number]} Position */
/** @typedef {{at: Vec3, item: string}} Cell an item of `air` asks for the block to be dug */

const SEARCH_RADIUS = 24
const MOST_CELLS_AT_ONCE = 24
const MOST_FAILURES = 3
const FACES = [[0, 1, 0], [1, 0, 0], [-1, 0, 0], [0, 0, 1], [0, 0, -1], [0, -1, 0]].map(face => new Vec3(...face))
const HINGED = /_door$|fence_gate$/

/** @param {Bot} bot @param {{at: Position[]}} request @returns {(string | null)[]} null where nothing is loaded */
function blocks (bot, { at }) {
  return at.map(position => bot.blockAt(new Vec3(...position), false)?.name ?? null)
}

/** The north-west corner of the flattest dry, unbuilt ground nearby, with room to walk round it.
 * `hollows` are the blocks to fill in beneath it.
 * @param {Bot} bot @param {{width: number, depth: number}} request */
function site (bot, { width, depth }) {
  const here = feet(bot)
  const columns = new Map()
  /** @param {number} x @param {number} z */
  function columnAt (x, z) {
    if (!columns.has(`${x},${z}`)) {
      const ground = surface(bot, x, z)
      const top = ground?.dry && new Vec3(x, ground.y, z)
      const above = top && nameAt(bot, top.offset(0, 1, 0))
      const free = above && (above.endsWith('air') || isNatural(above)) && !isRemembered(top)
      columns.set(`${x},${z}`, free && { y: top.y, natural: isNatural(nameAt(bot, top)), tree: isLog(above) })
    }
    return columns.get(`${x},${z}`)
  }
  /** @param {number} west @param {number} north @param {number} level @param {number} limit */
  function work (west, north, level, limit) {
    let total = 0
    for (let x = west - 1; x <= west + width; x++) {
      for (let z = north - 1; z <= north + depth && total < limit; z++) {
        const column = columnAt(x, z)
        const rise = column ? Math.abs(column.y - level) : Infinity
        if (rise > 2 || (rise > 0 && !column.natural)) return Infinity
        total += rise ** 2 + (column.tree ? 10 : 0) + (column.natural ? 0 : 1)
      }
    }
    return total
  }
  let best = { cost: Infinity, corner: here }
  for (const [dx, dz, distance] of columnsByDistance(SEARCH_RADIUS)) {
    const [x, z] = [here.x + dx - (width >> 1), here.z + dz + 2]
    const level = columnAt(x + (width >> 1), z + (depth >> 1))?.y
    if (level === undefined) continue
    const cost = distance / 2 + Math.abs(level + 1 - here.y) + work(x, z, level, best.cost)
    if (cost < best.cost) best = { cost, corner: new Vec3(x, level + 1, z) }
  }
  if (best.cost === Infinity) throw new Error('there is no flat, free ground nearby')
  const { corner } = best
  const hollows = []
  for (let x = corner.x; x < corner.x + width; x++) {
    for (let z = corner.z; z < corner.z + depth; z++) {
      for (let y = columnAt(x, z).y + 1; y < corner.y; y++) hollows.push([x, y, z])
    }
  }
  return { corner: corner.toArray(), hollows }
}

/** The face of a neighbouring block that a block at `at` can be placed against.
 * @param {Bot} bot @param {Vec3} at */
function supportingFace (bot, at) {
  return FACES.find(face => {
    const block = bot.blockAt(at.minus(face), false)
    return block?.boundingBox === 'block' && !HINGED.test(block.name)
  })
}

/** @param {Bot} bot @param {Cell} cell @param {AbortSignal} signal */
async function put (bot, { at, item }, signal) {
  if (item === 'air') return breakBlock(bot, at, signal, name => isNatural(name) || name.startsWith('cobble'))
  const face = supportingFace(bot, at)
  if (!face) throw new Error(`the ${item} has nothing to rest on`)
  await bot.equip(carried(bot, item), 'hand')
  // A door faces the way that the player does, and must lie in line with its wall.
  const yaw = nameAt(bot, at.offset(1, 0, 0)).endsWith('air') ? Math.PI / 2 : Math.PI
  if (HINGED.test(item)) await turn(bot, yaw, signal)
  await placeHeld(bot, at.minus(face), face, HINGED.test(item))
}

/** Where to stand for a cell: outside if it can be reached from there, and never on or in what is to be built.
 * @param {Cell} cell @param {Vec3} low @param {Vec3} high @param {Set<string>} solid
 * @returns {import('./routes').Destination} */
function standFor ({ at }, low, high, solid) {
  const inset = Math.min(at.x - low.x, high.x - at.x, at.z - low.z, high.z - at.z)
  const fromOutside = Math.hypot(inset + 1, at.y - low.y - 1.12) < REACH - 0.3
  const level = Math.max(low.y, at.y - 4)
  const sides = [[low.x - 1, at.z], [high.x + 1, at.z], [at.x, low.z - 1], [at.x, high.z + 1]]
  const [x, z] = fromOutside
    ? sides.sort((a, b) => Math.hypot(a[0] - at.x, a[1] - at.z) - Math.hypot(b[0] - at.x, b[1] - at.z))[0]
    : [(low.x + high.x) >> 1, (low.z + high.z) >> 1].map((mid, axis) => inset > 0 ? [at.x, at.z][axis] : mid)
  return {
    near: { x, y: level, z },
    arrived: spot => {
      const inside = spot.x >= low.x && spot.x <= high.x && spot.z >= low.z && spot.z <= high.z
      const onWall = solid.has(keyOf(spot)) || (spot.y > low.y && solid.has(keyOf({ ...spot, y: spot.y - 1 })))
      const reaches = Math.hypot(spot.x - at.x, spot.y + 1.12 - at.y, spot.z - at.z) < REACH - 0.25
      return reaches && inside !== fromOutside && !onWall
    }
  }
}

/** Digs and places some of the cells, walking as little as it can. Returns how many.
 * @param {Bot} bot @param {{cells: [...Position, string][], solid: Position[], box: [Position, Position]}} request
 * @param {AbortSignal} signal */
async function build (bot, request, signal) {
  const [low, high] = request.box.map(corner => new Vec3(...corner))
  const solid = new Set(request.solid.map(String))
  const left = new Set(request.cells.map(([x, y, z, item]) => ({ at: new Vec3(x, y, z), item })))
  /** @param {Cell} cell */
  const isReady = ({ at, item }) => item === 'air'
    ? !nameAt(bot, at).endsWith('air')
    : bot.inventory.count(bot.registry.itemsByName[item].id, null) > 0 && supportingFace(bot, at) &&
      /air$|water$/.test(nameAt(bot, at)) && !otherPlayers(bot).some(other => overlaps(other, at))
  /** @param {Cell} cell */
  const isHandy = ({ at, item }) => inReach(bot, at) && (item === 'air' || !overlaps(bot.entity.position, at))
  /** Digging goes from the top down and building from the bottom up.
   * @param {Cell} cell */
  const rank = cell => (isHandy(cell) ? 0 : 1000) + (cell.item === 'air' ? -cell.at.y : cell.at.y) * 2 +
    cell.at.distanceTo(bot.entity.position)
  let [done, failures] = [0, 0]
  while (done < MOST_CELLS_AT_ONCE) {
    const [cell] = [...left].filter(isReady).sort((a, b) => rank(a) - rank(b))
    if (!cell) break
    left.delete(cell)
    try {
      if (!isHandy(cell)) await walk(bot, standFor(cell, low, high, solid), signal)
      if (!isReady(cell)) continue // a teammate was quicker
      await put(bot, cell, signal)
      done++
    } catch (error) {
      signal.throwIfAborted()
      if (++failures < MOST_FAILURES) continue
      if (done === 0) throw error
      break
    }
  }
  return done
}

module.exports = { blocks, build, site }
