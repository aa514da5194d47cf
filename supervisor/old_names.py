"""Where the names of earlier releases are now. `common.old_names` explains the rows."""

MOVED: dict[str, str] = {
    "supervisor.backoff": "common.backoff",
    "supervisor.disk:read_lines": "supervisor.retired.disk:read_lines",
    "supervisor.errand": "supervisor.one_off",
    "supervisor.errand:Errand": "supervisor.one_off:OneOffCommand",
    "supervisor.files": "common.files",
    "supervisor.keeper.client:Keeper": "supervisor.keeper.client:KeeperClient",
    "supervisor.keeper.job:Job": "supervisor.keeper.job:JobPipes",
    "supervisor.keeper.tree:make_tag": "supervisor.retired.tags:make_tag",
    "supervisor.keeper.tree:patience_of": "supervisor.keeper.tree:stop_timeout_of",
    "supervisor.spec:InstallFailed": "common.errors:InstallFailed",
    "supervisor.usage:POINTS_KEPT": "supervisor.retired.usage:POINTS_KEPT",
    "supervisor.usage:POINT_SECONDS": "supervisor.retired.usage:POINT_SECONDS",
    "supervisor.usage:UsageSampler.history": "supervisor.retired.usage:history",
    "supervisor.wishes": "supervisor.desired",
    "supervisor.wishes:Wishes": "supervisor.desired:DesiredStates",
}
