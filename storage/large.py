"""Moves the large files of the state between the disk and the store, where each is named by its SHA-256."""

import contextlib
import hashlib
import shutil
import time
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

from storage.errors import Damaged, Missing, NoAnswer, StoreError
from storage.store import BLOCK_BYTES, Store
from storage.versions import Large

DOUBT_SECONDS = 10.0  # a store can deny an object for a moment
FORMAT_1_FOLDERS = ("blobs", "history")  # format 1 kept their files beside its versions, under their own names


class LargeFiles:
    """For one thread at a time. Raises StoreError and OSError."""

    def __init__(self, store: Store, incoming: Path) -> None:
        self.lost: set[Large] = set()  # that the store does not give back whole
        self.deadline: float | None = None
        self._store, self._incoming = store, incoming
        self._failing_since: dict[Large, float] = {}
        shutil.rmtree(incoming, ignore_errors=True)

    def arrived(self, large: Large) -> Path | None:
        """The caller moves it into place."""
        return path if (path := self._incoming / large.sha256).exists() else None

    def receive(self, large: Large) -> None:
        if not self._fetch(large.path, large.size, self._incoming / large.sha256, large.sha256):
            since = self._failing_since.setdefault(large, time.monotonic())
            if time.monotonic() - since >= DOUBT_SECONDS:
                self.lost.add(large)

    def is_whole(self, large: Large) -> bool:
        return self._read(large.path, large.size, lambda _: None) == large.sha256

    def send(self, source: Path, large: Large) -> bool:
        """False if `source` is not that file."""
        try:
            with source.open("rb") as file, self._store.writer(large.path) as write:
                if self._copy(iter(lambda: file.read(BLOCK_BYTES), b""), write) != large.sha256:
                    raise Damaged(str(source))
        except (FileNotFoundError, Damaged):
            return False
        if not self.is_whole(large):
            raise StoreError(f"{self._store.location} did not give back what was written to it. It may be faulty.")
        self.lost.discard(large)
        return True

    def fetch_format_1(self, data: Path) -> list[str]:
        """Those that `data` lacks. Returns the names of all. Their readers check these files against their names."""
        names = []
        for folder in FORMAT_1_FOLDERS:
            for name, entry in sorted(self._store.list(f"craftdeck/{folder}").items(), reverse=True):
                names.append(stored := f"craftdeck/{folder}/{name}")
                if not (path := data / folder / name).exists() and not self._fetch(stored, entry.size, path, None):
                    raise Missing(f"{self._store.location} lists {stored}, and does not give it.")
        return names

    def _fetch(self, name: str, size: int, target: Path, sha256: str | None) -> bool:
        """False if it is missing, or is not what `sha256` says."""
        self._incoming.mkdir(parents=True, exist_ok=True)
        part = self._incoming / uuid.uuid4().hex
        try:
            with part.open("wb") as file:
                found = self._read(name, size, file.write)
            if not found or sha256 not in (None, found):
                return False
            target.parent.mkdir(parents=True, exist_ok=True)
            part.replace(target)
            return True
        finally:
            part.unlink(missing_ok=True)

    def _read(self, name: str, size: int, write: Callable[[bytes], object]) -> str | None:
        with contextlib.suppress(Missing):
            return self._copy(self._store.blocks(name, size), write)
        return None

    def _copy(self, blocks: Iterable[bytes], write: Callable[[bytes], object]) -> str:
        sha256 = hashlib.sha256()
        for block in blocks:
            if self.deadline and time.monotonic() > self.deadline:
                raise NoAnswer("The panel is stopping.")
            sha256.update(block)
            write(block)
        return sha256.hexdigest()
