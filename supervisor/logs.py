"""One component's log: its latest lines in memory, and more on disk."""

import threading
from collections import deque
from pathlib import Path

from supervisor.disk import DiskWriter, generations, read_lines
from supervisor.text import Secrets

LINES_IN_MEMORY = 1000
MAX_LINES = 100_000


class Log:
    def __init__(self, path: Path, disk: DiskWriter, secrets: Secrets) -> None:
        self._path = path
        self._disk = disk
        self._secrets = secrets
        self._recent: deque[str] = deque(maxlen=LINES_IN_MEMORY)
        self._lines_added = 0
        self._lock = threading.Lock()

    def add(self, lines: list[str]) -> None:
        if not lines:
            return
        text = self._secrets.mask("\n".join(lines))
        with self._lock:
            self._recent.extend(text.rsplit("\n", LINES_IN_MEMORY)[-LINES_IN_MEMORY:])
            self._lines_added += len(lines)
            self._disk.append(self._path, text + "\n")

    def read(self, count: int, find: str = "") -> list[str]:
        """The last `count` lines that hold `find`, in any letter case."""
        count = min(count, MAX_LINES)
        with self._lock:
            lines = _matching(list(self._recent), find)
        if len(lines) < count:
            self._disk.flush()
            if self._path not in self._disk.troubles:
                lines = max(self._read_disk(count, find), lines, key=len)
        return lines[-count:] if count > 0 else []

    def follow(self, count: int, find: str, after: int | None) -> tuple[list[str], int]:
        """Like `read`, with a cursor. Given an earlier cursor, only lines added since, as far as memory holds them."""
        with self._lock:
            cursor, recent = self._lines_added, list(self._recent)
        if after is None:
            return self.read(count, find), cursor
        new = cursor - after if after <= cursor else cursor  # a cursor from before the panel restarted
        return _matching(recent[-new:], find)[-count:] if new and count else [], cursor

    def _read_disk(self, count: int, find: str) -> list[str]:
        lines: list[str] = []
        for path in generations(self._path):
            # Following a log asks for a few lines each second, which the end of the file holds.
            tail = [] if find else read_lines(path, last_bytes=count * 256)
            lines = (tail if len(tail) >= count else _matching(read_lines(path), find))[-count:] + lines
            if len(lines) >= count:
                break
        return lines


def _matching(lines: list[str], find: str) -> list[str]:
    needle = find.casefold()
    return [line for line in lines if needle in line.casefold()] if needle else lines
