"""A checkpoint's list of files. It is stored in pieces, so a checkpoint adds only the parts that changed."""

import os
import struct
import zlib
from collections.abc import Iterator, Mapping

from storage.capture import Item
from storage.errors import Damaged
from storage.packs import ROW

_ENTRY = struct.Struct(">HI?")  # the lengths of its name and of its table, and whether it is executable
_PIECE_BYTES = 16 << 10
_ENTRIES_A_PIECE = 32


def encode(items: Mapping[str, Item]) -> Iterator[tuple[str, bytes]]:
    """Each piece with its last name. Where a piece ends depends on the names, so a new file moves no other's bounds."""
    piece = bytearray()
    for number, (name, item) in enumerate(sorted(items.items()), 1):
        spelled = os.fsencode(name)
        piece += _ENTRY.pack(len(spelled), len(item.table), item.executable) + spelled + item.table
        if len(piece) > _PIECE_BYTES or zlib.crc32(spelled) % _ENTRIES_A_PIECE == 0 or number == len(items):
            yield name, bytes(piece)
            piece.clear()


def decode(piece: bytes) -> Iterator[tuple[str, Item]]:
    at = 0
    while at + _ENTRY.size <= len(piece):
        name_length, table_length, executable = _ENTRY.unpack_from(piece, at)
        table_at = at + _ENTRY.size + name_length
        name, at = checked(os.fsdecode(piece[at + _ENTRY.size : table_at])), table_at + table_length
        if table_length % ROW.size:
            raise Damaged(f"Its list of files is damaged at {name[:200]!r}.")
        yield name, Item(piece[table_at:at], executable)


def checked(name: str) -> str:
    """The name of a file in a backup. That of an empty folder ends with a slash."""
    if "\0" in name or {"", ".", ".."} & set(name.removesuffix("/").split("/")):
        raise Damaged(f"It is refused: {name[:200]!r} would be written outside its folder.")
    return name
