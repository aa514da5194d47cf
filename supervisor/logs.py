"""One component's log: its latest lines in memory, and more on disk. Each line begins with its time."""

import contextlib
import os
import re
import threading
import time
from collections import deque
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from supervisor.disk import DiskWriter, generations
from supervisor.text import Secrets

LINES_IN_MEMORY = 1000
MAX_LINES = 100_000
SEARCHES_KEPT = 8
LASTING_BYTES = 32 << 10

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ ")
# Whoever enters a sign-in code links their own account to our relay or bot.
SIGN_IN_CODE = re.compile(
    r"""((?:(?:using|enter) the code |[?&]otc=|user_?[cC]ode\\?['"]?\s*[:=]\s*\\?['"]?)"""
    r"""|playit\.gg/claim/|login\.tailscale\.com/a/"""
    r"""|(?i:(?:sign-in|login|one-time|verification) code(?: is)?:? )(?=[A-Z\d])"""
    r"""|(?i:\bcode(?: is)?|\benter):? \\?['"]?(?=(?![\d-]+\b|E(?:NO|TIME|CONN|ADDR|HOST|NET|RESO|INTE|ACC)[A-Z]*\b)"""
    r"""(?:[A-Z\d]{4}-?[A-Z\d]{4,5}|[A-Z]{3}-[A-Z]{3,4}-[A-Z]{3})\b))([\w-]+)""",
    re.ASCII,
)


class _Search(NamedTuple):
    """What a search found, and how far it read."""

    lines: list[str]
    file: tuple[int, bytes]  # its inode and first bytes, since rotation changes names and reuses inodes
    offset: int


class Log:
    def __init__(self, path: Path, disk: DiskWriter, secrets: Secrets) -> None:
        self._path = path
        self._disk = disk
        self._secrets = secrets
        self._recent: deque[str] = deque(maxlen=LINES_IN_MEMORY)
        self._lines_added = 0
        self._searches: dict[tuple[int, str], _Search] = {}
        self._lock = threading.Lock()

    def add(self, lines: list[str]) -> None:
        if not lines:
            return
        text = self._secrets.mask("\n".join(lines))
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ ", time.gmtime())
        text = now + text.replace("\n", f"\n{now}")
        with self._lock:
            self._recent.extend(text.rsplit("\n", LINES_IN_MEMORY)[-LINES_IN_MEMORY:])
            self._lines_added += len(lines)
            self._disk.append(self._path, text + "\n")

    def read(self, count: int, find: str = "", *, times: bool = False) -> list[str]:
        """The last `count` lines that hold `find`, in any letter case."""
        count = min(count, MAX_LINES)
        with self._lock:
            lines = _matching(list(self._recent), find)
        if len(lines) < count:
            self._disk.flush()
            if self._path not in self._disk.troubles:
                lines = max(self._read_disk(count, find), lines, key=len)
        lines = lines[-count:] if count > 0 else []
        return lines if times else list(map(_text_of, lines))

    def follow(self, count: int, find: str, after: int | None, *, times: bool = False) -> tuple[list[str], int]:
        """Like `read`, with a cursor. Given an earlier cursor, only lines added since, as far as memory holds them."""
        with self._lock:
            cursor, recent = self._lines_added, list(self._recent)
        if after is None:
            return self.read(count, find, times=times), cursor
        new = cursor - after if after <= cursor else cursor  # a cursor from before the panel restarted
        lines = _matching(recent[-new:], find)[-count:] if new and count else []
        return lines if times else list(map(_text_of, lines)), cursor

    def _read_disk(self, count: int, find: str) -> list[str]:
        """The page repeats a search each second, so a repeated one reads only what has been written since."""
        earlier, newest = self._searches.get((count, find)), None
        lines: list[str] = []
        for path in generations(self._path):
            with contextlib.suppress(OSError), path.open("rb") as file:
                identity, size = (os.fstat(file.fileno()).st_ino, file.read(256)), file.seek(0, os.SEEK_END)
                known = earlier if earlier and earlier.file == identity else _Search([], identity, 0)
                file.seek(known.offset)
                whole_lines, newline, _ = file.read(size - known.offset).rpartition(b"\n")
                newest = newest or (identity, known.offset + len(whole_lines + newline))
                found = _matching(whole_lines.decode(errors="replace").split("\n"), find) if newline else []
                lines = (known.lines + found + lines)[-count:]
                if known is earlier or len(lines) >= count:
                    break
        if newest and count <= LINES_IN_MEMORY:
            others = [item for item in self._searches.items() if item[0] != (count, find)]
            self._searches = dict([*others, ((count, find), _Search(lines, *newest))][-SEARCHES_KEPT:])
        return lines


def covered(text: str) -> str:
    """Each sign-in code gives way to as many asterisks."""
    return SIGN_IN_CODE.sub(lambda found: found[1] + "*" * len(found[2]), text)


def last_lines(path: Path) -> bytes:
    """The end of a log, as it may leave this machine."""
    end = b""
    for generation in generations(path):
        with contextlib.suppress(FileNotFoundError), generation.open("rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - LASTING_BYTES + len(end)))
            lines = file.read(LASTING_BYTES)
            lines = lines[: lines.rfind(b"\n") + 1]
            end = (lines.partition(b"\n")[2] if start else lines) + end
            if start:
                break
    return covered(end.decode(errors="replace")).encode()


def time_of_line(line: str) -> tuple[float | None, str]:
    """Its time and its text. A line that an earlier release wrote has no time."""
    found = _TIME.match(line)
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(found[0].strip() if found else "").timestamp(), _text_of(line)
    return None, line


def _text_of(line: str) -> str:
    return line[found.end() :] if (found := _TIME.match(line)) else line


def _matching(lines: list[str], find: str) -> list[str]:
    if not (needle := find.casefold()):
        return lines
    return [line for line in lines if needle in line.casefold() and needle in _text_of(line).casefold()]
