// The running server: its world, its players and its tick.
const { once } = require('node:events')
const { TICKS_PER_SECOND } = require('../data')
const { Refusal, log } = require('../log')
const { Player } = require('../player/player')
const { listen } = require('../player/packets')
const { welcome } = require('../player/welcome')
const { growCrops } = require('../world/crops')
const { Drops } = require('../world/drops')
const { Mobs } = require('../world/mobs')
const { World } = require('../world/world')
const { Access } = require('./access')
const { addressOf, admit, guard } = require('./connections')
const { Saver } = require('./saver')
const { startSquid } = require('./squid')

const AUTOSAVE_TICKS = 5 * TICKS_PER_SECOND
const CHUNK_SENDING_MS_PER_TICK = 15
const GOODBYE_MS = 1000
const MAX_CONNECTIONS_BESIDE_PLAYERS = 256
const MAX_SAMPLE = 12

class Game {
  /** @type {Set<Player>} */
  players = new Set()
  stopping = false
  randomTickSpeed = 3
  /** A moving average over about 100 ticks. */
  millisecondsPerTick = 0

  /**
   * @param {import('./settings').Settings} settings
   * @param {import('../world/level').Level} level
   */
  constructor (settings, level) {
    this.settings = settings
    this.level = level
    this.access = new Access(settings)
    this.world = new World(level, this.players)
    this.drops = new Drops(this)
    this.mobs = new Mobs(this)
    this.saver = new Saver(this)
  }

  async listen () {
    const { host, port, motd, maxPlayers } = this.settings
    this.squid = startSquid({
      host,
      port,
      motd,
      maxPlayers,
      'online-mode': false,
      hideErrors: true,
      errorHandler: (client, error) => client.end(`Internal Exception: ${error.message}`),
      beforePing: status => this.#describe(status)
    })
    this.squid.time = this.level.time
    this.squid._server.socketServer.maxConnections = maxPlayers + MAX_CONNECTIONS_BESIDE_PLAYERS
    this.squid._server.on('connection', guard)
    this.squid._server.on('playerJoin', client => this.#join(client))
    await once(this.squid, 'listening').catch(error => {
      log.warn('**** FAILED TO BIND TO PORT!')
      log.warn(`The exception was: ${error.message}`)
      throw new Refusal('Perhaps a server is already running on that port?')
    })
    this.squid.on('error', error => log.warn(`Cannot accept a connection: ${error.message}`))
    this.squid.on('tick', (_, count) => this.#tick(count))
  }

  /** @returns {number} */
  newEntityId () {
    return ++this.squid.entityMaxId
  }

  /**
   * @param {string} name
   * @returns {Player | undefined}
   */
  playerNamed (name) {
    return [...this.players].find(player => player.name.toLowerCase() === name.toLowerCase())
  }

  /**
   * Show a message to every player, and in the log.
   * @param {string} text
   * @param {object} [component] the same as a chat component
   * @param {Player} [speaker]
   */
  announce (text, component = { text }, speaker = undefined) {
    log.info(text)
    for (const player of this.players) player.tell(component, speaker)
  }

  /**
   * Take a player out of the game at once, whether or not their client is still listening.
   * @param {Player} player
   * @param {string} reason
   */
  disconnect (player, reason) {
    if (!this.players.delete(player)) return
    if (!player.client.ended) player.client.end(reason)
    player.screen.putAway()
    player.avatar.vanish()
    this.saver.keep(player)
    for (const other of this.players) {
      other.send('player_info', { action: 'remove_player', data: [{ uuid: player.uuid }] })
    }
    log.info(`${player.name} lost connection: ${reason}`)
    this.#announcePresence(player, 'left')
  }

  /**
   * Save and end the process.
   * @param {number} [exitCode]
   */
  async stop (exitCode = 0) {
    if (this.stopping) return
    this.stopping = true
    log.info('Stopping server')
    this.squid.stopTickInterval()
    const goodbyes = [...this.players].map(({ client }) => new Promise(resolve => client.once('end', resolve)))
    for (const player of this.players) this.disconnect(player, 'Server closed')
    log.info('Saving worlds')
    const saved = await this.saver.save()
    if (saved) log.info('ThreadedAnvilChunkStorage: All dimensions are saved')
    await Promise.race([Promise.all(goodbyes), new Promise(resolve => setTimeout(resolve, GOODBYE_MS))])
    process.exit(saved ? exitCode : 1)
  }

  #describe (status) {
    status.players.online = this.players.size
    status.players.sample = [...this.players].slice(0, MAX_SAMPLE).map(({ name, uuid }) => ({ name, id: uuid }))
  }

  #join (client) {
    if (client.ended || !admit(this, client)) return
    let player
    try {
      player = new Player(this, client)
    } catch (error) {
      log.error(`Cannot load the player ${client.username}: ${error.message}`)
      client.end('Your saved data cannot be read. The server log says why.')
      return
    }
    this.players.add(player)
    client.once('end', reason => this.disconnect(player, reason === 'socketClosed' ? 'Disconnected' : reason))
    const { x, y, z } = player.position
    log.info(`${player.name}[/${addressOf(client)}] logged in with entity id ${player.id} at (${x}, ${y}, ${z})`)
    listen(player)
    player.guarded(() => {
      welcome(player)
      this.#announcePresence(player, 'joined')
    })
  }

  #announcePresence ({ name }, verb) {
    const component = { translate: `multiplayer.player.${verb}`, with: [{ text: name }], color: 'yellow' }
    this.announce(`${name} ${verb} the game`, component)
  }

  #tick (count) {
    const started = performance.now()
    this.level.time = this.squid.time
    this.world.tick()
    this.drops.tick(count)
    this.mobs.tick(count)
    growCrops(this)
    for (const player of this.players) player.guarded(() => player.tick())
    this.#sendChunks()
    if (count % AUTOSAVE_TICKS === 0) {
      this.saver.autosave()
      this.world.unloadIdle()
    }
    this.millisecondsPerTick += (performance.now() - started - this.millisecondsPerTick) / 100
  }

  /** Players take turns, and the rest waits for the next tick, so that a crowd joining stalls nobody. */
  #sendChunks () {
    const deadline = performance.now() + CHUNK_SENDING_MS_PER_TICK
    let waiting = [...this.players]
    while (waiting.length > 0 && performance.now() < deadline) {
      waiting = waiting.filter(player => player.guarded(() => player.view.sendNext()))
    }
  }
}

module.exports = { Game }
