"""Files are cut into pieces, and new pieces are stored many to an object, called a pack."""

import contextlib
import os
import struct
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from xxhash import xxh3_128_digest as digest_of

from common.files import write_atomically
from common.units import MB
from storage.errors import Damaged, Missing, NoAnswer, StoreError, StoreFull
from storage.store import Store

FOLDER = "craftdeck/packs"
PACK_BYTES = 16 * MB
ROW = struct.Struct(">16sQIII?")  # a Piece, as it is stored
PAUSES = (0.2, 0.5, 1.0)  # before each further try of a read, since a store may fail, or lie, for a moment
READERS = 8
_MAX_PIECE_BYTES = 64 * MB
_HELD_BYTES = 48 * MB
_WINDOW_BYTES = 8 * MB
_WINDOWS_AHEAD = 4
_WORTH_SKIPPING = MB // 4  # a smaller gap between pieces is cheaper to read than to ask again after

_T = TypeVar("_T")


class Piece(NamedTuple):
    digest: bytes
    pack: int
    offset: int
    stored: int  # its length in the pack
    size: int
    deflated: bool  # if not, only its trailing zeros were left off


class Hole(bytes):
    """Zeros in the place of what could not be read."""


class NoRoom(StoreFull):
    def __init__(self, location: str, lacking: float) -> None:
        super().__init__(
            f"{location} lacks {lacking / MB:,.1f} MB for this backup, and no older one can safely make way. "
            "Delete some on the Backups tab, or give BACKUP_DIR more room."
        )
        self.lacking = lacking


def pack_name(pack: int) -> str:
    return f"{pack:016x}"


def pieces_in(table: bytes) -> Iterator[Piece]:
    return map(Piece._make, ROW.iter_unpack(table))


def rows_in(table: bytes) -> list[bytes]:
    return [table[at : at + ROW.size] for at in range(0, len(table), ROW.size)]


def patiently(read: Callable[[], _T]) -> _T:
    """Believes a failure only once it has lasted. A store that does not answer has had its time already."""
    for pause in PAUSES:
        try:
            return read()
        except NoAnswer:
            raise
        except (StoreError, Damaged):
            time.sleep(pause)
    return read()


def write_and_read_back(store: Store, name: str, data: bytes) -> None:
    def compare() -> None:
        if store.read(name) != data:
            raise StoreError(f"{store.location} did not give back what was written to it. It may be faulty.")

    store.write(name, data)
    patiently(compare)


