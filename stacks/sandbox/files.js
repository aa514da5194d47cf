// Files that survive a crash whole.
const fs = require('node:fs')
const path = require('node:path')

/**
 * @param {string} file
 * @returns {Buffer | null}
 */
function readIfPresent (file) {
  try {
    return fs.readFileSync(file)
  } catch (error) {
    if (error.code === 'ENOENT') return null
    throw error
  }
}

/**
 * Replace a file, so that it holds the old content or the new one whenever the process or the power ends.
 * @param {string} file
 * @param {Buffer | string} content
 */
async function writeAtomically (file, content) {
  const temporary = `${file}.tmp`
  await fs.promises.mkdir(path.dirname(file), { recursive: true })
  try {
    await withFile(temporary, 'w', async handle => {
      await handle.writeFile(content)
      await handle.sync()
    })
    await fs.promises.rename(temporary, file)
  } finally {
    await fs.promises.rm(temporary, { force: true })
  }
  // Some network file systems cannot sync a folder.
  await withFile(path.dirname(file), 'r', handle => handle.sync()).catch(() => {})
}

/**
 * @param {string} file
 * @param {string} flags
 * @param {(handle: fs.promises.FileHandle) => Promise<void>} use
 */
async function withFile (file, flags, use) {
  const handle = await fs.promises.open(file, flags)
  try {
    await use(handle)
  } finally {
    await handle.close()
  }
}

module.exports = { readIfPresent, withFile, writeAtomically }
