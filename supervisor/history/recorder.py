"""Collects what happens in memory, and writes it to the database from a thread of its own."""

import contextlib
import sqlite3
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from common.files import NewerFormat
from common.threads import Chore
from common.units import DAY, HOUR
from supervisor.dumps.capture import StackDump
from supervisor.events import EVENTS_IN_MEMORY, Event, key_of, time_of
from supervisor.history.database import STEPS, Database
from supervisor.history.days import DayFiles
from supervisor.history.queries import Queries, row_of
from supervisor.incidents import Incident, IncidentTracker, Trouble
from supervisor.logs import covered
from supervisor.loop import LAST_LINES_OF_A_FAILURE, View
from supervisor.status import State
from supervisor.usage import UsageSampler

WRITE_SECONDS = 9  # events and incidents are written sooner
ASLEEP_SECONDS = 30  # a longer time with no sample is a gap
USAGE_STRIDE = 10  # an incident keeps every tenth sample of the minutes before it
_PAUSE_SECONDS = 0.5  # between writes, so that a burst of events makes few files
_PRUNE_AFTER_EVENTS = 5000
START_SECONDS = 600  # for so long, a start or a stop that no failure caused is no outage
_UP, _DOWN, _STOPPED = range(3)  # the columns of uptime
_UPTIME_COLUMN: dict[str, int] = {State.RUNNING: _UP, State.DEGRADED: _UP, State.STOPPED: _STOPPED}

_Row = tuple[Any, ...]


