// Prints what the body would tell the mind about the version given as the argument.
'use strict'

const { knowledge } = require('../../../stacks/bots/player/body/knowledge')

console.log(JSON.stringify(knowledge(require('minecraft-data')(process.argv[2]))))
