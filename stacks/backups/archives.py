"""The archives in a store, and which of them retention lets go of."""

import contextlib
import io
import math
import re
import shutil
import threading
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from common.units import MB
from stacks.backups import archive
from stacks.backups.archive import BadArchive, Manifest
from storage.errors import BackupError, Missing, NoAnswer, StoreError
from storage.lineage import UNSTAMPED, Health, Stamp
from storage.store import Entry, Store

ROUTINE = ("scheduled", "shutdown", "restored")
_OUR_NAME = re.compile(r"\d{8}-\d{6}-\d{3}-(?P<flavour>[a-z]+)-[0-9a-f]{8}-[a-z]+")
_CLOCK_SLIP = timedelta(days=2)
_TICK = timedelta(milliseconds=1)
_HUNG_RETRY_SECONDS = 60


class UnknownBackup(BackupError):
    status = 404


@dataclass(frozen=True)
class Backup:
    path: Path  # a real one only if the store is a folder
    size: int
    manifest: Manifest
    store: Store | None = field(default=None, compare=False, repr=False)

    @property
    def id(self) -> str:
        return self.path.stem

    @cached_property
    def stamp(self) -> Stamp:
        """An archive with none is ordered by its time. If that lies in the future it is wrong, and counts as oldest."""
        created = self.manifest.created
        believable = created - datetime.now(UTC) < _CLOCK_SLIP
        return self.manifest.stamp or (Stamp.from_time(created.timestamp()) if believable else Stamp(writer=UNSTAMPED))

    @property
    def health(self) -> Health:
        return self.manifest.health

    def reader(self) -> io.RawIOBase:
        return self.store.reader(self.path.name, self.size) if self.store else io.FileIO(self.path)

    def opened(self) -> contextlib.AbstractContextManager[zipfile.ZipFile]:
        return archive.opened(self.reader(), 4 * MB)

    def as_json(self) -> dict[str, Any]:
        return {"id": self.id, "size": self.size, **self.manifest.model_dump(mode="json", exclude={"format", "stamp"})}


@dataclass(frozen=True)
class Unreadable:
    path: Path
    problem: str
    error: StoreError | None = None  # if it is the store that failed, and the archive may be whole

    @property
    def hangs(self) -> bool:
        return isinstance(self.error, NoAnswer)

    def may_be_of(self, flavour: str) -> bool:
        named = _OUR_NAME.fullmatch(self.path.stem)
        return not named or named["flavour"] == flavour


def file_name(manifest: Manifest) -> str:
    when = manifest.created
    stamp = f"{when:%Y%m%d-%H%M%S}-{when.microsecond // 1000:03}"
    return f"{stamp}-{manifest.flavour}-{manifest.world_id[:8]}-{manifest.reason}.zip"


def newest_first(backups: Iterable[Backup]) -> list[Backup]:
    return sorted(backups, key=lambda backup: (backup.stamp.order, backup.manifest.created, backup.id), reverse=True)


def of_world(backups: Iterable[Backup], world_id: str) -> list[Backup]:
    return [backup for backup in backups if backup.manifest.world_id == world_id and backup.manifest.reason != "import"]


def kept(backups: Sequence[Backup], keep: int, keep_daily: int) -> list[Backup]:
    """Of one world's archives, given newest first.

    Routine backups are counted apart, so that they never push out one taken by hand or before a change.
    """
    routine = [backup for backup in backups if backup.manifest.reason in ROUTINE]
    deliberate = [backup for backup in backups if backup.manifest.reason not in ROUTINE]
    last_of_day: dict[object, Backup] = {}
    for backup in backups:
        last_of_day.setdefault(backup.manifest.created.astimezone(UTC).date(), backup)
    return [*routine[:keep], *deliberate[:keep], *list(last_of_day.values())[:keep_daily]]


