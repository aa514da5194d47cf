// Breaking blocks, under vanilla's rules for reach, time and tools.
const { blockOf, registry } = require('../data')
const { nameOf } = require('../items/stack')
const { breakBlock } = require('../world/blocks')

/** @typedef {import('vec3').Vec3} Vec3 */

const REACH = 6
const OUT_OF_REACH = 'out of reach'
// Vanilla believes a client that has taken this share of the time, to allow for lag.
const TRUSTED_SHARE = 0.7
const EXHAUSTION_PER_BLOCK = 0.005
const BREAK_EFFECT = 2001
const TOOL_BROKE = 47
const [START, CANCEL, FINISH] = [0, 1, 2]
const WEAR = [[/_(pickaxe|axe|shovel|hoe)$|^shears$/, 1], [/_sword$/, 2]]

class Digging {
  #current = null
  /** A dig that the client finished too early. As in vanilla, it completes when its time is up. */
  #early = null

  /** @param {import('./player').Player} player */
  constructor (player) {
    this.player = player
    this.world = player.game.world
  }

  /**
   * @param {number} status start, cancel or finish, as the protocol numbers them
   * @param {Vec3} position
   */
  act (status, position) {
    // Looking at a block that far away would load its chunk.
    if (!this.player.view.shows(position)) return this.player.refuse('dig', position, OUT_OF_REACH)
    const objection = this.#objection(position)
    // A block may well be gone by the finish: it broke at the first touch, or someone else was quicker.
    const isViolation = status === START ? objection : status === FINISH && objection === OUT_OF_REACH
    if (isViolation) this.player.refuse('dig', position, objection)
    const successful = !objection && this.#advance(status, position)
    const block = this.world.stateAt(position)
    this.player.send('acknowledge_player_digging', { location: position, block, status, successful })
    // mineflayer takes the block for gone, and reads no acknowledgement.
    if (!successful) this.player.send('block_change', { location: position, type: block })
  }

  tick () {
    const dig = this.#early
    if (!dig) return
    const stillValid = this.world.stateAt(dig.position) === dig.state && !this.#objection(dig.position)
    if (stillValid && !this.#hasLasted(dig, 1)) return
    this.#early = null
    if (stillValid) this.#break(dig.position)
    else this.player.send('block_change', { location: dig.position, type: this.world.stateAt(dig.position) })
  }

  #advance (status, position) {
    const dig = this.#current
    this.#current = null
    if (status === START) this.#start(position)
    if (status === START || status === CANCEL) return true
    if (!dig?.position.equals(position)) {
      this.player.refuse('dig', position, 'never begun')
      return false
    }
    if (dig.state !== this.world.stateAt(position)) return false
    if (this.#hasLasted(dig, TRUSTED_SHARE)) this.#break(position)
    else if (this.#early) this.player.refuse('dig', position, 'too fast')
    else this.#early = dig
    return this.#early === dig || this.world.stateAt(position) !== dig.state
  }

  #start (position) {
    const dig = { position, state: this.world.stateAt(position), since: performance.now(), stance: this.#stance() }
    if (this.#duration(dig, dig.stance) === 0) this.#break(position)
    else this.#current = dig
  }

  #objection (position) {
    const { name, diggable, hardness } = this.world.blockAt(position)
    const distance = this.player.position.offset(0, 1.5, 0).distanceTo(position.offset(0.5, 0.5, 0.5))
    if (distance > REACH) return OUT_OF_REACH
    return diggable && hardness >= 0 && !/^(.*_)?air$|^water$|^lava$/.test(name) ? null : `${name} cannot be dug`
  }

  #stance () {
    return { inWater: this.world.blockAt(this.player.eyes).name === 'water', inAir: !this.player.movement.onGround }
  }

  #duration ({ state }, { inWater, inAir }) {
    return blockOf(state).digTime(this.player.inventory.mainHand.stack?.type ?? null, false, inWater, inAir)
  }

  #hasLasted (dig, share) {
    const needed = Math.min(this.#duration(dig, dig.stance), this.#duration(dig, this.#stance()))
    return performance.now() - dig.since >= share * needed
  }

  #break (position) {
    const { player } = this
    const block = this.world.blockAt(position)
    for (const other of this.world.watchersOf(position)) {
      if (other === player) continue
      other.send('world_event', { effectId: BREAK_EFFECT, location: position, data: block.stateId, global: false })
    }
    breakBlock(player.game, position, player.inventory.mainHand.stack)
    player.vitals.exhaust(EXHAUSTION_PER_BLOCK)
    if (block.hardness > 0) this.#wearTool()
  }

  #wearTool () {
    const { inventory, id } = this.player
    const wear = WEAR.find(([names]) => names.test(nameOf(inventory.mainHand.stack)))?.[1]
    if (!wear) return
    const tool = inventory.mainHand.take()
    const damage = tool.damage + wear
    if (damage < registry.items[tool.type].maxDurability) inventory.mainHand.put({ ...tool, damage })
    else this.player.send('entity_status', { entityId: id, entityStatus: TOOL_BROKE })
    this.player.screen.sync()
  }
}

module.exports = { Digging, FINISH }
