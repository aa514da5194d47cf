"""Saved states of the beginnings of prompts, so that they are computed once.

A prefix starts in memory. One that is likely to return, such as a system prompt, then moves to disk, from where it
is mapped for each use. So it outlives the worker, and the kernel may take its pages back when memory is short.
"""

import contextlib
import hashlib
import logging
import mmap
import os
import shutil
import struct
import threading
import time
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int32]
State = NDArray[np.uint8]

MAX_PREFIXES = 512
KEEP_FREE_BYTES = 2 << 30  # the world needs the disk more than this cache does

_FORMAT = 1
_HEADER = struct.Struct("<I32sIIQI")  # format, key, slots, token count, state size, CRC-32 of tokens and state
_log = logging.getLogger(__name__)


def shared_length(first: Sequence[int] | Tokens, second: Sequence[int] | Tokens) -> int:
    length = min(len(first), len(second))
    differences = np.flatnonzero(np.asarray(first[:length]) != np.asarray(second[:length]))
    return int(differences[0]) if differences.size else length


@dataclass(eq=False)
class Prefix:
    tokens: Tokens
    slots: int  # llama.cpp restores a state only into a context with as many slots
    size: int
    lasting: bool  # a candidate for the disk
    state: State | None = None  # None once it is on disk
    file: Path | None = None
    checked: tuple[int, int] | None = None  # the file's size and time of change when its checksum last held
    used: float = field(default_factory=time.time)


