// server.properties, which the sandbox reads and never writes.
const { parse } = require('dot-properties')
const { readIfPresent } = require('../files')
const { Refusal, log } = require('../log')

/**
 * @typedef {object} Settings
 * @property {string} host
 * @property {number} port
 * @property {string} seed
 * @property {string} motd
 * @property {number} maxPlayers
 * @property {number} viewDistance
 * @property {string} difficulty
 * @property {boolean} whitelist
 * @property {boolean} enforceWhitelist
 */

const DIFFICULTIES = ['peaceful', 'easy', 'normal', 'hard']

/**
 * @param {string} file
 * @returns {Settings}
 */
function readSettings (file) {
  const properties = parse(readIfPresent(file)?.toString() ?? '')
  const text = (key, fallback) => properties[key]?.trim() || fallback
  const flag = key => text(key, 'false').toLowerCase() === 'true'
  const integer = (key, fallback, least, most) => {
    const value = Number(text(key, fallback))
    if (Number.isInteger(value) && value >= least && value <= most) return value
    throw new Refusal(`${key} in ${file} is "${text(key)}". Set it to a whole number from ${least} to ${most}.`)
  }
  const difficulty = DIFFICULTIES.find((name, index) => [name, String(index)].includes(text('difficulty', 'easy')))
  if (!difficulty) {
    throw new Refusal(`difficulty in ${file} is "${text('difficulty')}". Set it to ${DIFFICULTIES.join(', ')}.`)
  }
  if (flag('online-mode')) throw new Refusal(`The sandbox cannot check accounts. Set online-mode in ${file} to false.`)
  if (!['survival', '0'].includes(text('gamemode', 'survival'))) log.warn('The sandbox has survival mode only')
  return {
    host: text('server-ip', '127.0.0.1'),
    port: integer('server-port', 25565, 1, 65535),
    seed: text('level-seed', ''),
    motd: properties.motd ?? 'A Minecraft Server',
    maxPlayers: integer('max-players', 20, 0, 2 ** 31 - 1),
    viewDistance: integer('view-distance', 6, 2, 32),
    difficulty,
    whitelist: flag('white-list'),
    enforceWhitelist: flag('enforce-whitelist')
  }
}

module.exports = { readSettings }
