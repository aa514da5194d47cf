// Commands from the console and from chat, answered in vanilla's words.
const { lookUp } = require('../data')
const { Refusal, log } = require('../log')
const parse = require('./arguments')
const cheats = require('./cheats')
const moderation = require('./moderation')

/**
 * @typedef {object} Source who gave a command
 * @property {string} name
 * @property {import('../player/player').Player} [player]
 * @property {(text: string) => void} answer
 * @property {(text: string) => void} confirm an answer that also belongs in the log
 */
/** @typedef {{game: import('./game').Game, source: Source}} Call */
/**
 * @typedef {object} Command
 * @property {string} usage its arguments
 * @property {RegExp} form matches the arguments; `run` gets its groups
 * @property {boolean} [open] to players who are not operators
 * @property {(call: Call, ...words: string[]) => void | Promise<void>} run
 */

const MAX_COMMAND_LENGTH = 4096

/** @type {Source} */
const CONSOLE = { name: 'Server', answer: log.info, confirm: log.info }

const NOTHING = { usage: '', form: /^$/ }

/** @type {Command} */
const whisper = {
  usage: '<player> <message>',
  form: /^(\S+) +(.+)$/,
  open: true,
  run (call, target, text) {
    const message = (way, name) => ({ translate: `commands.message.display.${way}`, with: [{ text: name }, { text }] })
    for (const player of parse.players(call, target)) {
      player.tell(message('incoming', call.source.name), call.source.player)
      call.source.player?.tell(message('outgoing', player.name))
    }
  }
}

/** @type {Record<string, Command>} */
const COMMANDS = {
  ...cheats,
  ...moderation,
  msg: whisper,
  tell: whisper,
  help: {
    ...NOTHING,
    open: true,
    run (call) {
      for (const [name, command] of Object.entries(COMMANDS).sort(([a], [b]) => a.localeCompare(b))) {
        if (mayRun(call, command)) call.source.answer(`/${name} ${command.usage}`.trim())
      }
    }
  },
  list: {
    ...NOTHING,
    open: true,
    run ({ game, source }) {
      const names = [...game.players].map(player => player.name)
      source.answer(
        `There are ${names.length} of a max of ${game.settings.maxPlayers} players online: ${names.join(', ')}`)
    }
  },
  say: {
    usage: '<message>',
    form: /^(.+)$/s,
    run ({ game, source: { name } }, text) {
      game.announce(`[${name}] ${text}`, { translate: 'chat.type.announcement', with: [{ text: name }, { text }] })
    }
  },
  seed: { ...NOTHING, run: ({ game, source }) => source.answer(`Seed: [${game.level.seed}]`) },
  tick: {
    usage: 'query',
    form: /^query$/,
    run ({ game, source }) {
      source.answer('Target tick rate: 20.0 per second.')
      source.answer(`Average time per tick: ${game.millisecondsPerTick.toFixed(1)}ms (Target: 50.0ms)`)
    }
  },
  'save-all': {
    usage: '[flush]',
    form: /^(?:flush)?$/,
    async run ({ game, source }) {
      source.answer('Saving the game (this may take a moment!)')
      if (!await game.saver.save()) throw new Refusal('Unable to save the game (is there enough disk space?)')
      source.confirm('Saved the game')
    }
  },
  'save-off': {
    ...NOTHING,
    async run ({ game, source }) {
      const wasOn = game.saver.automatic
      await game.saver.pause()
      if (!wasOn) throw new Refusal('Saving is already turned off')
      source.confirm('Automatic saving is now disabled')
    }
  },
  'save-on': {
    ...NOTHING,
    run ({ game, source }) {
      if (game.saver.automatic) throw new Refusal('Saving is already turned on')
      game.saver.automatic = true
      source.confirm('Automatic saving is now enabled')
    }
  },
  stop: {
    ...NOTHING,
    run ({ game, source }) {
      source.confirm('Stopping the server')
      return game.stop()
    }
  }
}

function mayRun ({ game, source }, command) {
  return command.open || !source.player || Boolean(game.access.operators.find(source.player))
}

async function dispatch (call, line) {
  if (line.length > MAX_COMMAND_LENGTH) throw new Refusal(`A command may have up to ${MAX_COMMAND_LENGTH} characters`)
  const [, name, rest] = /^\/?(\S*)\s*(.*)$/s.exec(line)
  const command = lookUp(COMMANDS, name)
  if (!command || !mayRun(call, command)) throw new Refusal('Unknown or incomplete command. Type "help" for a list')
  const words = command.form.exec(rest)
  if (!words) throw new Refusal(`Incorrect argument for command. Usage: ${name} ${command.usage}`.trim())
  await command.run(call, ...words.slice(1))
}

/**
 * Never rejects: whatever goes wrong is the command's answer.
 * @param {import('./game').Game} game
 * @param {Source} source
 * @param {string} line
 */
async function runCommand (game, source, line) {
  if (line.trim() === '' || game.stopping) return
  try {
    await dispatch({ game, source }, line.trim())
  } catch (error) {
    if (error instanceof Refusal) return source.answer(error.message)
    log.error(`A command failed: ${error.stack}`)
    source.answer('An unexpected error occurred trying to execute that command')
  }
}

/**
 * @param {import('../player/player').Player} player
 * @returns {Source}
 */
function sourceFor (player) {
  const answer = text => player.tell({ text })
  const confirm = text => {
    answer(text)
    log.info(`[${player.name}: ${text}]`)
  }
  return { name: player.name, player, answer, confirm }
}

module.exports = { CONSOLE, runCommand, sourceFor }
