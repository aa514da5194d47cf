// What the watch page gets from the body: a live feed while somebody watches, and a map of all that it has seen.
'use strict'

const { serveFeed } = require('./feed')
const { drawMap } = require('./map')

/** @param {import('mineflayer').Bot} bot */
function offer (bot) {
  const { CRAFTDECK_FEED_FOLDER: feed, CRAFTDECK_MAP_FOLDER: map } = process.env
  if (feed) serveFeed(bot, feed)
  if (map) drawMap(bot, map)
}

module.exports = { offer }
