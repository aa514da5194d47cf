"""What a schedule does when its time comes."""

import contextlib
import itertools
import threading
from functools import partial

from stacks.backups.service import Backups
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.settings import Schedule
from storage.errors import BackupError
from supervisor.spec import ConsoleError

_WARNINGS = (1800, 600, 300, 60, 30, 10, 5, 4, 3, 2, 1)


def perform(live: LiveServer, backups: Backups, name: str, schedule: Schedule, withdrawn: threading.Event) -> None:
    """`withdrawn` calls off a restart that is counting down."""
    supervisor = live.context.supervisor
    record = partial(supervisor.record, SERVER, actor=f"schedule {name}")
    if schedule.action == "backup":
        if backups.played:
            record("Asked for a backup.")
            with contextlib.suppress(BackupError):  # a failed job reports itself
                backups.back_up("scheduled").result()
    elif not supervisor.status(SERVER).state.is_up:
        record(f"The schedule {name} was passed over, since the server is not running.")
    else:
        try:
            if schedule.line:
                supervisor.console(SERVER, line := schedule.line.removeprefix("/"))
                record(f"Console command: {line.partition(' ')[0][:40]}")  # the rest may be a password
            elif _restart(live, schedule.countdown, withdrawn):
                record(f"Restarting on the schedule {name}.")
            else:
                record(f"The restart on the schedule {name} was called off.")
        except ConsoleError as error:
            record(f"The schedule {name} failed: {error}")


def _restart(live: LiveServer, countdown: int, withdrawn: threading.Event) -> bool:
    supervisor, watcher = live.context.supervisor, live.running()
    marks = [countdown, *(mark for mark in _WARNINGS if mark < countdown), 0] if countdown else []
    for left, then in itertools.pairwise(marks):
        if watcher and watcher.alive and not withdrawn.is_set():
            watcher.run.send(f"say The server restarts in {_spoken(left)}.")
            withdrawn.wait(left - then)
    if not (watcher and watcher.alive and supervisor.status(SERVER).wanted):  # it was stopped meanwhile
        return False
    if withdrawn.is_set():
        watcher.run.send("say The restart is called off.")
        return False
    supervisor.restart(SERVER)
    return True


def _spoken(seconds: int) -> str:
    count, unit = (seconds // 60, "minute") if seconds % 60 == 0 else (seconds, "second")
    return f"{count} {unit}{'' if count == 1 else 's'}"
