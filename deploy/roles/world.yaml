# The panel that holds the world.
minecraft: {flavour: sandbox}
relays:
  # Players. The server is in offline mode, for the bots, so the gate stays blocked until you
  # set RELAY_ALLOW_OFFLINE=1. Set RELAY_ALLOW_NAMES with it.
  relay:
    kind: gate
    host: 0.0.0.0
    reserved_names: [scout, miner]
  # Bots. Whoever reaches this port can take any name: never publish it, and narrow the range to your network's.
  bots-door:
    kind: private
    port: 25566
    allow_addresses: [10.0.0.0/8]
bots: {}
