// Wheat grows at random ticks, as in vanilla, but only near a player and whatever the light and water.
const { blockOf, withProperties } = require('../data')

const RIPE = 7
const [ACROSS, HEIGHT] = [33, 9]
const BLOCKS_PER_SECTION = 4096

/** @param {import('../server/game').Game} game */
function growCrops ({ world, players, randomTickSpeed }) {
  const offset = span => Math.floor(Math.random() * span) - (span >> 1)
  for (const player of players) {
    for (let left = randomTickSpeed * ACROSS * ACROSS * HEIGHT / BLOCKS_PER_SECTION; left >= 1; left--) {
      const position = player.position.floored().offset(offset(ACROSS), offset(HEIGHT), offset(ACROSS))
      const state = world.stateAt(position)
      const { name, metadata: age } = blockOf(state)
      if (name === 'wheat' && age < RIPE) world.setState(position, withProperties(state, { age: age + 1 }))
    }
  }
}

module.exports = { RIPE, growCrops }
