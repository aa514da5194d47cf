// Preloaded into the server, to give it a fault that nothing catches.
process.on('SIGUSR2', () => {
  throw new Error('planted fault')
})