class Archives:
    """`configured` is false for a folder on the panel's own disk, into which an archive is simply moved."""

    def __init__(self, folder: Path | str, *, configured: bool, store: Store | None = None) -> None:
        self.store = store or Store(folder, create_parents=not configured)
        self.folder = Path(folder)
        self.configured = configured
        self._read: dict[tuple[str, Entry], Backup | Unreadable | None] = {}
        self._read_at = -math.inf
        self._retry_at: dict[tuple[str, Entry], float] = {}  # of entries that the store would not give us
        self._arriving: set[str] = set()
        self._reading = threading.Lock()

    def known(self) -> tuple[list[Backup], list[Unreadable]]:
        """As of the last scan, so it never waits for the store."""
        found = list(self._read.values())
        backups = newest_first(each for each in found if isinstance(each, Backup))
        return backups, [each for each in found if isinstance(each, Unreadable)]

    def scan(self, max_age: float = 0) -> tuple[list[Backup], list[Unreadable]]:
        """Backups come newest first. With `max_age`, what others changed in the last so many seconds may be missed."""
        if time.monotonic() - self._read_at >= max_age:
            if not self._reading.acquire(timeout=self.store.deadline):
                raise NoAnswer(f"The backups in {self.store.location} are slow to list. Check BACKUP_DIR.")
            try:
                self._refresh()
            finally:
                self._reading.release()
        return self.known()

    def backups(self) -> list[Backup]:
        return self.scan()[0]

    def find(self, backup_id: str) -> Backup:
        backups, unreadable = self.scan()
        for backup in backups:
            if backup.id == backup_id:
                return backup
        for damaged in unreadable:
            if damaged.path.stem == backup_id:
                raise BadArchive(damaged.problem)
        raise UnknownBackup(f"There is no backup {backup_id[:100]!r}.")

    def next_time(self) -> datetime:
        """Now, or just after the newest backup if the clock has been set back, so that file names sort in order."""
        now = datetime.now(UTC)
        times = [backup.manifest.created for backup in self.known()[0]]
        return max([now, *(then + _TICK for then in times if then - now < _CLOCK_SLIP)]).astimezone(UTC)

    def add(self, packed: Path, manifest: Manifest) -> Backup:
        """Verify an archive and move it in. It is listed only once that is done."""
        backup = Backup(self.folder / packed.name, packed.stat().st_size, manifest, self.store)
        _verify(Backup(packed, backup.size, manifest))
        if not self.configured:
            with contextlib.suppress(OSError):  # it may be a link to another disk
                packed.rename(backup.path)
                return self._added(backup)
        with packed.open("rb") as source:
            return self.write(manifest, lambda target: shutil.copyfileobj(source, target, MB))

    def write(self, manifest: Manifest, fill: Callable[[BinaryIO], object]) -> Backup:
        name = file_name(manifest)
        self._arriving.add(name)
        try:
            with self.store.writer(name) as target:
                fill(target)
                size = target.tell()
            backup = Backup(self.folder / name, size, manifest, self.store)
            if not self.store.protocol:  # a bucket checks an upload itself
                _verify(backup)
        except BadArchive:
            self.store.delete(name)
            raise
        finally:
            self._arriving.discard(name)
        return self._added(backup)

    def remove(self, backup: Backup) -> None:
        self.store.delete(backup.path.name)
        self._read = {key: each for key, each in self._read.items() if key[0] != backup.path.name}

    def discard_partial(self, packed: Path, size: int | None = None) -> None:
        """`packed`, of `size` bytes, was left behind by a panel that was killed, perhaps while uploading it."""
        with contextlib.suppress(StoreError, OSError):
            if (entry := self.store.list().get(packed.name)) and entry.size < (size or packed.stat().st_size):
                self.store.delete(packed.name)

    def _added(self, backup: Backup) -> Backup:
        others = {key: each for key, each in self._read.items() if key[0] != backup.path.name}
        self._read = others | {(backup.path.name, Entry(backup.size)): backup}
        return backup

    def _refresh(self) -> None:
        read, began, hung = {}, time.monotonic(), None
        for key in self._entries():
            if key in self._read and began < self._retry_at.get(key, math.inf):
                read[key] = self._read[key]
                continue
            try:
                if hung:  # the others would each take as long to fail
                    raise NoAnswer(hung)
                read[key] = self._inspect(*key)
                self._retry_at.pop(key, None)
            except Missing:
                continue
            except StoreError as error:
                hangs = isinstance(error, NoAnswer)
                read[key] = Unreadable(self.folder / key[0], str(error), error)
                self._retry_at[key] = time.monotonic() + (_HUNG_RETRY_SECONDS if hangs and not hung else 0)
                hung = str(error) if hangs else None
        self._read, self._read_at = read, began

    def _entries(self) -> Iterator[tuple[str, Entry]]:
        arriving = set(self._arriving)
        for name, entry in self.store.list().items():
            if name.endswith(".zip") and not name.startswith(".") and name not in arriving | self._arriving:
                yield name, entry

    def _inspect(self, name: str, entry: Entry) -> Backup | Unreadable | None:
        """None for a zip file that is somebody else's."""
        path = self.folder / name
        if entry.problem:
            return Unreadable(path, entry.problem, StoreError(entry.problem))
        try:
            with archive.opened(self.store.reader(name, entry.size)) as opened:
                manifest = archive.manifest_of(opened)
        except BadArchive as error:
            return Unreadable(path, str(error))
        if manifest:
            return Backup(path, entry.size, manifest, self.store)
        return Unreadable(path, "The backup has lost its manifest.") if _OUR_NAME.fullmatch(path.stem) else None


def _verify(backup: Backup) -> None:
    with backup.opened() as opened:
        archive.members(opened, math.inf)
        archive.verify(opened, backup.manifest)
