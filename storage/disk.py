"""The state as it lies on the disk, by the keys of the table."""

import contextlib
import time
from pathlib import Path

from common.files import hash_of
from common.units import MB
from storage.table import Row, Table
from storage.versions import Content, Large

LARGE_BYTES = 64 << 10
MAX_CHECKED_BYTES = 16 * MB  # of a file that its row reads

Mark = tuple[int, int, int] | None  # differs once a file has been written to


class Disk:
    def __init__(self, data: Path, table: Table) -> None:
        self._data, self._table = data, table
        self._place: tuple[str, Path] | None = None
        self._read: dict[str, tuple[object, Content | None]] = {}

    def locate(self, key: str, folder: Path) -> None:
        self._place = None if folder == self._data.absolute() / key else (key, folder)

    def row(self, key: str) -> Row:
        row = self._table.state_row(key)
        assert row
        return row

    def path(self, key: str) -> Path:
        if (place := self._place) and key.startswith(f"{place[0]}/"):
            return place[1] / key.removeprefix(f"{place[0]}/")
        return self._data / key

    def agreed_name(self, key: str) -> str:
        """What was agreed about a file in one place says nothing about the file in another."""
        return str(self.path(key)) if self._place and key.startswith(f"{self._place[0]}/") else key

    def keys(self) -> set[str]:
        place = self._place
        return {*self._table.state_in(self._data), *(self._table.state_in(place[1], place[0]) if place else ())}

    def marks(self) -> dict[str, Mark]:
        return {key: _mark(self.path(key)) for key in self.keys() if not self.row(key).pace}

    def content(self, key: str) -> Content | None:
        """Raises OSError, or ValueError for a file that must not be stored."""
        path, row = self.path(key), self.row(key)
        mark = _mark(path)
        size = mark[1] if mark else 0
        is_large = size > LARGE_BYTES and not row.read
        # A file written twice within one tick of the clock keeps its times, so a young one is read once more.
        is_young = bool(mark and time.time_ns() - mark[2] < 2e9 and not is_large)
        if is_young or self._read.get(key, (None,))[0] != (mark, is_young):
            if path.is_symlink():  # a plugin could make one that leads to a secret
                raise ValueError("It is a link")
            if size > MAX_CHECKED_BYTES and row.read and not row.back_as:
                raise ValueError(f"It is larger than {MAX_CHECKED_BYTES // MB} MB")
            content = None
            with contextlib.suppress(FileNotFoundError):
                content = Large(hash_of(path), size) if is_large else (row.read or Path.read_bytes)(path)
            self._read[key] = (mark, is_young), content
        return self._read[key][1]

    def forget_all_but(self, keys: set[str]) -> None:
        self._read = {key: read for key, read in self._read.items() if key in keys}


def _mark(path: Path) -> Mark:
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
