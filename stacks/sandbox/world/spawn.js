// Where a new life begins.
const { Vec3 } = require('vec3')
const { isSolid } = require('./blocks')
const { MIN_Y } = require('./chunk')

const SPREAD = 5
const TRIES = 30
const SKY = 320

function topOf (world, x, z) {
  const position = new Vec3(x, SKY, z)
  const isFloor = block => isSolid(block) || block.name === 'water'
  while (position.y > MIN_Y && !isFloor(world.blockAt(position))) position.y--
  return position
}

/**
 * Players dig and build at the spawn, so the place is chosen anew each time: dry, and neither in a pit nor on a tree.
 * @param {import('./world').World} world
 * @param {Vec3} spawn
 * @returns {Vec3}
 */
function findFooting (world, spawn) {
  const near = value => value + Math.round((2 * Math.random() - 1) * SPREAD)
  let ground
  for (let i = 0; i < TRIES; i++) {
    ground = topOf(world, near(spawn.x), near(spawn.z))
    if (ground.y === world.terrain.heightAt(ground.x, ground.z) && isSolid(world.blockAt(ground))) break
  }
  return ground.offset(0.5, 1, 0.5)
}

module.exports = { findFooting }
