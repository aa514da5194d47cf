// Starts Mindcraft with our settings over its own: most of its versions take them only from an edited settings.js.
'use strict'

const childProcess = require('node:child_process')
const { realpathSync } = require('node:fs')
const { syncBuiltinESMExports } = require('node:module')
const { pathToFileURL } = require('node:url')

/** @param {string} file in the working folder */
const load = file => import(pathToFileURL(realpathSync(file)).href)

/**
 * Loads mindcraft_agent.js into the agent's process, with the supervisor's report channel as its descriptor 3.
 * Also corrects the MindServer's port, which some versions give as 8080 wherever it listens.
 * @param {number} port
 */
function adaptAgents (port) {
  const { spawn } = childProcess
  /** @type {(command: string, args: any, options: any) => childProcess.ChildProcess} */
  const corrected = (command, args, options) => {
    if (!String(args?.[0]).endsWith('init_agent.js')) return spawn(command, args, options)
    const flag = args.lastIndexOf('-p')
    const own = flag < 0 ? args : args.with(flag + 1, String(port))
    const stdio = [0, 1, 2, Number(process.env.CRAFTDECK_REPORT_FD)]
    return spawn(command, ['--require', require.resolve('./mindcraft_agent.js'), ...own], { ...options, stdio })
  }
  Object.assign(childProcess, { spawn: corrected })
  syncBuiltinESMExports()
}

async function main () {
  const ours = JSON.parse(process.argv.splice(2)[0])
  adaptAgents(ours.mindserver_port)
  Object.assign((await load('settings.js')).default, ours)
  await load('main.js')
}

main()
