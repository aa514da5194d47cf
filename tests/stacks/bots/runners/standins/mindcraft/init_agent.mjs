// The parts of Mindcraft's agent process that the console reaches. It answers a message by repeating it.
import { serverProxy } from '../agent/mindserver_proxy.js'

console.log('init_agent.js', ...process.argv.slice(2))
const items = () => [{ name: 'oak_log', count: 64 }, { name: 'stick', count: 4 }, { name: 'oak_log', count: 1 }]
serverProxy.agent = {
  name: process.argv[2],
  bot: { entity: { position: { x: 1.2, y: 64, z: -3.7 } }, health: 19.6, food: 18, inventory: { items } },
  actions: { currentActionLabel: 'action:collectBlocks' },
  respondFunc () {},
  async openChat () {},
  async handleMessage (source, message) {
    await this.openChat(`${source} said\n${message}`)
  }
}
setInterval(() => {}, 1000)
