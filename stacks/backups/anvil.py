"""Region files: cutting one at the bounds of its chunks, and reading and replacing single chunks."""

import struct
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from common.units import MB
from storage.capture import Cuts
from storage.packs import Hole

SECTOR = 4096
CHUNKS = 1024
HEADER = 2 * SECTOR  # where each chunk lies, then when each was saved
_LONGEST_PIECE = 4 * MB
_RECENT_SECONDS = 2

Spans = Callable[[Sequence[tuple[int, int]]], list[bytes]]  # reads parts of a file, and gives a Hole for a lost one


def cut(name: str, file: BinaryIO, size: int) -> Cuts | None:
    """The pieces cover every byte, so even a damaged file comes back as it was."""
    if not name.endswith(".mca") or len(header := file.read(HEADER)) < HEADER or size < HEADER:
        return None
    places, times = np.frombuffer(header, ">u4").astype(np.int64).reshape(2, CHUNKS)
    starts = (places >> 8) * SECTOR
    ends = starts + (places & 0xFF) * SECTOR
    real = (starts >= HEADER) & (starts < ends) & (ends <= size)
    bounds = np.unique(np.concatenate([[HEADER, size], starts[real], ends[real], np.arange(0, size, _LONGEST_PIECE)]))
    # A chunk's mark is its place and time. Times are in seconds, so one saved just now might change and keep its mark.
    pieces = np.searchsorted(bounds, starts[real])
    settled = (bounds[pieces + 1] == ends[real]) & (times[real] > 0) & (times[real] < time.time() - _RECENT_SECONDS)
    marks = np.zeros(len(bounds) - 1, np.uint64)
    marks[pieces[settled]] = (times << 32 | places)[real][settled].astype(np.uint64)
    return Cuts(bounds[1:].tolist(), marks.tolist())


def places_in(header: bytes) -> dict[int, tuple[int, int]]:
    """The start and the end of each chunk that there is, by its slot."""
    places = enumerate(struct.unpack_from(f">{CHUNKS}I", header))
    return {slot: ((at >> 8) * SECTOR, ((at >> 8) + (at & 0xFF)) * SECTOR) for slot, at in places if at}


def position(name: str, slot: int) -> tuple[int, int]:
    """The chunk coordinates of a slot of the file r.X.Z.mca. Raises ValueError."""
    x, z = map(int, name.split(".")[-3:-1])
    return 32 * x + slot % 32, 32 * z + slot // 32


def read_chunks(read: Spans, size: int, slots: Iterable[int]) -> dict[int, bytes]:
    """Each as it is stored: its length, compression and data. b"" if there is none, and a Hole if it is lost."""
    header = read([(0, HEADER)])[0] if size else bytes(HEADER)  # the game leaves empty files
    if len(header) < HEADER:
        return dict.fromkeys(slots, Hole())
    places, chunks = places_in(header), dict.fromkeys(slots, b"")
    wanted = {slot: (start, min(end, size)) for slot, (start, end) in places.items() if slot in chunks}
    sound = {slot: (start, end) for slot, (start, end) in wanted.items() if HEADER <= start < end}
    chunks |= dict.fromkeys(wanted, Hole())
    for slot, data in zip(sound, read(list(sound.values())), strict=True):
        if 4 < (length := 4 + int.from_bytes(data[:4])) <= len(data):
            chunks[slot] = data[:length]
    return chunks


def write_chunks(path: Path, chunks: Mapping[int, bytes]) -> None:
    """b"" removes one. New data goes to the end, so no other byte moves. The game uses the freed sectors again."""
    path.touch()
    with path.open("r+b") as file:
        end = max(HEADER, -(-path.stat().st_size // SECTOR) * SECTOR)
        claimed = sorted(places_in(file.read(HEADER).ljust(HEADER, b"\0")).values())
        for slot, data in chunks.items():
            sectors = -(-len(data) // SECTOR)
            for start, stop in claimed if data else ():  # in a file that was cut short, other chunks point past its end
                end = stop if start < end + sectors * SECTOR and end < stop else end
            place, saved = (end // SECTOR << 8 | sectors, int(time.time())) if data else (0, 0)
            for at, part in ((end, data), (4 * slot, place.to_bytes(4)), (SECTOR + 4 * slot, saved.to_bytes(4))):
                file.seek(at)
                file.write(part)
            end += sectors * SECTOR
        file.truncate(end)