class Packer:
    """It may store `room` bytes. `journal` gets the rows of each full pack, so that a later try can go on from them."""

    def __init__(self, store: Store, room: float, journal: Path) -> None:
        self.sizes: dict[int, int] = {}  # of the packs that it has begun to store, or has taken over
        self.journaled: set[int] = set()
        self.holding = False  # while set, packs wait in memory, as far as they fit
        self._store, self.room, self._journal = store, room, journal
        self._taken_over: dict[bytes, bytes] = {}
        self._full: list[tuple[int, bytes, bytes]] = []
        self._begin()

    def resume(self, stored: Mapping[str, int]) -> None:
        """Take over the journal's packs that are among those `stored` with their full size."""
        for file in self._journal.glob("[!.]*"):
            table = file.read_bytes()
            size = sum(piece.stored for piece in pieces_in(table))
            if stored.get(file.name) == size:
                self.sizes[pack := int(file.name, 16)] = size
                self.journaled.add(pack)
                self._taken_over |= {row[:16]: row for row in rows_in(table)}

    def add(self, data: bytes, digest: bytes, *, compress: bool) -> bytes:
        """Returns the piece's row."""
        if row := self._taken_over.get(digest):
            return row
        stored, deflated = data.rstrip(b"\0"), False
        if compress and len(smaller := zlib.compress(data, 1)) < len(stored):
            stored, deflated = smaller, True
        row = ROW.pack(digest, self._pack if stored else 0, self._length, len(stored), len(data), deflated)
        self._parts.append(stored)
        self._rows.append(row)
        self._length += len(stored)
        if self._length >= PACK_BYTES:
            self.flush(keep=_HELD_BYTES // PACK_BYTES - 1 if self.holding else 0)
        return row

    def flush(self, keep: int = 0) -> None:
        """End the present pack, and store all but the last `keep`."""
        if self._length:
            self._full.append((self._pack, b"".join(self._parts), b"".join(self._rows)))
        self._begin()
        while len(self._full) > keep:
            pack, data, table = self._full.pop(0)
            self.room -= len(data)
            if self.room < 0:  # the rest is only counted, so that `commit` can say all that is lacking
                continue
            self.sizes[pack] = len(data)
            write_and_read_back(self._store, f"{FOLDER}/{pack_name(pack)}", data)
            if len(data) >= PACK_BYTES:
                with contextlib.suppress(OSError):  # a checkpoint needs no room on this disk
                    write_atomically(self._journal / pack_name(pack), table)
                    self.journaled.add(pack)

    def _begin(self) -> None:
        self._pack, self._length = int.from_bytes(os.urandom(8)), 0
        self._parts: list[bytes] = []
        self._rows: list[bytes] = []


class Reader:
    """Reads the pieces that the object `record` names, and adds to `bad` each pack that fails."""

    def __init__(self, store: Store, record: str, bad: set[int]) -> None:
        self._store, self._record, self._bad = store, record, bad

    def fetch(self, pieces: Iterable[Piece]) -> Iterator[bytes]:
        """The content of each, in order and checked against its digest, or a Hole. Raises StoreError."""
        ahead: deque[Future[list[bytes]]] = deque()
        window: list[Piece] = []
        # A request to a bucket is dear. On a disk, small buffers are used again, where large ones are mapped anew.
        size, full = 0, _WINDOW_BYTES if self._store.protocol or self._store.lag() else MB
        with ThreadPoolExecutor(_WINDOWS_AHEAD, "pack window") as pool:
            for piece in pieces:
                window.append(piece)
                size += piece.size + 200  # about what a piece costs in memory beside its content
                if size >= full:
                    ahead.append(pool.submit(self._fetch_window, window))
                    window, size = [], 0
                    if len(ahead) >= _WINDOWS_AHEAD:
                        yield from ahead.popleft().result()
            last = self._fetch_window(window)
            while ahead:
                yield from ahead.popleft().result()
        yield from last

    def _fetch_window(self, pieces: list[Piece]) -> list[bytes]:
        runs: list[list[Piece]] = []
        for piece in sorted(set(pieces), key=lambda piece: piece[1:3]):
            last = runs[-1][-1] if runs else None
            if not last or last.pack != piece.pack or piece.offset - last.offset - last.stored > _WORTH_SKIPPING:
                runs.append([])
            runs[-1].append(piece)
        found: dict[Piece, bytes] = {}
        with ThreadPoolExecutor(READERS, "pack reader") as pool:
            for part in (pool.map if len(runs) > READERS // 4 else map)(self._read_run, runs):
                found |= part
        return [found[piece] if piece in found else Hole(min(piece.size, _MAX_PIECE_BYTES)) for piece in pieces]

    def _read_run(self, run: list[Piece]) -> dict[Piece, bytes]:
        pack, start, found = run[0].pack, run[0].offset, {}

        def read() -> None:
            end = run[-1].offset + run[-1].stored
            data = self._store.read(f"{FOLDER}/{pack_name(pack)}", start, end) if pack else b""
            for piece in run:
                content = _unpack(piece, data[piece.offset - start : piece.offset - start + piece.stored])
                if digest_of(content) == piece.digest:
                    found[piece] = content
            if len(found) < len(run):
                raise Damaged(pack_name(pack))

        with contextlib.suppress(Missing, Damaged):
            if pack not in self._bad:
                patiently(read)
                return found
        self._store.read(self._record)  # a store that cannot find even this says nothing about the pack
        try:
            read()
        except (Missing, Damaged):
            self._bad.add(pack)
        return found


def _unpack(piece: Piece, stored: bytes) -> bytes:
    size = min(piece.size, _MAX_PIECE_BYTES)
    try:
        return zlib.decompressobj().decompress(stored, size or 1) if piece.deflated else stored.ljust(size, b"\0")
    except zlib.error:
        return b""
