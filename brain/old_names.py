"""Where the names of earlier releases are now. `common.old_names` explains the rows."""

MOVED: dict[str, str] = {
    "brain.local.parsing": "brain.protocol.parsing",
}
