"""Where the names of earlier releases are now. `common.old_names` explains the rows."""

MOVED: dict[str, str] = {
    "stacks.downloads": "common.downloads",
    "stacks.options:AS_TYPED": "common.settings:AS_TYPED",
    "stacks.options:Port": "common.settings:Port",
    "stacks.relays.kind:is_loopback": "common.network:is_loopback",
}
