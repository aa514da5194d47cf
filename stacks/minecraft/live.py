"""The server's state that is kept when the settings are reloaded. Backups and schedules ask it about the server."""

import contextlib
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial

from stacks.context import Context
from stacks.install.plugins.ledger import Ledger
from stacks.minecraft.console import Event
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.log_rules import LineKind
from stacks.minecraft.watcher import ServerWatcher
from supervisor.spec import Run
from supervisor.status import State

SERVER = "minecraft"
CHECK_PLAYER = "CraftdeckCheck"  # the bot with which the deployment is checked


@dataclass
class LiveServer:
    context: Context
    folder: ServerFolder = field(init=False)  # that of the settings in force
    # Held to replace the world, and to prepare a start, which may go on for a moment after it was called off.
    world_lock: threading.RLock = field(default_factory=threading.RLock)
    watcher: ServerWatcher | None = None  # of the current or last server process
    operators: set[str] = field(default_factory=set)  # bots that are made operators whenever they join
    bot_names: Collection[str] = ()  # whose play is recorded by the bots themselves
    could_not_start: Exception | None = None  # why the last try got no further than its preparation
    forced_version: str | None = None  # one that the operator wants although a bot or relay cannot use it

    def watch(self, run: Run, folder: ServerFolder) -> ServerWatcher:
        self.watcher = ServerWatcher(run, folder, self.operators, self._record)
        return self.watcher

    def running(self, folder: ServerFolder | None = None) -> ServerWatcher | None:
        """The watcher of the server's process, if there is one, and it runs in `folder` if that is given."""
        watcher = self.watcher
        return watcher if watcher and watcher.alive and folder in (None, watcher.folder) else None

    def plugins_restored(self) -> None:
        """A backup's plugins are in the folder again, and the next start must not replace them."""
        Ledger(self.context.data, self.folder).follow_the_folder()

    def is_at_rest(self) -> bool:
        """Whether the server is either up or gone."""
        with self.context.supervisor.held([], ""):  # waits for a killed panel's server to save and stop
            status = self.context.supervisor.statuses().get(SERVER)
        if not status or status.state.is_up:
            return self.running() is not None
        return status.state in (State.STOPPED, State.WAITING, State.BACKOFF, State.BLOCKED) and not status.pid

    def retry(self) -> None:
        self.context.supervisor.retry(SERVER)

    @contextlib.contextmanager
    def stopped(self, why: str) -> Iterator[None]:
        """Stop the server and the components that need it, and keep them down until the body ends."""
        with self.context.supervisor.held([SERVER], why), self.world_lock:
            yield

    def _record(self, event: Event) -> None:
        if event.player in (*self.bot_names, CHECK_PLAYER):
            return
        record = partial(self.context.supervisor.record, SERVER, actor=event.player)
        if event.kind is LineKind.JOINED:
            record(f"{event.player} joined.", kind="join")
        elif event.kind is LineKind.LEFT:
            record(f"{event.player} left.", kind="leave")
        else:
            record(f"{event.text[:200]}.", kind="death")
