"""Reads files that are in use, and packs the pieces that the last checkpoint does not have.

The slow work is done first, while the files may still change. Their writer then pauses only for `finish`, which reads
what has changed since.
"""

import io
import os
import time
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np
from xxhash import xxh3_128_digest as digest_of

from common.units import MB
from storage import databases
from storage.errors import BackupError
from storage.packs import Packer, rows_in

BLOCK_BYTES = 64 << 10
_PASSES = 6
_PAUSE_SECONDS = 0.03
_CLOCK_TICK_NS = 50_000_000  # a file written twice within this may keep its times
_SMALL_BYTES = 4 * MB
_ROWS = np.dtype([("digest", "V16"), ("pack", ">u8"), ("at", ">u4"), ("stored", ">u4"), ("size", ">u4"), ("z", "?")])


class Found(NamedTuple):
    """A file to store. The name of an empty folder ends with a slash, and its source is b""."""

    source: str | bytes  # its path, or its content
    status: object = None  # differs once it has been written to
    size: int = 0

    @classmethod
    def at(cls, path: str, status: os.stat_result) -> Self:
        return cls(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns), status.st_size)


class Cuts(NamedTuple):
    ends: Sequence[int]  # where each piece ends
    marks: Sequence[int]  # for each piece, a number that its writer changes along with it; 0 if there is none


@dataclass(frozen=True)
class Source:
    """What a checkpoint is taken of. The functions are given a file's name in the checkpoint."""

    listing: Callable[[], Mapping[str, Found]]
    scratch: Path  # for the copy of a database
    cut: Callable[[str, BinaryIO, int], Cuts | None] = lambda *_: None  # None cuts it into blocks
    is_vital: Callable[[str], bool] = lambda _: False  # then a torn copy fails the checkpoint
    clean: Callable[[bytes], bytes] = lambda data: data  # gives what to store of a small file that is not vital
    required: Collection[str] = ()


@dataclass(frozen=True)
class Item:
    """A file in a checkpoint."""

    table: bytes  # the rows of its pieces
    executable: bool = False
    status: object = None  # of the file when it was read
    sure: bool = False  # whether the same status shows the same content
    marks: Sequence[int] = field(default=(), repr=False)

    @cached_property
    def size(self) -> int:
        return int(np.frombuffer(self.table, _ROWS)["size"].sum())

    @cached_property
    def content(self) -> bytes:
        return digest_of(np.frombuffer(self.table, _ROWS)["digest"].tobytes())

    @cached_property
    def usage(self) -> dict[int, int]:
        """How many bytes it has in each pack."""
        rows = np.frombuffer(self.table, _ROWS)
        packs, which = np.unique(rows["pack"], return_inverse=True)
        totals = zip(packs.tolist(), np.bincount(which, rows["stored"]).tolist(), strict=True)
        return {pack: int(total) for pack, total in totals if pack}

    def in_stored_order(self) -> bytes:
        rows = np.frombuffer(self.table, _ROWS)
        return rows[np.lexsort((rows["at"], rows["pack"]))].tobytes()

    def rows(self, without: Collection[int] = ()) -> list[bytes]:
        rows = rows_in(self.table)
        return [row for row in rows if int.from_bytes(row[16:24]) not in without] if without else rows


def usage_of(items: Collection[Item]) -> Counter[int]:
    total: Counter[int] = Counter()
    for item in items:
        total.update(item.usage)
    return total


