// Who may join and who may command: ops.json, whitelist.json and banned-players.json, as vanilla keeps them.
const { nameToMcOfflineUUID } = require('minecraft-protocol/src/datatypes/uuid')
const { readIfPresent, writeAtomically } = require('../files')
const { Refusal } = require('../log')

/** @typedef {{uuid: string, name: string}} Profile */

const PLAYER_NAME = /^\w{1,16}$/

class ProfileList {
  #writing = Promise.resolve()

  /** @param {string} file */
  constructor (file) {
    this.file = file
    this.reload()
  }

  reload () {
    const text = readIfPresent(this.file)?.toString().trim() || '[]'
    try {
      const entries = JSON.parse(text)
      if (!entries.every(entry => typeof entry.name === 'string')) throw new Error('an entry has no name')
      this.entries = entries
    } catch (error) {
      throw new Refusal(`${this.file} is not a JSON list of players (${error.message}). Mend it or delete it.`)
    }
  }

  /**
   * Without accounts, a name is all the identity that there is.
   * @param {Profile} profile
   * @returns {Profile & Record<string, unknown> | undefined}
   */
  find ({ name }) {
    return this.entries.find(entry => entry.name.toLowerCase() === name.toLowerCase())
  }

  /**
   * @param {Profile} profile
   * @param {Record<string, unknown>} [details]
   * @returns {Promise<boolean>} whether the list changed
   */
  add (profile, details) {
    const entry = { uuid: profile.uuid, name: profile.name, ...details }
    return this.#change(() => this.find(profile) ? this.entries : [...this.entries, entry])
  }

  /**
   * @param {string} name
   * @returns {Promise<boolean>} whether the list changed
   */
  remove (name) {
    return this.#change(() => this.entries.filter(entry => entry.name.toLowerCase() !== name.toLowerCase()))
  }

  #change (edited) {
    const change = this.#writing.then(async () => {
      const entries = edited()
      if (entries.length === this.entries.length) return false
      await writeAtomically(this.file, JSON.stringify(entries, null, 2) + '\n')
      this.entries = entries
      return true
    })
    this.#writing = change.catch(() => {})
    return change
  }
}

class Access {
  /** @param {import('./settings').Settings} settings */
  constructor ({ whitelist }) {
    this.whitelistOn = whitelist
    this.operators = new ProfileList('ops.json')
    this.whitelist = new ProfileList('whitelist.json')
    this.bans = new ProfileList('banned-players.json')
  }

  /**
   * @param {Profile} profile
   * @returns {string | null} why this player may not join
   */
  objection (profile) {
    const ban = this.bans.find(profile)
    if (ban && !(Date.parse(ban.expires) < Date.now())) {
      return `You are banned from this server.\nReason: ${ban.reason ?? 'Banned by an operator.'}`
    }
    if (this.whitelistOn && !this.whitelist.find(profile) && !this.operators.find(profile)) {
      return 'You are not white-listed on this server!'
    }
    return null
  }
}

/**
 * @param {string} name
 * @returns {Profile}
 */
function offlineProfile (name) {
  return { name, uuid: nameToMcOfflineUUID(name) }
}

module.exports = { Access, PLAYER_NAME, offlineProfile }
