"""The server, as backups see it. They read it and ask things of it, and change none of its fields."""

from contextlib import AbstractContextManager
from typing import Protocol

from stacks.minecraft.watcher import ServerWatcher
from storage.errors import BackupError


class Busy(BackupError):
    def __init__(self) -> None:
        super().__init__("The server was starting or stopping all the while.")


class Server(Protocol):
    @property
    def watcher(self) -> ServerWatcher | None:
        """The present process, or else the last."""

    def is_at_rest(self) -> bool:
        """Whether it is either up or gone."""

    def stopped(self, why: str) -> AbstractContextManager[None]:
        """Stop it and all that needs it, and keep them down meanwhile."""

    def retry(self) -> None:
        """Try again a start that was blocked."""

    def plugins_restored(self) -> None: ...
