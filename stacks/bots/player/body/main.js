// The body: joins the game, tells the mind what it senses, and does one action at a time on request.
// Usage: node main.js HOST PORT NAME [VERSION]. Each line of stdin and stdout is one JSON message.
'use strict'

// Only messages may go to stdout, and some libraries log there.
console.log = console.error

const readline = require('node:readline')
const mineflayer = require('mineflayer')
const { pathfinder } = require('mineflayer-pathfinder')
const { actions } = require('./actions')
const { watchBuilders } = require('./buildings')
const { listen, say } = require('./chat')
const { awaitDigResults } = require('./hands')
const { adapt, boundWaits } = require('./joining')
const { isNatural } = require('./nature')
const { dead, senses } = require('./senses')
const { trackSections } = require('./survey')
const { prepareToWalk } = require('./walking')

const SENSE_EVERY_MS = 400
const EPITAPH_MS = 2000
const WINDOW_PACKET = /window|slot|transaction|inventory|craft_progress_bar/
const VIEW_CHUNKS = 4
// Longer than a server's own watchdog allows it to stall. mineflayer's 30 s would give up on a slow login.
const SERVER_SILENCE_MS = 90_000
const STAGES = { login: 'Logging in', configuration: 'Being configured by the server', play: 'Waiting for the land' }

const [host, port, username, version] = process.argv.slice(2)

/** @type {AbortController | null} */
let current = null

/** @param {object} message @param {() => void} [sent] */
function send (message, sent) {
  process.stdout.write(`${JSON.stringify(message)}\n`, sent)
}

/** @param {string} why */
function leave (why) {
  send({ left: why }, () => process.exit(1))
}

/** @param {import('mineflayer').Bot} bot @param {{action: string, with: object}} request */
async function act (bot, request) {
  const controller = (current = new AbortController())
  /** @type {object} */
  let outcome
  try {
    outcome = { done: (await actions[request.action](bot, request.with, controller.signal)) ?? null }
  } catch (error) {
    outcome = { error: error instanceof Error ? error.message : String(error) }
  }
  current = null
  bot.clearControlStates()
  // A window that a stray click opened would take the clicks that are meant for the inventory.
  if (bot.currentWindow) bot.closeWindow(bot.currentWindow)
  send({ senses: senses(bot) })
  send(outcome)
}

/** @param {unknown} error from mineflayer's own work for an action, which nothing awaits */
function failStep (error) {
  console.error(error)
  current?.abort(error)
}

/** mineflayer throws when a window changes under its clicks, and that would end the stream of packets.
 * @param {import('mineflayer').Bot} bot */
function guardWindows ({ _client: client }) {
  const emit = client.emit.bind(client)
  client.emit = (name, ...details) => {
    try {
      return emit(name, ...details)
    } catch (error) {
      if (!WINDOW_PACKET.test(String(name))) throw error
      failStep(new Error(`a window changed under its hands (${error.message})`))
      return true
    }
  }
}

/** @param {import('mineflayer').Bot} bot */
function reportOnTicks (bot) {
  let sensed = -Infinity
  bot.on('physicsTick', () => {
    const now = performance.now()
    if (now - sensed > SENSE_EVERY_MS) {
      sensed = now
      send({ senses: senses(bot) })
    }
  })
}

/** The cause is the server's own line about the bot, which may come just before the death or just after.
 * @param {import('mineflayer').Bot} bot */
function reportDeaths (bot) {
  let news = { text: '', time: -Infinity }
  bot.on('messagestr', (line, position) => {
    const [, text] = new RegExp(`^(?:\\[[^\\]]*\\] ?)*${bot.username} (.+?)\\.?$`).exec(line) ?? []
    if (text && position === 'system') news = { text, time: performance.now() }
  })
  bot.on('death', () => {
    const at = bot.entity.position.floored().toArray()
    send({ died: at })
    current?.abort(new Error('died'))
    const cause = () => performance.now() - news.time < 2 * EPITAPH_MS ? news.text : null
    setTimeout(() => send({ epitaph: { at, cause: cause() } }), EPITAPH_MS)
  })
}

/** @param {import('mineflayer').Bot} bot @param {unknown} reason */
function kickText (bot, reason) {
  try {
    return require('prismarine-chat')(bot.registry).fromNotch(reason).toString()
  } catch {
    return JSON.stringify(reason)
  }
}

function join () {
  const bot = mineflayer.createBot({
    host,
    port: Number(port),
    username,
    auth: 'offline',
    version: mineflayer.testedVersions.includes(version) ? version : undefined,
    viewDistance: VIEW_CHUNKS,
    checkTimeoutInterval: SERVER_SILENCE_MS,
    plugins: { resource_pack: false, adapt },
    logErrors: false
  })
  bot._client.on('state', state => state in STAGES && send({ joining: STAGES[state] }))
  bot.on('kicked', reason => leave(`kicked: ${kickText(bot, reason)}`))
  bot.on('error', error => leave(error.message || String(error)))
  bot.on('end', () => leave('the connection closed'))
  reportDeaths(bot)
  guardWindows(bot)
  bot.on('entityDead', entity => dead.add(entity))
  listen(bot, chat => send({ chat }))
  bot.once('spawn', () => {
    bot.loadPlugin(pathfinder)
    prepareToWalk(bot)
    trackSections(bot)
    awaitDigResults(bot)
    watchBuilders(bot, isNatural, built => send({ built }))
    reportOnTicks(bot)
    require('./watch/feed').serveFeed(bot, process.env.CRAFTDECK_FEED_FOLDER)
    require('./watch/map').drawMap(bot, process.env.CRAFTDECK_MAP_FOLDER)
    bot.once('physicsTick', () => boundWaits(bot, () => send({ senses: senses(bot) }), leave))
  })
  return bot
}

process.on('uncaughtException', error => {
  console.error(error)
  leave(error.message)
})
process.on('unhandledRejection', failStep)
process.stdout.on('error', () => process.exit(1))

const bot = join()
readline
  .createInterface({ input: process.stdin })
  .on('line', line => {
    const message = JSON.parse(line)
    if (message.action) act(bot, message)
    else if (message.cancel) current?.abort(new Error('cancelled'))
    else say(bot, message.say, message.to)
  })
  .on('close', () => process.exit(0))
