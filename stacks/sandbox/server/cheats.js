// Operators' commands that change the game.
const { stackOf } = require('../items/stack')
const { Refusal } = require('../log')
const { inHeight } = require('../world/chunk')
const { KINDS } = require('../world/mobs')
const parse = require('./arguments')

const MAX_STACKS_GIVEN = 100
const MAX_FILLED = 32768
const TIMES = { day: 1000, noon: 6000, night: 13000, midnight: 18000 }

function destination (call, words, player) {
  if (words.length === 1) return parse.players(call, words[0])[0].position
  const position = parse.position(words, (call.source.player ?? player).position)
  const centring = word => /^-?\d+$/.test(word) ? 0.5 : 0
  return position.offset(centring(words[0]), 0, centring(words[2]))
}

/** @type {Record<string, import('./commands').Command>} */
module.exports = {
  clear: {
    usage: '[player]',
    form: /^(\S+)?$/,
    run (call, target) {
      for (const { name, screen, inventory } of parse.players(call, target)) {
        screen.close()
        const count = inventory.empty().reduce((sum, stack) => sum + stack.count, 0)
        call.source.confirm(`Removed ${count} items from player ${name}`)
      }
    }
  },
  fill: {
    usage: '<x> <y> <z> <x> <y> <z> <block>',
    form: /^(\S+ +\S+ +\S+) +(\S+ +\S+ +\S+) +(\S+)$/,
    run ({ game, source }, from, to, block) {
      const origin = source.player?.position ?? game.level.spawn
      const [a, b] = [from, to].map(words => parse.position(words.split(/ +/), origin).floored())
      const [low, size, state] = [a.min(b), a.minus(b).abs().offset(1, 1, 1), parse.blockState(block)]
      if (size.volume() > MAX_FILLED) throw new Refusal(`Too many blocks in the specified area (maximum ${MAX_FILLED})`)
      for (let index = 0; index < size.volume(); index++) {
        const position = low.offset(index % size.x, index / size.x / size.z, index / size.x % size.z).floored()
        if (game.world.stateAt(position) !== state) game.world.setState(position, state)
      }
      source.confirm(`Successfully filled ${size.volume()} blocks`)
    }
  },
  gamerule: {
    usage: 'randomTickSpeed <0 to 999>',
    form: /^randomTickSpeed +(\d{1,3})$/,
    run ({ game, source }, speed) {
      game.randomTickSpeed = Number(speed)
      source.confirm(`Gamerule randomTickSpeed is now set to: ${speed}`)
    }
  },
  give: {
    usage: '<player> <item> [count]',
    form: /^(\S+) +(\S+)(?: +([1-9]\d*))?$/,
    run (call, target, name, count = '1') {
      const item = parse.item(name)
      const most = item.stackSize * MAX_STACKS_GIVEN
      if (Number(count) > most) throw new Refusal(`Can't give more than ${most} of [${item.displayName}]`)
      for (const player of parse.players(call, target)) {
        if (player.vitals.dead) throw new Refusal(`${player.name} is dead, and can take nothing`)
        for (let left = Number(count); left > 0; left -= item.stackSize) {
          player.giveOrDrop(stackOf(item.name, Math.min(left, item.stackSize)))
        }
        call.source.confirm(`Gave ${count} [${item.displayName}] to ${player.name}`)
      }
    }
  },
  kill: {
    usage: '[player]',
    form: /^(\S+)?$/,
    run (call, target) {
      if (target === '@e[type=!player]') return call.source.confirm(`Killed ${call.game.mobs.clear()} entities`)
      for (const player of parse.players(call, target)) {
        player.vitals.hurt(Infinity, 'fell out of the world')
        call.source.confirm(`Killed ${player.name}`)
      }
    }
  },
  setblock: {
    usage: '<x> <y> <z> <block>',
    form: /^(\S+) +(\S+) +(\S+) +(\S+)$/,
    run ({ game, source }, x, y, z, block) {
      const position = parse.position([x, y, z], source.player?.position ?? game.level.spawn).floored()
      if (!inHeight(position.y)) throw new Refusal('That position is out of this world!')
      const state = parse.blockState(block)
      if (game.world.stateAt(position) === state) throw new Refusal('Could not set the block')
      game.world.setState(position, state)
      source.confirm(`Changed the block at ${position.toArray().join(', ')}`)
    }
  },
  summon: {
    usage: `(${Object.keys(KINDS).join(' | ')}) <x> <y> <z>`,
    form: new RegExp(`^(?:minecraft:)?(${Object.keys(KINDS).join('|')}) +(\\S+ +\\S+ +\\S+)$`),
    run (call, name, where) {
      call.game.mobs.add(name, destination(call, where.split(/ +/), { position: call.game.level.spawn }))
      call.source.confirm(`Summoned new ${name}`)
    }
  },
  time: {
    usage: 'set (day | noon | night | midnight | <ticks>)',
    form: /^set +(day|noon|night|midnight|\d{1,9})$/,
    run ({ game, source }, time) {
      game.squid.setTime((TIMES[time] ?? Number(time)) % 24000)
      source.confirm(`Set the time to ${game.squid.time}`)
    }
  },
  tp: {
    usage: '[player] (<x> <y> <z> | <player>)',
    form: /^(?:(\S+) +)??(\S+|\S+ +\S+ +\S+)$/,
    run (call, target, where) {
      for (const player of parse.players(call, target)) {
        const position = destination(call, where.split(/ +/), player)
        player.movement.teleport(position)
        call.source.confirm(`Teleported ${player.name} to ${position.toArray().map(n => n.toFixed(6)).join(', ')}`)
      }
    }
  }
}
