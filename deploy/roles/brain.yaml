# A panel that only serves models. Any number may run.
minecraft: {enabled: false}
brain: {server_only: false}
