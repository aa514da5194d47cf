"""Where the names of earlier releases are now. `common.old_names` explains the rows."""

MOVED: dict[str, str] = {
    "brain.local.parsing": "brain.protocol.parsing",
    **{
        f"brain.protocol.chat:{name}": f"brain.protocol.request:{name}"
        for name in ("MAX_MESSAGES", "MAX_TOOLS", "MAX_IMAGES", "Penalty", "TokenLimit")
    },
}
