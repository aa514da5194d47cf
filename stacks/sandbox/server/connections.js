// What a connection must pass before and while it is a player.
const { VERSION, registry } = require('../data')
const { log } = require('../log')
const { Rate } = require('../rate')
const { PLAYER_NAME } = require('./access')

const MAX_PACKET_BYTES = 1 << 17
const MAX_PACKETS_PER_SECOND = 2000
const LOGIN_STATE = 2

/**
 * @param {import('minecraft-protocol').ServerClient} client
 */
function guard (client) {
  limitTraffic(client)
  client.prependOnceListener('set_protocol', handshake => {
    if (handshake.nextState !== LOGIN_STATE || handshake.protocolVersion === registry.version.version) return
    // The library would hang up before the login state, in which alone a client can be told why.
    handshake.protocolVersion = registry.version.version
    client.removeAllListeners('login_start')
    client.once('state', () => client.end(`Incompatible client! Please use ${VERSION}`))
  })
}

function limitTraffic (client) {
  let unparsedBytes = 0
  const packets = new Rate(MAX_PACKETS_PER_SECOND)
  client.socket.prependListener('data', data => {
    unparsedBytes += data.length
    if (unparsedBytes > MAX_PACKET_BYTES) client.socket.destroy(new Error('Packet too large'))
  })
  client.on('packet', () => {
    unparsedBytes = 0
    if (!packets.allows()) client.socket.destroy(new Error('Too many packets'))
  })
}

/**
 * @param {import('./game').Game} game
 * @param {import('minecraft-protocol').ServerClient} client
 * @returns {boolean} if false, the client has been told why and sent away
 */
function admit (game, client) {
  const objection = objectionTo(game, { name: client.username, uuid: client.uuid })
  if (!objection) return true
  const name = PLAYER_NAME.test(client.username) ? client.username : 'an invalid name'
  log.info(`Disconnecting ${name} (/${addressOf(client)}): ${objection}`)
  client.end(objection)
  return false
}

function objectionTo (game, profile) {
  if (game.stopping) return 'Server closed'
  if (!PLAYER_NAME.test(profile.name)) return 'Invalid name. Use 1 to 16 letters, digits or underscores.'
  const objection = game.access.objection(profile)
  if (objection) return objection
  if (game.playerNamed(profile.name)) return 'That name is already taken by a player on this server'
  const isFull = game.players.size >= game.settings.maxPlayers
  return isFull && !game.access.operators.find(profile)?.bypassesPlayerLimit ? 'The server is full!' : null
}

/**
 * @param {import('minecraft-protocol').ServerClient} client
 * @returns {string}
 */
function addressOf ({ socket }) {
  return `${socket.remoteFamily === 'IPv6' ? `[${socket.remoteAddress}]` : socket.remoteAddress}:${socket.remotePort}`
}

module.exports = { addressOf, admit, guard }
