// The watch page: chooses a bot and a view, and keeps connected while it can be seen.

import { Refused, follow } from './feed.js'
import { WorldMap } from './map.js'
import { offerPicking } from './picker.js'
import { element, showChat, tell } from './story.js'

const RETRY_MS = 1500
const RETRY_REFUSED_MS = 15_000
const ROSTER_MS = 5000

const byId = id => document.getElementById(id)
const query = new URLSearchParams(location.search)
const map = new WorldMap(byId('map'))
let chosen = query.get('bot')
let isPinned = chosen !== null
let connection = new AbortController()
let isOnScreen = true
let hasShownLand = false
let mapStandsIn = false // for a view that would be black
/** @type {import('./view.js').View | null | undefined} null without WebGL, or while an area is picked */
let view = query.has('pick') ? null : undefined

/** @param {string} text */
const notify = text => (byId('notice').textContent = text)

/** @param {string} camera */
function show (camera) {
  mapStandsIn = false
  for (const button of byId('cameras').children) button.ariaPressed = button.dataset.camera === camera
  byId('view').hidden = byId('labels').hidden = camera === 'map'
  byId('map').hidden = camera !== 'map'
  if (view) view.throughEyes = camera === 'eyes'
  map.centre = null
  map.refresh()
}

async function openView () {
  // three.js comes with the bots' packages. A browser remembers a failed import, so wait until it is there.
  if (view !== undefined || !(await fetch('watch/static/three.core.min.js')).ok) return
  const { View } = await import('./view.js')
  try {
    view = new View(byId('view'), byId('labels'))
    connection.abort() // to be sent all that is in view again
  } catch {
    view = null
    byId('cameras').hidden = true
    show('map')
  }
}

async function readRoster () {
  const answer = await fetch('watch/state')
  if (answer.status === 401) throw new Refused('Log in to the panel to watch.')
  const { bots } = await answer.json()
  const names = bots.map(({ name }) => name)
  const playing = bots.find(({ position }) => position)
  if (!names.includes(chosen)) isPinned = false
  // Unless the viewer has picked a bot, the page turns to one that plays.
  if (!isPinned && !bots.find(({ name }) => name === chosen)?.position) {
    const next = playing?.name ?? (names.includes(chosen) ? chosen : names[0])
    if (next !== chosen) choose(next)
  }
  if (playing && names.length > 1 && query.get('bot') !== chosen) {
    query.set('bot', chosen)
    history.replaceState(null, '', `?${query}`)
  }
  Object.assign(map, { bots, followed: chosen })
  if (byId('bots').dataset.shown !== `${chosen} ${names}`) {
    byId('bots').dataset.shown = `${chosen} ${names}`
    byId('bots').replaceChildren(...names.map(name => {
      return element('button', { ariaPressed: name === chosen, onclick: () => choose(name, true) }, name)
    }))
  }
  if (chosen) await openView()
}

/** @param {string | undefined} name @param {boolean} [byViewer] */
function choose (name, byViewer = false) {
  chosen = name
  isPinned = byViewer
  map.centre = null
  connection.abort()
}

/** @param {Record<string, any>} patch */
function apply (patch) {
  view?.apply(patch)
  hasShownLand ||= Boolean(patch.self)
  if (patch.self && mapStandsIn) show('behind')
  if (patch.chat) showChat(patch.chat)
  if (!patch.story) return
  const { name, state, position } = patch.story
  tell(patch.story)
  if (!position && !byId('view').hidden && !hasShownLand) {
    show('map')
    mapStandsIn = true
  }
  const absence = `${name} is not in the game just now: it is ${state === 'backoff' ? 'restarting' : state}.`
  notify(position || query.has('pick') ? '' : absence)
  map.bots = map.bots.map(bot => bot.name === name ? patch.story : bot)
  map.draw()
}

/** A hidden page gives up its place, and one of the browser's six connections. */
const isSeen = () => isOnScreen && !document.hidden

async function watch () {
  await readRoster()
  if (!chosen) throw new Refused('No bot is playing here yet.')
  connection = new AbortController()
  await follow(chosen, connection, apply)
}

document.body.classList.toggle('embedded', query.has('embed'))
if (query.has('pick')) {
  byId('cameras').hidden = true
  show('map')
  offerPicking(map, byId('move'))
}
for (const button of byId('cameras').children) button.onclick = () => show(button.dataset.camera)
document.addEventListener('visibilitychange', () => isSeen() || connection.abort())
new IntersectionObserver(entries => {
  isOnScreen = entries.at(-1).isIntersecting
  if (!isSeen()) connection.abort()
}).observe(byId('stage'))
setInterval(() => isSeen() && readRoster().catch(() => {}), ROSTER_MS)

for (;;) {
  let pause = 100
  try {
    if (isSeen()) await watch()
  } catch (error) {
    if (error.name !== 'AbortError') {
      notify(error instanceof Refused ? error.message : 'The panel does not answer. Trying again…')
      pause = error instanceof Refused ? RETRY_REFUSED_MS : RETRY_MS
    }
  }
  await new Promise(resolve => setTimeout(resolve, pause))
}
