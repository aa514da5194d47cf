"""Where the names of earlier releases are now. `common.old_names` explains the rows."""

MOVED: dict[str, str] = {
    "supervisor.backoff": "common.backoff",
    "supervisor.files": "common.files",
    "supervisor.spec:InstallFailed": "common.errors:InstallFailed",
}
