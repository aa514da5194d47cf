format: 1
changes:
  bots:
    scout:
      goal: 8 torch
  relays:
    relay:
      banned_addresses:
      - 203.0.113.7
  schedules:
    weekly:
      action: restart
      cron: 0 4 * * 0
