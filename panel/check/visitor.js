// The check's player: joins, takes a few steps, says one line, and stays until it is stopped.
// Usage: node visitor.js HOST PORT NAME [VERSION]. It never digs, builds or jumps, which could trample a field.
'use strict'

const mineflayer = require('mineflayer')
const chat = require('prismarine-chat')
const { adapt } = require('../../stacks/bots/player/body/joining')

const [host, port, username, version] = process.argv.slice(2)
const WORDS = 'Craftdeck is checking this server.'
const STEP_TICKS = 25
const CHAT_MS = 15_000
const LEAST_BLOCKS = 0.1 // it gets further than this even in a hole

/** @param {string} why */
function fail (why) {
  bot.removeAllListeners('end') // which follows every other cause
  process.stdout.write(`Failed: ${why.replace(/\s+/g, ' ')}\n`, () => process.exit(1))
}

/** How far it got, once the server has had time to move it back. Sneaking keeps it from falling off an edge.
 * @param {import('mineflayer').Bot} bot */
async function walk (bot) {
  const start = bot.entity.position.clone()
  let furthest = 0
  for (let turn = 0; turn < 4 && furthest < 1; turn++) {
    await bot.look(turn * Math.PI / 2, 0, true)
    for (const control of ['sneak', 'forward']) bot.setControlState(control, true)
    await bot.waitForTicks(STEP_TICKS)
    bot.clearControlStates()
    await bot.waitForTicks(STEP_TICKS)
    furthest = Math.max(furthest, bot.entity.position.xzDistanceTo(start))
  }
  return furthest
}

/** @param {import('mineflayer').Bot} bot */
function isHeard (bot) {
  return new Promise(resolve => {
    bot.on('messagestr', line => line.includes(WORDS) && resolve(true))
    setTimeout(resolve, CHAT_MS, false)
    bot.chat(WORDS)
  })
}

const bot = mineflayer.createBot({
  host,
  port: Number(port),
  username,
  auth: 'offline',
  version: mineflayer.testedVersions.includes(version) ? version : undefined,
  viewDistance: 4,
  plugins: { resource_pack: false, adapt },
  logErrors: false
})
bot.on('kicked', reason => fail(`The server turned it away: ${chat(bot.registry).fromNotch(reason)}`))
bot.on('error', error => fail(`It could not play: ${error.message || error}.`))
bot.on('end', () => fail('The connection closed.'))
bot.once('spawn', async () => {
  while (!bot.blockAt(bot.entity.position)) await new Promise(resolve => setTimeout(resolve, 100))
  if (await walk(bot) < LEAST_BLOCKS) return fail('It joined, but the server does not let it walk.')
  if (!await isHeard(bot)) return fail('It joined and walked, but what it said did not appear in the chat.')
  console.log('Played')
})
process.on('uncaughtException', error => fail(`It could not play: ${error.message}.`))
