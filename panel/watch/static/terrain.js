// Keeps a mesh for each section in view, and makes again those that a change touches, nearest first.

import { Group, Mesh } from './three.module.min.js'
import { clear, opaque } from './materials.js'
import { mesh } from './mesher.js'
import { World } from './world.js'

export class Terrain {
  world = new World()
  group = new Group()
  cut = Infinity
  /** @type {Map<string, {place: number[], meshes: Mesh[], stale: boolean}>} */
  sections = new Map()

  /** @param {number[]} place @param {{palette: any[], cells: Uint8Array} | null} data */
  set (place, data) {
    this.world.set(place, data)
    if (!this.sections.has(String(place))) this.sections.set(String(place), { place, meshes: [] })
    // The faces next door change with it, and so does the daylight below it.
    for (const section of this.sections.values()) {
      const [dx, dy, dz] = section.place.map((part, axis) => part - place[axis])
      if (Math.abs(dx) + Math.abs(dz) <= 1 && (dx || dz ? dy === 0 : dy <= 1)) section.stale = true
    }
  }

  clear () {
    for (const { meshes } of this.sections.values()) discard(meshes)
    this.sections.clear()
    this.world = new World()
  }

  /** @param {number} cut the height above which nothing is drawn */
  cutAt (cut) {
    if (cut === this.cut) return
    const levels = [this.cut, cut].filter(Number.isFinite).map(height => height >> 4)
    this.cut = cut
    for (const section of this.sections.values()) {
      section.stale ||= levels.includes(section.place[1])
      for (const one of section.meshes) one.visible = section.place[1] * 16 <= cut
    }
  }

  /** @param {{x: number, y: number, z: number}} focus @param {number} milliseconds how long it may work */
  catchUp (focus, milliseconds) {
    const deadline = performance.now() + milliseconds
    const away = ({ place: [x, y, z] }) => Math.hypot(x * 16 + 8 - focus.x, y * 16 + 8 - focus.y, z * 16 + 8 - focus.z)
    const due = [...this.sections.values()].filter(({ stale, place }) => stale && place[1] * 16 <= this.cut)
    for (const section of due.sort((a, b) => away(a) - away(b))) {
      if (performance.now() > deadline) return
      discard(section.meshes)
      section.stale = false
      if (!this.world.section(...section.place)) {
        this.sections.delete(String(section.place))
        continue
      }
      section.meshes = mesh(this.world, section.place, this.cut)
        .flatMap((geometry, index) => geometry ? [new Mesh(geometry, [opaque, clear][index])] : [])
      for (const one of section.meshes) {
        one.position.fromArray(section.place).multiplyScalar(16)
        this.group.add(one)
      }
    }
  }
}

/** @param {Mesh[]} meshes */
function discard (meshes) {
  for (const one of meshes) one.removeFromParent().geometry.dispose()
}
