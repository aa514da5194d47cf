// One dimension from above: what any bot has explored, with each one's trail, buildings and deaths.

import { onGestures } from './gestures.js'
import { colourFor, lookOf } from './looks.js'

const SIDE = 128
const OVERWORLD = 'overworld'
const REFRESH_MS = 5000
const LONGEST_STRIDE = 24 // a longer one is a respawn or a teleport

/** Lit from the north-west, so that slopes show.
 * @param {{palette: string[], blocks: number[], heights: number[]}} tile */
function picture ({ palette, blocks, heights }) {
  const pixels = new ImageData(SIDE, SIDE)
  const rise = (cell, from) => blocks[from] ? heights[cell] - heights[from] : 0
  blocks.forEach((kind, cell) => {
    if (!kind) return
    const slope = rise(cell, cell - SIDE) + (cell % SIDE ? rise(cell, cell - 1) : 0)
    const light = 1 + Math.max(-3, Math.min(3, slope)) * 0.07
    pixels.data.set([...lookOf(palette[kind]).colour.map(part => part * light), 255], cell * 4)
  })
  return createImageBitmap(pixels)
}

export class WorldMap {
  scale = 3 // pixels a block
  /** @type {number[] | null} null while it follows the bot */
  centre = null
  bots = []
  followed = ''
  pans = true
  /** @type {string | null} the dimension to show, or null for the one that the followed bot is in */
  pinned = null
  /** @type {number[] | null} the picked area's corners, as x1, z1, x2, z2 */
  area = null
  /** @type {number[][]} chunks to mark */
  changed = []
  /** @type {Map<string, {changed: string, loaded?: string, bot: string, dimension: string, corner?: number[],
   *   content?: any}>} */
  files = new Map()

  /** @param {HTMLCanvasElement} canvas */
  constructor (canvas) {
    this.canvas = canvas
    onGestures(canvas, (dx, dy) => {
      if (!this.pans) return
      const [x, z] = this.middle()
      this.centre = [x - dx / this.scale, z - dy / this.scale]
      this.draw()
    }, factor => {
      this.scale = Math.max(0.25, Math.min(16, this.scale * factor))
      this.draw()
    })
    new ResizeObserver(() => this.draw()).observe(canvas)
    setInterval(() => this.refresh(), REFRESH_MS)
  }

  get dimension () {
    return this.pinned ?? this.bots.find(({ name }) => name === this.followed)?.dimension ?? OVERWORLD
  }

  /** Null for what is in another dimension.
   * @param {{position?: any, dimension?: string}} thing */
  placeOf ({ position, dimension }) {
    return (dimension ?? OVERWORLD) === this.dimension ? position : null
  }

  /** @param {string} bot */
  marksOf (bot) {
    return this.files.get(`${bot}/${this.dimension === OVERWORLD ? '' : `${this.dimension}.`}marks`)?.content
  }

  middle () {
    const position = this.placeOf(this.bots.find(({ name }) => name === this.followed) ?? {})
    const lastSeen = this.marksOf(this.followed)?.trail.at(-1)
    return this.centre ?? (position ? [position.x, position.z] : lastSeen ?? [0, 0])
  }

  /** @param {number[]} corner a tile's */
  isInSight (corner) {
    const reach = [this.canvas.clientWidth, this.canvas.clientHeight].map(size => size / 2 / this.scale + SIDE)
    return this.middle().every((middle, axis) => Math.abs(corner[axis] + SIDE / 2 - middle) < reach[axis])
  }

  /** Fetches the files in sight that have changed, and draws each as it comes. */
  async refresh () {
    if (this.canvas.hidden || document.hidden || this.refreshing) return
    this.refreshing = true
    try {
      for (const { name } of this.bots) await this.list(name)
      for (const [path, file] of this.files) {
        const isWanted = file.dimension === this.dimension && (!file.corner || this.isInSight(file.corner))
        if (file.loaded === file.changed || !isWanted) continue
        const content = await (await fetch(`watch/map/${path}`)).json().catch(() => null)
        file.loaded = file.changed
        if (content?.format === 1) file.content = file.corner ? await picture(content) : content
        this.draw()
      }
    } catch {
      // The panel is away. The page says so, and the next refresh tries again.
    } finally {
      this.refreshing = false
    }
  }

