// When the world is written. Saves run one at a time, each from a snapshot taken within one tick.
const path = require('node:path')
const zlib = require('node:zlib')
const { readIfPresent, writeAtomically } = require('../files')
const { log } = require('../log')
const { encodePlayer } = require('../player/record')
const { saveLevel } = require('../world/level')

class Saver {
  automatic = true
  /** @type {Map<string, Buffer>} players' records that are newer than their files, by UUID */
  #unwritten = new Map()
  /** @type {WeakMap<object, Buffer>} */
  #lastKept = new WeakMap()
  #latest = Promise.resolve(true)
  #queued = 0

  /** @param {import('./game').Game} game */
  constructor (game) {
    this.game = game
  }

  /** @returns {Promise<boolean>} whether everything up to now is on disk */
  save () {
    return this.#enqueue(async () => {
      await this.#writeChanges()
      await saveLevel(this.game.level)
    })
  }

  autosave () {
    if (this.automatic && this.#queued === 0) this.#enqueue(() => this.#writeChanges())
  }

  /** Once this resolves, no file of the world changes but by `save`. */
  async pause () {
    this.automatic = false
    await this.#latest
  }

  /** @param {import('../player/player').Player} player whose present state the next save writes */
  keep (player) {
    const record = encodePlayer(player)
    if (this.#lastKept.get(player)?.equals(record)) return
    this.#lastKept.set(player, record)
    this.#unwritten.set(player.uuid, record)
  }

  /**
   * @param {string} uuid
   * @returns {Buffer | null} the player's newest record, which may be gzipped
   */
  recordOf (uuid) {
    return this.#unwritten.get(uuid) ?? readIfPresent(this.fileOf(uuid))
  }

  /**
   * @param {string} uuid
   * @returns {string}
   */
  fileOf (uuid) {
    return path.join(this.game.level.folder, 'playerdata', `${uuid}.dat`)
  }

  #enqueue (write) {
    this.#queued++
    this.#latest = this.#latest.then(write).then(() => true, error => {
      log.error(`Cannot save the world, so its changes are kept in memory: ${error.message}`)
      return false
    }).finally(() => this.#queued--)
    return this.#latest
  }

  async #writeChanges () {
    for (const player of this.game.players) this.keep(player)
    const records = [...this.#unwritten]
    await this.game.world.save()
    for (const [uuid, record] of records) {
      await writeAtomically(this.fileOf(uuid), zlib.gzipSync(record))
      if (this.#unwritten.get(uuid) === record) this.#unwritten.delete(uuid)
    }
  }
}

module.exports = { Saver }
