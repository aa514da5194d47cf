// Choosing a site, and making its blocks match a blueprint.
'use strict'

const { Vec3 } = require('vec3')
const { isRemembered, keyOf, nameAt } = require('./buildings')
const { REACH, breakBlock, inReach } = require('./hands')
const { isLog, isNatural } = require('./nature')
const { placeAs, propsFor, supportedClick } = require('./placing')
const { fillerOf } = require('./routes')
const { columnsByDistance, otherPlayers, overlaps, surface } = require('./senses')
const { feet, walk } = require('./walking')

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {[number, number, number]} Position */
/** @typedef {import('./placing').Placement} Cell an item of `air` asks for the `block` there to be dug */

const SEARCH_RADIUS = 24
const MOST_CELLS_AT_ONCE = 24
const MOST_FAILURES = 3

/** @param {Bot} bot @param {{at: Position[]}} request
 * @returns {([string, object] | null)[]} each block's name and properties, or null where nothing is loaded */
function blocks (bot, { at }) {
  return at.map(position => bot.blockAt(new Vec3(...position), false))
    .map(block => block && [block.name, block.getProperties()])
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
      // Ice melts by a torch, and some servers let no door stand on it.
      const above = top && nameAt(bot, top) !== 'ice' && nameAt(bot, top.offset(0, 1, 0))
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

/** @param {Bot} bot @param {string} item */
const holds = (bot, item) => bot.inventory.items().some(({ name }) => name === item)

/** @param {Bot} bot @param {Cell} cell @param {AbortSignal} signal */
async function put (bot, cell, signal) {
  if (cell.item === 'air') return breakBlock(bot, cell.at, signal, name => name === cell.block)
  const props = supportedClick(bot, cell) ? [] : propsFor(bot, cell)
  const filler = fillerOf(bot) ?? 'dirt'
  try {
    for (const at of props) await placeAs(bot, { at, item: filler }, signal)
    await placeAs(bot, cell, signal)
  } finally {
    for (const at of props.reverse()) await breakBlock(bot, at, signal, name => name === filler)
  }
}

/** Where to stand for a cell: outside if it can be reached from there, and never on or in what is to be built.
 * @param {Vec3[]} places the cell's, and its props' @param {Vec3} low @param {Vec3} high @param {Set<string>} solid
 * @returns {import('./routes').Destination} */
function standFor (places, low, high, solid) {
  const [at] = places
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
      const reaches = places.every(({ x, y, z }) =>
        Math.hypot(spot.x - x, spot.y + 1.12 - y, spot.z - z) < REACH - 0.25 &&
        !(spot.x === x && spot.z === z && y >= spot.y && y <= spot.y + 1))
      return reaches && (inside !== fromOutside || places.length > 1) && !onWall
    }
  }
}

/** Digs and places some of the cells, walking as little as it can.
 * @param {Bot} bot
 * @param {{cells: (Omit<Cell, 'at'> & {at: Position})[], solid: Position[], box: [Position, Position]}} request
 * @param {AbortSignal} signal
 * @returns {Promise<{done: number, loose: number}>} how many it did, and how many have nothing to rest on */
async function build (bot, request, signal) {
  const [low, high] = request.box.map(corner => new Vec3(...corner))
  const solid = new Set(request.solid.map(String))
  const left = new Set(request.cells.map(cell => ({ ...cell, at: new Vec3(...cell.at) })))
  /** @param {Cell} cell */
  const isOpen = ({ at, item }) =>
    holds(bot, item) && /air$|water$/.test(nameAt(bot, at)) && !otherPlayers(bot).some(other => overlaps(other, at))
  /** @param {Cell} cell */
  const isReady = cell => cell.item === 'air'
    ? nameAt(bot, cell.at) === cell.block
    : isOpen(cell) && supportedClick(bot, cell)
  /** @param {Cell} cell */
  const canBePropped = cell =>
    cell.item !== 'air' && isOpen(cell) && fillerOf(bot) && propsFor(bot, cell).length
  /** @param {Cell} cell */
  const placesOf = cell =>
    cell.item === 'air' || supportedClick(bot, cell) ? [cell.at] : [cell.at, ...propsFor(bot, cell)]
  /** @param {Cell} cell */
  const isHandy = cell =>
    placesOf(cell).every(at => inReach(bot, at) && (cell.item === 'air' || !overlaps(bot.entity.position, at)))
  /** Digging goes from the top down and building from the bottom up.
   * @param {Cell} cell */
  const rank = cell => (isHandy(cell) ? 0 : 1000) + (cell.item === 'air' ? -cell.at.y : cell.at.y) * 2 +
    cell.at.distanceTo(bot.entity.position)
  /** @param {(cell: Cell) => unknown} fits */
  const best = fits => [...left].filter(fits).map(cell => ({ cell, rank: rank(cell) }))
    .sort((a, b) => a.rank - b.rank)[0]?.cell
  const failures = []
  let done = 0
  while (done < MOST_CELLS_AT_ONCE && failures.length < MOST_FAILURES) {
    const cell = best(isReady) ?? best(canBePropped)
    if (!cell) break
    left.delete(cell)
    try {
      if (!isHandy(cell)) await walk(bot, standFor(placesOf(cell), low, high, solid), signal)
      if (!isReady(cell) && !canBePropped(cell)) continue // a teammate was quicker
      await put(bot, cell, signal)
      done++
    } catch (error) {
      signal.throwIfAborted()
      failures.push(error)
    }
  }
  if (done === 0 && failures.length > 0) throw failures.at(-1)
  return { done, loose: [...left].filter(cell => cell.item !== 'air' && !supportedClick(bot, cell)).length }
}

module.exports = { blocks, build, site }
