// Stock flying-squid, as somebody else's server. Usage: node other_server.js PORT VERSION [QUIRK...]
// Each line of stdin is JSON text: the body of an async function of `server` and `player`, whose value is printed.
'use strict'

const readline = require('node:readline')
const { Vec3 } = require('vec3')

const [port, version, ...quirks] = process.argv.slice(2)
const AsyncFunction = (async () => {}).constructor
const PACK = '7e57ab1e-0000-4000-8000-000000000001'

const server = require('flying-squid').createMCServer({
  ...require('flying-squid/config/default-settings.json'),
  host: '127.0.0.1',
  port: Number(port),
  version,
  'online-mode': false,
  'view-distance': 2,
  gameMode: 0,
  logging: false,
  worldFolder: undefined,
  generation: { name: 'superflat', options: {} }
})

/** `handle` gets each such packet that the server writes, as a function that sends it. */
function intercept (client, name, handle) {
  const write = client.write.bind(client)
  client.write = (written, packet) => written === name ? handle(() => write(name, packet)) : write(written, packet)
}

server.quirks = {
  // Paper stays in the configuration phase until a final answer has the pack's id.
  pack (client) {
    intercept(client, 'finish_configuration', send => {
      client.on('resource_pack_receive', ({ uuid, result }) => uuid === PACK && result === 0 && send())
      client.write('add_resource_pack', { uuid: PACK, url: 'http://127.0.0.1/pack.zip', hash: '', forced: true })
    })
  },
  // The login waits for `server.admit()`.
  slow (client) {
    intercept(client, 'finish_configuration', send => (server.admit = send))
  },
  // Cuberite sends no health after a respawn.
  'silent-respawn' (client) {
    client.once('client_command', () => {
      const [player] = server.players
      player._sendRespawn()
      player.sendSelfPosition()
      player.health = 20
    })
  },
  // Cuberite answers the client's brand on a channel of its own, and confirms no click in a window.
  cuberite (client) {
    intercept(client, 'transaction', () => {})
    client.on('client_command', () => client.write('statistics', { entries: [] }))
    client.once('custom_payload', () => {
      client.write('custom_payload', { channel: 'brand', data: Buffer.from('\x08Cuberite') })
    })
  },
  // Paper undoes a move that takes its float32 hitbox into a block. This lists the gaps to the step at `server.step`.
  hitbox (client) {
    server.touches ??= [] // a status ping is a connection too
    for (const name of ['position', 'position_look']) {
      client.on(name, ({ x, y }) => {
        const gap = server.step?.x - (x + Math.fround(0.3))
        if (y < server.step?.y + 1 && gap < 0.01) server.touches.push(gap)
      })
    }
  }
}

server.on('ready', () => {
  server._server.on('connection', client => quirks.forEach(quirk => server.quirks[quirk](client)))
  console.log(JSON.stringify({ value: 'ready' }))
})

readline.createInterface({ input: process.stdin }).on('line', async line => {
  const script = new AsyncFunction('server', 'player', 'at', 'require', JSON.parse(line))
  const at = (x, y, z) => new Vec3(x, y, z)
  const value = await script(server, server.players[0], at, require).catch(() => process.exit(1))
  console.log(`\n${JSON.stringify({ value: value ?? null })}`)
})
