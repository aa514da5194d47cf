// Starts Mindcraft with our settings over its own: most of its versions take them only from an edited settings.js.
'use strict'

const childProcess = require('node:child_process')
const { realpathSync } = require('node:fs')
const { syncBuiltinESMExports } = require('node:module')
const { pathToFileURL } = require('node:url')

/** @param {string} file in the working folder */
const load = file => import(pathToFileURL(realpathSync(file)).href)

/**
 * Some versions tell their agent that the MindServer is on port 8080, wherever it listens.
 * @param {number} port
 */
function sendAgentsTo (port) {
  const { spawn } = childProcess
  /** @type {(command: string, args: any, options: any) => childProcess.ChildProcess} */
  const corrected = (command, args, options) => {
    const flag = String(args?.[0]).endsWith('init_agent.js') ? args.lastIndexOf('-p') : -1
    return spawn(command, flag < 0 ? args : args.with(flag + 1, String(port)), options)
  }
  Object.assign(childProcess, { spawn: corrected })
  syncBuiltinESMExports()
}

async function main () {
  const ours = JSON.parse(process.argv.splice(2)[0])
  sendAgentsTo(ours.mindserver_port)
  Object.assign((await load('settings.js')).default, ours)
  await load('main.js')
}

main()
