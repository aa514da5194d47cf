// Dragging and zooming, by mouse, wheel or fingers.

/** @param {HTMLElement} element @param {(dx: number, dy: number) => void} drag
 * @param {(factor: number) => void} zoom */
export function onGestures (element, drag, zoom) {
  const pointers = new Map()
  element.addEventListener('pointerdown', event => {
    element.setPointerCapture(event.pointerId)
    pointers.set(event.pointerId, event)
  })
  element.addEventListener('lostpointercapture', event => pointers.delete(event.pointerId))
  element.addEventListener('pointermove', event => {
    const before = pointers.get(event.pointerId)
    if (!before) return
    pointers.set(event.pointerId, event)
    const other = [...pointers.values()].find(pointer => pointer !== event)
    const apart = ({ clientX, clientY }) => Math.hypot(clientX - other.clientX, clientY - other.clientY) || 1
    if (other) zoom(apart(event) / apart(before))
    else drag(event.clientX - before.clientX, event.clientY - before.clientY)
  })
  element.addEventListener('wheel', event => {
    event.preventDefault()
    zoom(Math.exp(-event.deltaY / 700))
  }, { passive: false })
}
