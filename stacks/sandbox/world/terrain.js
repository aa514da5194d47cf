// The land: rolling hills with lakes, at vanilla's heights.
const { Vec3 } = require('vec3')
const { stateOf } = require('../data')
const { Chunk, MIN_Y } = require('./chunk')
const { addMinerals } = require('./minerals')
const { Dice, noise } = require('./noise')
const { addPlants } = require('./plants')

const SEA_LEVEL = 62
const LOWEST_SOIL = 48
const SOIL_DEPTH = 3

const [BEDROCK, DEEPSLATE, STONE, DIRT, GRASS, SAND, SANDSTONE, GRAVEL, CLAY, WATER] = [
  'bedrock', 'deepslate', 'stone', 'dirt', 'grass_block', 'sand', 'sandstone', 'gravel', 'clay', 'water'
].map(name => stateOf(name))

class Terrain {
  /** @param {bigint} seed */
  constructor (seed) {
    this.seed = Number(BigInt.asIntN(32, seed ^ seed >> 32n))
    this.spawn = this.#findSpawn()
  }

  /**
   * @param {number} x
   * @param {number} z
   * @returns {number} the height of the ground as generated
   */
  heightAt (x, z) {
    return Math.round(66.5 + 7 * this.#field(1, x, z, 70) + 3 * this.#field(2, x, z, 27) + this.#field(3, x, z, 11))
  }

  /** @returns {Vec3} dry land near the origin */
  #findSpawn () {
    const isDry = x => [-8, 0, 8].every(dx => [-8, 0, 8].every(z => this.heightAt(x + dx, z) > SEA_LEVEL + 1))
    let x = 0
    while (!isDry(x)) x += 8
    return new Vec3(x, this.heightAt(x, 0) + 1, 0)
  }

  /**
   * @param {number} chunkX
   * @param {number} chunkZ
   * @returns {Chunk}
   */
  generate (chunkX, chunkZ) {
    const chunk = new Chunk(chunkX, chunkZ)
    const [west, north] = [16 * chunkX, 16 * chunkZ]
    chunk.fillLayer(MIN_Y, BEDROCK)
    for (let y = MIN_Y + 1; y < LOWEST_SOIL; y++) chunk.fillLayer(y, y < 0 ? DEEPSLATE : STONE)
    for (let x = west; x < west + 16; x++) {
      for (let z = north; z < north + 16; z++) this.#raiseColumn(chunk, x, z)
    }
    const dice = new Dice(this.seed, chunkX, chunkZ)
    addMinerals(chunk, dice)
    addPlants(chunk, dice, {
      groundAt: (x, z) => this.heightAt(west + x, north + z),
      woodedness: this.#field(4, west, north, 60),
      coldness: this.#field(5, west, north, 90),
      fruitful: chunkX === this.spawn.x >> 4 && Math.abs(north + 8 - this.spawn.z) <= 8
    })
    return chunk
  }

  #raiseColumn (chunk, x, z) {
    const height = this.heightAt(x, z)
    const [top, soil, subsoil] = this.#coverAt(x, z, height)
    for (let y = LOWEST_SOIL; y < height - SOIL_DEPTH; y++) chunk.set(x, y, z, STONE)
    chunk.set(x, height - SOIL_DEPTH, z, subsoil)
    for (let y = height - SOIL_DEPTH + 1; y < height; y++) chunk.set(x, y, z, soil)
    chunk.set(x, height, z, top)
    for (let y = height + 1; y <= SEA_LEVEL; y++) chunk.set(x, y, z, WATER)
  }

  #coverAt (x, z, height) {
    const patch = this.#field(6, x, z, 9)
    if (height > SEA_LEVEL) return patch > 0.55 && height > SEA_LEVEL + 7 ? [STONE, STONE, STONE] : [GRASS, DIRT, DIRT]
    if (patch > 0.45) return [GRAVEL, GRAVEL, STONE]
    return patch < -0.4 && height < SEA_LEVEL ? [CLAY, CLAY, DIRT] : [SAND, SAND, SANDSTONE]
  }

  #field (number, x, z, scale) {
    return noise(this.seed + Math.imul(number, 0x632be5ab), x / scale, z / scale)
  }
}

module.exports = { Terrain }
