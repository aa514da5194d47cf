// Turns a section's blocks into the faces that can be seen, with daylight and corner shadows at each vertex.

import { BufferAttribute, BufferGeometry } from './three.module.min.js'

const SIDE = 18 // a section, and one block around it
const STRIDES = [1, SIDE * SIDE, SIDE]
const CORNERS = [[0, 0], [1, 0], [1, 1], [0, 1]]
const CORNER_SHADOW = [1, 0.78, 0.64, 0.5]
const BEYOND = { opaque: true, beyond: true }
const LIQUID_LEVEL = 0.88

class Faces {
  positions = []
  colours = []
  surfaces = [] // daylight, corner shadow, texture, and direction
  indices = []

  /** @param {number[][]} corners @param {number[][]} surfaces @param {number[]} colour @param {boolean} reversed */
  add (corners, surfaces, colour, reversed) {
    const first = this.positions.length / 3
    corners.forEach((corner, index) => {
      this.positions.push(...corner)
      this.colours.push(...colour)
      this.surfaces.push(...surfaces[index])
    })
    // Split along the lighter diagonal, or a corner's shadow would show as a stripe.
    const turn = surfaces[0][1] + surfaces[2][1] < surfaces[1][1] + surfaces[3][1] ? 1 : 0
    const order = reversed ? [0, 2, 1, 0, 3, 2] : [0, 1, 2, 0, 2, 3]
    for (const corner of order) this.indices.push(first + (corner + turn) % 4)
  }

  geometry () {
    if (this.indices.length === 0) return null
    return new BufferGeometry()
      .setIndex(this.indices)
      .setAttribute('position', new BufferAttribute(new Float32Array(this.positions), 3))
      .setAttribute('tint', new BufferAttribute(new Uint8Array(this.colours), 3, true))
      .setAttribute('surface', new BufferAttribute(new Float32Array(this.surfaces), 4))
  }
}

/** @param {number} cell */
const placeOf = cell => [cell % SIDE - 1, Math.floor(cell / SIDE / SIDE) - 1, Math.floor(cell / SIDE) % SIDE - 1]

/** @param {import('./world.js').World} world @param {number[]} place in sections
 * @param {number} cut blocks above this height are left out
 * @returns {(BufferGeometry | null)[]} what is opaque, and what is clear */
export function mesh (world, place, cut) {
  const [ox, oy, oz] = place.map(part => part * 16)
  const blocks = Array.from({ length: SIDE ** 3 }, (_, cell) => {
    const [x, y, z] = placeOf(cell)
    const block = oy + y > cut ? null : world.blockAt(ox + x, oy + y, oz + z)
    return block === undefined ? BEYOND : block
  })
  const daylights = []
  const daylight = cell => {
    const [x, y, z] = placeOf(cell)
    return (daylights[cell] ??= world.daylightAt(ox + x, oy + y, oz + z))
  }
  const [opaque, clear] = [new Faces(), new Faces()]

  blocks.forEach((block, cell) => {
    if (!block) return
    if (block.opaque && STRIDES.every(step => blocks[cell + step]?.opaque && blocks[cell - step]?.opaque)) return
    const at = placeOf(cell)
    if (at.some(part => part < 0 || part > 15)) return
    const isSurface = block.liquid && !blocks[cell + STRIDES[1]]?.liquid
    for (const box of isSurface ? [[0, 0, 0, 1, LIQUID_LEVEL, 1]] : block.boxes) {
      for (let direction = 0; direction < 6; direction++) {
        const [axis, high] = [direction % 3, direction >= 3]
        const [u, v] = [(axis + 1) % 3, (axis + 2) % 3]
        const flush = box[direction] === Number(high)
        const front = flush ? cell + (high ? 1 : -1) * STRIDES[axis] : cell
        const neighbour = blocks[front]
        if (flush && (neighbour?.opaque || (neighbour && block.clear && neighbour.clear))) continue
        const corners = CORNERS.map(([du, dv]) => {
          const corner = [...at]
          corner[axis] += box[direction]
          corner[u] += box[u + du * 3]
          corner[v] += box[v + dv * 3]
          return corner
        })
        const surfaces = CORNERS.map(([du, dv]) => {
          const [a, b] = [(du ? 1 : -1) * STRIDES[u], (dv ? 1 : -1) * STRIDES[v]]
          const around = block.opaque ? [front, front + a, front + b, front + a + b] : [front]
          const open = around.filter(other => other === front || !blocks[other]?.opaque)
          const shadows = around.filter(other => other !== front && blocks[other]?.opaque && !blocks[other].beyond)
          const light = open.reduce((sum, other) => sum + daylight(other), 0) / open.length
          // A face that only the cut lays open is dimmed, so that the rooms and tunnels stand out.
          const isCut = direction === 4 && oy + at[1] === cut && world.blockAt(ox + at[0], cut + 1, oz + at[2])?.opaque
          return [isCut ? 0.75 : light, isCut ? 0.5 : CORNER_SHADOW[shadows.length], block.texture, direction]
        })
        ;(block.clear ? clear : opaque).add(corners, surfaces, block.colour, !high)
      }
    }
  })
  return [opaque.geometry(), clear.geometry()]
}
