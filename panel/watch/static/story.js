// The words beside the view. Everything is set as text, never as markup.

import { lookOf } from './looks.js'

/** @param {string} tag @param {object} properties @param {...(Node | string)} children */
export function element (tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties)
  made.append(...children)
  return made
}

/** A section with nothing to show is hidden.
 * @param {string} id @param {(Node | string)[]} children */
function fill (id, children) {
  const part = document.getElementById(id)
  part.replaceChildren(...children)
  part.closest('section').hidden = children.length === 0
}

/** @param {string} text */
const spoken = text => text.replaceAll('_', ' ').replace(/^./, first => first.toUpperCase())

/** @param {number} seconds since the epoch */
function when (seconds) {
  const date = new Date(seconds * 1000)
  const isToday = date.toDateString() === new Date().toDateString()
  return date.toLocaleString([], isToday ? { timeStyle: 'short' } : { month: 'short', day: 'numeric' })
}

/** @param {Record<string, any>} story */
export function tell ({ goal, goal_detail: detail, task, plan, health, food, inventory, milestones }) {
  document.getElementById('vitals').hidden = health === null
  document.getElementById('health').value = health ?? 0
  document.getElementById('food').value = food ?? 0
  fill('goal', [goal, detail].filter(Boolean).map(text => element('p', {}, spoken(text))))
  fill('task', task ? [spoken(task)] : [])
  fill('plan', (plan ?? []).map(({ text, state }) => element('li', { className: state }, spoken(text))))
  fill('inventory', Object.entries(inventory ?? {}).map(([name, count]) => {
    const item = element('li', {}, `${count} ${name.replaceAll('_', ' ')}`)
    item.style.borderColor = lookOf(name).css
    return item
  }))
  fill('milestones', (milestones ?? []).toReversed().map(({ time, text }) => {
    return element('li', {}, text, element('time', {}, when(time)))
  }))
}

/** @param {{player: string, text: string}[]} lines */
export function showChat (lines) {
  fill('chat', lines.map(({ player, text }) => element('li', {}, element('b', {}, player), ` ${text}`)))
}
