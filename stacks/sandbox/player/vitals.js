// Health, hunger and breath, by vanilla's numbers.
const { registry } = require('../data')
const { nameOf, stackOf } = require('../items/stack')
const { isSolid } = require('../world/blocks')
const { MIN_Y } = require('../world/chunk')

const FULL = 20
const FULL_AIR = 300
const EATING_TICKS = 32
const EXHAUSTION_PER_POINT = 4
const STARVES_DOWN_TO = { peaceful: FULL, easy: 10, normal: 1, hard: 0 }
const STATUS = { hurt: 2, dead: 3, finishedEating: 9 }
const AIR_METADATA = { key: 1, type: 1 }

class Vitals {
  health = FULL
  food = FULL
  saturation = 5
  exhaustion = 0
  air = FULL_AIR
  #ticks = 0
  #foodTimer = 0
  #meal = null
  #shown = null

  /** @param {import('./player').Player} player */
  constructor (player) {
    this.player = player
  }

  /** @returns {boolean} */
  get dead () {
    return this.health <= 0
  }

  /** @param {number} amount */
  exhaust (amount) {
    this.exhaustion += amount
  }

  /**
   * @param {number} damage
   * @param {string} fate completes the death message, after the player's name
   */
  hurt (damage, fate) {
    if (this.dead) return
    this.player.sleep.end()
    this.health = Math.max(0, this.health - damage)
    this.#showStatus(this.dead ? STATUS.dead : STATUS.hurt)
    if (this.dead) this.player.die(`${this.player.name} ${fate}`)
    this.sync()
  }

  /** @param {import('../items/slots').Slot} hand nothing happens unless it holds food and the player is hungry */
  startEating (hand) {
    const name = nameOf(hand.stack)
    const isWelcome = name in registry.foodsByName && (this.food < FULL || name.endsWith('golden_apple'))
    if (isWelcome && !this.#meal) this.#meal = { hand, name, ticksLeft: EATING_TICKS }
  }

  stopEating () {
    this.#meal = null
  }

  tick () {
    this.#ticks++
    this.#eat()
    this.#digest()
    this.#breathe()
    const inLava = this.player.game.world.blockAt(this.player.position).name === 'lava'
    if (inLava && this.#ticks % 10 === 0) this.hurt(4, 'tried to swim in lava')
    if (this.player.position.y < MIN_Y - 64) this.hurt(Infinity, 'fell out of the world')
    this.sync()
  }

  sync () {
    const { health, food, saturation } = this
    const shown = `${health} ${food} ${saturation}`
    if (shown !== this.#shown) this.player.send('update_health', { health, food, foodSaturation: saturation })
    this.#shown = shown
  }

  #eat () {
    if (this.#meal && nameOf(this.#meal.hand.stack) !== this.#meal.name) this.stopEating()
    if (!this.#meal || --this.#meal.ticksLeft > 0) return
    const { hand, name } = this.#meal
    const { foodPoints, saturation } = registry.foodsByName[name]
    this.stopEating()
    this.food = Math.min(FULL, this.food + foodPoints)
    this.saturation = Math.min(this.food, this.saturation + saturation)
    hand.take(1)
    if (/_(stew|soup)$/.test(name)) hand.put(stackOf('bowl'))
    this.sync()
    this.player.screen.sync()
    this.player.send('entity_status', { entityId: this.player.id, entityStatus: STATUS.finishedEating })
  }

  #digest () {
    const { difficulty } = this.player.game.settings
    if (this.exhaustion > EXHAUSTION_PER_POINT) {
      this.exhaustion -= EXHAUSTION_PER_POINT
      if (this.saturation > 0) this.saturation = Math.max(0, this.saturation - 1)
      else if (difficulty !== 'peaceful') this.food = Math.max(0, this.food - 1)
    }
    const healing = this.food >= 18 && this.health < FULL
    const sated = this.food === FULL && this.saturation > 0
    this.#foodTimer = healing || this.food === 0 ? this.#foodTimer + 1 : 0
    if (this.#foodTimer < (sated ? 10 : 80)) return
    this.#foodTimer = 0
    if (healing) this.#heal(sated ? Math.min(this.saturation, 6) / 6 : 1)
    else if (this.health > STARVES_DOWN_TO[difficulty]) this.hurt(1, 'starved to death')
  }

  #heal (points) {
    this.health = Math.min(FULL, this.health + points)
    this.exhaust(6 * points)
  }

  #breathe () {
    const { game, eyes, id } = this.player
    const around = game.world.blockAt(eyes)
    if (isSolid(around) && !around.transparent && isCube(around) && this.#ticks % 10 === 0) {
      this.hurt(1, 'suffocated in a wall')
    }
    const before = this.air
    this.air = around.name === 'water' ? this.air - 1 : Math.min(FULL_AIR, this.air + 4)
    if (this.air <= -20) {
      this.air = 0
      this.hurt(2, 'drowned')
    }
    if (this.air === before) return
    this.player.send('entity_metadata', { entityId: id, metadata: [{ ...AIR_METADATA, value: this.air }] })
  }

  #showStatus (entityStatus) {
    this.player.send('entity_status', { entityId: this.player.id, entityStatus })
    this.player.avatar.show('entity_status', { entityStatus })
  }
}

function isCube ({ shapes }) {
  return shapes.length === 1 && shapes[0].join() === '0,0,0,1,1,1'
}

module.exports = { Vitals }
