// The game behind the stand-in Paper: stock flying-squid, with an allowlist that is on by default.
// Usage: node paper_game.js PORT VERSION, in the server's folder. It finds its packages in the panel's cache.
'use strict'

const fs = require('node:fs')
const path = require('node:path')

const [port, version] = process.argv.slice(2)
const cache = path.resolve('../../../cache/node')
const packages = fs.readdirSync(cache).find(name => /^packages-\w+$/.test(name))
const load = require('node:module').createRequire(path.join(cache, packages, 'package.json'))

const server = load('flying-squid').createMCServer({
  ...load('flying-squid/config/default-settings.json'),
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

server.on('ready', () => console.log('\nlistening'))
server.on('newPlayer', ({ _client: client }) => {
  const allowed = JSON.parse(fs.readFileSync('whitelist.json')).some(entry => entry.uuid === client.uuid)
  if (allowed) console.log(`\n${client.username} joined the game`)
  else client.end('You are not white-listed on this server!')
})
