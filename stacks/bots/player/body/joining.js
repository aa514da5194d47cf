// Getting into the world and back into it after a death, on servers that differ from what mineflayer expects.
'use strict'

const { adaptToCuberite } = require('./cuberite')

/** @typedef {import('mineflayer').Bot} Bot */

const [ACCEPTED, LOADED] = [3, 0]
const ACTIONS = ['start_sneaking', 'stop_sneaking', 'stop_sleeping', 'start_sprinting', 'stop_sprinting']
const FULL = { health: 20, food: 20, foodSaturation: 5 }
const HEALTH_TICKS = 60
const CHECK_EVERY_MS = 2000
const RESPAWN_SECONDS = 30
const TERRAIN_SECONDS = 90

/** Stands in for mineflayer's plugin, which answers without the pack's id. Paper waits for that id for ever.
 * @param {Bot} bot */
function acceptResourcePacks (bot) {
  for (const offer of ['add_resource_pack', 'resource_pack_send']) {
    bot._client.on(offer, ({ uuid, hash }) => {
      for (const result of [ACCEPTED, LOADED]) bot._client.write('resource_pack_receive', { uuid, hash, result })
    })
  }
}

/** From 1.20.5 the game data gives ores a material that no tool digs faster than a hand.
 * @param {import('minecraft-data').IndexedData} registry */
function correctDigTimes ({ materials }) {
  for (const name of Object.keys(materials)) {
    if (name.includes('incorrect_for_')) materials[name] = materials['mineable/pickaxe']
  }
}

/** The packet's difficulty is a word, which mineflayer takes for an index.
 * @param {Bot} bot */
function readDifficulty (bot) {
  for (const name of ['difficulty', 'login', 'respawn']) {
    bot._client.on(name, ({ difficulty }) => typeof difficulty === 'string' && (bot.game.difficulty = difficulty))
  }
}

/** mineflayer sends these by their old numbers, which have meant other actions since 1.21.6. The names have stayed.
 * @param {Bot} bot */
function nameActions (bot) {
  const write = bot._client.write.bind(bot._client)
  bot._client.write = (name, packet) => write(
    name, name === 'entity_action' ? { ...packet, actionId: ACTIONS[packet.actionId] ?? packet.actionId } : packet)
}

/** Paper's hitbox is in float32, a hair wider than mineflayer's, so Paper moves back a bot that touches a step.
 * These sizes are wider still, and add to a coordinate without rounding.
 * @param {Bot} bot */
function widenHitbox (bot) {
  Object.assign(bot.physics, { playerHalfWidth: Math.fround(0.3001), playerHeight: Math.fround(1.8001) })
}

/** mineflayer counts a bot as alive only after a health packet, which some servers do not send.
 * @param {Bot} bot */
function assumeHealth (bot) {
  let ticksLeft = 0
  for (const event of ['login', 'respawn']) bot.on(event, () => (ticksLeft = HEALTH_TICKS))
  bot.on('health', () => (ticksLeft = 0))
  bot.on('physicsTick', () => {
    if (ticksLeft === 0 || --ticksLeft > 0) return
    const { health, food, foodSaturation } = bot
    bot._client.emit('update_health', health > 0 ? { health, food, foodSaturation } : FULL)
  })
}

/** While a bot that has spawned is dead or has no land under it, its physics stops. This bounds both waits.
 * @param {Bot} bot @param {() => void} stillWaiting @param {(why: string) => void} leave */
function boundWaits (bot, stillWaiting, leave) {
  let lastPlayed = performance.now()
  bot.on('physicsTick', () => bot.isAlive && (lastPlayed = performance.now()))
  setInterval(() => {
    const seconds = (performance.now() - lastPlayed) / 1000
    if (seconds * 1000 < CHECK_EVERY_MS) return
    const [limit, what] = bot.health <= 0 ? [RESPAWN_SECONDS, 'let it respawn'] : [TERRAIN_SECONDS, 'send the land']
    if (seconds > limit) return leave(`the server did not ${what} within ${limit} s`)
    if (bot.health <= 0) bot.respawn()
    stillWaiting()
  }, CHECK_EVERY_MS)
}

/** The data of some versions calls a layer of snow solid, but nothing can rest on it and a new block replaces it.
 * @param {Bot['registry']} registry */
function correctSnow ({ blocksByName: { snow, snow_layer: layer = snow } }) {
  layer.boundingBox = 'empty'
}

/** A mineflayer plugin.
 * @param {Bot} bot */
function adapt (bot) {
  acceptResourcePacks(bot)
  correctDigTimes(bot.registry)
  correctSnow(bot.registry)
  readDifficulty(bot)
  nameActions(bot)
  widenHitbox(bot)
  assumeHealth(bot)
  adaptToCuberite(bot)
}

module.exports = { adapt, boundWaits, correctDigTimes, nameActions, readDifficulty }
