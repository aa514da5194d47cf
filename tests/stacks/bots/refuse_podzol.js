// Preloaded into the sandbox. Like a lagging server, it refuses the first dig of each podzol block, and says so late.
const { Digging, FINISH } = require('../../../stacks/sandbox/player/digging')

const LAG_MS = 700
const refused = new Set()
const { act } = Digging.prototype

Digging.prototype.act = function (status, location) {
  if (status !== FINISH || this.world.blockAt(location).name !== 'podzol') return act.call(this, status, location)
  const known = refused.has(String(location))
  console.log(`podzol: ${known ? 'allowed' : 'refused'}`)
  if (known) return act.call(this, status, location)
  refused.add(String(location))
  setTimeout(() => this.player.send('block_change', { location, type: this.world.stateAt(location) }), LAG_MS)
}
