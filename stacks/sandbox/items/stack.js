// Stacks of items. They are values, never changed in place; an empty slot is null.
const nbt = require('prismarine-nbt')
const { lookUp, registry } = require('../data')

/** @typedef {Readonly<{type: number, count: number, damage: number}>} Stack */

/**
 * @param {string} name
 * @param {number} [count]
 * @returns {Stack | null}
 */
function stackOf (name, count = 1) {
  return withCount({ type: registry.itemsByName[name].id, damage: 0 }, count)
}

/**
 * @param {Stack} stack
 * @param {number} count
 * @returns {Stack | null}
 */
function withCount (stack, count) {
  return count > 0 ? { ...stack, count } : null
}

/** @type {(stack: Stack | null) => string | undefined} */
const nameOf = stack => registry.items[stack?.type]?.name

/** @type {(stack: Stack | null) => number} */
const countOf = stack => stack?.count ?? 0

/** @type {(stack: Stack) => number} */
const limitOf = stack => registry.items[stack.type].stackSize

/** @type {(a: Stack | null, b: Stack | null) => boolean} */
const sameKind = (a, b) => Boolean(a && b) && a.type === b.type && a.damage === b.damage

/** @type {(a: Stack | null, b: Stack | null) => boolean} */
const sameStack = (a, b) => a === b || (sameKind(a, b) && a.count === b.count)

const tagOf = ({ type, damage }) =>
  registry.items[type].maxDurability ? nbt.comp({ Damage: nbt.int(damage) }, '') : undefined

/**
 * @param {Stack | null} stack
 * @returns {object} the protocol's `slot`
 */
function toPacket (stack) {
  if (!stack) return { present: false }
  return { present: true, itemId: stack.type, itemCount: stack.count, nbtData: tagOf(stack) }
}

/**
 * @param {object} slot what a client believes, which is only ever compared with the truth
 * @returns {Stack | null}
 */
function fromPacket ({ present, itemId, itemCount, nbtData }) {
  return present ? { type: itemId, count: itemCount, damage: nbtData?.value?.Damage?.value ?? 0 } : null
}

/**
 * @param {(Stack | null)[]} slots
 * @returns {object} an NBT list of the slots that hold something
 */
function slotsToNbt (slots) {
  const encode = (stack, index) => ({
    Slot: nbt.byte(index),
    id: nbt.string(`minecraft:${nameOf(stack)}`),
    Count: nbt.byte(stack.count),
    ...(stack.damage > 0 && { tag: tagOf(stack) })
  })
  return nbt.list(nbt.comp(slots.flatMap((stack, index) => stack ? [encode(stack, index)] : [])))
}

/**
 * @param {object[]} stored a simplified list from `slotsToNbt`
 * @param {(Stack | null)[]} slots to fill
 * @returns {(Stack | null)[]} the same slots
 */
function slotsFromNbt (stored, slots) {
  for (const { Slot, id, Count, tag } of stored) {
    slots[Slot] = { type: lookUp(registry.itemsByName, id).id, count: Count, damage: tag?.Damage ?? 0 }
  }
  return slots
}

module.exports = {
  countOf, fromPacket, limitOf, nameOf, sameKind, sameStack, slotsFromNbt, slotsToNbt, stackOf, toPacket, withCount
}
