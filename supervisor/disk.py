"""Appends to rotating files on a thread of its own, so that a slow or full disk holds nobody up."""

import threading
from collections import defaultdict
from collections.abc import Callable
from logging.handlers import RotatingFileHandler
from pathlib import Path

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
        self._batches_taken = self._batches_written = 0
        self._closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name="supervisor-disk", daemon=True).start()

    def append(self, path: Path, text: str) -> None:
        data = text.encode(errors="replace")
        with self._changed:
            if self._pending_bytes + len(data) > MAX_PENDING_BYTES:
                self._dropped[path] += len(data)
                return
            self._pending[path].append(data)
            self._pending_bytes += len(data)
            self._changed.notify_all()

    def flush(self, timeout: float = 2) -> None:
        with self._changed:
            goal = self._batches_taken + bool(self._pending)
            self._changed.wait_for(lambda: self._batches_written >= goal, timeout)

    def close(self) -> None:
        self.flush()
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending or self._closed)
                if self._closed:
                    return
                batch, self._pending, self._pending_bytes = self._pending, defaultdict(list), 0
                for path in batch.keys() & self._dropped.keys():
                    batch[path].append(b"[... %d bytes dropped: the disk is too slow ...]\n" % self._dropped.pop(path))
                self._batches_taken += 1
            for path, pieces in batch.items():
                self._try_writing(path, pieces)
            with self._changed:
                self._batches_written += 1
                self._changed.notify_all()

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
