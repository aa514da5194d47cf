// Anvil region files. A chunk is written to free sectors and synced before the header points to it,
// so a file that is cut off at any moment holds the old chunk or the new one.
const fs = require('node:fs')
const path = require('node:path')
const { promisify } = require('node:util')
const zlib = require('node:zlib')
const { withFile, writeAtomically } = require('../files')

const SECTOR = 4096
const HEADER_SECTORS = 2
const CHUNK_HEADER_BYTES = 5
const ZLIB = 2

const deflate = promisify(zlib.deflate)
const entryOffset = (x, z) => 4 * ((x & 31) + 32 * (z & 31))
const extentOf = entry => ({ start: entry >>> 8, sectors: entry & 0xff })

/**
 * @param {string} folder the world's
 * @param {number} x the chunk's
 * @param {number} z
 * @returns {string}
 */
function regionFile (folder, x, z) {
  return path.join(folder, 'region', `r.${x >> 5}.${z >> 5}.mca`)
}

/**
 * @param {string} file
 * @param {number} x
 * @param {number} z
 * @returns {Buffer | null} the chunk's NBT
 */
function readChunk (file, x, z) {
  const size = fs.statSync(file, { throwIfNoEntry: false })?.size
  if (size === undefined) return null
  if (size < HEADER_SECTORS * SECTOR) throw new Error('the file is cut short')
  const descriptor = fs.openSync(file, 'r')
  const read = (position, length) => {
    const bytes = Buffer.alloc(length)
    fs.readSync(descriptor, bytes, { position })
    return bytes
  }
  try {
    const { start, sectors } = extentOf(read(entryOffset(x, z), 4).readUInt32BE())
    if (sectors === 0) return null
    const stored = read(start * SECTOR, sectors * SECTOR)
    return zlib.inflateSync(stored.subarray(CHUNK_HEADER_BYTES, 4 + stored.readUInt32BE()))
  } finally {
    fs.closeSync(descriptor)
  }
}

/**
 * @param {string} file
 * @param {{x: number, z: number, content: Buffer}[]} chunks
 */
async function writeChunks (file, chunks) {
  const header = Buffer.alloc(HEADER_SECTORS * SECTOR)
  if (!fs.existsSync(file)) await writeAtomically(file, header)
  await withFile(file, 'r+', async handle => {
    await handle.read(header, 0, header.length, 0)
    const taken = takenSectors(header)
    for (const { x, z, content } of chunks) {
      const stored = framed(await deflate(content))
      const sectors = stored.length / SECTOR
      const start = allocate(taken, sectors)
      await writeFully(handle, stored, start * SECTOR)
      header.writeUInt32BE(start * 256 + sectors, entryOffset(x, z))
      header.writeUInt32BE(Math.floor(Date.now() / 1000), SECTOR + entryOffset(x, z))
    }
    await handle.datasync()
    await writeFully(handle, header, 0)
    await handle.datasync()
  })
}

/**
 * @param {string} file with a damaged chunk that is about to be replaced
 * @returns {Promise<string>} the copy, from which something may yet be rescued
 */
async function keepCopy (file) {
  const copy = `${file}.${Date.now()}.damaged`
  await writeAtomically(copy, await fs.promises.readFile(file))
  return copy
}

function framed (compressed) {
  const stored = Buffer.alloc(Math.ceil((CHUNK_HEADER_BYTES + compressed.length) / SECTOR) * SECTOR)
  stored.writeUInt32BE(compressed.length + 1)
  stored[4] = ZLIB
  compressed.copy(stored, CHUNK_HEADER_BYTES)
  return stored
}

function takenSectors (header) {
  const taken = new Set()
  for (let offset = 0; offset < SECTOR; offset += 4) {
    const { start, sectors } = extentOf(header.readUInt32BE(offset))
    for (let sector = start; sector < start + sectors; sector++) taken.add(sector)
  }
  return taken
}

function allocate (taken, sectors) {
  let start = HEADER_SECTORS
  for (let sector = start; sector < start + sectors; sector++) {
    if (taken.has(sector)) start = sector + 1
  }
  for (let sector = start; sector < start + sectors; sector++) taken.add(sector)
  return start
}

/** On a disk that is filling up, a write can take part of its bytes and report no error. */
async function writeFully (handle, bytes, position) {
  for (let done = 0; done < bytes.length;) {
    done += (await handle.write(bytes, done, bytes.length - done, position + done)).bytesWritten
  }
}

module.exports = { keepCopy, readChunk, regionFile, writeChunks }
