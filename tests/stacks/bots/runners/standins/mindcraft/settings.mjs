// An operator's settings, each of which the runner must override.
export default { port: 55916, profiles: ['./andy.json'], auto_open_ui: true, allow_insecure_coding: true, mine: 'kept' }
