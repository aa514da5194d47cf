"""Appends to rotating files on a thread of its own, so that a slow or full disk holds nobody up."""

import threading
from collections import defaultdict
from collections.abc import Callable
from logging.handlers import RotatingFileHandler
from pathlib import Path

from common.threads import Chore

MAX_FILE_BYTES = 5 << 20
KEPT_FILES = 3
MAX_PENDING_BYTES = 16 << 20
STORED_SUFFIX = ".stored"


def generations(path: Path) -> list[Path]:
    """The file, its rotated copies, and the end of it that came back from the store after a wipe. Newest first."""
    suffixes = ("", *(f".{number}" for number in range(1, KEPT_FILES)), STORED_SUFFIX)
    return [path.with_name(path.name + suffix) for suffix in suffixes]


class DiskWriter:
    def __init__(self, on_trouble: Callable[[str], None]) -> None:
        self.troubles: dict[Path, str] = {}  # files whose last write failed
        self._on_trouble = on_trouble
        self._pending: defaultdict[Path, list[bytes]] = defaultdict(list)
        self._pending_bytes = 0
        self._dropped: defaultdict[Path, int] = defaultdict(int)
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._chore = Chore("supervisor-disk", self.flush, every=5)
        self._chore.start()

    def append(self, path: Path, text: str) -> None:
        data = text.encode(errors="replace")
        with self._lock:
            if self._pending_bytes + len(data) > MAX_PENDING_BYTES:
                self._dropped[path] += len(data)
                return
            self._pending[path].append(data)
            self._pending_bytes += len(data)
        self._chore.wake()

    def flush(self) -> None:
        """Write all that waits, unless the disk is stuck on an earlier write."""
        if not self._writing.acquire(timeout=2):
            return
        try:
            with self._lock:
                batch, self._pending, self._pending_bytes = self._pending, defaultdict(list), 0
                for path in batch.keys() & self._dropped.keys():
                    batch[path].append(b"[... %d bytes dropped: the disk is too slow ...]\n" % self._dropped.pop(path))
            for path, pieces in batch.items():
                self._try_writing(path, pieces)
        finally:
            self._writing.release()

    def close(self) -> None:
        self._chore.close()
        self.flush()

    def _try_writing(self, path: Path, pieces: list[bytes]) -> None:
        try:
            _write(path, pieces)
            self.troubles.pop(path, None)
        except OSError as error:
            is_news = not self.troubles
            self.troubles[path] = f"Cannot write {path}: {error.strerror}. Logs are in memory only until there is room."
            if is_news:
                self._on_trouble(self.troubles[path])


def _write(path: Path, pieces: list[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pieces.reverse()
    while pieces:
        with path.open("ab") as file:
            size = file.tell()
            while pieces and size < MAX_FILE_BYTES:
                size += file.write(pieces.pop())
        if size >= MAX_FILE_BYTES:
            RotatingFileHandler(path, backupCount=KEPT_FILES - 1, delay=True).doRollover()
