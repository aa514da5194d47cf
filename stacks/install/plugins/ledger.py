"""One flavour's lock, the lock before it, and the changes with which the server has not yet run for long."""

import contextlib
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, Field

from stacks.install.plugins import lock
from stacks.install.plugins.installation import Installation
from stacks.install.plugins.lock import Lock, Record, StoredLock
from stacks.minecraft.folder import ServerFolder

MAX_TRIALS = 10

_editing = threading.RLock()


class Trial(BaseModel):
    """What one start changed in the server's folder."""

    before: StoredLock
    change: str  # in words
    began: float
    checkpoint: str | None  # of the server just before it, if there was a world


class _Content(Record):
    previous: StoredLock | None = None
    trials: list[Trial] = Field([])  # oldest first


class Ledger:
    def __init__(self, data: Path, folder: ServerFolder) -> None:
        self.installation = Installation(folder)
        self._file = data / "plugins" / f"{folder.flavour}.json"

    def wanted(self) -> Lock:
        """If the lock is lost, the plugins that are installed stay."""
        locked = _Content.read(self._file).plugins
        return self.installed() if locked is None else locked

    def installed(self) -> Lock:
        return self.installation.installed()

    def previous(self) -> Lock | None:
        return _Content.read(self._file).previous

    def is_pending(self) -> bool:
        """Whether the next start will change the server's files."""
        return lock.files_of(self.wanted()) != lock.files_of(self.installed())

    def last_trial(self) -> Trial | None:
        return next(reversed(_Content.read(self._file).trials), None)

    def hashes(self) -> set[str]:
        """Of every file that may be asked for again."""
        content = _Content.read(self._file)
        locks = content.plugins, content.previous, self.installed(), *(each.before for each in content.trials)
        return {plugin.sha512 for plugins in locks if plugins for plugin in plugins.values()}

    def want(self, plugins: Lock) -> None:
        with self._edited() as content:
            if plugins != (before := self.wanted()):
                content.plugins, content.previous = plugins, before

    def begin_trial(self, checkpoint: str | None) -> None:
        before = self.installed()
        change = lock.describe_change(before, self.wanted())
        trial = Trial(before=before, change=change, began=time.time(), checkpoint=checkpoint)
        with self._edited() as content:
            content.trials = [*content.trials, trial][-MAX_TRIALS:]

    def end_trials(self, since: Lock | None = None) -> bool:
        """All of them, or those that began at or after these plugins. False if there were none."""
        with self._edited() as content:
            for index, trial in enumerate(content.trials):
                if since is None or lock.files_of(trial.before) == lock.files_of(since):
                    content.trials = content.trials[:index]
                    return True
        return False

    def follow_the_folder(self) -> None:
        """After a restore, the plugins that it brought back are the wanted ones."""
        self.want(lock.gone_back(self.wanted(), self.installed()))
        if not self.end_trials(since=self.installed()):
            self.end_trials()

    @contextlib.contextmanager
    def _edited(self) -> Iterator[_Content]:
        with _editing:
            before = _Content.read(self._file)
            yield (content := before.model_copy())
            if content != before:
                content.write(self._file)
