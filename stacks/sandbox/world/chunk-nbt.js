// A chunk as a region file holds it, in the layout of Minecraft 1.18.
const nbt = require('prismarine-nbt')
const { Vec3 } = require('vec3')
const { blockOf, lookUp, registry, stateOf } = require('../data')
const { newContainer } = require('../items/containers')
const { slotsFromNbt, slotsToNbt } = require('../items/stack')
const { Chunk, MIN_Y, SECTION_BLOCKS, bitsFor, pack, toPalette, unpack } = require('./chunk')

const LOWEST_SECTION = MIN_Y >> 4

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v)]))

function encodeState (state) {
  const block = blockOf(state)
  const properties = mapValues(block.getProperties(), value => nbt.string(String(value)))
  const Name = nbt.string(`minecraft:${block.name}`)
  return Object.keys(properties).length > 0 ? { Name, Properties: nbt.comp(properties) } : { Name }
}

function encodeSection (section, index) {
  const { palette, indices } = toPalette(section)
  const states = { palette: nbt.list(nbt.comp(palette.map(encodeState))) }
  if (palette.length > 1) {
    const halves = pack(indices, bitsFor(palette.length))
    states.data = nbt.longArray(Array.from({ length: halves.length / 2 }, (_, i) => [halves[2 * i], halves[2 * i + 1]]))
  }
  return {
    Y: nbt.byte(index + LOWEST_SECTION),
    block_states: nbt.comp(states),
    biomes: nbt.comp({ palette: nbt.list(nbt.string(['minecraft:plains'])) })
  }
}

function encodeContainer ({ kind, position, slots, timers }) {
  return {
    id: nbt.string(`minecraft:${kind}`),
    ...mapValues({ ...position }, nbt.int),
    ...mapValues(timers, nbt.short),
    Items: slotsToNbt(slots)
  }
}

/**
 * @param {Chunk} chunk
 * @returns {Buffer}
 */
function encodeChunk (chunk) {
  const sections = chunk.sections.flatMap((section, index) => section ? [encodeSection(section, index)] : [])
  return nbt.writeUncompressed(nbt.comp({
    DataVersion: nbt.int(registry.version.dataVersion),
    xPos: nbt.int(chunk.x),
    yPos: nbt.int(LOWEST_SECTION),
    zPos: nbt.int(chunk.z),
    Status: nbt.string('full'),
    sections: nbt.list(nbt.comp(sections)),
    block_entities: nbt.list(nbt.comp([...chunk.containers.values()].map(encodeContainer)))
  }, ''))
}

function decodeSection ({ palette, data }) {
  const states = palette.map(({ Name, Properties }) => stateOf(lookUp(registry.blocksByName, Name).name, Properties))
  return data ? unpack(data, states) : new Uint16Array(SECTION_BLOCKS).fill(states[0])
}

function decodeContainer (stored) {
  const container = newContainer(stored.id.replace('minecraft:', ''), new Vec3(stored.x, stored.y, stored.z))
  slotsFromNbt(stored.Items, container.slots)
  for (const name of Object.keys(container.timers)) container.timers[name] = stored[name]
  return container
}

/**
 * @param {Buffer} content
 * @returns {Chunk}
 */
function decodeChunk (content) {
  const stored = nbt.simplify(nbt.parseUncompressed(content))
  const chunk = new Chunk(stored.xPos, stored.zPos)
  for (const { Y, block_states: states } of stored.sections) chunk.sections[Y - LOWEST_SECTION] = decodeSection(states)
  for (const container of stored.block_entities.map(decodeContainer)) {
    chunk.containers.set(container.position.toString(), container)
  }
  return chunk
}

module.exports = { decodeChunk, encodeChunk }