class Capture:
    """`base` holds the files of the last checkpoint. Pieces that lie in `retired` packs are stored afresh."""

    def __init__(self, source: Source, base: Mapping[str, Item], retired: Collection[int], packer: Packer) -> None:
        self.items = dict(base)
        self.left_out: set[str] = set()  # files of which no whole copy could be made this time
        self._source, self._base, self._retired, self._packer = source, base, retired, packer
        self._databases: set[str] = set()

    def changes(self) -> Iterator[str]:
        for name in self.items.keys() | self._base.keys():
            if name not in self.items or name not in self._base or self.items[name].content != self._base[name].content:
                yield name

    def unchanged_base(self) -> dict[str, Item]:
        """For when nothing is stored: the base, with what was learnt about which files need no reading."""
        return {
            name: replace(now, table=old.table, marks=())
            if (now := self.items.get(name)) and now is not old and now.content == old.content
            else old
            for name, old in self._base.items()
        }

    def begin(self) -> None:
        listing = self._source.listing()
        for name, found in sorted(listing.items()):  # a database comes before its companions
            item = self.items.get(name)
            if log := listing.get(f"{name}-wal"):
                found = found._replace(status=(found.status, log.status))
            if self._is_companion(name):
                continue
            if item and item.sure and item.status == found.status and not self._is_retired(item):
                if any(f"{name}{suffix}" in listing for suffix in databases.COMPANIONS):
                    self._note_if_database(name, found)
            elif self._note_if_database(name, found):
                self._read_database(name, found)
            elif not any(self._read(name, found) for _ in range(1 if self._source.is_vital(name) else 3)):
                self.left_out.add(name)

    def finish(self) -> None:
        """Call this while the writer is paused. Raises BackupError if it goes on writing what is vital."""
        self._packer.holding = True
        for attempt in range(_PASSES):
            listing = self._source.listing()
            stale = [name for name, found in listing.items() if self._is_stale(name, found, first=not attempt)]
            for name in stale:
                whole = self._read(name, listing[name], by_marks=True)
                (self.left_out.discard if whole else self.left_out.add)(name)
            absent = [name for name in self._source.required if name not in listing or not listing[name].size]
            if not absent and not any(map(self._source.is_vital, stale)):
                break
            time.sleep(_PAUSE_SECONDS if attempt else 0)
        self._packer.holding = False
        self.left_out &= listing.keys()
        if absent:
            raise BackupError(f"{absent[0]} is missing or empty. Restore a backup.")
        if torn := sorted(filter(self._source.is_vital, self.left_out)):
            raise BackupError(f"{torn[0]} kept changing while saving was paused. A plugin may be writing it.")
        for name in self.left_out:  # an older whole copy is better than none
            self.items.pop(name, None)
            if (older := self._base.get(name)) and not self._is_retired(older):
                self.items[name] = older
        self.items = {name: item for name, item in self.items.items() if name in listing and self._is_usable(name)}

    def _is_usable(self, name: str) -> bool:
        return not self._is_companion(name) and not self._is_retired(self.items[name])

    def _is_stale(self, name: str, found: Found, *, first: bool) -> bool:
        item, vital = self.items.get(name), self._source.is_vital(name)
        if name in self._databases or self._is_companion(name):
            return False
        if not vital and (not first or (item and found.size > _SMALL_BYTES)):  # the pause is not for those
            return False
        if not item or name in self.left_out or item.status != found.status or (first and not item.sure):
            return vital or not (isinstance(found.source, str) and databases.is_live(found.source))
        return False

    def _is_retired(self, item: Item) -> bool:
        return bool(self._retired) and any(pack in self._retired for pack in item.usage)

    def _is_companion(self, name: str) -> bool:
        return databases.owner_of(name) in self._databases

    def _note_if_database(self, name: str, found: Found) -> bool:
        if (
            live := isinstance(found.source, str)
            and not self._source.is_vital(name)
            and databases.is_live(found.source)
        ):
            self._databases.add(name)
        return live

    def _read_database(self, name: str, found: Found) -> None:
        copy = self._source.scratch / f"{os.urandom(8).hex()}.sqlite"
        try:
            if databases.copy(str(found.source), copy) and self._read(name, found._replace(source=str(copy))):
                self.items[name] = replace(self.items[name], status=found.status, sure=True)
            else:
                self.left_out.add(name)
        finally:
            copy.unlink(missing_ok=True)

    def _read(self, name: str, found: Found, *, by_marks: bool = False) -> bool:
        """False if it could not be read, or was written to meanwhile."""
        if isinstance(found.source, bytes):
            self.items[name] = self._cut_up_small(name, found.source)
            return True
        try:
            with Path(found.source).open("rb", buffering=0) as file:
                began, before = time.time_ns(), os.fstat(file.fileno())
                old, status = self.items.get(name), Found.at(found.source, before).status
                same_file = old and isinstance(old.status, tuple) and old.status[0] == before.st_ino
                if before.st_size > _SMALL_BYTES or self._source.is_vital(name):
                    item = self._cut_up(name, file, before.st_size, old if by_marks and same_file else None)
                else:
                    item = self._cut_up_small(name, file.read(before.st_size))
                after = os.fstat(file.fileno())
        except FileNotFoundError:
            return True  # it was temporary, and the next listing will not have it
        except PermissionError:
            if self._source.is_vital(name):
                raise
            return False
        whole = (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns)
        sure = item.sure and whole and began - before.st_ctime_ns > _CLOCK_TICK_NS
        self.items[name] = replace(item, executable=bool(before.st_mode & 0o100), status=status, sure=sure)
        return whole

    def _cut_up_small(self, name: str, data: bytes) -> Item:
        data = self._source.clean(data)
        return self._cut_up(name, io.BytesIO(data), len(data), None)

    def _cut_up(self, name: str, file: BinaryIO, size: int, marked: Item | None) -> Item:
        """Pieces that have the same mark in `marked` are not read. The next checkpoint reads them, to be sure."""
        cuts = self._source.cut(name, file, size)
        ends = cuts.ends if cuts else [min(at + BLOCK_BYTES, size) for at in range(0, size, BLOCK_BYTES)]
        marks = cuts.marks if cuts else [0] * len(ends)
        trusted: dict[int, bytes] = {}
        if marked and marked.marks and list(marked.marks) != list(marks) and not self._is_retired(marked):
            trusted = dict(zip(marked.marks, marked.rows(), strict=True))
            trusted.pop(0, None)
        old = self.items.get(name)
        known = {row[:16]: row for row in old.rows(self._retired if self._is_retired(old) else ())} if old else {}
        rows, start, window, window_start = [], 0, memoryview(b""), 0
        for end, mark in zip(ends, marks, strict=True):
            if not (row := trusted.get(mark)):
                if end > window_start + len(window):
                    file.seek(window_start := start)
                    window = memoryview(file.read(end - start if trusted else max(end - start, MB)))
                data = window[start - window_start : end - window_start]
                if not (row := known.get(digest := digest_of(data))):
                    row = known[digest] = self._packer.add(bytes(data), digest, compress=not (cuts and start))
            rows.append(row)
            start = end
        return Item(b"".join(rows), sure=not trusted, marks=array("Q", marks) if cuts else ())
