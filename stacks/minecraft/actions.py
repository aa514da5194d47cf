"""What a schedule does when its time comes."""

import contextlib
import itertools

from stacks.minecraft.backups.archive import BackupError
from stacks.minecraft.backups.jobs import Backups
from stacks.minecraft.live import SERVER
from stacks.minecraft.settings import Schedule
from supervisor.core import Supervisor
from supervisor.spec import ConsoleError

_WARNINGS = (1800, 600, 300, 60, 30, 10, 5, 4, 3, 2, 1)


def perform(supervisor: Supervisor, backups: Backups, name: str, schedule: Schedule) -> None:
    if schedule.action == "backup":
        if backups.live.played:
            with contextlib.suppress(BackupError):  # a failed job reports itself
                backups.back_up("scheduled").result()
    elif not supervisor.status(SERVER).state.is_up:
        supervisor.record(SERVER, f"The schedule {name} was passed over, since the server is not running.")
    else:
        try:
            if schedule.line:
                supervisor.console(SERVER, schedule.line.removeprefix("/"))
            else:
                _restart(supervisor, backups, name, schedule.countdown)
        except ConsoleError as error:
            supervisor.record(SERVER, f"The schedule {name} failed: {error}")


def _restart(supervisor: Supervisor, backups: Backups, name: str, countdown: int) -> None:
    life = backups.live.watcher
    marks = [countdown, *(mark for mark in _WARNINGS if mark < countdown), 0] if countdown else []
    for left, then in itertools.pairwise(marks):
        if not life or not life.alive:
            return
        life.run.send(f"say The server restarts in {_spoken(left)}.")
        if backups.live.closing.wait(left - then):
            return
    with backups.live.world_lock:  # lets a backup finish its copy
        if life and life.alive and supervisor.status(SERVER).wanted:  # the operator may have stopped it meanwhile
            supervisor.record(SERVER, f"Restarting on the schedule {name}.")
            supervisor.restart(SERVER)


def _spoken(seconds: int) -> str:
    count, unit = (seconds // 60, "minute") if seconds % 60 == 0 else (seconds, "second")
    return f"{count} {unit}{'' if count == 1 else 's'}"
