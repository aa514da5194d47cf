"""Keeps the operator's choices, which are small files, the same on the disk and in the store.

All of them are stored together, as one numbered zip file for each change. The disk remembers what it last agreed with
the store, so each file can be merged by itself: whichever side has changed it wins.
"""

import contextlib
import hashlib
import io
import re
import threading
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from common.files import load_json, save_json, write_atomically
from common.units import MB
from storage.errors import BackupError, Damaged, StoreError
from storage.store import Store

FOLDER = "craftdeck/choices"
FORMAT = 1
MAX_FILE_BYTES = 4 * MB
MAX_TOTAL_BYTES = 64 * MB
VERSIONS_KEPT = 20
_NAME = re.compile(r"(\d{1,16})-(\d{1,12})-(\w{1,40})\.v(\d{1,4})\.zip")


class Version(NamedTuple):
    born: int  # when the first of its series was stored, in milliseconds
    number: int
    writer: str
    format: int = FORMAT

    @property
    def name(self) -> str:
        return f"{self.born}-{self.number}-{self.writer}.v{self.format}.zip"

    @property
    def rank(self) -> tuple[int, int, str]:
        """The first born series wins, since a later one began on a store that only seemed empty."""
        return -self.born, self.number, self.writer


@dataclass(frozen=True)
class Kept:
    path: Path  # a file, or a folder of files
    on_restored: Callable[[], object] | None
    clean: Callable[[bytes], bytes] | None  # gives what to store; raises ValueError if the file is damaged


