// Mindcraft's parent, which also plays in its agent's place. Like the real parent, it stays up when its agent has gone.
// It prints each reply of the model as it is, so that a test can give it the real program's lines to say.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import settings from './settings.js'

const read = file => JSON.parse(readFileSync(file, 'utf8'))
const keys = { ...process.env, ...(existsSync('./keys.json') ? read('./keys.json') : {}) }
// Only later versions have this file, and take the API's prefix out of a model's name.
const nameOf = ({ api, model }) => existsSync('./src/models/_model_map.js') ? model.replace(`${api}/`, '') : model
const { name, model, embedding } = read(settings.profiles[0])
const memoryFile = `./bots/${name}/memory.json`
const memory = settings.load_memory ? read(memoryFile) : { turns: [] }

async function ask () {
  const response = await fetch(`${model.url}/chat/completions`, {
    method: 'POST',
    headers: { authorization: `Bearer ${keys[`${model.api.toUpperCase()}_API_KEY`]}` },
    body: JSON.stringify({ model: nameOf(model), messages: [memory.self_prompt], ...model.params })
  })
  return (await response.json()).choices[0].message.content
}

async function play () {
  readFileSync('./bots/execTemplate.js')
  console.log(`${name} logged in!\n${name} spawned.\nstarting self-prompt loop`)
  while (memory.self_prompting_state === 1) {
    const reply = await ask()
    memory.turns.push(reply)
    writeFileSync(memoryFile, JSON.stringify(memory))
    console.log(`${name} full response to system: ""...""\n${reply}`)
    await sleep(10)
  }
}

setInterval(() => {}, 1000)
console.log('settings', JSON.stringify(settings))
console.log('embeds with', nameOf(embedding))
console.log(`MindServer running on port ${settings.mindserver_port}`)
await once(spawn('node', ['src/process/init_agent.js', name, '-p', 8080], { stdio: 'inherit' }), 'spawn')
if (process.env.FAULT) {
  console.log(process.env.FAULT)
  console.log('Agent process exited with code 1 and signal null')
  console.log('Agent process exited too quickly and will not be restarted.')
} else {
  await play()
}
