// Starts Mindcraft with our settings over its own: most of its versions take them only from an edited settings.js.
'use strict'

const { realpathSync } = require('node:fs')
const { pathToFileURL } = require('node:url')

/** @param {string} file in the working folder */
const load = (file) => import(pathToFileURL(realpathSync(file)).href)

async function main() {
  const ours = JSON.parse(process.argv.splice(2)[0])
  Object.assign((await load('settings.js')).default, ours)
  await load('main.js')
}

main()
