// Items lying in the world: they fall, float, merge, get picked up and expire.
const { randomUUID } = require('node:crypto')
const { Vec3 } = require('vec3')
const { TICKS_PER_SECOND, registry } = require('../data')
const { limitOf, sameKind, toPacket, withCount } = require('../items/stack')
const { isSolid } = require('./blocks')
const { MIN_Y } = require('./chunk')

/** @typedef {import('../items/stack').Stack} Stack */

const MAX_DROPS = 2000
const LIFETIME_TICKS = 300 * TICKS_PER_SECOND
const PICKUP_DELAY_TICKS = 10
const THROWN_PICKUP_DELAY_TICKS = 40
const RESTING_CHECK_TICKS = 4
const SIGHT = 48
const GRAVITY = 0.04
const MAX_FALL_SPEED = 0.98 // under a block a tick, so that no floor is skipped
const DRAG = 0.95
const RISE_SPEED = 0.1
const ITEM_METADATA = { key: 8, type: 6 }
const STILL = new Vec3(0, 0, 0)

/** Vanilla's test: the item touches the player's box, widened by a block and made half a block taller each way. */
function isWithinGrasp ({ position: feet }, { position }) {
  const rise = position.y - feet.y
  return Math.abs(position.x - feet.x) < 1.425 && Math.abs(position.z - feet.z) < 1.425 && rise > -0.75 && rise < 2.3
}

class Drops {
  /** Oldest first. */
  #all = new Set()

  /** @param {import('../server/game').Game} game */
  constructor (game) {
    this.game = game
  }

  /**
   * @param {Stack} stack
   * @param {Vec3} position
   * @param {Vec3} [thrown] its velocity in blocks a tick, if a player threw it
   */
  add (stack, position, thrown) {
    if (this.#all.size >= MAX_DROPS) this.#remove(this.#all.values().next().value)
    const drop = {
      id: this.game.newEntityId(),
      stack,
      position,
      velocity: thrown ?? STILL,
      age: 0,
      pickupAge: thrown ? THROWN_PICKUP_DELAY_TICKS : PICKUP_DELAY_TICKS,
      resting: false,
      viewers: new Set()
    }
    this.#all.add(drop)
    this.#updateViewers(drop)
  }

  /** @param {number} count ticks since the start */
  tick (count) {
    for (const drop of this.#all) {
      const phase = count + drop.id
      if (!drop.resting || phase % RESTING_CHECK_TICKS === 0) this.#move(drop)
      if (phase % TICKS_PER_SECOND === 0) this.#updateViewers(drop)
      if (++drop.age >= drop.pickupAge) this.#offer(drop)
      if (!drop.stack || drop.age > LIFETIME_TICKS || drop.position.y < MIN_Y) this.#remove(drop)
    }
  }

  #move (drop) {
    const { position, velocity } = this.#step(drop)
    const moved = !position.equals(drop.position)
    if (!moved && !drop.resting) this.#merge(drop)
    Object.assign(drop, { position, velocity, resting: !moved })
    if (!moved) return
    this.#show(drop, 'entity_teleport', { entityId: drop.id, ...position, yaw: 0, pitch: 0, onGround: false })
  }

  #step ({ position, velocity }) {
    const { world } = this.game
    const here = world.blockAt(position)
    if (isSolid(here)) return { position: position.offset(0, 1 - (position.y - Math.floor(position.y)), 0), velocity }
    if (here.name === 'water') {
      const canRise = world.blockAt(position.offset(0, RISE_SPEED, 0)).name === 'water'
      return { position: canRise ? position.offset(0, RISE_SPEED, 0) : position, velocity: STILL }
    }
    const fall = Math.max(velocity.y - GRAVITY, -MAX_FALL_SPEED)
    const blocked = isSolid(world.blockAt(position.offset(velocity.x, 0, velocity.z)))
    const [dx, dz] = blocked ? [0, 0] : [velocity.x, velocity.z]
    const next = position.offset(dx, fall, dz)
    if (!isSolid(world.blockAt(next))) return { position: next, velocity: new Vec3(dx * DRAG, fall, dz * DRAG) }
    return { position: new Vec3(next.x, fall < 0 ? Math.floor(position.y) : position.y, next.z), velocity: STILL }
  }

  #merge (drop) {
    for (const other of this.#all) {
      if (other === drop || !sameKind(other.stack, drop.stack)) continue
      const count = other.stack.count + drop.stack.count
      if (count > limitOf(drop.stack) || other.position.distanceTo(drop.position) > 0.75) continue
      this.#remove(other)
      this.#restack(drop, withCount(drop.stack, count))
    }
  }

  #offer (drop) {
    for (const player of this.game.players) {
      if (!drop.stack || !isWithinGrasp(player, drop) || player.vitals.dead) continue
      const left = player.inventory.add(drop.stack)
      const pickupItemCount = drop.stack.count - (left?.count ?? 0)
      if (pickupItemCount === 0) continue
      player.screen.sync()
      this.#show(drop, 'collect', { collectedEntityId: drop.id, collectorEntityId: player.id, pickupItemCount })
      this.#restack(drop, left)
    }
  }

  #restack (drop, stack) {
    drop.stack = stack
    if (stack) this.#show(drop, 'entity_metadata', this.#metadata(drop))
  }

  #remove (drop) {
    this.#all.delete(drop)
    this.#show(drop, 'entity_destroy', { entityIds: [drop.id] })
  }

  #updateViewers (drop) {
    const inSight = player => this.game.players.has(player) && player.position.distanceTo(drop.position) < SIGHT
    for (const viewer of drop.viewers) {
      if (inSight(viewer)) continue
      drop.viewers.delete(viewer)
      viewer.send('entity_destroy', { entityIds: [drop.id] })
    }
    for (const player of this.game.players) {
      if (drop.viewers.has(player) || !inSight(player)) continue
      drop.viewers.add(player)
      const kind = { type: registry.entitiesByName.item.id, objectUUID: randomUUID(), objectData: 1 }
      player.send('spawn_entity', { entityId: drop.id, ...kind, ...drop.position, pitch: 0, yaw: 0, velocity: STILL })
      player.send('entity_metadata', this.#metadata(drop))
    }
  }

  #metadata ({ id, stack }) {
    return { entityId: id, metadata: [{ ...ITEM_METADATA, value: toPacket(stack) }] }
  }

  #show (drop, name, packet) {
    for (const viewer of drop.viewers) viewer.send(name, packet)
  }
}

module.exports = { Drops }
