// A zombie that walks at players and a skeleton that shoots them. They come only by `summon`, and are not saved.
const { randomUUID } = require('node:crypto')
const { Vec3 } = require('vec3')
const { TICKS_PER_SECOND, registry } = require('../data')
const { nameOf } = require('../items/stack')
const { isSolid } = require('./blocks')

// Vanilla's numbers at normal difficulty. Speed is in blocks a tick. An arrow hits at once, and never misses.
const KINDS = {
  zombie: { speed: 0.11, range: 1.5, damage: 3, pause: TICKS_PER_SECOND, fate: 'was slain by Zombie' },
  skeleton: { speed: 0, range: 15, damage: 3, pause: 2 * TICKS_PER_SECOND, fate: 'was shot by Skeleton' }
}
const SWORD_DAMAGE = { wooden_sword: 4, golden_sword: 4, stone_sword: 5, iron_sword: 6, diamond_sword: 7 }
const HEALTH = 20
const SIGHT = 35
const REACH = 6
const UNHURTABLE_TICKS = 10
const MAX_MOBS = 100
const [HURT, DEAD] = [2, 3]
const STILL = new Vec3(0, 0, 0)

class Mobs {
  #all = new Map()
  #now = 0

  /** @param {import('../server/game').Game} game */
  constructor (game) {
    this.game = game
  }

  /**
   * @param {keyof KINDS} name
   * @param {Vec3} position
   */
  add (name, position) {
    if (this.#all.size >= MAX_MOBS) this.#remove(this.#all.values().next().value)
    const id = this.game.newEntityId()
    const times = { strikesAt: this.#now + KINDS[name].pause, hurtableAt: 0 }
    this.#all.set(id, { ...KINDS[name], ...times, id, name, position, health: HEALTH, viewers: new Set() })
  }

  /** @returns {number} how many there were */
  clear () {
    const { size } = this.#all
    for (const mob of this.#all.values()) this.#remove(mob)
    return size
  }

  /**
   * @param {import('../player/player').Player} player
   * @param {number} id
   */
  hit (player, id) {
    const mob = this.#all.get(id)
    if (!mob || this.#now < mob.hurtableAt || mob.position.distanceTo(player.position) > REACH) return
    mob.hurtableAt = this.#now + UNHURTABLE_TICKS
    mob.health -= SWORD_DAMAGE[nameOf(player.inventory.mainHand.stack)] ?? 1
    this.#show(mob, 'entity_status', { entityId: id, entityStatus: mob.health > 0 ? HURT : DEAD })
    const back = mob.position.minus(player.position)
    for (let push = 0; push < 3; push++) this.#step(mob, back, 0.5)
    if (mob.health > 0) return
    this.game.announce(`${registry.entitiesByName[mob.name].displayName} was slain by ${player.name}`)
    this.#remove(mob)
  }

  /** @param {number} count ticks since the start */
  tick (count) {
    this.#now = count
    for (const mob of this.#all.values()) {
      const distance = player => player.position.distanceTo(mob.position)
      const near = [...this.game.players].filter(player => !player.vitals.dead && distance(player) < SIGHT)
      this.#showTo(mob, near)
      const [prey] = near.sort((a, b) => distance(a) - distance(b))
      if (!prey) continue
      if (distance(prey) > mob.range) {
        this.#step(mob, prey.position.minus(mob.position), mob.speed)
      } else if (count >= mob.strikesAt && this.#sees(mob, prey)) {
        mob.strikesAt = count + mob.pause
        prey.vitals.hurt(mob.damage, mob.fate)
      }
    }
  }

  /** It climbs one block and drops up to three, and finds no way round anything. */
  #step (mob, { x, z }, length) {
    const solid = (position, up) => isSolid(this.game.world.blockAt(position.offset(0, up, 0)))
    const ahead = mob.position.plus(new Vec3(x, 0, z).unit().scaled(length))
    const up = [1, 0, -1, -2, -3].find(up => solid(ahead, up - 1) && !solid(ahead, up) && !solid(ahead, up + 1))
    if (up === undefined || length === 0 || solid(ahead, 1)) return
    mob.position = ahead.offset(0, up, 0)
    this.#show(mob, 'entity_teleport', { entityId: mob.id, ...mob.position, yaw: 0, pitch: 0, onGround: true })
  }

  #sees (mob, player) {
    const from = mob.position.offset(0, 1.7, 0)
    const line = player.eyes.minus(from)
    const samples = Math.ceil(line.norm() * 4)
    return Array.from({ length: samples }, (_, index) => from.plus(line.scaled(index / samples)))
      .every(point => !isSolid(this.game.world.blockAt(point)))
  }

  #showTo (mob, players) {
    for (const viewer of mob.viewers) {
      if (!players.includes(viewer)) viewer.send('entity_destroy', { entityIds: [mob.id] })
    }
    for (const player of players.filter(player => !mob.viewers.has(player))) {
      const kind = { entityId: mob.id, entityUUID: randomUUID(), type: registry.entitiesByName[mob.name].id }
      player.send('spawn_entity_living', { ...kind, ...mob.position, yaw: 0, pitch: 0, headPitch: 0, velocity: STILL })
    }
    mob.viewers = new Set(players)
  }

  #remove (mob) {
    this.#all.delete(mob.id)
    this.#showTo(mob, [])
  }

  #show (mob, name, packet) {
    for (const viewer of mob.viewers) viewer.send(name, packet)
  }
}

module.exports = { KINDS, Mobs }
