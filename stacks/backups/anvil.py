"""Cuts a region file at the bounds of its chunks, so that a checkpoint stores only the chunks that changed."""

import time
from typing import BinaryIO

import numpy as np

from common.units import MB
from storage.capture import Cuts

_SECTOR = 4096
_CHUNKS = 1024
_HEADER = 2 * _SECTOR  # where each chunk lies, then when each was saved
_LONGEST_PIECE = 4 * MB
_RECENT_SECONDS = 2


def cut(name: str, file: BinaryIO, size: int) -> Cuts | None:
    """The pieces cover every byte, so even a damaged file comes back as it was."""
    if not name.endswith(".mca") or len(header := file.read(_HEADER)) < _HEADER or size < _HEADER:
        return None
    places, times = np.frombuffer(header, ">u4").astype(np.int64).reshape(2, _CHUNKS)
    starts = (places >> 8) * _SECTOR
    ends = starts + (places & 0xFF) * _SECTOR
    real = (starts >= _HEADER) & (starts < ends) & (ends <= size)
    bounds = np.unique(np.concatenate([[_HEADER, size], starts[real], ends[real], np.arange(0, size, _LONGEST_PIECE)]))
    # A chunk's mark is its place and time. Times are in seconds, so one saved just now might change and keep its mark.
    pieces = np.searchsorted(bounds, starts[real])
    settled = (bounds[pieces + 1] == ends[real]) & (times[real] > 0) & (times[real] < time.time() - _RECENT_SECONDS)
    marks = np.zeros(len(bounds) - 1, np.uint64)
    marks[pieces[settled]] = (times << 32 | places)[real][settled].astype(np.uint64)
    return Cuts(bounds[1:].tolist(), marks.tolist())
