// Stock flying-squid, as a server of another version that has a mob. Usage: node other_server.js PORT VERSION
// Each player who joins is met by a zombie, which two blows kill.
'use strict'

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

server.on('newPlayer', player => {
  player._client.once('position_look', () => {
    const { id } = server.registry.entitiesByName.zombie
    const zombie = server.spawnMob(id, player.world, player.position.offset(4, 0, 0))
    zombie.health = 2
  })
})
