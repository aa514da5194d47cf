// Hearing players, and speaking without ever sending a command.
'use strict'

/** @typedef {import('mineflayer').Bot} Bot */

// The whole line must match: command feedback such as "[Eve: Gave 2 [stick] to andy]" is not chat.
const SPOKEN = /^<(\w{1,16})> (.*)$/

/** Who said what, or null for any other line.
 * @param {Bot} bot @param {string} text @param {string} position @param {string | null} [sender] a UUID */
function chatLine (bot, text, position, sender) {
  const match = position === 'game_info' ? null : SPOKEN.exec(text)
  if (!match) return null
  // A nickname can imitate another player, so the sender's UUID wins where the server gives one.
  const player = Object.values(bot.players).find(({ uuid }) => uuid === sender)?.username ?? match[1]
  return player === bot.username ? null : { player, text: match[2] }
}

/** @param {Bot} bot @param {string} text */
function say (bot, text) {
  // mineflayer would split a longer text, and a later part could begin with a slash.
  const limit = bot.supportFeature('lessCharsInChat') ? 100 : 256
  const line = text.replace(/[\p{Cc}§]/gu, ' ').replace(/^[\s/]+/, '').slice(0, limit)
  if (line) bot.chat(line)
}

module.exports = { chatLine, say }
