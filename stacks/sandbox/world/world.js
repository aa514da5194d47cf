// The blocks. Only changed chunks are stored, and only those in use stay in memory: the rest comes from the seed.
const { blockOf, withProperties } = require('../data')
const { newContainer } = require('../items/containers')
const { log } = require('../log')
const { chunkKey, inHeight } = require('./chunk')
const { decodeChunk, encodeChunk } = require('./chunk-nbt')
const { keepCopy, readChunk, regionFile, writeChunks } = require('./region')
const { Terrain } = require('./terrain')

/** @typedef {import('vec3').Vec3} Vec3 */
/** @typedef {import('./chunk').Chunk} Chunk */

const BORDER = 29_999_984

class World {
  /** @type {Map<string, Chunk>} */
  #loaded = new Map()
  /** @type {Set<string>} the keys of chunks that are stored, but cannot be read */
  #damaged = new Set()

  /**
   * @param {import('./level').Level} level
   * @param {Set<import('../player/player').Player>} players who are told of changes
   */
  constructor (level, players) {
    this.folder = level.folder
    this.terrain = new Terrain(level.seed)
    this.players = players
  }

  /**
   * @param {Vec3} position
   * @returns {number}
   */
  stateAt ({ x, y, z }) {
    return this.#chunkAt(x, z).get(Math.floor(x), Math.floor(y), Math.floor(z))
  }

  /**
   * @param {Vec3} position
   * @returns {import('../data').BlockState}
   */
  blockAt (position) {
    return blockOf(this.stateAt(position))
  }

  /**
   * @param {Vec3} position whole numbers
   * @param {number} state
   */
  setState (position, state) {
    if (!inHeight(position.y)) return
    const chunk = this.#chunkAt(position.x, position.z)
    const { name } = blockOf(state)
    if (name !== this.blockAt(position).name) {
      const container = newContainer(name, position)
      if (container) chunk.containers.set(position.toString(), container)
      else chunk.containers.delete(position.toString())
    }
    chunk.set(position.x, position.y, position.z, state)
    chunk.changes++
    for (const player of this.watchersOf(position)) player.send('block_change', { location: position, type: state })
  }

  /**
   * @param {Vec3} position whole numbers
   * @returns {import('../items/containers').Container | undefined}
   */
  containerAt (position) {
    return this.#chunkAt(position.x, position.z).containers.get(position.toString())
  }

  /** @param {Vec3} position of a container whose content changed */
  markChanged (position) {
    this.#chunkAt(position.x, position.z).changes++
  }

  /**
   * @param {Vec3} position
   * @returns {import('../player/player').Player[]} those whose clients have its chunk
   */
  watchersOf (position) {
    return [...this.players].filter(player => player.view.shows(position))
  }

  /**
   * Being seen does not keep a chunk in memory, unless it has a furnace that may need to burn.
   * @param {number} x the chunk's
   * @param {number} z
   * @returns {Chunk}
   */
  chunkToSend (x, z) {
    const chunk = this.#loaded.get(chunkKey(x, z)) ?? this.#load(x, z)
    if (chunk.containers.size > 0) this.#loaded.set(chunk.key, chunk)
    return chunk
  }

  tick () {
    for (const chunk of this.#loaded.values()) {
      for (const container of chunk.containers.values()) {
        if (!container.tick()) continue
        chunk.changes++
        const state = this.stateAt(container.position)
        const shown = withProperties(state, { lit: container.burning })
        if (shown !== state) this.setState(container.position, shown)
      }
    }
  }

  /** Forget the saved chunks that nothing has used since the last call. */
  unloadIdle () {
    for (const chunk of this.#loaded.values()) {
      const inSight = chunk.containers.size > 0 && [...this.players].some(player => player.view.has(chunk.key))
      if (!chunk.recentlyUsed && !inSight && chunk.changes === chunk.savedChanges) this.#loaded.delete(chunk.key)
      chunk.recentlyUsed = false
    }
  }

  /** Write the chunks as they are at the call. What changes meanwhile is left for the next save. */
  async save () {
    const regions = new Map()
    for (const chunk of this.#loaded.values()) {
      if (chunk.changes === chunk.savedChanges) continue
      const { x, z, changes } = chunk
      const file = regionFile(this.folder, x, z)
      if (!regions.has(file)) regions.set(file, [])
      regions.get(file).push({ x, z, content: encodeChunk(chunk), chunk, changes })
    }
    for (const [file, snapshots] of regions) {
      if (snapshots.some(({ chunk }) => this.#damaged.has(chunk.key))) {
        log.warn(`Kept the damaged ${file} as ${await keepCopy(file)}`)
        for (const { chunk } of snapshots) this.#damaged.delete(chunk.key)
      }
      await writeChunks(file, snapshots)
      for (const { chunk, changes } of snapshots) chunk.savedChanges = changes
    }
  }

  #chunkAt (blockX, blockZ) {
    const x = Math.floor(blockX) >> 4
    const z = Math.floor(blockZ) >> 4
    let chunk = this.#loaded.get(chunkKey(x, z))
    if (!chunk) {
      chunk = this.#load(x, z)
      this.#loaded.set(chunk.key, chunk)
    }
    chunk.recentlyUsed = true
    return chunk
  }

  #load (x, z) {
    const file = regionFile(this.folder, x, z)
    try {
      const content = readChunk(file, x, z)
      const chunk = content ? decodeChunk(content) : this.terrain.generate(x, z)
      if (chunk.key !== chunkKey(x, z)) throw new Error(`it holds chunk ${chunk.key}`)
      return chunk
    } catch (error) {
      // A read that failed may work next time, so it must not lead to the chunk being replaced.
      if (error.syscall) throw error
      const key = chunkKey(x, z)
      if (!this.#damaged.has(key)) {
        log.error(`Chunk ${key} in ${file} is damaged (${error.message}). It is made anew; a backup can restore it.`)
      }
      this.#damaged.add(key)
      return this.terrain.generate(x, z)
    }
  }
}

module.exports = { BORDER, World }