class History(Queries):
    """`observe` and `add_stacks` touch only memory, so the supervisor thread may call them."""

    def __init__(
        self,
        data: Path,
        views: Callable[[], Mapping[str, View]],
        usage: UsageSampler,
        earlier: Sequence[Event],
        on_trouble: Callable[[str], None],
    ) -> None:
        """`earlier` are the events of the log file, which may hold some that the database lacks."""
        self.database = Database(data / "state" / "history.sqlite")
        super().__init__(self.database)
        self.trouble: str | None = None
        self._files = DayFiles(self.database, data / "history", on_trouble)
        self._on_trouble = on_trouble
        self._views = views
        self._usage = usage
        self._tracker = IncidentTracker(self._needs_of)
        self._earlier = earlier
        self._new: defaultdict[str, deque[_Row]] = defaultdict(lambda: deque(maxlen=EVENTS_IN_MEMORY))  # by table
        self._samples: dict[str, tuple[float, int, float]] = {}  # the total, count and peak since the last write
        self._states: dict[str, tuple[str, float]] = {}  # each component's state, and up to when its time is counted
        self._excused_until: dict[str, float] = {}
        self._uptime: dict[str, list[float]] = {}  # in this session
        self._session_began = self._seen_at = time.time()
        self._unwritten: dict[str, dict[_Row, _Row]] = {}  # by table and key, until a write succeeds
        self._holder: sqlite3.Connection | None = None
        self._pruned_at, self._events_since_pruning = float("-inf"), 0
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._chore = Chore("history-disk", self.flush, WRITE_SECONDS, _PAUSE_SECONDS)
        self._chore.start()
        self._chore.wake()

    def observe(self, event: Event, trouble: Trouble | None = None) -> None:
        with self._lock:
            self._pass_time(event.time)
            self._new["events"].append(_row(event))
            self._tracker.observe(event, trouble)
            if event.state:
                self._enter(event.component, event.state, event.time)
        self._chore.wake()

    def add_stacks(self, name: str, dumps: Sequence[StackDump]) -> None:
        view = self._views().get(name)
        lines = view.process.masked_last_lines(LAST_LINES_OF_A_FAILURE) if view and view.process else ()
        with self._lock:
            self._tracker.add_stacks(name, [asdict(dump) for dump in dumps], time.time(), lines)
        self._chore.wake()

    def add_samples(self, values: Mapping[str, float]) -> None:
        """The present value of each series."""
        with self._lock:
            self._pass_time(time.time())
            for series, value in values.items():
                total, count, peak = self._samples.get(series, (0, 0, value))
                self._samples[series] = (total + value, count + 1, max(peak, value))

    def add_spending(self, since: float, caller: str, tokens: int, cost: float) -> None:
        """What a caller has spent since then. A later call with the same `since` replaces this one."""
        with self._lock:
            self._new["spending"].append((key_of(since), caller, tokens, cost))
        self._chore.wake()

    def incident_id_of(self, name: str) -> int | None:
        with self._lock:
            incident = self._tracker.incident_of(name)
        return incident.id if incident else None

    def flush(self, ending: str = "") -> None:
        """Write all that has happened so far, so that queries see it."""
        if not self._writing.acquire(timeout=5):
            return
        try:
            if not self._chore.is_closed or ending:
                self._write(ending)
            self.trouble = None
        except (sqlite3.Error, OSError, NewerFormat) as error:
            trouble = f"History cannot be saved to {self.database.path}: {str(error).rstrip('.')}."
            self._let_go()
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                with contextlib.suppress(OSError):
                    self.database.set_aside()
                    trouble += " The file was set aside, and a new one begun."
            is_news, self.trouble = not self.trouble, trouble
            if is_news:
                self._on_trouble(trouble)
        finally:
            self._writing.release()

    def close(self) -> None:
        if not self._chore.is_closed:
            self._chore.close()
            self.flush("stopped")
            self._let_go()

    # In memory, under the lock

    def _needs_of(self, name: str) -> Sequence[str]:
        view = self._views().get(name)
        return view.unit.spec.needs if view else ()

    def _pass_time(self, now: float) -> None:
        """Begin another session after a sleep, and at midnight in UTC."""
        asleep = abs(now - self._seen_at) > ASLEEP_SECONDS
        if asleep or now // DAY > self._session_began // DAY:
            self._count_session(self._seen_at if asleep else now, "asleep" if asleep else "")
            self._session_began, self._uptime = now, {}
            self._states = {name: (state, now) for name, (state, _) in self._states.items()}
            self._new["states"].extend((name, key_of(now), state) for name, (state, _) in self._states.items())
        self._seen_at = now

    def _enter(self, name: str, state: str, now: float) -> None:
        self._count_time(name, now)
        incident = self._tracker.incident_of(name)
        if state in (State.BACKOFF, State.BLOCKED) or (incident and incident.ended is None):
            self._excused_until[name] = 0
        elif name not in self._states or self._states[name][0] in _UPTIME_COLUMN:
            self._excused_until[name] = now + START_SECONDS
        self._states[name] = (state, now)
        self._new["states"].append((name, key_of(now), state))

    def _count_time(self, name: str, now: float) -> None:
        if name in self._states:
            state, since = self._states[name]
            column = _UPTIME_COLUMN.get(state, _STOPPED if now < self._excused_until[name] else _DOWN)
            self._uptime.setdefault(name, [0, 0, 0])[column] += max(0, now - since)
            self._states[name] = (state, now)

    def _count_session(self, now: float, ending: str) -> None:
        for name in self._states:
            self._count_time(name, now)
        at = key_of(self._session_began)
        self._new["sessions"].append((at, key_of(now), ending))
        self._new["uptime"].extend((at, name, *seconds) for name, seconds in self._uptime.items())

    def _notice_components(self, now: float) -> None:
        """One that is added as stopped, or removed, has no event to say so."""
        views = self._views()
        for name in views.keys() - self._states.keys():
            self._enter(name, views[name].unit.state, now)
        for name in self._states.keys() - views.keys():
            self._enter(name, "", now)
            del self._states[name]
        self._tracker.keep_only(list(views), now)

    # The writing thread, and whoever calls `flush`

    def _write(self, ending: str) -> None:
        if not self._holder:
            self.database.prepare()
            # While one connection stays open, closing the others does not make SQLite sync the file.
            self._holder = self.database.connect()
        if not self._files.merge():
            self._chore.wake()
        if self._earlier:
            newest = self.database.select("SELECT ifnull(max(at), 0) FROM events")[0][0]
            lacking = [_storable(_row(event)) for event in self._earlier if key_of(event.time) > newest]
            self.database.write({"events": lacking})
            self._earlier = ()
        if time.monotonic() - self._pruned_at > HOUR or self._events_since_pruning > _PRUNE_AFTER_EVENTS:
            self._pruned_at, self._events_since_pruning = time.monotonic(), 0
            self.database.prune(time.time())
        with self._lock:
            now = time.time()
            self._pass_time(now)
            self._notice_components(now)
            self._count_session(now, ending)
            new, samples = dict(self._new), list(self._samples.items())
            incidents = [self._copy_with_usage(one) for one in self._tracker.changed.values()]
            withdrawn = list(self._tracker.withdrawn)
            for taken in (self._new, self._samples, self._tracker.changed):
                taken.clear()
        for table, added in new.items():
            self._keep(table, added)
        self._keep("incidents", [row_of(self._with_settings_change(incident), now) for incident in incidents])
        rows = {table: list(rows.values()) for table, rows in self._unwritten.items()}
        rows["samples"] = [(name, step, key_of(now // step * step), *one) for name, one in samples for step in STEPS]
        self.database.write(rows, withdrawn)
        self._unwritten = {}
        with self._lock:  # only now, so that they outlast a write that fails
            self._tracker.withdrawn.difference_update(withdrawn)
        self._events_since_pruning += len(rows.get("events", ()))
        self._files.save(rows, whole=bool(ending or withdrawn))

    def _keep(self, table: str, rows: Iterable[_Row]) -> None:
        key_columns = 1 if table in ("events", "sessions", "incidents") else 2
        kept = self._unwritten.get(table, {}) | {row[:key_columns]: _storable(row) for row in rows}
        self._unwritten[table] = dict(list(kept.items())[-EVENTS_IN_MEMORY:])

    def _copy_with_usage(self, incident: Incident) -> Incident:
        if not incident.usage:
            recent = self._usage.recent(incident.component)
            before = [usage for usage in recent if usage.time <= incident.started and usage.memory_mb]
            thinned = reversed(before[::-USAGE_STRIDE])
            incident.usage = [{key: round(value, 1) for key, value in one._asdict().items()} for one in thinned]
        return replace(incident, steps=incident.steps[:])

    def _with_settings_change(self, incident: Incident) -> Incident:
        stored = map(_row, self.events(kind="settings", before=incident.id, limit=1))
        for at, _, kind, _, actor, text in (*stored, *self._unwritten.get("events", {}).values()):
            if kind == "settings" and at < incident.id:
                incident.settings_change = {"time": time_of(at), "text": text, "actor": actor}
        return incident

    def _let_go(self) -> None:
        if holder := self._holder:
            self._holder = None
            holder.close()


def _row(event: Event) -> _Row:
    return key_of(event.time), event.component, event.kind, event.state, event.actor, event.text


def _storable(row: _Row) -> _Row:
    """Sign-in codes are covered, or a viewer's searches could spell one. SQLite refuses the lone surrogates of JSON."""
    return tuple(covered(value).encode(errors="replace").decode() if isinstance(value, str) else value for value in row)
