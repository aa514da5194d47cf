// A player's file in playerdata/.
const zlib = require('node:zlib')
const nbt = require('prismarine-nbt')
const { Vec3 } = require('vec3')
const { registry } = require('../data')
const { slotsFromNbt, slotsToNbt } = require('../items/stack')

const GZIP_MAGIC = 0x1f

/**
 * @param {import('./player').Player} player
 * @returns {Buffer} uncompressed NBT
 */
function encodePlayer ({ position, yaw, pitch, vitals, inventory, screen }) {
  return nbt.writeUncompressed(nbt.comp({
    DataVersion: nbt.int(registry.version.dataVersion),
    Pos: nbt.list(nbt.double(position.toArray())),
    Rotation: nbt.list(nbt.float([yaw, pitch])),
    Health: nbt.float(vitals.health),
    Air: nbt.short(vitals.air),
    foodLevel: nbt.int(vitals.food),
    foodSaturationLevel: nbt.float(vitals.saturation),
    foodExhaustionLevel: nbt.float(vitals.exhaustion),
    SelectedItemSlot: nbt.int(inventory.selected),
    Inventory: slotsToNbt(inventory.stacks),
    // Vanilla loses these in a crash.
    LooseItems: slotsToNbt(screen.loose)
  }, ''))
}

/**
 * @param {import('./player').Player} player
 * @param {Buffer} record gzipped or not
 * @returns {import('../items/stack').Stack[]} what was on the cursor or in a crafting grid
 */
function restorePlayer (player, record) {
  const stored = nbt.simplify(nbt.parseUncompressed(record[0] === GZIP_MAGIC ? zlib.gunzipSync(record) : record))
  Object.assign(player, { position: new Vec3(...stored.Pos), yaw: stored.Rotation[0], pitch: stored.Rotation[1] })
  Object.assign(player.vitals, {
    health: stored.Health,
    air: stored.Air,
    food: stored.foodLevel,
    saturation: stored.foodSaturationLevel,
    exhaustion: stored.foodExhaustionLevel
  })
  player.inventory.selected = stored.SelectedItemSlot
  slotsFromNbt(stored.Inventory, player.inventory.stacks)
  return slotsFromNbt(stored.LooseItems, [])
}

module.exports = { encodePlayer, restorePlayer }
