// The sandbox server. Run it in the server folder, with NODE_PATH leading to the locked packages.
const readline = require('node:readline')
const { VERSION } = require('./data')
const { Refusal, log } = require('./log')
const { CONSOLE, runCommand } = require('./server/commands')
const { Game } = require('./server/game')
const { readSettings } = require('./server/settings')
const { lockWorld, openLevel } = require('./world/level')

// The panel backs up this folder, whatever level-name says.
const WORLD = 'world'

async function start () {
  log.info(`Starting minecraft server version ${VERSION}`)
  const settings = readSettings('server.properties')
  log.info(`Preparing level "${WORLD}"`)
  await lockWorld(WORLD)
  const game = new Game(settings, await openLevel(WORLD, settings.seed))
  log.info(`Starting Minecraft server on ${settings.host}:${settings.port}`)
  await game.listen()
  return game
}

async function serve (game) {
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => game.stop())
  process.on('uncaughtException', error => {
    log.error(`Encountered an unexpected exception: ${error.stack}`)
    game.stop(1)
  })
  log.info(`Done (${process.uptime().toFixed(3)}s)! For help, type "help"`)
  // One command at a time, so that answers come in the order of the questions.
  for await (const line of readline.createInterface({ input: process.stdin })) await runCommand(game, CONSOLE, line)
}

start().then(serve, error => {
  log.error('Failed to start the minecraft server')
  log.error(error instanceof Refusal ? error.message : error.stack)
  process.exit(1)
})
