"""The history's tables, and everything that writes to them.

Every row has a column `at`, in microseconds since the epoch, and a key that does not depend on which panel wrote it.
So a day's rows can be stored elsewhere, and merged back in any order and any number of times.
"""

import contextlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from common.files import NewerFormat
from common.units import DAY, HOUR, MB
from supervisor.events import key_of

FORMAT = 1
DAYS_KEPT = 90
MINUTE = 60
MINUTES_KEPT_SECONDS = 2 * DAY  # older measurements are kept by the hour
STEPS = (MINUTE, HOUR)
MAX_BYTES = 400 * MB
MAX_EVENTS = 1_000_000
MAX_INCIDENTS = MAX_SESSIONS = 5000
INCIDENTS_WITH_STACKS = 200
DAY_KEYS = key_of(DAY)

Rows = Mapping[str, Sequence[Sequence[Any]]]  # by table

_PAGE_BYTES = 4096
_SCHEMA = f"""
PRAGMA page_size = {_PAGE_BYTES};
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE events (at INTEGER PRIMARY KEY, component TEXT, kind TEXT, state TEXT, actor TEXT, text TEXT);
CREATE VIRTUAL TABLE event_words USING fts5(words, tags, content='', columnsize=0);
CREATE TABLE states (component TEXT, at INTEGER, state TEXT, PRIMARY KEY (component, at)) WITHOUT ROWID;
-- A stretch of one day in which a panel was awake. `ending` is 'stopped', 'asleep', or empty if nobody saw it end.
CREATE TABLE sessions (at INTEGER PRIMARY KEY, until INTEGER, ending TEXT);
CREATE TABLE uptime (at INTEGER, component TEXT, up REAL, down REAL, stopped REAL, PRIMARY KEY (at, component))
    WITHOUT ROWID;
CREATE TABLE samples (series TEXT, step INTEGER, at INTEGER, total REAL, count INTEGER, peak REAL,
    PRIMARY KEY (series, step, at)) WITHOUT ROWID;
CREATE TABLE incidents (at INTEGER PRIMARY KEY, updated INTEGER, components TEXT, words TEXT, record TEXT, stacks TEXT);
-- How often each day has changed, and as of which change it is in its file.
CREATE TABLE days (day INTEGER PRIMARY KEY, changes INTEGER, stored INTEGER);
CREATE TABLE merged (name TEXT PRIMARY KEY);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# A table that a database of this format may lack.
_SPENDING = """CREATE TABLE IF NOT EXISTS spending (at INTEGER, caller TEXT, tokens INTEGER, cost REAL,
    PRIMARY KEY (at, caller)) WITHOUT ROWID"""
# When two rows have one key: the columns that are replaced, and the measure by which the new row must be fuller.
_FULLER = {
    "sessions": ("until, ending", "{0}until"),
    "uptime": ("up, down, stopped", "{0}up + {0}down + {0}stopped"),
    "samples": ("total, count, peak", "{0}count"),
    "incidents": ("updated, components, words, record, stacks", "{0}updated"),
    "spending": ("tokens, cost", "{0}tokens"),
}
_AT_COLUMN = {"events": 0, "states": 1, "sessions": 0, "uptime": 0, "samples": 2, "incidents": 0, "spending": 0}
_ADD_SAMPLE = """INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET total = total + excluded.total, count = count + excluded.count, peak = max(peak, excluded.peak)"""
# Filters are words of the index too, so that no search has to read rows which it then drops.
_WORDS = """at, component || ' ' || ifnull(state, '') || ' ' || ifnull(actor, '') || ' ' || text,
    'c' || hex(component) || ' k' || hex(kind)"""


class Database:
    """Each use has a connection of its own, so it is safe on any thread. Raises sqlite3.Error and OSError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.revision = 0  # changes with the content, so that readers can keep their answers until then

    def prepare(self) -> None:
        """Create the file if need be. Raises NewerFormat."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch(0o600)
        with contextlib.closing(sqlite3.connect(self.path)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise NewerFormat(f"{self.path} was written by a later release. Upgrade Craftdeck.")
            if not version:
                connection.executescript(_SCHEMA)
            connection.executescript(_SPENDING)

    def set_aside(self) -> None:
        self.path.replace(f"{self.path}.damaged")
        for suffix in ("-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def connect(self) -> sqlite3.Connection:
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, timeout=20, uri=True, check_same_thread=False, isolation_level=None)
        try:
            connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4000000")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    @contextlib.contextmanager
    def writing(self, bounded: bool = True) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(self.connect()) as connection, connection:
            connection.execute("PRAGMA temp_store = MEMORY")
            if bounded:
                connection.execute(f"PRAGMA max_page_count = {MAX_BYTES // _PAGE_BYTES}")
            connection.execute("BEGIN IMMEDIATE")
            yield connection
        self.revision += 1

    def select(self, query: str, *values: object) -> list[Any]:
        with contextlib.closing(self.connect()) as connection:
            return connection.execute(query, values).fetchall()

    def write(self, rows: Rows, withdrawn_incidents: Sequence[int] = ()) -> None:
        """Add what this panel has seen. Samples are added to those of the same minute or hour."""
        with self.writing() as connection:
            _merge(connection, {**rows, "samples": ()})
            connection.executemany(_ADD_SAMPLE, rows.get("samples", ()))
            connection.executemany("DELETE FROM incidents WHERE at = ?", [(at,) for at in withdrawn_incidents])
            change = "INSERT INTO days VALUES (?, 1, 0) ON CONFLICT DO UPDATE SET changes = changes + 1"
            connection.executemany(change, [(day,) for day in by_day(rows)])

    def rows_of(self, day: int) -> Rows:
        span = (day * DAY_KEYS, (day + 1) * DAY_KEYS)
        return {table: self.select(f"SELECT * FROM {table} WHERE at >= ? AND at < ?", *span) for table in _AT_COLUMN}

    def merge(self, name: str, day: int, rows: Rows, now: float) -> None:
        """Add the rows of a stored day, and remember its name."""
        oldest_minute = key_of(now - MINUTES_KEPT_SECONDS)
        samples = [row for row in rows["samples"] if row[1] != MINUTE or row[2] >= oldest_minute]
        with self.writing() as connection:
            _merge(connection, {table: rows.get(table, ()) for table in _AT_COLUMN} | {"samples": samples})
            connection.execute("INSERT OR IGNORE INTO merged VALUES (?)", (name,))
            connection.execute("INSERT OR IGNORE INTO days VALUES (?, 0, 0)", (day,))

    def prune(self, now: float) -> None:
        """Drop what is older than DAYS_KEPT, and then the oldest of whatever is past its limit."""
        first_day = int(now // DAY) - DAYS_KEPT
        with self.writing(bounded=False) as connection:
            _drop_events(connection, max(first_day * DAY_KEYS, _oldest_kept(connection, "events", MAX_EVENTS)))
            for table in ("states", "sessions", "uptime", "samples", "incidents", "spending"):
                connection.execute(f"DELETE FROM {table} WHERE at < ?", (first_day * DAY_KEYS,))
            connection.execute("DELETE FROM days WHERE day < ?", (first_day,))
            oldest_minute = key_of(now - MINUTES_KEPT_SECONDS)
            connection.execute("DELETE FROM samples WHERE step = ? AND at < ?", (MINUTE, oldest_minute))
            for table, limit in (("incidents", MAX_INCIDENTS), ("sessions", MAX_SESSIONS)):
                connection.execute(f"DELETE FROM {table} WHERE at < ?", (_oldest_kept(connection, table, limit),))
            oldest = _oldest_kept(connection, "incidents WHERE stacks != '[]'", INCIDENTS_WITH_STACKS)
            connection.execute("UPDATE incidents SET stacks = '[]' WHERE at < ? AND stacks != '[]'", (oldest,))
            # The margin is for what is written before the next pruning.
            if (excess := 1 - MAX_BYTES * 0.9 / _bytes_used(connection)) > 0:
                (events,) = connection.execute("SELECT count(*) FROM events").fetchone()
                _drop_events(connection, _oldest_kept(connection, "events", int(events * max(0, 0.9 - 2 * excess))))
                connection.execute("INSERT INTO event_words (event_words) VALUES ('optimize')")
        with contextlib.closing(self.connect()) as connection:
            connection.executescript("PRAGMA incremental_vacuum")


def by_day(rows: Rows) -> dict[int, Rows]:
    days: defaultdict[int, dict[str, list[Sequence[Any]]]] = defaultdict(lambda: {table: [] for table in _AT_COLUMN})
    for table in rows:
        for row in rows[table]:
            days[row[_AT_COLUMN[table]] // DAY_KEYS][table].append(row)
    return dict(days)


def _merge(connection: sqlite3.Connection, rows: Rows) -> None:
    for table, new in rows.items():
        if not new:
            continue
        values = f"VALUES ({', '.join('?' * len(new[0]))})"
        if table == "events":
            # The index is filled in one statement, which is several times faster than a trigger for each row.
            connection.execute("CREATE TEMP TABLE new (at INTEGER PRIMARY KEY, component, kind, state, actor, text)")
            connection.executemany(f"INSERT OR IGNORE INTO new {values}", new)
            connection.execute("DELETE FROM new WHERE EXISTS (SELECT 1 FROM events WHERE events.at = new.at)")
            connection.execute("INSERT INTO events SELECT * FROM new")
            connection.execute(f"INSERT INTO event_words (rowid, words, tags) SELECT {_WORDS} FROM new")
        elif table in _FULLER:
            columns, measure = _FULLER[table]
            update = ", ".join(f"{column} = excluded.{column}" for column in columns.split(", "))
            fuller = f"{measure.format('excluded.')} >= {measure.format('')}"
            connection.executemany(
                f"INSERT INTO {table} {values} ON CONFLICT DO UPDATE SET {update} WHERE {fuller}", new
            )
        else:
            connection.executemany(f"INSERT OR IGNORE INTO {table} {values}", new)


def _oldest_kept(connection: sqlite3.Connection, source: str, limit: int) -> int:
    row = connection.execute(f"SELECT at + 1 FROM {source} ORDER BY at DESC LIMIT 1 OFFSET ?", (limit,)).fetchone()
    return int(row[0]) if row else 0


def _drop_events(connection: sqlite3.Connection, before: int) -> None:
    forget = f"INSERT INTO event_words (event_words, rowid, words, tags) SELECT 'delete', {_WORDS} FROM events"
    connection.execute(f"{forget} WHERE at < ?", (before,))
    connection.execute("DELETE FROM events WHERE at < ?", (before,))
    # The states of a whole day stay, since each day begins with every component's state.
    connection.execute("DELETE FROM states WHERE at < ?", (before // DAY_KEYS * DAY_KEYS,))


def _bytes_used(connection: sqlite3.Connection) -> int:
    query = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count"
    return int(connection.execute(query).fetchone()[0]) * _PAGE_BYTES
