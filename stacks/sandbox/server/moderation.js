// Operators' commands about who may play.
const { Refusal } = require('../log')
const parse = require('./arguments')

const PLAYER = { usage: '<player>', form: /^(\S+)$/ }
const PLAYER_AND_REASON = { usage: '<player> [reason]', form: /^(\S+)(?: +(.+))?$/ }

function switchWhitelist ({ game, source }, word) {
  if (game.access.whitelistOn === (word === 'on')) throw new Refusal(`Whitelist is already turned ${word}`)
  game.access.whitelistOn = word === 'on'
  source.confirm(`Whitelist is now turned ${word}`)
}

const WHITELIST_ACTIONS = {
  on: call => switchWhitelist(call, 'on'),
  off: call => switchWhitelist(call, 'off'),
  list ({ game, source }) {
    const names = game.access.whitelist.entries.map(entry => entry.name)
    const some = `There are ${names.length} whitelisted players: ${names.join(', ')}`
    source.answer(names.length > 0 ? some : 'There are no whitelisted players')
  },
  reload ({ game, source }) {
    game.access.whitelist.reload()
    source.confirm('Reloaded the whitelist')
  },
  async add (call, name) {
    const profile = parse.profile(call, name)
    if (!await call.game.access.whitelist.add(profile)) throw new Refusal('Player is already whitelisted')
    call.source.confirm(`Added ${profile.name} to the whitelist`)
  },
  async remove ({ game, source }, name) {
    if (!await game.access.whitelist.remove(name)) throw new Refusal('Player is not whitelisted')
    source.confirm(`Removed ${name} from the whitelist`)
  }
}

function enforceWhitelist (game) {
  for (const player of game.players) {
    const objection = game.access.objection(player)
    if (objection) game.disconnect(player, objection)
  }
}

/** @type {Record<string, import('./commands').Command>} */
module.exports = {
  op: {
    ...PLAYER,
    async run (call, name) {
      const profile = parse.profile(call, name)
      if (!await call.game.access.operators.add(profile, { level: 4, bypassesPlayerLimit: false })) {
        throw new Refusal('Nothing changed. The player already is an operator')
      }
      call.source.confirm(`Made ${profile.name} a server operator`)
    }
  },
  deop: {
    ...PLAYER,
    async run ({ game, source }, name) {
      if (!await game.access.operators.remove(name)) throw new Refusal('Nothing changed. The player is not an operator')
      source.confirm(`Made ${name} no longer a server operator`)
    }
  },
  kick: {
    ...PLAYER_AND_REASON,
    run (call, target, reason = 'Kicked by an operator') {
      for (const player of parse.players(call, target)) {
        call.source.confirm(`Kicked ${player.name}: ${reason}`)
        call.game.disconnect(player, reason)
      }
    }
  },
  ban: {
    ...PLAYER_AND_REASON,
    async run (call, name, reason = 'Banned by an operator.') {
      const { game, source } = call
      const profile = parse.profile(call, name)
      const created = `${new Date().toISOString().slice(0, 19).replace('T', ' ')} +0000`
      if (!await game.access.bans.add(profile, { created, source: source.name, expires: 'forever', reason })) {
        throw new Refusal('Nothing changed. The player is already banned')
      }
      source.confirm(`Banned ${profile.name}: ${reason}`)
      const player = game.playerNamed(name)
      if (player) game.disconnect(player, 'You are banned from this server')
    }
  },
  pardon: {
    ...PLAYER,
    async run ({ game, source }, name) {
      if (!await game.access.bans.remove(name)) throw new Refusal("Nothing changed. The player isn't banned")
      source.confirm(`Unbanned ${name}`)
    }
  },
  whitelist: {
    usage: '(on | off | list | reload | add <player> | remove <player>)',
    form: /^(?:(on|off|list|reload)|(add|remove) +(\S+))$/,
    async run (call, plainAction, playerAction, name) {
      await WHITELIST_ACTIONS[plainAction ?? playerAction](call, name)
      if (call.game.settings.enforceWhitelist) enforceWhitelist(call.game)
    }
  }
}