  /** @param {string} bot */
  async list (bot) {
    const answer = await fetch(`watch/map/${bot}`)
    if (!answer.ok) return
    const listed = new Map((await answer.text()).split('\n').filter(Boolean).map(line => `${bot}/${line}`.split(' ')))
    for (const [path, file] of this.files) if (file.bot === bot && !listed.has(path)) this.files.delete(path)
    for (const [path, changed] of listed) {
      const corner = /[/.](-?\d+)_(-?\d+)$/.exec(path)?.slice(1).map(part => part * SIDE)
      const dimension = /\/(\w+)\./.exec(path)?.[1] ?? OVERWORLD
      this.files.set(path, { ...this.files.get(path), bot, dimension, corner, changed })
    }
  }

  draw () {
    const { canvas, dimension, scale } = this
    if (canvas.hidden) return
    const [width, height] = [canvas.clientWidth, canvas.clientHeight]
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio })
    const pen = canvas.getContext('2d')
    pen.scale(devicePixelRatio, devicePixelRatio)
    Object.assign(pen, { imageSmoothingEnabled: false, lineJoin: 'round', textAlign: 'center' })
    pen.font = '600 13px system-ui'
    const [mx, mz] = this.middle()
    const spot = (x, z) => [Math.round(width / 2 + (x - mx) * scale), Math.round(height / 2 + (z - mz) * scale)]
    const tiles = [...this.files.values()].filter(file => file.corner && file.content && file.dimension === dimension)
    for (const { corner, content } of tiles.sort((a, b) => a.changed - b.changed)) {
      pen.drawImage(content, ...spot(...corner), Math.ceil(SIDE * scale), Math.ceil(SIDE * scale))
    }
    Object.assign(pen, { fillStyle: '#ff606080', strokeStyle: '#fff', lineWidth: 2 })
    for (const [x, z] of this.changed) pen.fillRect(...spot(x * 16, z * 16), 16 * scale, 16 * scale)
    const [x1, z1, x2, z2] = this.area ?? []
    if (this.area) pen.strokeRect(...spot(x1, z1), (x2 - x1 + 1) * scale, (z2 - z1 + 1) * scale)
    const write = (text, colour, [x, y]) => {
      Object.assign(pen, { fillStyle: colour, strokeStyle: '#000c', lineWidth: 3 })
      pen.strokeText(text, x, y + 4)
      pen.fillText(text, x, y + 4)
    }
    const mark = (sign, colour, label, x, z) => {
      write(sign, colour, spot(x, z))
      write(label, '#fff', spot(x, z - 16 / scale))
    }
    for (const bot of this.bots) {
      const [{ name, buildings }, position] = [bot, this.placeOf(bot)]
      const { trail = [], deaths = [] } = this.marksOf(name) ?? {}
      pen.beginPath()
      trail.forEach(([x, z], index) => {
        const [lastX, lastZ] = trail[index - 1] ?? [Infinity, Infinity]
        pen[Math.hypot(x - lastX, z - lastZ) > LONGEST_STRIDE ? 'moveTo' : 'lineTo'](...spot(x, z))
      })
      for (const [strokeStyle, lineWidth] of [['#0008', 4], [colourFor(name), 2]]) {
        Object.assign(pen, { strokeStyle, lineWidth }).stroke()
      }
      for (const [x, z] of deaths) mark('✖', '#ff6060', '', x, z)
      for (const { name: kind, position: [x, , z] } of buildings?.filter(one => this.placeOf(one)) ?? []) {
        mark('■', '#ffd27a', kind, x, z)
      }
      if (position) mark('⬤', colourFor(name), name, position.x, position.z)
    }
  }
}
