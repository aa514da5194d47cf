"""Keeps the files that the table calls state the same on the disk and in the store.

The disk remembers what it last agreed with the store, so each file is merged by itself: whichever side has changed it
wins. One thread calls `fetch` and `sync`, and another `transfer` and `tidy`, so a large file holds up no small change.
"""

import contextlib
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

from common.files import load_json, save_json, write_atomically
from storage import packs, versions
from storage.disk import Disk, Mark
from storage.errors import BackupError, Damaged, Missing
from storage.large import FORMAT_1_FOLDERS, LargeFiles
from storage.store import Store
from storage.table import Table
from storage.versions import Content, Large, Version, digest, large_in

VERSIONS_KEPT = 10
BURST_SECONDS = 120.0  # the most credit that files with a pace can save up
WRITERS_SECONDS = 3.0  # how long a part of the panel may take to put a change on the disk
CLOSING_SECONDS = 10.0
_RECORD_FORMAT = 1


class State:
    def __init__(self, store: Store, data: Path, table: Table, writer: str, say: Callable[[str], None]) -> None:
        self.last_written: str | None = None
        self.stored_as_of: float | None = None
        self.refused: dict[str, str] = {}  # files that cannot be stored or brought back, and why
        self.restored = False  # whether a small file has come back since the owner last cleared this
        self._store, self._data, self._table, self._writer, self._say = store, data, table, writer, say
        self._record = data / "state" / "choices.json"
        self._disk = Disk(data, table)
        self._large = LargeFiles(store, data / "state" / "incoming")
        self._lock = threading.RLock()  # never held during a call to the store
        self._pushing, self._moving = threading.RLock(), threading.RLock()
        self._stored: dict[str, Content] | None = None  # None until the store has been read
        self._listed: list[Version] = []
        self._named: dict[Version, set[Large]] = {}  # by the versions that we have read or written
        self._stored_marks: dict[str, Mark] | None = None
        self._awaited: dict[str, Large] | None = None  # None until the first merge
        self._unsent: dict[str, Large] = {}
        self._sent: set[Large] = set()  # that no version names yet
        self._of_format_1: list[str] | None = None  # None until those have been fetched
        self._has_all_of_format_1 = False
        self._credit_from = time.monotonic() - BURST_SECONDS
        self._recorded = record = load_json(self._record, _RECORD_FORMAT)
        self._version = Version(*record["version"]) if record.get("version") else None
        self._agreed: dict[str, str | None] = dict(record.get("agreed", {}))
        self._moved = record.get("location", store.location) != store.location

    @property
    def has_met_the_store(self) -> bool:
        return self._version is not None

    @property
    def is_arriving(self) -> bool:
        """Whether large files may still come back."""
        awaited = self._awaited
        return awaited is None or self._of_format_1 is None or bool(set(awaited.values()) - self._large.lost)

    def is_stored(self) -> bool:
        """Looks at the disk, and waits for nothing. Files with a pace do not count."""
        return not self.refused and self._disk.marks() == self._stored_marks

    def locate(self, key: str, folder: Path) -> None:
        with self._lock:
            self._disk.locate(key, folder)
            self._merge()

    def fetch(self) -> None:
        """Read the store's best version, if it is better than ours. Raises BackupError."""
        with self._pushing:
            self._listed = versions.best_first(self._store.list(versions.FOLDER))
            for version in self._listed:
                if self._version and version.rank <= self._version.rank and self._stored is not None:
                    return
                try:
                    self._adopt(version, self._load(version))
                    return
                except Damaged:
                    self._say(f"The stored {version.path} is torn or damaged, so the one before it counts.")
            if self._stored is None:
                self._adopt(None, {})

    def sync(self, *, may_write: bool, at_once: bool = False) -> None:
        """Bring back what the store has changed, and store what the disk has. Raises BackupError."""
        with self._pushing:
            began, marks = time.time(), self._disk.marks()
            with self._lock:
                if self._stored is None:
                    return
                waiting = self._merge()
                there = self._sent | set(large_in(self._stored).values())
                self._unsent = {key: large for key, large in large_in(waiting).items() if large not in there}
                ready = {key: content for key, content in waiting.items() if not self._must_wait(key, content)}
                files = {key: content for key, content in (self._stored | ready).items() if content is not None}
            paces = [self._disk.row(key).pace for key in ready]
            if files and self._version not in self._listed:  # the store has lost it
                paces.append(0)
            if may_write and paces and (at_once or self._afford(min(paces))):
                self._push(files, ready)
                waiting = {key: content for key, content in waiting.items() if key not in ready}
            if all(self._disk.row(key).pace for key in waiting):
                self._stored_marks = marks
            if may_write and not waiting and not self.refused:
                self.stored_as_of = began - WRITERS_SECONDS

    def transfer(self, *, alone: bool, may_write: bool) -> None:
        """Fetch and send the large files that `sync` is waiting for. Raises BackupError and OSError."""
        with self._moving:
            if not self._large.deadline:
                self._receive(alone)
            for key, large in self._unsent.items() if may_write else ():
                if large not in self._sent and self._large.send(self._disk.path(key), large):
                    self._sent.add(large)

    def hurry(self) -> None:
        """The panel is stopping, so nothing more is fetched, and what is being sent has little time."""
        self._large.deadline = time.monotonic() + CLOSING_SECONDS

    def verify(self) -> list[str]:
        """Read everything back, and store again what is missing or damaged. Returns what was mended."""
        mended = []
        with self._moving:
            for key, large in large_in(self._stored or {}).items():
                if self._large.is_whole(large):
                    self._large.lost.discard(large)
                elif self._large.send(self._disk.path(key), large):
                    mended.append(f"The stored {key} was missing or damaged, and has been stored again.")
                elif large in self._large.lost:
                    with self._pushing:
                        self._push({name: kept for name, kept in (self._stored or {}).items() if name != key}, {})
            if not self._reads_back():
                mended.append("The stored settings were missing or damaged, and have been stored again.")
        return mended

    def tidy(self) -> None:
        """Delete old versions, and the large files that only they name. Needs a settled lease."""
        with self._moving:
            ours = [each for each in self._listed if self._version and each.born == self._version.born]
            if self._of_format_1 and self._has_all_of_format_1 and self._has_stored_all():
                self.verify()
                self._store.delete(*self._of_format_1)
                self._of_format_1 = []
            if len(ours) < 2 * VERSIONS_KEPT or not self._reads_back():
                return
            self._store.delete(*(old.path for old in ours[VERSIONS_KEPT:]))
            listed = {f"{versions.LARGE_FOLDER}/{name}" for name in self._store.list(versions.LARGE_FOLDER)}
            with self._pushing:
                self._listed = [each for each in self._listed if each not in ours[VERSIONS_KEPT:]]
                self._named = {each: self._named[each] for each in self._listed if each in self._named}
                needed = self._sent.union(large_in(self._stored or {}).values(), *self._named.values())
            self._store.delete(*listed - {large.path for large in needed})

    # Versions

    def _load(self, version: Version) -> dict[str, Content]:
        if version.format > versions.FORMAT:
            raise BackupError(f"The settings in {self._store.location} are from a later release. Upgrade Craftdeck.")
        try:
            files = versions.unpack(self._store.read(version.path))
        except Damaged:  # perhaps only on its way here
            files = versions.unpack(self._store.read(version.path))
        self._named[version] = set(large_in(files).values())
        return files

    def _adopt(self, version: Version | None, files: dict[str, Content]) -> None:
        with self._lock:
            ours = self._version
            if self._moved or (ours and (not version or version.rank < ours.rank)):
                # The store is behind this disk, or is a new BACKUP_DIR, so every file here counts as a change.
                known = {self._disk.agreed_name(key): digest(content) for key, content in files.items()}
                self._agreed = {name: known[name] for name in known if name in self._agreed}
                self._version = version if self._moved else ours
            else:
                if ours and version and version.born != ours.born:
                    self._agreed = {}
                self._version = version
            self._stored, self._moved = files, False

    def _afford(self, pace: float) -> bool:
        """Credit grows by the second. A write leaves as much as it costs, so a slow pace never starves a quick one."""
        now = time.monotonic()
        self._credit_from = max(self._credit_from, now - BURST_SECONDS)
        if pace and now - self._credit_from < 2 * pace:
            return False
        self._credit_from += pace
        return True

    def _must_wait(self, key: str, content: Content | None) -> bool:
        """A deletion waits too, since a large file may be what takes its place."""
        return key in self._unsent or (bool(self._unsent) and (content is None or self._disk.row(key).names_files))

    def _push(self, files: dict[str, Content], changes: dict[str, Content | None]) -> None:
        last = self._version or Version(round(time.time() * 1000), 0, "")
        number = max(version.number for version in (last, *self._listed) if version.born == last.born) + 1
        version = Version(last.born, number, self._writer)
        packs.write_and_read_back(self._store, version.path, versions.pack(files))
        self.last_written = version.path
        with self._lock:
            self._version, self._stored, self._named[version] = version, files, set(large_in(files).values())
            self._listed = [version, *self._listed]
            self._sent -= self._named[version]
            self._agreed |= {self._disk.agreed_name(key): digest(content) for key, content in changes.items()}
            self._remember()

    def _reads_back(self) -> bool:
        """Whether the newest version is whole in the store. If not, it is written again."""
        with self._pushing:
            with contextlib.suppress(Damaged, Missing):
                if not self._version or self._load(self._version) == self._stored:
                    return True
            self._push(self._stored or {}, {})
            return False

    def _has_stored_all(self) -> bool:
        with self._lock:
            return not any(key.startswith(FORMAT_1_FOLDERS) for key in self._merge())

    # Merging

    def _merge(self) -> dict[str, Content | None]:
        """Brings back what the store has changed, and returns what the disk has changed."""
        if self._stored is None:
            return {}
        if self._recorded and not self._record.exists():  # the data folder was wiped under us
            self._agreed, self._recorded = {}, {}
        changes: dict[str, Content | None] = {}
        awaited, refused = {}, {}
        keys = self._disk.keys().union(filter(self._table.state_row, self._stored))
        for key in keys:
            try:
                local, stored = self._disk.content(key), self._stored.get(key)
                if local == stored:
                    self._agreed[self._disk.agreed_name(key)] = digest(stored)
                elif not self._store_wins(key, local, stored):
                    changes[key] = local
                elif isinstance(stored, Large) and not self._large.arrived(stored):
                    awaited[key] = stored
                else:
                    self._bring_back(key, stored, local)
            except (OSError, ValueError) as error:
                refused[key] = getattr(error, "strerror", None) or str(error)
        self._disk.forget_all_but(keys)
        self._awaited, self.refused = awaited, refused
        self._remember()
        return changes

    def _store_wins(self, key: str, local: Content | None, stored: Content | None) -> bool:
        path, agreed = self._disk.path(key), self._agreed.get(self._disk.agreed_name(key))
        if self._disk.row(key).back_as:
            return stored is not None and digest(stored) != agreed and not self._is_ours(agreed)
        lost = local is None and (not path.parent.is_dir() or path.with_name(f"{path.name}.damaged").exists())
        return lost or digest(local) == agreed or (agreed is None and stored is not None)

    def _is_ours(self, agreed: str | None) -> bool:
        """A write whose reply was lost comes back as a version that we have not agreed to."""
        return agreed is not None and self._version is not None and self._version.writer == self._writer

    def _bring_back(self, key: str, stored: Content | None, local: Content | None) -> None:
        path, name, suffix = self._disk.path(key), self._disk.agreed_name(key), self._disk.row(key).back_as
        if local is not None and digest(local) != self._agreed.get(name) and not suffix:
            kept = self._data / "state" / "replaced" / key
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, kept)
            self._say(f"The stored {key} replaced the one on this disk, which is kept as {kept}.")
        if stored is None:
            path.unlink()
        elif isinstance(stored, bytes):
            write_atomically(path.with_name(path.name + suffix), stored)
        elif arrived := self._large.arrived(stored):
            path.parent.mkdir(parents=True, exist_ok=True)
            arrived.replace(path)
        self.restored |= not isinstance(stored, Large)
        self._agreed[name] = digest(stored)

    def _remember(self) -> None:
        self._agreed = {name: agreed for name, agreed in self._agreed.items() if agreed}
        record = {"location": self._store.location, "version": list(self._version or ()), "agreed": dict(self._agreed)}
        if record != self._recorded:
            with contextlib.suppress(OSError):  # on a full disk, state must still reach the store
                save_json(self._record, _RECORD_FORMAT, record)
                self._recorded = record

    # Large files

    def _receive(self, alone: bool) -> None:
        if self._of_format_1 is None or (alone and not self._has_all_of_format_1):
            self._of_format_1 = self._large.fetch_format_1(self._data)
            self._has_all_of_format_1 = alone
        newest_first = sorted((self._awaited or {}).items(), reverse=True)
        for key, large in sorted(newest_first, key=lambda item: self._table.rows.index(self._disk.row(item[0]))):
            with self._lock:  # else a merge may have just moved it into place
                is_wanted = (self._awaited or {}).get(key) == large and not self._large.arrived(large)
            if is_wanted and large not in self._large.lost:
                self._large.receive(large)
                if large in self._large.lost:
                    self._say(f"The stored {key} is missing or damaged, so it has not come back.")
