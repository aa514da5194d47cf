format: 1
changes:
  relays:
    relay:
      banned_addresses:
      - 203.0.113.7
  bots:
    scout:
      goal: 8 torch
  brain:
    routes:
      at-127-0-0-1-9:
        url: http://127.0.0.1:9/v1
        model: small
        rank: '20'
