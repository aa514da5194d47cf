// Where a player is. The client does the walking; the server checks each step's length, and counts falls and effort.
const { Vec3 } = require('vec3')
const { BORDER } = require('../world/world')

const MAX_STEP = 10
const SAFE_FALL = 3
const EXHAUSTION = { sprintedBlock: 0.1, swumBlock: 0.01, jump: 0.05, sprintingJump: 0.2 }

class Movement {
  onGround = true
  sprinting = false
  sneaking = false
  #fallen = 0
  #teleportId = 0
  #awaitingTeleport = false

  /** @param {import('./player').Player} player */
  constructor (player) {
    this.player = player
  }

  /** @param {Vec3} position */
  teleport (position) {
    const { player } = this
    player.position = position
    this.#fallen = 0
    this.#awaitingTeleport = true
    player.view.arrive()
    const pose = { ...position, yaw: player.yaw, pitch: player.pitch }
    player.send('position', { ...pose, flags: 0, teleportId: ++this.#teleportId, dismountVehicle: false })
    this.#show()
  }

  /** @param {number} teleportId */
  confirm (teleportId) {
    if (teleportId === this.#teleportId) this.#awaitingTeleport = false
  }

  /** @param {object} packet any of the four that a moving client sends */
  move (packet) {
    const { player } = this
    const { x, y, z, yaw, pitch, onGround } = { ...player.position, yaw: player.yaw, pitch: player.pitch, ...packet }
    if (![x, y, z, yaw, pitch].every(Number.isFinite)) return player.kick('Invalid move player packet received')
    // Until then, its moves start from where it no longer is.
    if (this.#awaitingTeleport) return
    const position = new Vec3(x, y, z)
    if (position.distanceTo(player.position) > MAX_STEP || Math.max(Math.abs(x), Math.abs(z)) >= BORDER) {
      player.refuse('move', player.position, 'too quick, or past the border')
      return this.teleport(player.position)
    }
    const step = position.minus(player.position)
    const jumped = this.onGround && !onGround && step.y > 0
    Object.assign(player, { position, yaw: yaw % 360, pitch: pitch % 360 })
    this.onGround = onGround
    this.#show()
    this.#exert(step, jumped)
    this.#fall(step)
  }

  #exert (step, jumped) {
    const { vitals } = this.player
    const distance = Math.hypot(step.x, step.z)
    if (this.#inWater()) vitals.exhaust(EXHAUSTION.swumBlock * distance)
    else if (this.sprinting && this.onGround) vitals.exhaust(EXHAUSTION.sprintedBlock * distance)
    if (jumped) vitals.exhaust(this.sprinting ? EXHAUSTION.sprintingJump : EXHAUSTION.jump)
  }

  #fall (step) {
    const { game, position, vitals } = this.player
    const isHeld = ['water', 'ladder', 'vine', 'cobweb'].includes(game.world.blockAt(position).name)
    this.#fallen = isHeld ? 0 : this.#fallen + Math.max(0, -step.y)
    if (!this.onGround) return
    // The allowance keeps rounding errors from turning a safe drop into a harmful one.
    const damage = Math.ceil(this.#fallen - SAFE_FALL - 1e-6)
    this.#fallen = 0
    if (damage > 0) vitals.hurt(damage, 'fell from a high place')
  }

  #inWater () {
    return this.player.game.world.blockAt(this.player.position).name === 'water'
  }

  #show () {
    const { avatar, position, yaw, pitch } = this.player
    avatar.act('position_look', { ...position, yaw, pitch, onGround: this.onGround })
  }
}

module.exports = { Movement }
