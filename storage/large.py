"""Moves the large files of the state between the disk and the store, where each is named by its SHA-256."""

import contextlib
import hashlib
import io
import shutil
import time
import uuid
from pathlib import Path
from typing import BinaryIO

from common.units import MB
from storage.errors import Damaged, Missing, NoAnswer, StoreError
from storage.store import Store
from storage.versions import Large

DOUBT_SECONDS = 10.0  # a store can deny an object for a moment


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
        if not self.fetch(large.path, large.size, self._incoming / large.sha256, large.sha256):
            since = self._failing_since.setdefault(large, time.monotonic())
            if time.monotonic() - since >= DOUBT_SECONDS:
                self.lost.add(large)

    def fetch(self, name: str, size: int, target: Path, sha256: str | None) -> bool:
        """False if it is missing, or is not what `sha256` says."""
        self._incoming.mkdir(parents=True, exist_ok=True)
        part = self._incoming / uuid.uuid4().hex
        try:
            with part.open("wb") as file:
                found = self._read(name, size, file)
            if not found or sha256 not in (None, found):
                return False
            target.parent.mkdir(parents=True, exist_ok=True)
            part.replace(target)
            return True
        finally:
            part.unlink(missing_ok=True)

    def is_whole(self, large: Large) -> bool:
        return self._read(large.path, large.size, None) == large.sha256

    def send(self, source: Path, large: Large) -> bool:
        """False if `source` is not that file."""
        try:
            with source.open("rb") as file, self._store.writer(large.path) as target:
                if self._copy(file, target) != large.sha256:
                    raise Damaged(str(source))
        except (FileNotFoundError, Damaged):
            return False
        if not self.is_whole(large):
            raise StoreError(f"{self._store.location} did not give back what was written to it. It may be faulty.")
        self.lost.discard(large)
        return True

    def _read(self, name: str, size: int, target: BinaryIO | None) -> str | None:
        with contextlib.suppress(Missing), self._store.reader(name, size) as source:
            return self._copy(source, target)
        return None

    def _copy(self, source: BinaryIO | io.RawIOBase, target: BinaryIO | None) -> str:
        sha256 = hashlib.sha256()
        while block := source.read(8 * MB):
            if self.deadline and time.monotonic() > self.deadline:
                raise NoAnswer("The panel is stopping.")
            sha256.update(block)
            if target:
                target.write(block)
        return sha256.hexdigest()
