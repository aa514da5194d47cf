// How each kind of block looks. The first pattern of blocks.json that is found in a name gives its colour and texture.

export const TEXTURES = ['plain', 'mottled', 'turf', 'bark', 'planks', 'bricks', 'ore', 'leaves', 'framed', 'glow']

const rows = (await (await fetch(new URL('blocks.json', import.meta.url))).json())
  .map(([pattern, colour, texture]) => ({ pattern: new RegExp(pattern), colour, texture }))
const CUBE = [[0, 0, 0, 1, 1, 1]]
const known = new Map()

/** @param {string} name @returns {{colour: number[], css: string, texture: string}} */
export function lookOf (name) {
  if (!known.has(name)) {
    const { colour, texture } = rows.find(({ pattern }) => pattern.test(name))
    known.set(name, { colour: colour.match(/../g).map(part => parseInt(part, 16)), css: `#${colour}`, texture })
  }
  return known.get(name)
}

/** Blocks that a player walks through have no boxes in the game, so they get some here.
 * @param {string} name */
function boxesOfIntangible (name) {
  if (/water|lava|kelp|seagrass|bubble/.test(name)) return CUBE
  if (/torch/.test(name)) return [[0.43, 0, 0.43, 0.57, 0.66, 0.57]]
  if (/snow|rail|wire|plate|button|lever|carpet|petals|litter|lichen/.test(name)) return [[0, 0, 0, 1, 0.08, 1]]
  if (/cane|vine/.test(name)) return [[0.2, 0, 0.2, 0.33, 1, 0.33], [0.62, 0, 0.55, 0.75, 1, 0.68]]
  if (/grass|fern|wheat|bush|sapling|carrot|potato|beetroot|fire/.test(name)) {
    return [[0.2, 0, 0.3, 0.28, 0.4, 0.38], [0.5, 0, 0.65, 0.58, 0.55, 0.73], [0.7, 0, 0.2, 0.78, 0.3, 0.28]]
  }
  return [[0.47, 0, 0.47, 0.53, 0.3, 0.53], [0.37, 0.3, 0.37, 0.63, 0.5, 0.63]]
}

/** All that drawing needs to know of an entry of a section's palette; null for air.
 * @param {[string, number[][]?]} entry its name, and its boxes unless it is a whole cube */
export function blockOf ([name, shapes]) {
  if (!name) return null
  const { colour, texture } = lookOf(name)
  const glows = /torch|lantern|lava|glowstone|shroomlight|(^|_)fire$/.test(name)
  const boxes = shapes?.length === 0 ? boxesOfIntangible(name) : shapes ?? CUBE
  const clear = /water|kelp|seagrass|bubble|glass|^ice/.test(name)
  return {
    colour,
    boxes,
    glows,
    clear,
    texture: TEXTURES.indexOf(glows ? 'glow' : texture),
    liquid: boxes === CUBE && Boolean(shapes),
    foliage: /leaves/.test(name),
    opaque: !shapes && !clear
  }
}

/** A player's own colour.
 * @param {string} name */
export function colourFor (name) {
  return `hsl(${[...name].reduce((hue, letter) => (hue * 31 + letter.charCodeAt()) % 360, 4)}, 62%, 52%)`
}
