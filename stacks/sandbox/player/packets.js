// What the server does with each packet from a player. Any other packet is ignored.
const { Vec3 } = require('vec3')
const { swap } = require('../items/clicks')
const { HOTBAR_SIZE } = require('../items/inventory')
const { log } = require('../log')
const { runCommand, sourceFor } = require('../server/commands')
const { useBucket } = require('./buckets')
const { FINISH } = require('./digging')
const { useOnBlock } = require('./placing')

/** @typedef {Record<string, (player: import('./player').Player, packet: object) => void>} Handlers */

const MAX_CHAT_LENGTH = 256
const SPAM_PER_MESSAGE = 20
const MAX_SPAM = 200
const [DROP_STACK, DROP_ONE, RELEASE, SWAP_HANDS] = [3, 4, 5, 6]
const ATTACK = 1
const POSTURES = {
  start_sneaking: { sneaking: true },
  stop_sneaking: { sneaking: false },
  start_sprinting: { sprinting: true },
  stop_sprinting: { sprinting: false }
}

function chat (player, { message }) {
  const { game, name } = player
  if (message.length > MAX_CHAT_LENGTH) return player.kick('Chat message too long')
  if (/[\p{Cc}§]/u.test(message)) return player.kick('Illegal characters in chat')
  player.spam += SPAM_PER_MESSAGE
  if (player.spam > MAX_SPAM && !game.access.operators.find(player)) return player.kick('Kicked for spamming')
  const text = message.trim()
  if (text.startsWith('/')) {
    log.info(`${name} issued server command: ${text}`)
    return runCommand(game, sourceFor(player), text)
  }
  if (text === '') return
  game.announce(`<${name}> ${text}`, { translate: 'chat.type.text', with: [{ text: name }, { text }] }, player)
}

function handAction (player, { status, location }) {
  const { mainHand, offHand } = player.inventory
  if (status >= 0 && status <= FINISH) player.digging.act(status, new Vec3(location.x, location.y, location.z))
  else if (status === DROP_STACK || status === DROP_ONE) player.toss(mainHand.take(status === DROP_ONE ? 1 : Infinity))
  else if (status === RELEASE) player.vitals.stopEating()
  else if (status === SWAP_HANDS) swap(mainHand, offHand)
}

function selectSlot (player, { slotId }) {
  if (slotId < 0 || slotId >= HOTBAR_SIZE || slotId === player.inventory.selected) return
  player.inventory.selected = slotId
  player.vitals.stopEating()
}

function changePosture ({ movement, avatar, sleep }, { actionId }) {
  if (actionId === 'stop_sleeping') return sleep.end()
  Object.assign(movement, POSTURES[actionId])
  const flags = { key: 0, type: 0, value: (movement.sneaking ? 0x02 : 0) | (movement.sprinting ? 0x08 : 0) }
  const pose = { key: 6, type: 18, value: movement.sneaking ? 5 : 0 }
  avatar.show('entity_metadata', { metadata: [flags, pose] })
}

const move = (player, packet) => player.movement.move(packet)

/** @type {Handlers} */
const ALWAYS = {
  chat,
  held_item_slot: selectSlot,
  settings: (player, { viewDistance }) => player.view.limitTo(viewDistance),
  teleport_confirm: (player, { teleportId }) => player.movement.confirm(teleportId),
  client_command: (player, { actionId }) => actionId === 'perform_respawn' && player.respawn()
}

/** @type {Handlers} */
const WHILE_ALIVE = {
  position: move,
  position_look: move,
  look: move,
  flying: move,
  entity_action: changePosture,
  arm_animation: player => player.avatar.act('arm_animation'),
  block_dig: handAction,
  block_place: useOnBlock,
  use_entity: (player, { target, mouse }) => mouse === ATTACK && player.game.mobs.hit(player, target),
  use_item (player, { hand }) {
    useBucket(player, player.hand(hand))
    player.vitals.startEating(player.hand(hand))
  },
  window_click: (player, packet) => player.screen.click(packet),
  close_window ({ screen }) {
    screen.putAway()
    screen.sync()
  }
}

/** @param {import('./player').Player} player */
function listen (player) {
  player.client.on('packet', (packet, { name }) => {
    const handle = ALWAYS[name] ?? (player.vitals.dead ? undefined : WHILE_ALIVE[name])
    if (handle) player.guarded(() => handle(player, packet))
  })
}

module.exports = { listen }
