# A panel of bots. Each bot's name belongs in the world's reserved_names too.
minecraft: {flavour: external, address: "world:25566"}
relays: {}
schedules: {}
bots:
  scout: {}
  miner: {goal: iron_pickaxe}
brain:
  remote: {url: "http://brain:7860", model: main, embed_model: embed}
