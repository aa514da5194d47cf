// level.dat: the seed, the spawn and the time of day.
const crypto = require('node:crypto')
const fs = require('node:fs')
const net = require('node:net')
const path = require('node:path')
const zlib = require('node:zlib')
const { once } = require('node:events')
const nbt = require('prismarine-nbt')
const { Vec3 } = require('vec3')
const { VERSION, registry } = require('../data')
const { readIfPresent, writeAtomically } = require('../files')
const { Refusal } = require('../log')
const { Terrain } = require('./terrain')

/** @typedef {{folder: string, seed: bigint, spawn: Vec3, time: number}} Level */

// Chunks that nobody changed are not stored, so a change to the terrain of a seed is a new format too.
const FORMAT = 1
const ANVIL = 19133
const RESTORE = 'Restore a backup, or move the world folder away.'

// Vanilla's opening words, on which the panel blocks the server instead of restarting it.
const unreadable = (file, why, fix) => new Refusal(`Failed to load world data from ${file}: ${why}. ${fix}`)

const toLong = value => [Number(BigInt.asIntN(32, value >> 32n)), Number(BigInt.asIntN(32, value))]
const fromLong = ([high, low]) => (BigInt(high) << 32n) | BigInt(low >>> 0)

/** As vanilla reads it: a 64-bit number, or else the text's Java hash. */
function seedFrom (text) {
  if (text === '') return crypto.randomBytes(8).readBigInt64BE()
  if (/^[+-]?\d+$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text)) return BigInt(text)
  return BigInt(text.split('').reduce((hash, letter) => (Math.imul(hash, 31) + letter.charCodeAt(0)) | 0, 0))
}

/**
 * Keep a second sandbox out of this world, for as long as the process lives.
 * @param {string} folder
 */
async function lockWorld (folder) {
  fs.mkdirSync(folder, { recursive: true })
  // Node has no file locks. Linux frees an abstract socket's name however its owner ends.
  if (process.platform !== 'linux') return
  const name = crypto.createHash('sha256').update(fs.realpathSync(folder)).digest('hex')
  const lock = net.createServer(socket => socket.destroy()).listen(`\0craftdeck-world-${name}`)
  await once(lock, 'listening').catch(error => {
    if (error.code !== 'EADDRINUSE') return
    throw new Refusal(`${path.resolve(folder, 'session.lock')}: already locked (possibly by other Minecraft instance?)`)
  })
}

/**
 * @param {string} folder
 * @param {string} seedText for a new world
 * @returns {Promise<Level>}
 */
async function openLevel (folder, seedText) {
  const file = path.join(folder, 'level.dat')
  const content = readIfPresent(file)
  if (content) return { folder, ...decode(file, content) }
  if (fs.existsSync(path.join(folder, 'region'))) {
    throw unreadable(file, 'it is missing from a world that has been played', RESTORE)
  }
  const seed = seedFrom(seedText)
  const level = { folder, seed, spawn: new Terrain(seed).spawn, time: 0 }
  await saveLevel(level)
  return level
}

function decode (file, content) {
  let data
  try {
    data = nbt.simplify(nbt.parseUncompressed(zlib.gunzipSync(content))).Data
  } catch (error) {
    throw unreadable(file, `it is damaged (${error.message})`, RESTORE)
  }
  if (data?.SandboxFormat === undefined) {
    throw unreadable(file, 'the sandbox did not make it', 'Use the flavour that did, or move the world folder away.')
  }
  if (data.SandboxFormat > FORMAT) {
    const why = `it has format ${data.SandboxFormat}, and this release reads up to ${FORMAT}`
    throw unreadable(file, why, 'Upgrade Craftdeck.')
  }
  const spawn = new Vec3(data.SpawnX, data.SpawnY, data.SpawnZ)
  return { seed: fromLong(data.RandomSeed), spawn, time: Number(fromLong(data.DayTime)) }
}

/** @param {Level} level */
async function saveLevel ({ folder, seed, spawn, time }) {
  const data = nbt.comp({
    SandboxFormat: nbt.int(FORMAT),
    version: nbt.int(ANVIL),
    DataVersion: nbt.int(registry.version.dataVersion),
    Version: nbt.comp({ Name: nbt.string(VERSION), Id: nbt.int(registry.version.dataVersion) }),
    LevelName: nbt.string(path.basename(folder)),
    RandomSeed: nbt.long(toLong(seed)),
    DayTime: nbt.long([0, time]),
    SpawnX: nbt.int(spawn.x),
    SpawnY: nbt.int(spawn.y),
    SpawnZ: nbt.int(spawn.z)
  })
  const content = zlib.gzipSync(nbt.writeUncompressed(nbt.comp({ Data: data }, '')))
  await writeAtomically(path.join(folder, 'level.dat'), content)
}

module.exports = { lockWorld, openLevel, saveLevel }
