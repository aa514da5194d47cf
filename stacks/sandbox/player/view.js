// The chunks that a player's client has, and those that it still needs.
const { chunkKey } = require('../world/chunk')
const { chunkPacket } = require('../world/chunk-packet')

const MIN_DISTANCE = 2
const SENT_AT_ONCE = 25

class View {
  /** @type {Map<string, {x: number, z: number}>} */
  #sent = new Map()
  /** Nearest last. */
  #wanted = []
  #centre = null

  /** @param {import('./player').Player} player */
  constructor (player) {
    this.player = player
    this.distance = player.game.settings.viewDistance
  }

  /**
   * @param {string} key a chunk's
   * @returns {boolean}
   */
  has (key) {
    return this.#sent.has(key)
  }

  /**
   * @param {import('vec3').Vec3} position
   * @returns {boolean} whether the client has the chunk around it
   */
  shows ({ x, z }) {
    return this.has(chunkKey(Math.floor(x / 16), Math.floor(z / 16)))
  }

  /** @param {number} distance the client's own setting, in chunks */
  limitTo (distance) {
    this.distance = Math.max(MIN_DISTANCE, Math.min(distance, this.player.game.settings.viewDistance))
    this.#centre = null
  }

  /** A client that respawns throws its chunks away. */
  forget () {
    this.#sent.clear()
    this.#centre = null
  }

  /** Drop the chunks that the player has left behind, and queue those ahead. */
  follow () {
    const [chunkX, chunkZ] = [this.player.position.x, this.player.position.z].map(value => Math.floor(value) >> 4)
    if (this.#centre === chunkKey(chunkX, chunkZ)) return
    this.#centre = chunkKey(chunkX, chunkZ)
    this.player.send('update_view_position', { chunkX, chunkZ })
    for (const [key, { x, z }] of this.#sent) {
      // The margin saves resending a whole row to a player who paces across a border.
      if (Math.max(Math.abs(x - chunkX), Math.abs(z - chunkZ)) <= this.distance + 1) continue
      this.#sent.delete(key)
      this.player.send('unload_chunk', { chunkX: x, chunkZ: z })
    }
    this.#wanted = []
    for (let x = chunkX - this.distance; x <= chunkX + this.distance; x++) {
      for (let z = chunkZ - this.distance; z <= chunkZ + this.distance; z++) {
        if (!this.has(chunkKey(x, z))) this.#wanted.push({ x, z, away: Math.hypot(x - chunkX, z - chunkZ) })
      }
    }
    this.#wanted.sort((a, b) => b.away - a.away)
  }

  /** Send the ground around a player who has just arrived, ahead of their position. */
  arrive () {
    this.follow()
    for (const { x, z } of this.#wanted.splice(-SENT_AT_ONCE).reverse()) this.#send(x, z)
  }

  /** @returns {boolean} false if no chunk is needed, or the client has yet to read the earlier ones */
  sendNext () {
    if (this.#wanted.length === 0 || this.player.client.socket.writableNeedDrain) return false
    const { x, z } = this.#wanted.pop()
    this.#send(x, z)
    return true
  }

  #send (x, z) {
    this.player.send('map_chunk', chunkPacket(this.player.game.world.chunkToSend(x, z)))
    this.#sent.set(chunkKey(x, z), { x, z })
  }
}

module.exports = { View }
