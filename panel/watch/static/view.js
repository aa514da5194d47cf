// The live 3D view: the camera, the time of day, and what the feed says is in sight.

import * as THREE from './three.module.min.js'
import { Actor, turnBetween } from './actors.js'
import { onGestures } from './gestures.js'
import { LIGHTS, sky, uniforms } from './materials.js'
import { Terrain } from './terrain.js'

// With no graphics card the CPU draws, and a smooth picture would take all of it.
const probe = document.createElement('canvas').getContext('webgl2')
const drawer = probe?.getParameter(probe.getExtension('WEBGL_debug_renderer_info')?.UNMASKED_RENDERER_WEBGL)
const HAS_GPU = !/SwiftShader|llvmpipe|Basic Render/.test(drawer)
const FRAME_MS = HAS_GPU ? 30 : 250
const NAMED_WITHIN = 32
const { clamp, smoothstep } = THREE.MathUtils

THREE.ColorManagement.enabled = false
const colours = (...names) => names.map(name => new THREE.Color(name))
// Each is the daylight, the horizon and the zenith.
const DAY = colours('#fffdf4', '#c9e2f7', '#5a9cea')
const DUSK = colours('#f0b898', '#f6ac78', '#5868a8')
const NIGHT = colours('#4a5a8c', '#1c2848', '#070c20')
const UNDERGROUND = colours('#000000', '#0b0c10', '#000000')

export class View {
  terrain = new Terrain()
  scene = new THREE.Scene()
  camera = new THREE.PerspectiveCamera(60, 1, 0.1, 300)
  ambient = new THREE.HemisphereLight('#ffffff', '#808080')
  orbit = { turn: 0.5, tilt: 0.42, distance: 10, heading: 0, lift: 0 }
  throughEyes = false
  time = 6000
  /** @type {Map<string, Actor>} */
  actors = new Map()

  /** Throws where there is no WebGL.
   * @param {HTMLCanvasElement} canvas @param {HTMLElement} labels */
  constructor (canvas, labels) {
    const antialias = HAS_GPU && devicePixelRatio < 2
    this.renderer = new THREE.WebGLRenderer({ canvas, antialias, preserveDrawingBuffer: true })
    this.renderer.outputColorSpace = THREE.LinearSRGBColorSpace
    this.labels = labels
    const dome = new THREE.Mesh(new THREE.BoxGeometry(), sky)
    Object.assign(dome, { frustumCulled: false, renderOrder: 1 })
    const side = new THREE.DirectionalLight('#ffffff', 0.7)
    side.position.set(1, 2, 3)
    this.scene.add(dome, side, this.ambient, this.terrain.group)
    onGestures(canvas, (dx, dy) => {
      this.orbit.turn -= dx / 180
      this.orbit.tilt = clamp(this.orbit.tilt + dy / 240, -0.1, 1.45)
    }, factor => (this.orbit.distance = clamp(this.orbit.distance / factor, 3, 48)))
    let last = 0
    this.renderer.setAnimationLoop(now => {
      if (now - last < FRAME_MS || canvas.hidden || !canvas.clientWidth || !this.actors.has('self')) return
      this.draw((now - last) / 1000, now / 1000)
      last = now
    })
  }

  /** @param {Record<string, any>} patch */
  apply (patch) {
    if (patch.reset) {
      this.terrain.clear()
      for (const key of this.actors.keys()) this.setActor(key, null)
    }
    for (const [key, value] of Object.entries(patch)) {
      const [kind, ...place] = key.split(' ')
      if (kind === 'section') this.terrain.set(place.map(Number), value)
      if (kind === 'self' || kind === 'entity') this.setActor(key, value)
    }
    this.time = patch.time ?? this.time
    this.lampsAreStale ||= Object.keys(patch).length > 0
  }

  /** @param {string} key @param {object | null} state */
  setActor (key, state) {
    const actor = this.actors.get(key) ?? (state && new Actor(state))
    if (!state) {
      actor?.figure.removeFromParent()
      actor?.label.remove()
      this.actors.delete(key)
      return
    }
    if (!this.actors.has(key)) {
      this.actors.set(key, actor)
      this.scene.add(actor.figure)
      this.labels.append(actor.label)
    }
    actor.update(state)
  }

