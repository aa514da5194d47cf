// Hearing players, and speaking without sending any command but /msg.
'use strict'

/** @typedef {import('mineflayer').Bot} Bot */
/** @typedef {{line: string, sender?: string, typed?: string}} Heard `sender` is a UUID */
/** @typedef {{player: string, text: string, audience: 'public' | 'whisper' | 'unknown'}} Chat */

// "<[VIP] Alex> hello", "[VIP] <Alex> hello", and a chat plugin's "[VIP] Alex: hello" or "Alex » hello".
const BRACKETED = /^((?:\[[^\]]*\] ?)*<[^>]{1,80})> (.*)$/
const SEPARATED = /^((?:\[[^\]]*\]|[^[:»›>])+?) ?(?::|»|›|>{1,2}) (.*)$/
const NOT_A_PLAYER = /^(\[(Server|Rcon|@)\]|\* )/
const TAG = /\[[^\]]*\]|\([^)]*\)/g
// Bedrock guests have a mark before their names. Nicknames often have one too, and so match no real name.
const NAME = /[.*~]?\w{1,16}/g
const REAL_NAME = /^[.*]?\w{1,16}$/
const PUBLIC = /^<[^>]{1,80}> /
const WHISPER = /^[^:]* whispers( to you)?: /
const WHISPERS_KEPT = 8

/** @type {string[]} */
let whispered = []

/** Who said what, or null for any other line. A speaker who cannot be told for sure gets a name in quotes.
 * @param {{username: string, uuid: string}[]} players those online @param {Heard} heard */
function chatLine (players, { line, sender, typed }) {
  const bracketed = BRACKETED.exec(line)
  const [, header, text] = bracketed ?? SEPARATED.exec(line) ?? []
  // Anyone may choose a nickname or a prefix, so the sender's UUID wins where the server gives one.
  const known = players.find(({ uuid }) => uuid === sender)
  if (known) return { player: known.username, text: typed ?? text ?? line }
  if (!header || NOT_A_PLAYER.test(line)) return null
  const words = header.replace(TAG, ' ').match(NAME) ?? []
  const named = players.filter(({ username }) => words.includes(username))
  if (named.length === 1) return { player: named[0].username, text }
  return bracketed || named.length > 0 ? { player: `"${words.join(' ')}"`, text } : null
}

/** Only the game's own form of public chat counts as public: a plugin's may be a party's or a private message.
 * @param {string} line @returns {Chat['audience']} */
function audienceOf (line) {
  if (WHISPER.test(line)) return 'whisper'
  return PUBLIC.test(line) ? 'public' : 'unknown'
}

/** @param {Bot} bot @param {(chat: Chat) => void} hear */
function listen (bot, hear) {
  /** @type {string | undefined} */
  let typed
  // From 1.19 the packet has the player's own words. mineflayer passes on only the decorated line.
  bot._client.prependListener('playerChat', ({ plainMessage }) => (typed = plainMessage))
  bot.on('messagestr', (line, position, _, sender) => {
    // The echo of its own whisper names the other player, and would pass for that player's words.
    if (position === 'game_info' || whispered.some(text => line.endsWith(text))) return
    const chat = chatLine(Object.values(bot.players), { line, sender, typed })
    if (chat && chat.player !== bot.username) hear({ ...chat, audience: audienceOf(line) })
  })
}

/** @param {Bot} bot @param {string} text @param {string} [to] a player to whisper it to */
function say (bot, text, to) {
  if (to && !REAL_NAME.test(to)) return
  const command = to ? `/msg ${to} ` : ''
  // mineflayer would split a longer text, and a later part could begin with a slash.
  const limit = (bot.supportFeature('lessCharsInChat') ? 100 : 256) - command.length
  const line = text.replace(/[\p{Cc}§]/gu, ' ').replace(/^[\s/]+/, '').slice(0, limit).trim()
  if (!line) return
  if (to) whispered = [...whispered, line].slice(-WHISPERS_KEPT)
  bot.chat(command + line)
}

module.exports = { audienceOf, chatLine, listen, say }
