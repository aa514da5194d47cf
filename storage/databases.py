"""Copies an SQLite database whole while another program is writing it."""

import contextlib
import os
import sqlite3
import time
from pathlib import Path

COMPANIONS = ("-wal", "-journal", "-shm")  # a consistent copy needs none of them
_MAGIC = b"SQLite format 3\0"
_QUIET_SECONDS = 5
_LOCK_SECONDS = 10


def is_live(path: str | Path) -> bool:
    """Whether it is a database of which a plain copy might be torn, or lack its latest rows."""
    try:
        file = Path(path)
        busy = time.time() - file.stat().st_ctime < _QUIET_SECONDS
        if not busy and not any(os.access(f"{path}{suffix}", os.F_OK) for suffix in COMPANIONS):
            return False
        with file.open("rb", buffering=0) as opened:
            return opened.read(len(_MAGIC)) == _MAGIC
    except OSError:
        return False


def owner_of(name: str) -> str | None:
    """The database that a file of this name would be the companion of."""
    return name.rpartition("-")[0] if name.endswith(COMPANIONS) else None


def copy(source: str | Path, target: Path) -> bool:
    """False if its writer would not let go, if it is damaged, or if there is no room. Nothing is left then."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        address = f"{Path(source).absolute().as_uri()}?mode=rw"
        with (
            contextlib.closing(sqlite3.connect(address, timeout=0, uri=True)) as live,
            contextlib.closing(sqlite3.connect(target)) as copied,
        ):
            _begin_reading(live)
            copied.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            live.backup(copied)
    except (sqlite3.Error, OSError):
        target.unlink(missing_ok=True)
        return False
    return True


def _begin_reading(live: sqlite3.Connection) -> None:
    """Tries far more often than SQLite would, since a busy writer leaves only short gaps."""
    deadline = time.monotonic() + _LOCK_SECONDS
    live.execute("BEGIN")
    while True:
        try:
            live.execute("SELECT count(*) FROM sqlite_master").fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.0005)
