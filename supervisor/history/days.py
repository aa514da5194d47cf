"""The history as files that are written once, and so can be stored and merged: one a day, and the latest news."""

import gzip
import hashlib
import json
import re
import sqlite3
import time
import zlib
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

from common.files import write_atomically
from common.units import DAY, MB
from supervisor.history.database import DAYS_KEPT, FORMAT, Database, Rows, by_day

WHOLE_SECONDS = 300  # how often a day's file is replaced, which is also how long measurements wait
MAX_DAY_BYTES = 200 * MB  # unpacked
_MERGE_SECONDS = 1

_NAME = re.compile(r"\d{4}-\d\d-\d\d-[0-9a-f]{16}\.json\.gz")
_EPOCH = date(1970, 1, 1)


class DayFiles:
    """Raises sqlite3.Error and OSError."""

    def __init__(self, database: Database, folder: Path, on_trouble: Callable[[str], None]) -> None:
        self._database, self._folder, self._on_trouble = database, folder, on_trouble
        self._unreadable: set[str] = set()  # damaged, too big or of a later release, and left alone
        self._whole_at = time.monotonic()

    def merge(self) -> bool:
        """Take in the files that the database has not seen, newest first. False if there was no time for all."""
        began = time.monotonic()
        for name in sorted(self._names() - self._merged() - self._unreadable, reverse=True):
            if time.monotonic() - began > _MERGE_SECONDS:
                return False
            if _day_of(name) >= _first_day() and not self._merge(name):
                self._unreadable.add(name)
                self._on_trouble(f"The history in {self._folder / name} cannot be read, and is left out.")
        return True

    def save(self, written: Rows, *, whole: bool) -> None:
        """`written` has just gone into the database."""
        if whole or time.monotonic() - self._whole_at > WHOLE_SECONDS:
            self._whole_at = time.monotonic()
            self._replace_days()
        elif any(map(written.get, ("events", "incidents", "spending"))):
            for day, rows in by_day({**written, "samples": ()}).items():
                self._write(day, rows)

    def _replace_days(self) -> None:
        names = self._names()
        merged = names & self._merged()  # any other holds rows that the new file would lack
        replaced = {name for name in names if _day_of(name) < _first_day()}
        for day, changes, saved in self._database.select("SELECT * FROM days ORDER BY day DESC"):
            older = {name for name in merged if _day_of(name) == day}
            if changes != saved or len(older) != 1:
                replaced |= older - {self._write(day, self._database.rows_of(day))}
                with self._database.writing() as connection:
                    connection.execute("UPDATE days SET stored = ? WHERE day = ?", (changes, day))
        for name in replaced:
            (self._folder / name).unlink(missing_ok=True)
        with self._database.writing() as connection:
            gone = self._merged() - self._names()
            connection.executemany("DELETE FROM merged WHERE name = ?", [(name,) for name in gone])

    def _write(self, day: int, rows: Rows) -> str:
        content = json.dumps({"format": FORMAT, **rows}, separators=(",", ":"))
        data = gzip.compress(content.encode(), compresslevel=6, mtime=0)
        name = f"{_EPOCH + timedelta(day)}-{hashlib.sha256(data).hexdigest()[:16]}.json.gz"
        write_atomically(self._folder / name, data)
        with self._database.writing() as connection:
            connection.execute("INSERT OR IGNORE INTO merged VALUES (?)", (name,))
        return name

    def _names(self) -> set[str]:
        return {path.name for path in self._folder.glob("*") if _NAME.fullmatch(path.name)}

    def _merged(self) -> set[str]:
        return {name for (name,) in self._database.select("SELECT name FROM merged")}

    def _merge(self, name: str) -> bool:
        try:
            data = (self._folder / name).read_bytes()
            content = json.loads(zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(data, MAX_DAY_BYTES))
            if content["format"] > FORMAT:
                return False
            self._database.merge(name, _day_of(name), content, time.time())
        except FileNotFoundError:  # another panel has replaced it
            pass
        except (zlib.error, ValueError, LookupError, TypeError, sqlite3.IntegrityError, sqlite3.ProgrammingError):
            return False
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_FULL or _day_of(name) == _first_day() + DAYS_KEPT:
                raise
            return False  # an older day that does not fit must not keep today from being saved
        return True


def _day_of(name: str) -> int:
    return (date.fromisoformat(name[:10]) - _EPOCH).days


def _first_day() -> int:
    return int(time.time() // DAY) - DAYS_KEPT
