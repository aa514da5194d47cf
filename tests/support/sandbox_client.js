// A mineflayer client that tests steer. Usage: node sandbox_client.js HOST PORT NAME
// Each line of stdin is JSON text: the body of an async function. Each line of stdout is an event or an answer.
const readline = require('node:readline')
const mineflayer = require('mineflayer')
const { Vec3 } = require('vec3')

const [host, port, username] = process.argv.slice(2)
const AsyncFunction = (async () => {}).constructor
const emit = message => process.stdout.write(JSON.stringify(message) + '\n')

const bot = mineflayer.createBot({ host, port: Number(port), username, version: '1.18.2', logErrors: false })
bot.on('spawn', () => emit({ event: 'spawn', text: '' }))
bot.on('death', () => emit({ event: 'death', text: '' }))
bot.on('messagestr', text => emit({ event: 'message', text }))
bot.on('kicked', text => emit({ event: 'kicked', text }))
bot.on('error', error => emit({ event: 'error', text: error.message }))
bot.on('end', text => emit({ event: 'end', text }))

async function until (condition) {
  let value
  while (!(value = condition())) await new Promise(resolve => setTimeout(resolve, 10))
  return value
}

const scope = {
  bot,
  require,
  until,
  at: (x, y, z) => new Vec3(x, y, z),
  id: name => bot.registry.itemsByName[name].id
}

async function serve () {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    try {
      const value = await new AsyncFunction(...Object.keys(scope), JSON.parse(line))(...Object.values(scope))
      emit({ value: value ?? null })
    } catch (error) {
      emit({ failure: error.stack })
    }
  }
  process.exit(0)
}

serve()
