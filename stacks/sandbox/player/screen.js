// The window that a player has open, and keeping their client's copy of it true.
const { Pointer } = require('../items/clicks')
const { BLOCK_MENUS, inventoryMenu } = require('../items/menus')
const { fromPacket, sameStack, toPacket } = require('../items/stack')

/** @typedef {import('../items/slots').Slot} Slot */

const MAX_WINDOW_ID = 100
const MAX_DISTANCE = 8
const RESEND_EVERYTHING = -1
const CURSOR = { windowId: -1, slot: -1 }

class Screen {
  windowId = 0
  #lastWindowId = 0
  #stateId = 0
  /** @type {WeakMap<Slot, {stack: object | null, stateId: number}>} what the client shows, and since which update */
  #shown = new WeakMap()
  #shownCarried = null
  #shownTimers = []
  /** The block whose window is open. */
  #block = null

  /** @param {import('./player').Player} player */
  constructor (player) {
    this.player = player
    this.pointer = new Pointer(player.inventory, stack => player.toss(stack))
    this.ownMenu = inventoryMenu(player.inventory)
    this.menu = this.ownMenu
  }

  /** @returns {import('../items/stack').Stack[]} what is on the cursor and in the crafting grid */
  get loose () {
    return [this.pointer.carried, ...this.menu.grid.map(slot => slot.stack)].filter(Boolean)
  }

  /**
   * @param {import('vec3').Vec3} position
   * @returns {boolean} whether the block there has a window
   */
  open (position) {
    const { world } = this.player.game
    const { name } = world.blockAt(position)
    if (!BLOCK_MENUS.has(name)) return false
    this.putAway()
    this.#block = { position, name, container: world.containerAt(position) }
    this.menu = BLOCK_MENUS.get(name)(this.player.inventory, this.#block.container)
    this.windowId = this.#lastWindowId = this.#lastWindowId % MAX_WINDOW_ID + 1
    const windowTitle = JSON.stringify({ translate: this.menu.title })
    this.player.send('open_window', { windowId: this.windowId, inventoryType: this.menu.type, windowTitle })
    this.sendEverything()
    return true
  }

  /** Return what is loose to the inventory, and go back to the player's own window. */
  putAway () {
    const loose = [this.pointer.release(), ...this.menu.grid.map(slot => slot.take())].filter(Boolean)
    this.menu = this.ownMenu
    this.windowId = 0
    this.#block = null
    this.#shownTimers = []
    for (const stack of loose) this.player.giveOrDrop(stack)
  }

  /** Close the window without the client having asked. */
  close () {
    if (this.windowId !== 0) this.player.send('close_window', { windowId: this.windowId })
    this.putAway()
    this.sendEverything()
  }

  /** @param {object} packet a `window_click` */
  click (packet) {
    this.#closeIfOutOfUse()
    if (packet.windowId !== this.windowId) return
    const { slots, grid } = this.menu
    this.pointer.click(this.menu, packet)
    if (this.#block?.container) this.player.game.world.markChanged(this.#block.position)
    if (packet.stateId === RESEND_EVERYTHING) return this.sendEverything()
    for (const { location, item } of packet.changedSlots) this.#believe(slots[location], item, packet.stateId)
    this.#shownCarried = fromPacket(packet.cursorItem)
    // As from vanilla, a click in the crafting area is always answered with the result, and mineflayer waits for it.
    if (grid.length > 0 && packet.slot >= 0 && packet.slot <= grid.length) this.#shown.delete(slots[0])
    this.sync()
  }

  tick () {
    this.#closeIfOutOfUse()
    this.sync()
  }

  /** Send what differs from the client's copy. */
  sync () {
    const { slots } = this.menu
    // Backwards, so that a crafting result arrives after its ingredients.
    for (let index = slots.length - 1; index >= 0; index--) {
      const { stack } = slots[index]
      const shown = this.#shown.get(slots[index])
      if (shown && sameStack(shown.stack, stack)) continue
      const stateId = ++this.#stateId
      this.#shown.set(slots[index], { stack, stateId })
      this.player.send('set_slot', { windowId: this.windowId, stateId, slot: index, item: toPacket(stack) })
    }
    if (!sameStack(this.#shownCarried, this.pointer.carried)) {
      this.#shownCarried = this.pointer.carried
      this.player.send('set_slot', { ...CURSOR, stateId: this.#stateId, item: toPacket(this.#shownCarried) })
    }
    this.#syncTimers()
  }

  sendEverything () {
    const stateId = ++this.#stateId
    for (const slot of this.menu.slots) this.#shown.set(slot, { stack: slot.stack, stateId })
    this.#shownCarried = this.pointer.carried
    const items = this.menu.slots.map(slot => toPacket(slot.stack))
    const carriedItem = toPacket(this.#shownCarried)
    this.player.send('window_items', { windowId: this.windowId, stateId, items, carriedItem })
  }

  /** @param {Slot} slot which the client may have changed on its own, expecting us to agree */
  doubt (slot) {
    this.#shown.delete(slot)
  }

  #believe (slot, item, stateId) {
    const shown = this.#shown.get(slot)
    // An update that crossed the click on the wire will overwrite what the client predicted.
    if (shown?.stateId > stateId) this.#shown.delete(slot)
    else if (shown) shown.stack = fromPacket(item)
  }

  #syncTimers () {
    const timers = Object.values(this.#block?.container?.timers ?? {})
    // Backwards, so that each total arrives before the value that is a share of it.
    for (let property = timers.length - 1; property >= 0; property--) {
      const value = timers[property]
      if (value === this.#shownTimers[property]) continue
      this.player.send('craft_progress_bar', { windowId: this.windowId, property, value })
    }
    this.#shownTimers = timers
  }

  #closeIfOutOfUse () {
    if (!this.#block) return
    const { position, name, container } = this.#block
    const { world } = this.player.game
    const isThere = world.blockAt(position).name === name && world.containerAt(position) === container
    if (!isThere || this.player.position.distanceTo(position.offset(0.5, 0.5, 0.5)) > MAX_DISTANCE) this.close()
  }
}

module.exports = { Screen }
