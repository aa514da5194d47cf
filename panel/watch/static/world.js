// The blocks in view, and how much of the sky each place sees. Not every server sends light, so it is worked out here.

import { blockOf } from './looks.js'

const NONE = -9999
const DAYLIGHT_REACH = 4

/** @param {number} x @param {number} z */
const columnKey = (x, z) => x * 4_194_304 + z

export class World {
  /** @type {Map<number, {sections: Map<number, object>, roofs: Int16Array, leaves: Int16Array}>} */
  columns = new Map()

  /** @param {number[]} place in sections @param {{palette: any[], cells: Uint8Array} | null} data */
  set ([x, y, z], data) {
    const column = this.columns.get(columnKey(x, z)) ?? { sections: new Map() }
    this.columns.set(columnKey(x, z), column)
    column.roofs = null
    if (!data) {
      column.sections.delete(y)
      if (column.sections.size === 0) this.columns.delete(columnKey(x, z))
      return
    }
    const palette = data.palette.map(blockOf)
    const lights = []
    data.cells.forEach((kind, index) => {
      if (palette[kind]?.glows) lights.push([x * 16 + (index & 15), y * 16 + (index >> 8), z * 16 + (index >> 4 & 15)])
    })
    column.sections.set(y, { palette, cells: data.cells, lights })
  }

  /** @param {number} x @param {number} y @param {number} z in sections */
  section (x, y, z) {
    return this.columns.get(columnKey(x, z))?.sections.get(y)
  }

  /** null for air, and undefined beyond the edge of what has been sent.
   * @param {number} x @param {number} y @param {number} z */
  blockAt (x, y, z) {
    const section = this.section(x >> 4, y >> 4, z >> 4)
    if (section) return section.palette[section.cells[(y & 15) << 8 | (z & 15) << 4 | x & 15]]
    return this.column(x, z)?.lowest < y >> 4 ? null : undefined
  }

  /** The chunk at a block's place, with the heights of its roofs and of its leaves.
   * @param {number} x @param {number} z */
  column (x, z) {
    const column = this.columns.get(columnKey(x >> 4, z >> 4))
    if (column && !column.roofs) {
      column.roofs = new Int16Array(256).fill(NONE)
      column.leaves = new Int16Array(256).fill(NONE)
      column.lowest = Math.min(...column.sections.keys())
      for (const [y, { palette, cells }] of column.sections) {
        for (let index = 0; index < 4096; index++) {
          const block = palette[cells[index]]
          const heights = block?.opaque && (block.foliage ? column.leaves : column.roofs)
          if (heights) heights[index & 255] = Math.max(heights[index & 255], y * 16 + (index >> 8))
        }
      }
    }
    return column
  }

  /** @param {number} x @param {number} z */
  roofAt (x, z) {
    return this.column(x, z)?.roofs[(z & 15) << 4 | x & 15] ?? -NONE
  }

  /** From 0 deep in a cave to 1 in the open.
   * @param {number} x @param {number} y @param {number} z */
  daylightAt (x, y, z) {
    if (this.roofAt(x, z) < y) return this.column(x, z).leaves[(z & 15) << 4 | x & 15] > y ? 0.7 : 1
    let light = 0
    for (const [dx, dz] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
      for (let step = 1; step <= DAYLIGHT_REACH && !this.blockAt(x + dx * step, y, z + dz * step)?.opaque; step++) {
        if (this.roofAt(x + dx * step, z + dz * step) < y) light = Math.max(light, 0.85 - step * 0.15)
      }
    }
    return light
  }

  /** Whether a camera behind someone who stands here would see only rock or a roof.
   * @param {number} x @param {number} y @param {number} z */
  isEnclosed (x, y, z) {
    const high = (dx, dz) => this.column(x + dx, z + dz) && this.roofAt(x + dx, z + dz) > y + 1
    return Boolean(high(0, 0) || (high(2, 0) && high(-2, 0) && high(0, 2) && high(0, -2)))
  }

  /** @param {{x: number, y: number, z: number}} place @param {number} count */
  lightsNear ({ x, y, z }, count) {
    const away = light => Math.hypot(light[0] - x, light[1] - y, light[2] - z)
    const all = [...this.columns.values()].flatMap(({ sections }) => [...sections.values()].flatMap(one => one.lights))
    // Of a lava lake or a row of lamps, one light in each 4x4x4 blocks is enough.
    const spread = new Map(all.map(light => [String(light.map(part => part >> 2)), light]))
    return [...spread.values()].sort((a, b) => away(a) - away(b)).slice(0, count)
  }
}
