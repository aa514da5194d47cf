// A chunk as a client receives it.
const nbt = require('prismarine-nbt')
const { AIR, registry } = require('../data')
const { bitsFor, pack, toPalette } = require('./chunk')

const MAX_PALETTE_BITS = 8
const DIRECT_BITS = 15
const BLOCK_ENTITY_TYPES = { furnace: 0, chest: 1 }
const ALL_PLAINS = Buffer.from([0, registry.biomesByName.plains.id, 0])
const ALL_AIR = Buffer.from([0, 0, 0, AIR, 0])
// There is no lighting engine: every block is in full daylight.
const DAYLIGHT = Buffer.alloc(2048, 0xff)

const varint = value => value < 0x80 ? [value] : [value & 0x7f | 0x80, ...varint(value >>> 7)]

function encodeSection (section) {
  if (!section) return [ALL_AIR, ALL_PLAINS]
  const { palette, indices, solid } = toPalette(section)
  const bits = bitsFor(palette.length)
  const direct = bits > MAX_PALETTE_BITS
  const halves = direct ? pack(section, DIRECT_BITS) : pack(indices, bits)
  const form = direct ? [DIRECT_BITS] : [bits, ...varint(palette.length), ...palette.flatMap(varint)]
  const head = Buffer.from([solid >> 8, solid & 0xff, ...form, ...varint(halves.length / 2)])
  return [head, Buffer.from(halves.buffer).swap32(), ALL_PLAINS]
}

/**
 * @param {import('./chunk').Chunk} chunk
 * @returns {object} the fields of `map_chunk`
 */
function chunkPacket (chunk) {
  // Light also covers the section below the world, and the one above the highest block.
  const litSections = chunk.sections.findLastIndex(Boolean) + 3
  return {
    x: chunk.x,
    z: chunk.z,
    heightmaps: nbt.comp({}, ''),
    chunkData: Buffer.concat(chunk.sections.flatMap(encodeSection)),
    blockEntities: [...chunk.containers.values()].map(({ kind, position: { x, y, z } }) =>
      ({ x: x & 15, y, z: z & 15, type: BLOCK_ENTITY_TYPES[kind] })),
    trustEdges: true,
    skyLightMask: [[0, 2 ** litSections - 1]],
    blockLightMask: [],
    emptySkyLightMask: [],
    emptyBlockLightMask: [],
    skyLight: new Array(litSections).fill(DAYLIGHT),
    blockLight: []
  }
}

module.exports = { chunkPacket }
