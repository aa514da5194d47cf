// Prints what each seed's land holds around its spawn. Usage: node survey.js SEED...
const { createHash } = require('node:crypto')
const { blockOf } = require('../../../stacks/sandbox/data')
const { Terrain } = require('../../../stacks/sandbox/world/terrain')

const AROUND = [-1, 0, 1]

function survey (seed) {
  const terrain = new Terrain(BigInt(seed))
  const hash = createHash('sha256')
  const states = new Set()
  for (const dx of AROUND) {
    for (const dz of AROUND) {
      const chunk = terrain.generate((terrain.spawn.x >> 4) + dx, (terrain.spawn.z >> 4) + dz)
      for (const section of chunk.sections.filter(Boolean)) {
        hash.update(section)
        for (const state of section) states.add(state)
      }
    }
  }
  return { digest: hash.digest('hex').slice(0, 16), blocks: [...states].map(state => blockOf(state).name) }
}

console.log(JSON.stringify(process.argv.slice(2).map(survey)))
