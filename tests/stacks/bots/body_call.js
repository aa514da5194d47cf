// Runs the function body given as the argument, with `body(module)` and `require`, and prints its value.
'use strict'

const body = name => require(`../../../stacks/bots/player/body/${name}`)

console.log(JSON.stringify(new Function('body', 'require', process.argv[2])(body, require)))
