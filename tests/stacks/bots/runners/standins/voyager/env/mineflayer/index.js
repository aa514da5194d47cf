// Voyager's bridge: it joins localhost as "bot", listens on every interface, and runs what is posted to it.
'use strict'

const { once } = require('node:events')
const http = require('node:http')
const { json } = require('node:stream/consumers')
const mineflayer = require('mineflayer')

const AsyncFunction = (async () => {}).constructor
let bot

async function answer (url, body) {
  if (url === '/start') {
    console.log(`reset ${body.reset}`)
    bot = mineflayer.createBot({ host: 'localhost', port: body.port, username: 'bot' })
    await once(bot, 'spawn')
    return 'success'
  }
  try {
    await AsyncFunction('bot', body.code)(bot)
    return 'success'
  } catch (error) {
    return error.message
  }
}

http
  .createServer(async (request, response) => {
    response.end(JSON.stringify(await answer(request.url, await json(request))))
  })
  .listen(process.argv[2], () => console.log(`Server started on port ${process.argv[2]}`))
