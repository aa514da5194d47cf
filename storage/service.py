"""The store as the rest of the panel sees it: it holds the lease, and keeps the state through a wipe of the disk."""

import contextlib
import logging
import os
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from common.units import HOUR
from storage.errors import BackupError, Exposed, StoreError, explain
from storage.lease import BEAT_SECONDS, Lease, has_died, process_name
from storage.state import State
from storage.store import Store
from storage.table import Table

FIRST_READ_SECONDS = 10.0  # how long a wiped panel puts off its start for the stored state
_POLL_SECONDS = 1.0
_WAITING_POLL_SECONDS = 1.5
_BUCKET_FETCH_SECONDS = 300.0  # for the holder of the lease, whom only a store that was swapped can surprise
_ALERT_AFTER_SECONDS = 60

_logger = logging.getLogger(__name__)


class Storage:
    """With no `location` nothing outlives the disk, no lease is needed, and every method does nothing.

    `say` takes a text and whether it is an alert. `on_restored` is called, on another thread, when small files have
    come back from the store after `start` has returned.
    """

    def __init__(
        self,
        location: str | Path | None = None,
        data: Path = Path(),
        table: Table | None = None,
        say: Callable[[str, bool], None] = lambda *_: None,
        on_restored: Callable[[], object] = lambda: None,
    ) -> None:
        self.writer = uuid.uuid4().hex[:10]  # names this run of the panel in what it stores
        self.store = Store(location) if location else None
        self.last_written: dict[str, str] = {}  # by kind: what the next holder of the lease must see before it begins
        self._say, self._on_restored = say, on_restored
        self._lease = self.store and Lease(self.store, f"{process_name(os.getpid())}-{self.writer}", has_died)
        self._state = self.store and State(
            self.store, data, table or Table(), self.writer, lambda text: say(text, False)
        )
        self._troubles: dict[str, tuple[str, float]] = {}  # by job: the last failure, and when the first was
        self._alerted = self._caught_up = self._is_private = False
        self._inspect_at = self._sweep_at = 0.0
        self._first_read, self._closed, self._wake = threading.Event(), threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        """Only a disk that has never met the store waits for it, and not for long."""
        if self._state:
            jobs = {"lease": self._hold_lease, "state": self._keep_state, "large files": self._move_large_files}
            self._threads = [threading.Thread(target=job, name=name, daemon=True) for name, job in jobs.items()]
            patience = 0 if self._state.has_met_the_store else FIRST_READ_SECONDS  # judged before a thread meets it
            self._wake.set()
            for thread in self._threads:
                thread.start()
            self._first_read.wait(patience)
            self._first_read.set()

    @property
    def waiting(self) -> bool:
        """Whether another panel holds the lease."""
        return bool(self._lease and self._lease.waiting)

    @property
    def readable(self) -> bool:
        """Whether no other panel is writing, and the state that the last one stored is in force."""
        return not self._lease or (self._caught_up and not self._lease.waiting)

    @property
    def tenure(self) -> float | None:
        """None unless we may write and prune. It changes whenever another panel may have done so meanwhile."""
        return (self._lease.tenure if self._caught_up and self._is_private else None) if self._lease else 0

    @property
    def settled(self) -> bool:
        return not self._lease or self._lease.settled

    @property
    def trouble(self) -> str | None:
        return next((text for text, _ in self._troubles.copy().values()), None)

    @property
    def unreadable(self) -> str | None:
        """Why the last try at reading the store failed."""
        return self._troubles.get("fetch", (None,))[0]

    @property
    def is_arriving(self) -> bool:
        """Whether large files are on their way back from the store."""
        return bool(self._state and self._state.is_arriving and not self.trouble and not self._closed.is_set())

    @property
    def stored_as_of(self) -> float | None:
        """The store has all state as it was at this time."""
        return self._state.stored_as_of if self._state else None

    def is_stored(self) -> bool:
        """Whether the store has all that the operator has changed. Logs, events and tokens follow at their pace."""
        return bool(self._state and self._state.is_stored())

    def problems(self) -> list[str]:
        refused = self._state.refused if self._state else {}
        found = [f"{name} is not being stored. {why.rstrip('.')}." for name, why in sorted(refused.items())[:3]]
        if self.store and self._lease and self._lease.is_contested:
            found.append(
                f"Another panel is using {self.store.location}. This one stores nothing until that one has stopped. "
                "If both are meant to run, give each a BACKUP_DIR of its own."
            )
        return [*filter(None, [self.trouble]), *found]

    def locate(self, key: str, folder: Path) -> None:
        """The table's folder `key` lies at `folder` from now on, which may be outside the data folder."""
        if self._state:
            self._state.locate(key, folder)

    def flush(self) -> None:
        """Store all state now, whatever its pace. Raises BackupError."""
        if self._state:
            self._require_lease()
            try:
                self._state.sync(may_write=True, at_once=True)
                self._state.transfer(alone=True, may_write=True)
                self._state.sync(may_write=True, at_once=True)
            except OSError as error:
                raise BackupError(explain(error)) from error

    def verify(self) -> list[str]:
        """Read the stored state back, and mend it from the disk. Returns what was mended. Raises BackupError."""
        self._require_lease()
        return self._state.verify() if self._state else []

    def hurry(self) -> None:
        """The panel is stopping, so a store that hangs is soon given up."""
        if self.store:
            self.store.hurry()

    def close(self) -> None:
        """Store the last changes, and hand the lease on."""
        if not self._lease or not self._state or self._closed.is_set():
            return
        self.hurry()
        self._state.hurry()
        self._closed.set()
        self._wake.set()
        for thread in self._threads:
            thread.join()
        with contextlib.suppress(BackupError):
            self.flush()
            self._lease.release(filter(None, [self._state.last_written, *self.last_written.values()]))

    def _require_lease(self) -> None:
        if self.tenure is None:
            raise StoreError(next(iter(self.problems()), "This panel is still waiting for its turn at the store."))

    def _hold_lease(self) -> None:
        assert self._lease
        while True:
            began, before = time.monotonic(), (self._lease.tenure, self._lease.waiting, self._lease.looked)
            was_contested = self._lease.is_contested
            self._attempt("lease", self._lease.step)
            if self._lease.is_contested and not was_contested:
                self._say(self.problems()[-1], before[0] is not None)
            if before != (self._lease.tenure, self._lease.waiting, self._lease.looked):
                self._wake.set()
            if self._lease.tenure is not None and began >= self._inspect_at:
                self._attempt("privacy", self._require_private)
            pause = _WAITING_POLL_SECONDS if self._lease.is_eager else BEAT_SECONDS
            if self._closed.wait(max(began + pause - time.monotonic(), pause / 10)):
                return

    def _keep_state(self) -> None:
        assert self.store and self._lease
        fetched_at = 0.0
        while True:
            if woken := self._wake.wait(_POLL_SECONDS):  # else this could clear a call that has only just come
                self._wake.clear()
            if self._closed.is_set():
                return
            pause = _BUCKET_FETCH_SECONDS if self.store.protocol and self._lease.tenure is not None else BEAT_SECONDS
            if woken or time.monotonic() - fetched_at > (_WAITING_POLL_SECONDS if self.unreadable else pause):
                fetched_at = time.monotonic()
                self._attempt("fetch", self._catch_up)
                self._first_read.set()
            self._attempt("state", lambda: self._sync(may_write=self.tenure is not None))

    def _catch_up(self) -> None:
        assert self._lease and self._state
        alone = self._lease.looked and not self._lease.waiting  # judged first, so that we read the other's last word
        self._caught_up &= not self._lease.waiting
        self._state.fetch()
        self._sync(may_write=False)
        self._caught_up |= alone

    def _sync(self, *, may_write: bool) -> None:
        assert self._state
        try:
            self._state.sync(may_write=may_write)
        finally:
            restored, self._state.restored = self._state.restored, False
            if restored and self._first_read.is_set():
                self._on_restored()

    def _move_large_files(self) -> None:
        while not self._closed.wait(BEAT_SECONDS if "large files" in self._troubles else _POLL_SECONDS / 4):
            self._attempt("large files", self._transfer)

    def _require_private(self) -> None:
        assert self.store
        self._inspect_at = time.monotonic() + (4 * BEAT_SECONDS if "privacy" in self._troubles else 0)
        try:
            self.store.require_private()
        except Exposed:
            self._is_private = False
            raise
        self._is_private, self._inspect_at = True, time.monotonic() + HOUR

    def _transfer(self) -> None:
        assert self.store and self._state
        self._state.transfer(alone=self.readable, may_write=self.tenure is not None)
        if self.tenure is not None and self.settled:
            self._state.tidy()
            if time.monotonic() >= self._sweep_at:
                self._sweep_at = time.monotonic() + HOUR
                self.store.sweep()

    def _attempt(self, job: str, work: Callable[[], None]) -> None:
        try:
            work()
        except (BackupError, OSError) as error:
            text = explain(error)
            if not self._troubles:
                self._say(text, False)
            since = self._troubles.get(job, ("", time.monotonic()))[1]
            self._troubles[job] = text, since
            if time.monotonic() - since > _ALERT_AFTER_SECONDS and not self._alerted:
                self._alerted = True
                self._say(f"The store has been failing for a minute. {text}", True)
        except Exception:  # from `on_restored`; the files must still be stored
            _logger.exception("The stored settings could not be applied.")
        else:
            if self._troubles.pop(job, None) and not self._troubles:
                self._alerted = False
                self._say("The store works again.", False)