class Choices:
    def __init__(self, store: Store, data: Path, writer: str, say: Callable[[str], None]) -> None:
        self.last_written: str | None = None
        self.refused: dict[str, str] = {}  # files that are not stored, and why
        self._store, self._writer, self._say = store, writer, say
        self._record = data / "state" / "choices.json"
        self._replaced = data / "state" / "replaced"
        self._kept: dict[str, Kept] = {}
        self._lock = threading.RLock()  # never held during a call to the store
        self._stored: dict[str, bytes] | None = None  # None until the store has been read
        self._listed: list[Version] = []
        self._read: dict[Path, tuple[object, bytes]] = {}
        self._untold: list[Callable[[], object]] = []
        self._recorded = record = load_json(self._record, FORMAT)
        self._version = Version(*record["version"]) if record.get("version") else None
        self._agreed: dict[str, str | None] = dict(record.get("agreed", {}))
        self._moved = record.get("location", store.location) != store.location

    @property
    def has_met_the_store(self) -> bool:
        return self._version is not None

    def keep(self, name: str, kept: Kept) -> None:
        with self._lock:
            self._kept[name] = kept
            self._merge(name, kept)

    def fetch(self) -> None:
        """Read the store's best version, if it is better than ours. Raises BackupError."""
        found = filter(None, map(_NAME.fullmatch, self._store.list(FOLDER)))
        listed = [Version(int(each[1]), int(each[2]), each[3], int(each[4])) for each in found]
        self._listed = sorted(listed, key=lambda version: version.rank, reverse=True)
        for version in self._listed:
            if self._version and version.rank <= self._version.rank and self._stored is not None:
                return
            with contextlib.suppress(Damaged):  # its writer was killed, so the one before it counts
                self._adopt(version, self._load(version))
                return
        if self._stored is None:
            self._adopt(None, {})

    def sync(self, *, may_write: bool) -> None:
        """Bring back what the store has changed, and store what the disk has. Raises StoreError."""
        with self._lock:
            if self._stored is None:
                return
            if self._recorded and not self._record.exists():  # the data folder was wiped under us
                self._agreed, self._recorded = {}, {}
            changes: dict[str, bytes | None] = {}
            for name, kept in self._kept.items():
                restored, changed = self._merge(name, kept)
                changes |= changed
                if restored and kept.on_restored and kept.on_restored not in self._untold:
                    self._untold.append(kept.on_restored)
            files = {key: data for key, data in (self._stored | changes).items() if data is not None}
            self._remember()
        while self._untold:
            self._untold.pop(0)()
        if may_write and (changes or (files and self._version not in self._listed)):
            self._push(files, changes)

    def _load(self, version: Version) -> dict[str, bytes]:
        if version.format > FORMAT:
            raise BackupError(f"The settings in {self._store.location} are from a later release. Upgrade Craftdeck.")
        try:
            with zipfile.ZipFile(io.BytesIO(self._store.read(f"{FOLDER}/{version.name}"))) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > 2 * MAX_TOTAL_BYTES:
                    raise zipfile.BadZipFile("too large")
                return {name: archive.read(name) for name in archive.namelist()}
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
            raise Damaged(str(error)) from error

    def _adopt(self, version: Version | None, files: dict[str, bytes]) -> None:
        with self._lock:
            ours = self._version
            if self._moved or (ours and (not version or version.rank < ours.rank)):
                # The store is behind this disk, or is a new BACKUP_DIR, so every file here counts as a change.
                self._agreed = {key: _digest(data) for key, data in files.items() if key in self._agreed}
                self._version = version if self._moved else ours
            else:
                if ours and version and version.born != ours.born:
                    self._agreed = {}
                self._version = version
            self._stored, self._moved = files, False

    def _merge(self, name: str, kept: Kept) -> tuple[bool, dict[str, bytes | None]]:
        """Returns whether a file was brought back, and what there is to store."""
        if self._stored is None:
            return False, {}
        restored, changes = False, {}
        for key, path in dict(self._files(name, kept.path, self._stored)).items():
            try:
                local = self._content(path, kept)
            except (OSError, ValueError) as error:
                self.refused[key] = getattr(error, "strerror", None) or str(error)
                continue
            self.refused.pop(key, None)
            stored, agreed = self._stored.get(key), self._agreed.get(key)
            lost = local is None and (not path.parent.is_dir() or path.with_name(f"{path.name}.damaged").exists())
            if local == stored:
                self._agreed[key] = _digest(stored)
            elif lost or _digest(local) == agreed or (agreed is None and stored is not None):
                restored |= self._bring_back(key, path, stored, local if _digest(local) != agreed else None)
            else:
                changes[key] = local
        return restored, changes

    def _files(self, name: str, root: Path, stored: dict[str, bytes]) -> Iterator[tuple[str, Path]]:
        if not root.is_dir() and (root.exists() or name in stored):
            yield name, root
        for path in root.rglob("*"):
            if path.is_file() and not path.name.startswith(".") and path.suffix != ".damaged":
                yield f"{name}/{path.relative_to(root)}", path
        for key in stored:
            if key.startswith(f"{name}/") and not {"..", ""} & set(key[len(name) + 1 :].split("/")):
                yield key, root / PurePosixPath(key).relative_to(name)

    def _content(self, path: Path, kept: Kept) -> bytes | None:
        try:
            status = path.stat()
            if status.st_size > MAX_FILE_BYTES:
                raise ValueError(f"It is larger than {MAX_FILE_BYTES // MB} MB")
            # A file written twice within one tick of the clock keeps its times, so a young one is always read.
            mark = (status.st_ino, status.st_size, status.st_ctime_ns, time.time() - status.st_ctime < 2)
            if mark[-1] or self._read.get(path, (None,))[0] != mark:
                data = path.read_bytes()
                self._read[path] = mark, kept.clean(data) if kept.clean else data
        except FileNotFoundError:
            return None
        return self._read[path][1]

    def _bring_back(self, key: str, path: Path, stored: bytes | None, displaced: bytes | None) -> bool:
        try:
            if displaced is not None:
                write_atomically(self._replaced / key, displaced)
                self._say(f"The stored {key} replaced the one on this disk, which is kept in {self._replaced}.")
            if stored is None:
                path.unlink()
            else:
                write_atomically(path, stored)
        except OSError as error:
            self.refused[key] = error.strerror or str(error)
            return False
        self._agreed[key] = _digest(stored)
        return True

    def _push(self, files: dict[str, bytes], changes: dict[str, bytes | None]) -> None:
        if sum(map(len, files.values())) > MAX_TOTAL_BYTES:
            raise BackupError(f"The settings have grown past {MAX_TOTAL_BYTES // MB} MB, so they are not stored.")
        last = self._version or Version(round(time.time() * 1000), 0, "")
        number = max(version.number for version in (last, *self._listed) if version.born == last.born) + 1
        version, packed = Version(last.born, number, self._writer), io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for key, data in files.items():
                archive.writestr(key, data)
        self._store.write(f"{FOLDER}/{version.name}", packed.getvalue())
        self.last_written = f"{FOLDER}/{version.name}"
        with self._lock:
            self._version, self._stored = version, files
            self._agreed |= {key: _digest(data) for key, data in changes.items()}
            self._remember()
        self._listed.insert(0, version)
        for old in [each for each in self._listed if each.born == version.born][VERSIONS_KEPT:]:
            with contextlib.suppress(StoreError):
                self._store.delete(f"{FOLDER}/{old.name}")
                self._listed.remove(old)

    def _remember(self) -> None:
        agreed = {key: digest for key, digest in self._agreed.items() if digest}
        record = {"location": self._store.location, "version": list(self._version or ()), "agreed": agreed}
        if record != self._recorded:
            with contextlib.suppress(OSError):  # on a full disk, choices must still reach the store
                save_json(self._record, FORMAT, record)
                self._recorded = record


def _digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()