  /** @param {number} elapsed @param {number} seconds */
  draw (elapsed, seconds) {
    const self = this.actors.get('self')
    for (const actor of this.actors.values()) actor.animate(elapsed, seconds)
    const [x, y, z] = self.target.toArray().map(Math.floor)
    const enclosed = this.terrain.world.isEnclosed(x, y, z)
    this.terrain.cutAt(enclosed && !this.throughEyes ? y + 1 : Infinity)
    // Where frames are slow anyway, more of each goes to the terrain, so that it does not take minutes to appear.
    this.terrain.catchUp(self.target, clamp(elapsed * 500, 12, 200))
    this.light(self, this.terrain.world.roofAt(x, z) > y + 8, seconds)
    this.aim(self, enclosed, elapsed)
    this.renderer.render(this.scene, this.camera)
    this.name(self)
  }

  /** @param {Actor} self @param {boolean} underground @param {number} seconds */
  light (self, underground, seconds) {
    const angle = this.time / 24_000 * 2 * Math.PI
    const height = Math.sin(angle) + 0.12
    uniforms.sun.value.set(Math.cos(angle), Math.sin(angle), 0.35).normalize()
    uniforms.night.value = 1 - smoothstep(height, -0.25, 0)
    ;['daylight', 'horizon', 'zenith'].forEach((name, index) => {
      const colour = uniforms[name].value.lerpColors(DUSK[index], DAY[index], smoothstep(height, 0, 0.25))
      colour.lerp(NIGHT[index], uniforms.night.value)
      if (underground && index > 0) colour.copy(UNDERGROUND[index])
    })
    this.ambient.intensity = 2.8 - uniforms.night.value
    uniforms.seconds.value = seconds % 3600
    uniforms.focus.value.copy(self.figure.position)
    const [carried, ...lamps] = uniforms.lights.value
    carried.copy(self.figure.position).setY(self.figure.position.y + 1.5).setW(0.6) // or a mine would be black
    if (!this.lampsAreStale) return
    this.lampsAreStale = false
    const near = this.terrain.world.lightsNear(self.target, LIGHTS - 1)
    lamps.forEach((lamp, index) => near[index] ? lamp.set(...near[index], 0.7).addScalar(0.5) : lamp.setW(0))
  }

  /** @param {Actor} self @param {boolean} enclosed @param {number} elapsed */
  aim (self, enclosed, elapsed) {
    const { camera, orbit, renderer } = this
    const { clientWidth: width, clientHeight: height } = renderer.domElement
    if (this.size !== `${width} ${height}`) {
      this.size = `${width} ${height}`
      renderer.setDrawingBufferSize(width, height, HAS_GPU ? Math.min(devicePixelRatio, 2) : 0.5)
    }
    Object.assign(camera, { aspect: width / height, fov: this.throughEyes ? 75 : 60 }).updateProjectionMatrix()
    uniforms.peephole.value = this.throughEyes || enclosed ? 0 : 1.6
    camera.position.copy(self.figure.position).y += 1.6
    if (this.throughEyes) return void camera.rotation.set(self.pitch, self.yaw, 0, 'YXZ')
    // A bot turns all the time, so the camera swings round slowly. It rises to see over hills and into tunnels.
    const share = 1 - Math.exp(-elapsed * 1.5)
    orbit.heading += turnBetween(orbit.heading, self.yaw) * share * self.pace * 0.5
    const around = orbit.heading + orbit.turn
    const offset = tilt => new THREE.Vector3().setFromSphericalCoords(orbit.distance, Math.PI / 2 - tilt, around)
    let tilt = enclosed ? Math.max(orbit.tilt, 0.95) : orbit.tilt
    const isBuried = place => this.terrain.world.blockAt(...place.toArray().map(Math.floor))?.opaque
    while (!enclosed && tilt < 1.35 && isBuried(offset(tilt - 0.1).add(camera.position))) tilt += 0.1
    orbit.lift += (tilt - orbit.tilt - orbit.lift) * share
    const eyes = camera.position.clone()
    camera.position.add(offset(Math.min(1.5, orbit.tilt + orbit.lift)))
    camera.lookAt(eyes)
  }

  /** @param {Actor} self */
  name (self) {
    const { clientWidth: width, clientHeight: height } = this.labels
    for (const actor of this.actors.values()) {
      const { figure, label } = actor
      figure.visible = actor === self ? !this.throughEyes : figure.position.y <= this.terrain.cut
      const spot = figure.position.clone().setY(figure.position.y + actor.height + 0.25).project(this.camera)
      const isNear = figure.position.distanceTo(self.target) < (actor.state.name ? Infinity : NAMED_WITHIN)
      label.hidden = !label.textContent || !figure.visible || !isNear || Math.abs(spot.z) > 1
      const [left, top] = [(1 + spot.x) * width / 2, (1 - spot.y) * height / 2]
      label.style.transform = `translate(${left}px, ${top}px) translate(-50%, -100%)`
    }
  }
}
