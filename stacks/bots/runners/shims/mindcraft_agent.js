// Loaded into Mindcraft's agent process. It passes console lines to the agent, and reports its words and its state.
// The MindServer's own messages would do neither: they differ between versions, and `only_chat_with` silences them.
'use strict'

const { realpathSync, writeSync } = require('node:fs')
const { createInterface } = require('node:readline')
const { setTimeout: sleep } = require('node:timers/promises')
const { pathToFileURL } = require('node:url')

const SENDER = 'the operator' // no player's name has a space
const STATE_EVERY_MS = 2000

/** @param {string} file */
const load = file => import(pathToFileURL(realpathSync(file)).href)

/** @param {object} message */
const report = message => writeSync(3, JSON.stringify(message) + '\n')

/** @param {any} agent */
function stateOf ({ bot, actions }) {
  /** @type {Record<string, number>} */
  const inventory = {}
  for (const { name, count } of bot.inventory.items()) inventory[name] = (inventory[name] ?? 0) + count
  const { x, y, z } = bot.entity.position
  return { position: { x, y, z }, health: bot.health, food: bot.food, inventory, action: actions.currentActionLabel }
}

async function main () {
  await load(process.argv[1]) // first, since its modules import each other in a circle and so depend on their order
  const { serverProxy } = await load('src/agent/mindserver_proxy.js')
  while (!serverProxy.agent?.respondFunc) await sleep(100, null, { ref: false })
  const { agent } = serverProxy

  const openChat = agent.openChat.bind(agent)
  agent.openChat = (/** @type {string} */ text) => {
    const said = String(text).replace(/\s+/g, ' ').trim()
    console.log(`${agent.name} says: ${said}`)
    report({ said: said.slice(0, 1000) })
    return openChat(text)
  }
  createInterface({ input: process.stdin }).on('line', line => {
    agent.shut_up = false
    agent.handleMessage(SENDER, line).catch(console.error)
  })
  setInterval(() => report({ state: stateOf(agent) }), STATE_EVERY_MS).unref()
  report({ state: stateOf(agent) })
}

main().catch(error => console.log(`The console cannot reach this version of Mindcraft: ${error.message}`))
