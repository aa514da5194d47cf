// Players, mobs and dropped items: figures of boxes that glide to where the feed last put them.

import { BoxGeometry, Color, Group, Mesh, MeshLambertMaterial, Vector3 } from './three.module.min.js'
import { colourFor, lookOf } from './looks.js'

const BOX = new BoxGeometry()
const TELEPORT = 12 // a longer step is not glided
const COATS = {
  zombie: '#4f8f46', husk: '#a09468', skeleton: '#d8d8d0', creeper: '#58b850', spider: '#3c3436', enderman: '#201c28',
  cow: '#6a4a34', pig: '#eea4a4', sheep: '#ece8e0', chicken: '#f4f4ec', villager: '#8a6444', slime: '#7cc46c'
}
const materials = new Map()

/** @param {Group} parent @param {string} colour @param {number[]} size @param {number[]} centre */
function box (parent, colour, size, centre) {
  if (!materials.has(colour)) materials.set(colour, new MeshLambertMaterial({ color: new Color(colour) }))
  const mesh = new Mesh(BOX, materials.get(colour))
  mesh.scale.fromArray(size)
  mesh.position.fromArray(centre)
  parent.add(mesh)
  return mesh
}

/** @param {Group} parent @param {number[]} at */
function joint (parent, at) {
  const group = new Group()
  group.position.fromArray(at)
  parent.add(group)
  return group
}

export class Actor {
  figure = new Group()
  label = document.createElement('span')
  limbs = []
  stride = 0
  pace = 0
  yaw = 0
  pitch = 0

  /** @param {{kind: string, name?: string, size: number[]}} state */
  constructor ({ kind, name, size: [width, height] }) {
    this.height = height || 0.25
    const coat = name ? colourFor(name) : COATS[kind] ?? '#b09878'
    if (!name && this.height <= 0.5 && !COATS[kind]) box(this.figure, '#e8d8a8', [0.22, 0.22, 0.22], [0, 0.2, 0])
    else if (name || height > width * 2.2) this.standOnTwoLegs(coat, name ? '#e8b88c' : coat, name ? '#38405c' : coat)
    else this.standOnFourLegs(coat, width, height)
    this.label.textContent = name ?? (this.limbs.length > 0 ? kind.replaceAll('_', ' ') : '')
  }

  /** @param {string} shirt @param {string} skin @param {string} trousers */
  standOnTwoLegs (shirt, skin, trousers) {
    box(this.figure, shirt, [0.5, 0.68, 0.28], [0, 1.02, 0])
    this.head = joint(this.figure, [0, 1.36, 0])
    box(this.head, skin, [0.46, 0.46, 0.46], [0, 0.23, 0])
    box(this.head, trousers, [0.5, 0.16, 0.5], [0, 0.42, 0.01])
    for (const side of [-1, 1]) {
      box(this.head, '#20242c', [0.08, 0.08, 0.02], [side * 0.11, 0.22, -0.235])
      const [leg, arm] = [joint(this.figure, [side * 0.125, 0.68, 0]), joint(this.figure, [side * 0.35, 1.3, 0])]
      box(leg, trousers, [0.23, 0.68, 0.25], [0, -0.34, 0])
      box(arm, shirt, [0.2, 0.36, 0.22], [0, -0.12, 0])
      box(arm, skin, [0.18, 0.3, 0.2], [0, -0.45, 0])
      this.limbs.push([leg, side], [arm, -side])
      this.arm = arm
    }
    this.figure.scale.setScalar(this.height / 1.8)
  }

  /** @param {string} coat @param {number} width @param {number} height */
  standOnFourLegs (coat, width, height) {
    box(this.figure, coat, [width * 0.7, height * 0.45, width * 1.15], [0, height * 0.6, 0])
    this.head = joint(this.figure, [0, height * 0.8, -width * 0.7])
    box(this.head, coat, [width * 0.5, height * 0.36, width * 0.42], [0, 0, 0])
    for (const [across, along] of [[-1, -1], [-1, 1], [1, -1], [1, 1]]) {
      const leg = joint(this.figure, [across * width * 0.22, height * 0.4, along * width * 0.4])
      box(leg, coat, [width * 0.22, height * 0.4, width * 0.22], [0, -height * 0.2, 0])
      this.limbs.push([leg, across * along])
    }
  }

  /** @param {{at: number[], holds?: string, digs?: number[]}} state */
  update (state) {
    if (this.arm && state.holds !== this.state?.holds) {
      this.held?.removeFromParent()
      this.held = state.holds ? box(this.arm, lookOf(state.holds).css, [0.1, 0.14, 0.55], [0, -0.55, -0.28]) : null
    }
    this.target = new Vector3().fromArray(state.at)
    if (!this.state || this.target.distanceTo(this.figure.position) > TELEPORT) {
      this.figure.position.copy(this.target)
      ;[this.yaw, this.pitch] = state.at.slice(3)
    }
    this.state = state
  }

  /** @param {number} elapsed seconds since the last frame @param {number} seconds */
  animate (elapsed, seconds) {
    const share = 1 - Math.exp(-elapsed * 7)
    const [yaw, pitch] = this.state.at.slice(3)
    const step = this.figure.position.distanceTo(this.target) * share
    this.figure.position.lerp(this.target, share)
    this.yaw += turnBetween(this.yaw, yaw) * share
    this.pitch += (pitch - this.pitch) * share
    this.figure.rotation.y = this.yaw
    if (this.head) this.head.rotation.x = this.pitch * 0.7
    this.stride += step * 2.4
    this.pace += (Math.min(1, step / elapsed / 3) - this.pace) * share
    for (const [limb, phase] of this.limbs) limb.rotation.x = Math.sin(this.stride) * phase * this.pace * 0.8
    if (this.state.digs) this.arm.rotation.x = 1.3 + Math.sin(seconds * 16) * 0.6
  }
}

/** The shortest turn from one heading to another, in radians.
 * @param {number} from @param {number} to */
export function turnBetween (from, to) {
  return Math.atan2(Math.sin(to - from), Math.cos(to - from))
}
