// Lets the supervisor read a Node process's stack. Node loads this at start, from NODE_OPTIONS.
// A signal handler cannot run while the event loop is blocked, so a worker thread pauses the main one instead.
// It runs inside other people's programs, so it must print nothing and never fail.
const { Worker, isMainThread, workerData } = require('worker_threads')

const NAME = 'craftdeck-stacks'
const ANSWER_MS = 2000
const PAUSE_MS = 300

function startWorker () {
  const options = { workerData: NAME, execArgv: [], env: {}, stdout: true, stderr: true }
  new Worker(__filename, options).on('error', () => {}).unref()
}

/** Each connection is answered with the stack. Nothing is read from it. */
function serve () {
  require('net').createServer({ pauseOnConnect: true }, socket => {
    socket.on('error', () => {})
    mainStack().then(text => socket.end(text, () => socket.destroy()), () => socket.destroy())
  }).listen(`\0${NAME}-${process.pid}`.padEnd(108, '-')) // Node's versions pad a shorter name differently
}

async function mainStack () {
  const session = new (require('inspector').Session)()
  const scripts = new Map()
  const within = (ms, subscribe) => new Promise(resolve => {
    setTimeout(resolve, ms)
    subscribe(resolve)
  })
  session.connectToMainThread()
  try {
    session.on('Debugger.scriptParsed', ({ params }) => scripts.set(params.scriptId, params.url))
    if (!await within(ANSWER_MS, done => session.post('Debugger.enable', () => done(true)))) {
      return 'Its main thread is in a call outside JavaScript, which gives no stack.'
    }
    const paused = await within(PAUSE_MS, done => session.once('Debugger.paused', done).post('Debugger.pause'))
    if (!paused) return 'Its event loop is idle, waiting for an event.'
    const frames = paused.params.callFrames.map(({ functionName, location }) =>
      `    at ${functionName || '<anonymous>'} (${scripts.get(location.scriptId)}:${location.lineNumber + 1})`)
    return ['Main thread', ...frames].join('\n')
  } finally {
    session.disconnect() // which also resumes the main thread
  }
}

try {
  if (isMainThread) startWorker()
  else if (workerData === NAME) serve()
} catch {
  // The program runs on without stacks.
}
