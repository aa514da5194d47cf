// What a client is sent when it joins.
const { registry } = require('../data')

const BRAND = Buffer.from('craftdeck-sandbox')

const blocksWhere = test => registry.blocksArray.filter(test).map(block => block.id)

function minedWith (tool) {
  const entries = blocksWhere(block => block.material.includes(`mineable/${tool}`))
  return { tagName: `minecraft:mineable/${tool}`, entries }
}

function needing (tier, weaker) {
  const works = (block, material) => block.harvestTools?.[registry.itemsByName[`${material}_pickaxe`].id]
  const entries = blocksWhere(block => works(block, tier) && !works(block, weaker))
  return { tagName: `minecraft:needs_${tier}_tool`, entries }
}

// The game's own client learns from tags which tool suits a block, what it can climb and what it can swim in.
const TAGS = [
  {
    tagType: 'minecraft:block',
    tags: [
      ...['pickaxe', 'axe', 'shovel', 'hoe'].map(minedWith),
      needing('stone', 'wooden'),
      needing('iron', 'stone'),
      needing('diamond', 'iron'),
      { tagName: 'minecraft:climbable', entries: blocksWhere(block => ['ladder', 'vine'].includes(block.name)) }
    ]
  },
  { tagType: 'minecraft:fluid', tags: [{ tagName: 'minecraft:water', entries: [1, 2] }] }
]

const listing = ({ uuid, name, client }) => ({ uuid, name, properties: [], gamemode: 0, ping: client.latency })

/** @param {import('./player').Player} player */
function welcome (player) {
  const { settings, level, players } = player.game
  const { maxPlayers, viewDistance, difficulty } = settings
  const world = { hashedSeed: [0, 0], maxPlayers, viewDistance, simulationDistance: viewDistance }
  player.send('login', { ...registry.loginPacket, ...world, entityId: player.id })
  player.send('custom_payload', { channel: 'minecraft:brand', data: Buffer.from([BRAND.length, ...BRAND]) })
  player.send('difficulty', { difficulty, difficultyLocked: true })
  player.send('tags', { tags: TAGS })
  player.send('spawn_position', { location: level.spawn, angle: 0 })
  player.send('update_time', { age: [0, 0], time: [0, level.time] })
  for (const other of players) {
    other.send('player_info', { action: 'add_player', data: (other === player ? [...players] : [player]).map(listing) })
  }
  player.avatar.appear()
  player.enterWorld()
}

module.exports = { welcome }
