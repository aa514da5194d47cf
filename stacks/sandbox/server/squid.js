// flying-squid, with those of its plugins that run the clock and show players to one another.
// Its others lose saves, crash on bad input or trust the client, so the rest of this folder stands in for them.
const { EventEmitter } = require('node:events')
const { createMCServer } = require('flying-squid')
const plugins = require('flying-squid/src/lib/plugins')
const { VERSION } = require('../data')

const KEPT_PLUGINS = [
  'animations', 'behavior', 'communication', 'daycycle', 'entities', 'spawn', 'tick', 'updatePositions'
]

/**
 * @param {object} options for minecraft-protocol's `createServer`
 * @returns {EventEmitter} flying-squid's server, which is about to listen
 */
function startSquid (options) {
  plugins.initPlugins = () => {
    plugins.builtinPlugins = KEPT_PLUGINS.map(name => require(`flying-squid/src/lib/plugins/${name}`))
  }
  const squid = createMCServer({ ...options, version: VERSION })
  // The `entities` plugin would otherwise give players an item's physics on every tick.
  squid.removeListener('tick', squid.listeners('tick').at(-1))
  return Object.assign(squid, { players: [], entities: {}, entityMaxId: 0 })
}

/** A player as the others see them. flying-squid moves it, and hears only the packets that we have accepted. */
class Avatar {
  /**
   * @param {EventEmitter} squid
   * @param {import('../player/player').Player} player
   */
  constructor (squid, player) {
    this.squid = squid
    this.entity = squid.initEntity('player', null, null, player.position)
    this.entity.uuid = player.uuid
    this.entity._client = Object.assign(new EventEmitter(), { write: (name, packet) => player.send(name, packet) })
    this.entity.despawnEntities = entities => {
      if (entities.length > 0) player.send('entity_destroy', { entityIds: entities.map(entity => entity.id) })
    }
    for (const plugin of plugins.builtinPlugins) plugin.player?.(this.entity, squid, {})
    this.id = this.entity.id
  }

  appear () {
    this.squid.players.push(this.entity)
    this.entity.updateAndSpawn()
  }

  /** A client keeps showing a dead player lying down until they are spawned anew. */
  reappear () {
    for (const viewer of this.entity.getNearbyPlayers()) {
      viewer.despawnEntities([this.entity])
      viewer.spawnEntity(this.entity)
    }
  }

  vanish () {
    this.squid.players = this.squid.players.filter(entity => entity !== this.entity)
    this.entity.destroy()
    this.entity.removeAllListeners()
    this.entity.nearbyEntities = []
  }

  /**
   * @param {'position_look' | 'arm_animation'} name
   * @param {object} [packet]
   */
  act (name, packet) {
    this.entity._client.emit(name, packet)
  }

  /**
   * @param {string} name
   * @param {object} packet sent with this avatar's `entityId` to the players nearby
   */
  show (name, packet) {
    this.entity._writeOthersNearby(name, { entityId: this.id, ...packet })
  }

  /** @param {import('prismarine-item').Item | undefined} item */
  hold (item) {
    this.entity.equipment[0] = item
  }
}

module.exports = { Avatar, startSquid }
