// One connected player.
const { Vec3 } = require('vec3')
const { registry } = require('../data')
const { Inventory } = require('../items/inventory')
const { toPacket } = require('../items/stack')
const { log } = require('../log')
const { Rate } = require('../rate')
const { Avatar } = require('../server/squid')
const { findFooting } = require('../world/spawn')
const { Digging } = require('./digging')
const { Movement } = require('./movement')
const { restorePlayer } = require('./record')
const { Screen } = require('./screen')
const { Sleep } = require('./sleep')
const { View } = require('./view')
const { Vitals } = require('./vitals')

/** @typedef {import('../items/stack').Stack} Stack */

const EYE_HEIGHT = 1.62
const THROW_SPEED = 0.3
const MAX_REFUSALS_LOGGED_PER_SECOND = 10
const NOBODY = '00000000-0000-0000-0000-000000000000'

class Player {
  /** @type {Vec3} of the feet; replaced, never changed in place */
  position
  yaw = 0
  pitch = 0
  /** Vanilla's measure of chatter: it rises with each message and falls with each tick. */
  spam = 0
  #heldType
  #refusals = new Rate(MAX_REFUSALS_LOGGED_PER_SECOND)

  /**
   * @param {import('../server/game').Game} game
   * @param {import('minecraft-protocol').ServerClient} client
   */
  constructor (game, client) {
    this.game = game
    this.client = client
    this.name = client.username
    this.uuid = client.uuid
    this.inventory = new Inventory()
    this.vitals = new Vitals(this)
    this.movement = new Movement(this)
    this.digging = new Digging(this)
    this.screen = new Screen(this)
    this.sleep = new Sleep(this)
    this.view = new View(this)
    const loose = this.#restore()
    // mineflayer never spawns if it joins dead.
    if (!this.position || this.vitals.dead) this.#beginLife()
    this.avatar = new Avatar(game.squid, this)
    this.id = this.avatar.id
    for (const stack of loose) this.giveOrDrop(stack)
  }

  /** @returns {Vec3} */
  get eyes () {
    return this.position.offset(0, EYE_HEIGHT, 0)
  }

  /** @returns {Vec3} of length 1 */
  get gaze () {
    const [yaw, pitch] = [this.yaw, this.pitch].map(degrees => degrees * Math.PI / 180)
    return new Vec3(-Math.sin(yaw) * Math.cos(pitch), -Math.sin(pitch), Math.cos(yaw) * Math.cos(pitch))
  }

  /**
   * @param {number} number as in packets
   * @returns {import('../items/slots').Slot}
   */
  hand (number) {
    return number === 1 ? this.inventory.offHand : this.inventory.mainHand
  }

  /**
   * @param {string} name
   * @param {object} packet
   */
  send (name, packet) {
    if (this.game.players.has(this)) this.client.write(name, packet)
  }

  /**
   * @param {object} component a chat component
   * @param {Player} [speaker]
   */
  tell (component, speaker) {
    const message = JSON.stringify(component)
    this.send('chat', { message, position: speaker ? 0 : 1, sender: speaker?.uuid ?? NOBODY })
  }

  /**
   * Log an action that broke the rules. The bots' benchmark counts these lines, by the word "refused".
   * @param {string} action
   * @param {Vec3} position
   * @param {string} why
   */
  refuse (action, position, why) {
    if (!this.#refusals.allows()) return
    log.warn(`${this.name}'s ${action} at ${position.floored().toArray().join(', ')} was refused: ${why}`)
  }

  /** @param {string} reason */
  kick (reason) {
    this.game.disconnect(this, reason)
  }

  /**
   * A fault in the work for one player costs them their connection, and the server nothing.
   * @template T
   * @param {() => T} work
   * @returns {T | undefined}
   */
  guarded (work) {
    try {
      if (this.game.players.has(this)) return work()
    } catch (error) {
      log.error(`Failed to handle ${this.name}: ${error.stack}`)
      this.kick('Internal server error')
    }
    return undefined
  }

  /** @param {Stack} stack */
  giveOrDrop (stack) {
    const left = this.inventory.add(stack)
    if (left) this.game.drops.add(left, this.position)
  }

  /** @param {Stack | null} stack thrown where the player is looking */
  toss (stack) {
    if (!stack) return
    this.game.drops.add(stack, this.eyes.offset(0, -0.3, 0), this.gaze.scaled(THROW_SPEED).offset(0, 0.1, 0))
  }

  /** @param {string} message */
  die (message) {
    this.screen.close()
    for (const stack of this.inventory.empty()) this.game.drops.add(stack, this.position.offset(0, 1, 0))
    this.screen.sync()
    this.send('death_combat_event', { playerId: this.id, entityId: -1, message: JSON.stringify({ text: message }) })
    this.game.announce(message)
  }

  respawn () {
    if (!this.vitals.dead) return
    const { dimension, worldName } = registry.loginPacket
    const flags = { isDebug: false, isFlat: false, copyMetadata: false }
    this.send('respawn', { dimension, worldName, hashedSeed: [0, 0], gamemode: 0, previousGamemode: 0, ...flags })
    this.view.forget()
    this.#beginLife()
    Object.assign(this.movement, { sprinting: false, sneaking: false })
    this.avatar.reappear()
    this.enterWorld()
  }

  /** Give the client its place and belongings. Health comes last, as mineflayer takes it for having spawned. */
  enterWorld () {
    this.send('held_item_slot', { slot: this.inventory.selected })
    this.screen.sendEverything()
    this.movement.teleport(this.position)
    this.vitals.sync()
  }

  tick () {
    this.spam = Math.max(0, this.spam - 1)
    this.view.follow()
    if (this.vitals.dead) return
    this.digging.tick()
    this.screen.tick()
    this.sleep.tick()
    this.#showHeldItem()
    this.vitals.tick()
  }

  #restore () {
    const { saver } = this.game
    try {
      const record = saver.recordOf(this.uuid)
      return record ? restorePlayer(this, record) : []
    } catch (error) {
      const fix = 'Restore a backup, or delete the file to start this player afresh.'
      throw new Error(`${saver.fileOf(this.uuid)} is unreadable (${error.message}). ${fix}`, { cause: error })
    }
  }

  #beginLife () {
    this.vitals = new Vitals(this)
    this.position = findFooting(this.game.world, this.game.level.spawn)
  }

  #showHeldItem () {
    const { stack } = this.inventory.mainHand
    if (stack?.type === this.#heldType) return
    this.#heldType = stack?.type
    this.avatar.hold(stack ? { type: stack.type, count: 1 } : undefined)
    this.avatar.show('entity_equipment', { equipments: [{ slot: 0, item: toPacket(stack) }] })
  }
}

module.exports = { Player }
