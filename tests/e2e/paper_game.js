// The game behind the stand-in Paper: stock flying-squid, with an allowlist that is on by default.
// Usage: node paper_game.js PORT VERSION, in the server's folder. NODE_PATH names its packages.
'use strict'

const fs = require('node:fs')

const [port, version] = process.argv.slice(2)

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

server.on('ready', () => console.log('\nlistening'))
server.on('newPlayer', ({ _client: client }) => {
  client.on('end', () => console.log(`\n${client.username} left the game`))
  const allowed = process.env.ALLOWLIST === 'off' ||
    JSON.parse(fs.readFileSync('whitelist.json')).some(entry => entry.uuid === client.uuid)
  if (allowed) console.log(`\n${client.username} joined the game`)
  else client.end('You are not white-listed on this server!')
})