class PrefixCache:
    def __init__(self, folder: Path, identity: str, *, rewindable: bool, memory_bytes: int, disk_bytes: int) -> None:
        """`identity` names all that a state depends on. Files made under another are deleted."""
        self._folder = folder
        self._key = hashlib.sha256(identity.encode()).digest()
        self._rewindable = rewindable
        self._memory_bytes, self._disk_bytes = memory_bytes, disk_bytes
        self._lock = threading.Lock()
        self._writer = ThreadPoolExecutor(1, "prefix-writer")
        self._prefixes = [prefix for file in folder.glob("*") if (prefix := self._read_header(file))]
        self._evict()

    def close(self) -> None:
        """Waits for the files that are being written."""
        self._writer.shutdown()

    def best(self, prompt: Tokens, slots: int) -> tuple[Prefix | None, int]:
        """The prefix that saves the most work, and how many of the prompt's tokens it covers."""
        covers = ((prefix, self.usable(prefix.tokens, prompt)) for prefix in self._suiting(slots))
        return max(covers, key=lambda pair: (pair[1], -pair[0].size), default=(None, 0))

    def usable(self, held: Sequence[int] | Tokens, prompt: Tokens) -> int:
        """How much of the prompt a state that holds these tokens can stand for."""
        length = shared_length(held, prompt)
        return length if self._rewindable or length == len(held) else 0

    def branch_point(self, prompt: Tokens, slots: int) -> int:
        """The most tokens that the prompt has in common with any prefix, usable or not."""
        return max((shared_length(prefix.tokens, prompt) for prefix in self._suiting(slots)), default=0)

    def state(self, prefix: Prefix, length: int) -> State | None:
        """Use `length` tokens of it. None, and the prefix is dropped, if its file is gone or damaged."""
        prefix.used = time.time()
        if (state := prefix.state) is not None:
            if prefix.lasting and length == len(prefix.tokens):
                self._writer.submit(self._write, prefix)
            return state
        try:
            return self._map(prefix)
        except (OSError, ValueError) as error:
            _log.warning("Dropped a cached prompt: %s", error)
            self.drop(prefix)
            return None

    def fits(self, size: int) -> bool:
        return size <= self._memory_bytes

    def add(self, tokens: Tokens, slots: int, state: State, *, lasting: bool) -> None:
        prefix = Prefix(tokens.copy(), slots, state.size, lasting, state)
        others = [(other, shared_length(other.tokens, tokens)) for other in self._suiting(slots)]
        for other, length in others:
            if length == len(other.tokens) and not other.lasting:
                self.drop(other)  # an earlier turn of the same conversation
        with self._lock:
            self._prefixes.append(prefix)
        # A system prompt with a changing tail would otherwise write a near copy on every call.
        on_disk = max((self.usable(other.tokens, tokens) for other, _ in others if other.file), default=0)
        if lasting and on_disk < 0.75 * len(tokens):
            self._writer.submit(self._write, prefix)
        self._evict()

    def drop(self, prefix: Prefix) -> None:
        with self._lock:
            self._prefixes = [other for other in self._prefixes if other is not prefix]
        if prefix.file:
            _delete(prefix.file)

    def _suiting(self, slots: int) -> list[Prefix]:
        return [prefix for prefix in self._prefixes if prefix.slots == slots]

    def _evict(self) -> None:
        room = {"memory": self._memory_bytes, "disk": self._disk_bytes}
        for rank, prefix in enumerate(sorted(self._prefixes, key=lambda prefix: -prefix.used)):
            place = "disk" if prefix.file else "memory"
            if rank < MAX_PREFIXES and prefix.size <= room[place]:
                room[place] -= prefix.size
            else:
                self.drop(prefix)

    def _write(self, prefix: Prefix) -> None:
        state, tokens = prefix.state, prefix.tokens.tobytes()
        if state is None or prefix.size > self._disk_bytes or prefix not in self._prefixes:
            return
        file = self._folder / f"{hashlib.sha256(tokens).hexdigest()[:32]}-{prefix.slots}.prefix"
        partial = file.with_suffix(".partial")
        checksum = zlib.crc32(state.data, zlib.crc32(tokens))
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if shutil.disk_usage(self._folder).free < prefix.size + KEEP_FREE_BYTES:
                return
            with partial.open("wb") as output:
                output.write(_HEADER.pack(_FORMAT, self._key, prefix.slots, len(prefix.tokens), state.size, checksum))
                output.writelines((tokens, state.data))
            written = partial.replace(file).stat()
        except OSError as error:
            _log.warning("Cannot write a cached prompt, so it stays in memory: %s", error)
            _delete(partial)
            return
        prefix.checked = (written.st_size, written.st_mtime_ns)
        prefix.file, prefix.state = file, None
        if prefix not in self._prefixes:  # dropped while it was being written
            _delete(file)
        self._evict()

    def _read_header(self, file: Path) -> Prefix | None:
        with contextlib.suppress(OSError, struct.error):
            stat = file.stat()
            with file.open("rb") as source:
                version, key, slots, count, size, _ = _HEADER.unpack(source.read(_HEADER.size))
                whole = file.suffix == ".prefix" and stat.st_size == _HEADER.size + 4 * count + size
                if whole and (version, key) == (_FORMAT, self._key):
                    tokens = np.frombuffer(source.read(4 * count), np.int32)
                    return Prefix(tokens, slots, size, lasting=True, file=file, used=stat.st_atime)
        _delete(file)
        return None

    def _map(self, prefix: Prefix) -> State:
        assert prefix.file
        with prefix.file.open("rb") as source:
            stat = os.fstat(source.fileno())
            content = mmap.mmap(source.fileno(), 0, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ)
        state = np.frombuffer(content, np.uint8, prefix.size, _HEADER.size + prefix.tokens.nbytes)
        if prefix.checked != (stat.st_size, stat.st_mtime_ns):
            if zlib.crc32(state.data, zlib.crc32(prefix.tokens.tobytes())) != _HEADER.unpack_from(content)[-1]:
                raise ValueError(f"{prefix.file.name} is damaged")
            prefix.checked = (stat.st_size, stat.st_mtime_ns)
        with contextlib.suppress(OSError):  # the time of last use orders eviction after a restart
            os.utime(prefix.file, ns=(time.time_ns(), stat.st_mtime_ns))
        return state


def _delete(file: Path) -> None:
    with contextlib.suppress(OSError):
        file.unlink()
