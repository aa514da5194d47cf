// Beds. The night passes when every player has slept for five seconds. A bed sets no spawn point.
const [BEDTIME, DAWN] = [12542, 23460]
const SLEEP_TICKS = 100
const LEAVE_BED = 2
const POSE = { key: 6, type: 18 }

class Sleep {
  /** @type {number | null} ticks in bed */
  ticks = null

  /** @param {import('./player').Player} player */
  constructor (player) {
    this.player = player
  }

  begin () {
    if (!this.#isNight()) return this.player.tell({ translate: 'block.minecraft.bed.no_sleep' })
    this.ticks = 0
    this.#tell('entity_metadata', { metadata: [{ ...POSE, value: 2 }] })
  }

  end () {
    if (this.ticks === null) return
    this.ticks = null
    this.#tell('animation', { animation: LEAVE_BED })
    this.#tell('entity_metadata', { metadata: [{ ...POSE, value: 0 }] })
  }

  tick () {
    if (this.ticks === null) return
    const { players, squid } = this.player.game
    this.ticks++
    if ([...players].every(({ sleep }) => sleep.ticks >= SLEEP_TICKS)) squid.setTime(0)
    if (!this.#isNight()) this.end()
  }

  #isNight () {
    const { time } = this.player.game.squid
    return time >= BEDTIME && time < DAWN
  }

  #tell (name, packet) {
    this.player.send(name, { entityId: this.player.id, ...packet })
    this.player.avatar.show(name, packet)
  }
}

module.exports = { Sleep }
