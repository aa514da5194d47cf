// Console output in vanilla's form.

/** A fault that the operator can mend. Its message names the cause and the fix, and needs no stack trace. */
class Refusal extends Error {}

function write (level, message) {
  const time = new Date().toTimeString().slice(0, 8)
  // Whatever a message quotes, it stays one line with one prefix.
  const line = message.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ')
  process.stdout.write(`[${time}] [Server thread/${level}]: ${line}\n`)
}

// With nobody left to read the output, the server must still be able to save.
process.stdout.on('error', () => {})

/** @type {Record<'info' | 'warn' | 'error', (message: string) => void>} */
const log = {
  info: message => write('INFO', message),
  warn: message => write('WARN', message),
  error: message => write('ERROR', message)
}

module.exports = { Refusal, log }
