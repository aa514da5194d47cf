"""The store as the rest of the panel sees it: it holds the lease, and keeps what must outlive a wiped disk."""

import contextlib
import hashlib
import logging
import os
import shutil
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from common.units import MB
from storage.choices import Choices, Kept
from storage.errors import BackupError, StoreError
from storage.lease import BEAT_SECONDS, Lease
from storage.store import Store

FIRST_READ_SECONDS = 10.0  # how long a wiped panel puts off its start for the stored choices
_POLL_SECONDS = 1.0
_WAITING_POLL_SECONDS = 2.0
_ALERT_AFTER_SECONDS = 60
_BLOBS = "craftdeck/blobs"

_logger = logging.getLogger(__name__)


class Storage:
    """With no `location` nothing outlives the disk, and every method does nothing. `say` takes a text and `alert`."""

    def __init__(
        self, location: str | Path | None = None, data: Path = Path(), say: Callable[[str, bool], None] | None = None
    ) -> None:
        self.writer = uuid.uuid4().hex[:10]  # names this run of the panel in what it stores
        self.store = Store(location) if location else None
        self.last_written: dict[str, str] = {}  # by kind: what the next holder of the lease must see before it begins
        self._data = data
        self._say = say or (lambda *_: None)
        self._lease = self.store and Lease(self.store, f"{_process(os.getpid())}-{self.writer}", _has_died)
        self._choices = self.store and Choices(self.store, data, self.writer, lambda text: self._say(text, False))
        self._troubles: dict[str, tuple[str, float]] = {}
        self._alerted = False
        self._caught_up = False
        self._first_read, self._closed, self._wake = threading.Event(), threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        """Only a disk that has never met the store waits for it, and not for long."""
        if self._choices:
            self._threads = [
                threading.Thread(target=self._hold_lease, name="lease", daemon=True),
                threading.Thread(target=self._store_choices, name="choices", daemon=True),
            ]
            for thread in self._threads:
                thread.start()
            self._first_read.wait(0 if self._choices.has_met_the_store else FIRST_READ_SECONDS)

    @property
    def waiting(self) -> bool:
        """Whether another panel holds the lease."""
        return bool(self._lease and self._lease.waiting)

    @property
    def readable(self) -> bool:
        """Whether no other panel is writing, and the choices that the last one stored are in force."""
        return not self._lease or (self._caught_up and not self._lease.waiting)

    @property
    def tenure(self) -> float | None:
        """None unless we may write and prune. It changes whenever another panel may have done so meanwhile."""
        return (self._lease.tenure if self._caught_up else None) if self._lease else 0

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

    def problems(self) -> list[str]:
        refused = self._choices.refused.copy() if self._choices else {}
        found = [f"{name} is not being stored. {why.rstrip('.')}." for name, why in list(refused.items())[:3]]
        if self.store and self.waiting:
            found.append(
                f"Another panel is using {self.store.location}. This one stores nothing until that one has stopped. "
                "If both are meant to run, give each a BACKUP_DIR of its own."
            )
        return [*filter(None, [self.trouble]), *found]

    def keep(
        self,
        path: Path,
        on_restored: Callable[[], object] | None = None,
        *,
        name: str | None = None,
        clean: Callable[[bytes], bytes] | None = None,
    ) -> None:
        """Bring back a small file, or a folder of them, and store each change to it within seconds.

        Call this before reading it. `on_restored` is called, on another thread, if the stored copy arrives later.
        A path outside the data folder needs a `name`. `clean` gives what to store, or raises ValueError.
        """
        if self._choices:
            self._choices.keep(name or path.relative_to(self._data).as_posix(), Kept(path, on_restored, clean))

    def folder(self, name: str) -> "Folder":
        return Folder(self, f"craftdeck/{name}")

    def put_blob(self, name: str, file: Path) -> None:
        """Store a large file, unless one of that name and size is there."""
        if self.store and getattr(self.store.list(_BLOBS).get(name), "size", None) != file.stat().st_size:
            with file.open("rb") as source, self.store.writer(f"{_BLOBS}/{name}") as target:
                shutil.copyfileobj(source, target, MB)

    def get_blob(self, name: str, target: Path) -> bool:
        """False if there is none. The caller checks what arrives against its hash."""
        if not self.store or not (entry := self.store.list(_BLOBS).get(name)):
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.store.reader(f"{_BLOBS}/{name}", entry.size) as source, target.open("wb") as file:
            shutil.copyfileobj(source, file, 8 * MB)
        return True

    def delete_blob(self, name: str) -> None:
        if self.store:
            self.store.delete(f"{_BLOBS}/{name}")

    def hurry(self) -> None:
        """The panel is stopping, so a store that hangs is soon given up."""
        if self.store:
            self.store.hurry()

    def close(self) -> None:
        """Store the last changes, and hand the lease on."""
        if not self.store or not self._lease or not self._choices or self._closed.is_set():
            return
        self.hurry()
        self._closed.set()
        self._wake.set()
        for thread in self._threads:
            thread.join()
        with contextlib.suppress(BackupError):
            self._choices.sync(may_write=self.tenure is not None)
            self._lease.release(filter(None, [self._choices.last_written, *self.last_written.values()]))

    def _hold_lease(self) -> None:
        assert self._lease
        while True:
            before = self._lease.tenure, self._lease.waiting
            self._attempt("lease", self._lease.step)
            if self._lease.waiting and not before[1]:
                self._say(self.problems()[-1], before[0] is not None)
            if before != (self._lease.tenure, self._lease.waiting) or not self._caught_up:
                self._wake.set()
            if self._closed.wait(_WAITING_POLL_SECONDS if self._lease.tenure is None else BEAT_SECONDS):
                return

    def _store_choices(self) -> None:
        fetched_at = 0.0
        while True:
            woken = self._wake.wait(_POLL_SECONDS)
            self._wake.clear()
            if self._closed.is_set():
                return
            if woken or time.monotonic() - fetched_at > BEAT_SECONDS:
                fetched_at = time.monotonic()
                self._attempt("fetch", self._catch_up)
                self._first_read.set()
            self._attempt("choices", self._sync)

    def _catch_up(self) -> None:
        assert self._lease and self._choices
        alone = self._lease.looked and not self._lease.waiting  # judged first, so that we read the other's last word
        self._caught_up &= not self._lease.waiting
        self._choices.fetch()
        self._choices.sync(may_write=False)
        self._caught_up |= alone

    def _sync(self) -> None:
        assert self._choices
        self._choices.sync(may_write=self.tenure is not None)

    def _attempt(self, job: str, work: Callable[[], None]) -> None:
        try:
            work()
        except BackupError as error:
            if not self._troubles:
                self._say(str(error), False)
            since = self._troubles.get(job, ("", time.monotonic()))[1]
            self._troubles[job] = str(error), since
            if time.monotonic() - since > _ALERT_AFTER_SECONDS and not self._alerted:
                self._alerted = True
                self._say(f"Nothing has been stored for a minute. {error}", True)
        except Exception:  # from an `on_restored`; the other files must still be stored
            _logger.exception("The stored settings could not be applied.")
        else:
            if self._troubles.pop(job, None) and not self._troubles:
                self._alerted = False
                self._say("The store works again.", False)


