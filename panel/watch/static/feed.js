// Reads a bot's live feed.

const SILENCE_MS = 10_000 // the panel sends something each second

export class Refused extends Error {}

/** @param {{cells: string}} section */
async function unpacked (section) {
  const packed = new Blob([Uint8Array.from(atob(section.cells), letter => letter.charCodeAt())])
  const cells = await new Response(packed.stream().pipeThrough(new DecompressionStream('deflate'))).arrayBuffer()
  return { ...section, cells: new Uint8Array(cells) }
}

/** Calls `apply` with each patch, until the connection ends, falls silent or `stop` is aborted.
 * @param {string} bot @param {AbortController} stop @param {(patch: Record<string, any>) => void} apply */
export async function follow (bot, stop, apply) {
  let silence = setTimeout(() => stop.abort(), SILENCE_MS)
  const answer = await fetch(`watch/feed/${bot}`, { signal: stop.signal })
  if (!answer.ok) throw new Refused((await answer.json()).detail)
  const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader()
  let unfinished = ''
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    clearTimeout(silence)
    const events = (unfinished + piece.value).split('\n\n')
    unfinished = events.pop()
    for (const event of events) {
      const patch = JSON.parse(event.slice('data: '.length))
      const sections = Object.keys(patch).filter(key => patch[key]?.cells)
      await Promise.all(sections.map(async key => (patch[key] = await unpacked(patch[key]))))
      if (!stop.signal.aborted) apply(patch)
    }
    silence = setTimeout(() => stop.abort(), SILENCE_MS)
  }
}
