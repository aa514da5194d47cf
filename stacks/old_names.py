"""Where the names of earlier releases are now. `common.old_names` explains the rows."""

MOVED: dict[str, str] = {
    "stacks.downloads": "common.downloads",
    "stacks.options:AS_TYPED": "common.settings:AS_TYPED",
    "stacks.options:Port": "common.settings:Port",
    "stacks.relays.kind:is_loopback": "common.network:is_loopback",
    "stacks.minecraft.backups.keeper:Shared": "stacks.retired.minecraft:Shared",
    "stacks.minecraft.backups.keeper:SETTLE_SECONDS": "stacks.minecraft.live:SETTLE_SECONDS",
    "stacks.minecraft.backups.keeper:Keeper.shared": "stacks.retired.minecraft:shared",
    "stacks.minecraft.backups.jobs:Backups.shared": "stacks.retired.minecraft:shared",
}