@dataclass(frozen=True)
class Folder:
    """Small write-once objects under one prefix. Each method blocks, up to a deadline, and raises BackupError."""

    storage: Storage
    prefix: str

    @property
    def readable(self) -> bool:
        return self.storage.store is not None and self.storage.readable

    @property
    def writable(self) -> bool:
        return self.storage.store is not None and self.storage.tenure is not None

    def list(self) -> list[str]:
        return sorted(self._store.list(self.prefix))

    def get(self, name: str) -> bytes:
        return self._store.read(f"{self.prefix}/{name}")

    def put(self, name: str, data: bytes) -> None:
        self._store.write(f"{self.prefix}/{name}", data)

    def delete(self, name: str) -> None:
        self._store.delete(f"{self.prefix}/{name}")

    @property
    def _store(self) -> Store:
        if not self.storage.store:
            raise StoreError("There is no store. Set BACKUP_DIR.")
        return self.storage.store


def _process(pid: int) -> str:
    """Names a living process so that no other, in any container or after any reboot, has that name."""
    place = Path("/proc/sys/kernel/random/boot_id").read_text() + str(Path("/proc/self/ns/pid").readlink())
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        state, fields = "Z", []
    return f"{hashlib.sha256(place.encode()).hexdigest()[:12]}-{pid}-{'dead' if state == 'Z' else fields[18]}"


def _has_died(holder: str) -> bool:
    """True only for a process of this very container, which saves waiting for its lease to lapse."""
    parts = holder.split("-")
    if len(parts) != 4 or not parts[1].isdecimal():
        return False
    place, _, started = _process(int(parts[1])).split("-")
    return place == parts[0] and started != parts[2]
