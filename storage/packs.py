"""Files are cut into pieces, and new pieces are stored many to an object, called a pack."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from xxhash import xxh3_128_digest as digest_of

from common.units import MB
from storage.errors import Damaged, Missing
from storage.store import Store

FOLDER = "craftdeck/packs"
PACK_BYTES = 16 * MB
MAX_PIECE_BYTES = 64 * MB
ROW = struct.Struct(">16sQIII?")  # a Piece, as it is stored
_HELD_BYTES = 48 * MB
_WINDOW_BYTES = 32 * MB
_WORTH_SKIPPING = MB  # a smaller gap between pieces is cheaper to read than to ask again after
_READERS = 4


class Piece(NamedTuple):
    digest: bytes
    pack: int
    offset: int
    stored: int  # its length in the pack
    size: int
    deflated: bool  # if not, only its trailing zeros were left off


class BadPack(Damaged):
    def __init__(self, pack: int) -> None:
        super().__init__(f"Its part {FOLDER}/{pack_name(pack)} is missing or damaged.")
        self.pack = pack


def pack_name(pack: int) -> str:
    return f"{pack:016x}"


def pieces_in(table: bytes) -> Iterator[Piece]:
    return map(Piece._make, ROW.iter_unpack(table))


class Packer:
    def __init__(self, store: Store) -> None:
        self.sizes: dict[int, int] = {}  # of the packs that it has begun to store
        self.holding = False  # while set, packs wait in memory, as far as they fit
        self._store = store
        self._full: list[tuple[int, bytes]] = []
        self._begin()

    def add(self, data: bytes, digest: bytes, *, compress: bool) -> bytes:
        """Returns the piece's row."""
        stored, deflated = data.rstrip(b"\0"), False
        if compress and len(smaller := zlib.compress(data, 1)) < len(stored):
            stored, deflated = smaller, True
        row = ROW.pack(digest, self._pack if stored else 0, self._length, len(stored), len(data), deflated)
        self._parts.append(stored)
        self._length += len(stored)
        if self._length >= PACK_BYTES:
            self._seal()
            self._upload(keep=_HELD_BYTES // PACK_BYTES - 1 if self.holding else 0)
        return row

    def flush(self) -> None:
        self._seal()
        self._upload(keep=0)

    def _begin(self) -> None:
        self._pack, self._length = int.from_bytes(os.urandom(8)), 0
        self._parts: list[bytes] = []

    def _seal(self) -> None:
        if self._length:
            self._full.append((self._pack, b"".join(self._parts)))
        self._begin()

    def _upload(self, keep: int) -> None:
        while len(self._full) > keep:
            pack, data = self._full.pop(0)
            self.sizes[pack] = len(data)
            self._store.write(f"{FOLDER}/{pack_name(pack)}", data)


def fetch(store: Store, pieces: Iterable[Piece]) -> Iterator[bytes]:
    """The content of each, in order, checked against its digest. Raises BadPack or StoreError."""
    window: list[Piece] = []
    size = 0
    for piece in pieces:
        window.append(piece)
        size += piece.stored + 200  # about what a piece costs in memory beside its content
        if size >= _WINDOW_BYTES:
            yield from _fetch_window(store, window)
            window, size = [], 0
    yield from _fetch_window(store, window)


def _fetch_window(store: Store, pieces: list[Piece]) -> Iterator[bytes]:
    runs: list[list[Piece]] = []
    for piece in sorted({piece for piece in pieces if piece.stored}, key=lambda piece: piece[1:3]):
        last = runs[-1][-1] if runs else None
        if not last or last.pack != piece.pack or piece.offset - last.offset - last.stored > _WORTH_SKIPPING:
            runs.append([])
        runs[-1].append(piece)

    def read(run: list[Piece]) -> dict[Piece, bytes]:
        pack, start = run[0].pack, run[0].offset
        try:
            data = store.read(f"{FOLDER}/{pack_name(pack)}", start, run[-1].offset + run[-1].stored)
        except Missing as error:
            raise BadPack(pack) from error
        return {piece: data[piece.offset - start : piece.offset - start + piece.stored] for piece in run}

    found: dict[Piece, bytes] = {}
    with ThreadPoolExecutor(_READERS, "pack reader") as readers:
        for part in (readers.map if len(runs) > _READERS else map)(read, runs):
            found |= part
    for piece in pieces:
        yield _unpack(piece, found.get(piece, b""))


def _unpack(piece: Piece, stored: bytes) -> bytes:
    size = min(piece.size, MAX_PIECE_BYTES)
    try:
        data = zlib.decompressobj().decompress(stored, size or 1) if piece.deflated else stored.ljust(size, b"\0")
    except zlib.error as error:
        raise BadPack(piece.pack) from error
    if digest_of(data) != piece.digest:
        raise BadPack(piece.pack)
    return data
