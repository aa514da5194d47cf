// Lets the page that embeds the map have an area picked on it, in whole chunks.
// It posts `{area: [x1, z1, x2, z2]}` to that page, which may post back `{area, changed: [[chunkX, chunkZ], ...]}`.

const TAP_PIXELS = 8

/** A drag picks a rectangle. A tap picks a chunk, and a second tap the opposite corner.
 * @param {import('./map.js').WorldMap} map @param {HTMLButtonElement} moveButton turns drags back into panning */
export function offerPicking (map, moveButton) {
  const { canvas } = map
  let [pressed, firstTap] = [null, null]
  /** @param {PointerEvent} event */
  const chunkAt = ({ offsetX, offsetY }) => [offsetX - canvas.clientWidth / 2, offsetY - canvas.clientHeight / 2]
    .map((pixels, axis) => Math.floor((map.middle()[axis] + pixels / map.scale) / 16))
  /** @param {number[]} a @param {number[]} b */
  const pick = (a, b) => {
    const [low, high] = [Math.min, Math.max].map(end => [0, 1].map(axis => end(a[axis], b[axis]) * 16))
    map.area = [...low, ...high.map(block => block + 15)]
    map.draw()
  }
  const isDrag = event => Math.hypot(event.offsetX - pressed.x, event.offsetY - pressed.y) > TAP_PIXELS

  map.pans = false
  map.pinned = 'overworld' // or a bot's journey would change the map under the picked area
  moveButton.hidden = false
  moveButton.onclick = () => (moveButton.ariaPressed = map.pans = !map.pans)
  canvas.addEventListener('pointerdown', event => {
    map.centre = map.middle() // so that it does not move with the bot
    pressed = event.isPrimary ? { x: event.offsetX, y: event.offsetY, chunk: chunkAt(event) } : null
  })
  canvas.addEventListener('pointermove', event => {
    if (pressed && !map.pans && isDrag(event)) pick(pressed.chunk, chunkAt(event))
  })
  canvas.addEventListener('pointerup', event => {
    if (!pressed) return
    const [isTap, { chunk }] = [!isDrag(event), pressed]
    pressed = null
    if (isTap) pick(firstTap ?? chunk, chunk)
    firstTap = isTap && !firstTap ? chunk : null
    if (isTap || !map.pans) parent.postMessage({ area: map.area }, location.origin)
  })
  addEventListener('message', ({ source, origin, data }) => {
    if (source !== parent || origin !== location.origin) return
    Object.assign(map, { area: data.area ?? map.area, changed: data.changed ?? [] })
    map.draw()
  })
}
