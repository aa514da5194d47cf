// The least that a bot can play on, for versions that flying-squid does not serve: a floor, and one block of sand.
// Usage: node bare_game.js PORT VERSION. It prints where the bot stood when it had dug the sand.
'use strict'

const { Vec3 } = require('vec3')

const [port, version] = process.argv.slice(2)
const registry = require('prismarine-registry')(version)
const Chunk = require('prismarine-chunk')(registry)
const SAND = new Vec3(12, 64, 4)
const FINISHED = 2

function land (x, z) {
  const chunk = new Chunk({ minY: -64, worldHeight: 384 })
  for (let at = 0; at < 256; at++) {
    chunk.setBlockStateId(new Vec3(at % 16, SAND.y - 1, at >> 4), registry.blocksByName.stone.defaultState)
  }
  if (x === 0 && z === 0) chunk.setBlockStateId(SAND, registry.blocksByName.sand.defaultState)
  return { x, z, heightmaps: [], chunkData: chunk.dump(), blockEntities: [], ...chunk.dumpLight() }
}

const server = require('minecraft-protocol').createServer({
  host: '127.0.0.1',
  port: Number(port),
  version,
  'online-mode': false,
  beforePing: answer => ({ ...answer, version: { ...answer.version, name: `Paper ${version}` } })
})

server.on('listening', () => console.log('listening'))
server.on('playerJoin', client => {
  let feet = { x: 4.5, y: SAND.y, z: 4.5 }
  client.write('login', { ...registry.loginPacket, entityId: 1 })
  for (const x of [-1, 0, 1]) for (const z of [-1, 0, 1]) client.write('map_chunk', land(x, z))
  client.write('position', { teleportId: 1, ...feet, dx: 0, dy: 0, dz: 0, yaw: 0, pitch: 0, flags: {} })
  client.write('update_health', { health: 20, food: 20, foodSaturation: 5 })
  for (const name of ['position', 'position_look']) client.on(name, packet => (feet = packet))
  client.on('block_dig', ({ status, location }) => {
    if (status !== FINISHED) return
    client.write('block_change', { location, type: 0 })
    if (SAND.equals(location)) console.log(`dug the sand from x=${feet.x}`)
  })
})
