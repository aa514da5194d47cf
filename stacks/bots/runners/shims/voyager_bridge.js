// Loaded ahead of Voyager's bridge, which runs whatever code is posted to it and would listen on every interface.
'use strict'

const http = require('node:http')
const { createRequire } = require('node:module')
const net = require('node:net')

const KEY = `/${process.env.CRAFTDECK_BRIDGE_KEY}`
const { listen } = net.Server.prototype
const { emit } = http.Server.prototype

/** @param {any[]} args */
net.Server.prototype.listen = function (...args) {
  const port = Number(args[0]?.port ?? args[0]) || 0
  const callback = args.find(argument => typeof argument === 'function')
  return listen.call(this, { port, host: '127.0.0.1' }, callback)
}

/**
 * Any program or web page on this machine can post to loopback, so the driver puts a key before each path.
 * @param {string} event
 * @param {any[]} args
 */
http.Server.prototype.emit = function (event, ...args) {
  if (event === 'request') {
    const [request, response] = args
    if (!request.url.startsWith(`${KEY}/`)) return Boolean(response.writeHead(403).end())
    request.url = request.url.slice(KEY.length)
  }
  return emit.call(this, event, ...args)
}

// The bridge would join localhost as "bot".
const mineflayer = createRequire(process.argv[1])('mineflayer')
const { createBot } = mineflayer
/** @param {object} options */
mineflayer.createBot = options =>
  createBot({ ...options, host: process.env.CRAFTDECK_SERVER_HOST, username: process.env.CRAFTDECK_BOT_NAME })
