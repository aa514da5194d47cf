"""The server, as backups see it. They read it and ask things of it, and change none of its fields."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from stacks.minecraft.console import Damage
from stacks.minecraft.folder import ServerFolder
from storage.errors import BackupError
from supervisor.spec import Run


class Busy(BackupError):
    def __init__(self) -> None:
        super().__init__("The server was starting or stopping all the while.")


class Session(Protocol):
    """One process of the server."""

    run: Run
    folder: ServerFolder
    world: Path  # the one that it has open, whatever level-name says by now
    version: str | None
    players: list[str]
    alive: bool
    ready: bool
    active_at: float  # on the monotonic clock
    ended_at: float | None  # on the wall clock
    damage_reports: tuple[Damage, ...]
    save_failure: str | None

    @property
    def ran_seconds(self) -> float: ...

    def hiding_save_lines(self) -> AbstractContextManager[None]: ...


class Server(Protocol):
    @property
    def watcher(self) -> Session | None:
        """The present process, or else the last."""

    def is_at_rest(self) -> bool:
        """Whether it is either up or gone."""

    def stopped(self, why: str) -> AbstractContextManager[None]:
        """Stop it and all that needs it, and keep them down meanwhile."""

    def retry(self) -> None:
        """Try again a start that was blocked."""

    def plugins_restored(self) -> None: ...
