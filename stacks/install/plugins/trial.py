"""Remembers the state before a change of plugins, until the server has run for a while with the new ones."""

import threading

from common.files import load_json
from stacks.context import Context
from stacks.install.plugins import lock
from stacks.install.plugins.lock import Lock
from stacks.minecraft.live import SERVER
from supervisor.status import State, Status

PROVEN_SECONDS = 60.0


class Trial:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._file = context.workdir(SERVER) / "plugin-trial.json"
        self._timer: threading.Timer | None = None
        self._unsubscribe = context.supervisor.subscribe(self._status_changed)

    def begin(self, flavour: str, before: Lock, checkpoint: str | None) -> None:
        lock.write(self._file, before, flavour=flavour, checkpoint=checkpoint)

    def open(self, flavour: str) -> tuple[Lock, str | None] | None:
        """The earlier plugins, and the checkpoint of the world with them if there was a world."""
        before = lock.read(self._file)
        record = load_json(self._file, lock.FORMAT)
        return (before, record["checkpoint"]) if before is not None and record["flavour"] == flavour else None

    def is_failing(self) -> bool:
        """True throughout a crash loop, so that the button does not vanish at each new try."""
        status = self._context.supervisor.statuses().get(SERVER)
        if not status or status.state.is_up:
            return False
        return status.state in (State.BACKOFF, State.BLOCKED) or status.failures_in_a_row > 0

    def end(self) -> None:
        self._file.unlink(missing_ok=True)

    def close(self) -> None:
        self._unsubscribe()
        if self._timer:
            self._timer.cancel()

    def _status_changed(self, status: Status) -> None:
        if status.name != SERVER:
            return
        if self._timer and not status.state.is_up:
            self._timer.cancel()
            self._timer = None
        elif not self._timer and status.state.is_up:
            self._timer = threading.Timer(PROVEN_SECONDS, self.end)
            self._timer.daemon = True
            self._timer.start()
