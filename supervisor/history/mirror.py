"""Keeps a copy of the history in a store, so that it outlives a wiped disk: one small object for each day."""

import gzip
import hashlib
import json
import re
import sqlite3
import time
import zlib
from collections import defaultdict
from datetime import date, timedelta
from typing import Protocol

from common.units import DAY, MB
from supervisor.history.database import DAYS_KEPT, FORMAT, Database

MAX_DAY_BYTES = 200 * MB  # unpacked

_NAME = re.compile(r"(\d{4}-\d\d-\d\d)-[0-9a-f]{16}\.json\.gz")
_EPOCH = date(1970, 1, 1)


class Store(Protocol):
    """Its objects are written once. Any call may be slow, or raise."""

    def list(self) -> list[str]: ...

    def get(self, name: str) -> bytes: ...

    def put(self, name: str, data: bytes, /) -> object: ...

    def delete(self, name: str) -> object: ...


class Mirror:
    def __init__(self, database: Database, store: Store) -> None:
        self.unreadable: set[str] = set()  # damaged, too big or of a later release, and left alone
        self._database = database
        self._store = store
        self._names: defaultdict[int, set[str]] = defaultdict(set)  # what the store holds for each day

    def fetch(self) -> None:
        """Merge each stored day that the database has not seen, newest first."""
        names: defaultdict[int, set[str]] = defaultdict(set)
        merged = self._merged()
        for name in sorted(filter(_NAME.fullmatch, self._store.list()), reverse=True):
            day = (date.fromisoformat(name[:10]) - _EPOCH).days
            names[day].add(name)
            if day >= _first_day() and name not in merged | self.unreadable:
                self._merge(name, day, self._store.get(name))
        self._names = names
        with self._database.writing() as connection:
            gone = merged.difference(*names.values())
            connection.executemany("DELETE FROM merged WHERE name = ?", [(name,) for name in gone])

    def store(self) -> None:
        """Replace the days that have changed, newest first. Call `fetch` first, at least once."""
        for day, changes, stored in self._database.select("SELECT * FROM days ORDER BY day DESC"):
            older = self._names[day] & self._merged()  # any other holds rows that the new one would lack
            if changes == stored and len(older) == 1:
                continue
            content = json.dumps({"format": FORMAT, **self._database.rows_of(day)}, separators=(",", ":"))
            data = gzip.compress(content.encode(), compresslevel=6, mtime=0)
            name = f"{_EPOCH + timedelta(day)}-{hashlib.sha256(data).hexdigest()[:16]}.json.gz"
            if name not in older:
                self._store.put(name, data)
                self._names[day].add(name)
            with self._database.writing() as connection:
                connection.execute("INSERT OR IGNORE INTO merged VALUES (?)", (name,))
                connection.execute("UPDATE days SET stored = ? WHERE day = ?", (changes, day))
            self._delete(day, older - {name})
        for day in [day for day in self._names if day < _first_day()]:
            self._delete(day, set(self._names[day]))

    def _merged(self) -> set[str]:
        return {name for (name,) in self._database.select("SELECT name FROM merged")}

    def _merge(self, name: str, day: int, data: bytes) -> None:
        try:
            content = json.loads(zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(data, MAX_DAY_BYTES))
            if content["format"] > FORMAT:
                raise ValueError("a later format")
            self._database.merge(name, day, content, time.time())
        except (zlib.error, ValueError, LookupError, TypeError, sqlite3.IntegrityError, sqlite3.ProgrammingError):
            self.unreadable.add(name)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_FULL or day == _first_day() + DAYS_KEPT:
                raise
            self.unreadable.add(name)  # an older day that does not fit must not keep today from being stored

    def _delete(self, day: int, names: set[str]) -> None:
        for name in names:
            self._store.delete(name)
            self._names[day].remove(name)


def _first_day() -> int:
    return int(time.time() // DAY) - DAYS_KEPT
