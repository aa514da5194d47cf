"""The supervisor log: what happened to each component, and why. It outlives the panel."""

import contextlib
import itertools
import json
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Literal

from supervisor.disk import DiskWriter, generations

FORMAT = 1
EVENTS_IN_MEMORY = 10_000
MAX_TEXT_CHARACTERS = 2000
SELF = "supervisor"  # the name under which it logs what concerns no one component

GameKind = Literal["goal", "milestone", "death", "join", "leave"]
Kind = Literal["state", "action", "settings", "problem", "note", GameKind]


def key_of(moment: float) -> int:
    """Whole microseconds. The history knows a record by its time, which stays the same after a wiped disk."""
    return round(moment * 1_000_000)


def time_of(key: int) -> float:
    return key / 1_000_000


@dataclass(frozen=True, slots=True)
class Event:
    id: int
    time: float  # seconds since the epoch
    component: str
    text: str
    state: str | None = None  # the state entered, if this is a change of state
    actor: str | None = None  # the person, token or schedule that asked for it
    kind: Kind = "note"

    def __str__(self) -> str:
        return self.as_line()

    def as_line(self, zone: tzinfo | None = None) -> str:
        """In local time, unless a zone is given, which is then named."""
        when = datetime.fromtimestamp(self.time, zone).strftime("%Y-%m-%d %H:%M:%S %Z").rstrip()
        state, actor = f" [{self.state}]" if self.state else "", f" (by {self.actor})" if self.actor else ""
        return f"{when} {self.component}{state}: {self.text}{actor}"


class EventLog:
    def __init__(self, path: Path, disk: DiskWriter) -> None:
        self.counts: Counter[tuple[str, Kind]] = Counter()  # by component, since the panel started
        self._path = path
        self._disk = disk
        self._events: deque[Event] = deque(maxlen=EVENTS_IN_MEMORY)
        self._lock = threading.Lock()
        self.load()
        if self._events:
            disk.append(path, "\n")  # in case the last line was torn

    def load(self) -> None:
        """Also takes in what has come back from the store since. Ids only ever rise."""
        stored = list(_stored(self._path))
        with self._lock:
            merged = {event.time: event for event in (*stored, *self._events)}
            self._events.clear()
            for event in merged.values():
                self._events.append(replace(event, id=max(event.id, self._next_id)))

    @property
    def _next_id(self) -> int:
        return self._events[-1].id + 1 if self._events else 1

    def add(
        self, component: str, text: str, state: str | None = None, actor: str | None = None, kind: Kind = "note"
    ) -> Event:
        kind = "state" if state else kind
        with self._lock:
            event = Event(self._next_id, time.time(), component, text[:MAX_TEXT_CHARACTERS], state, actor, kind)
            self._events.append(event)
            self.counts[component, kind] += 1
            self._disk.append(self._path, json.dumps({"format": FORMAT, **asdict(event)}) + "\n")
        return event

    def after(self, event_id: int = 0, limit: int = EVENTS_IN_MEMORY) -> list[Event]:
        """The latest `limit` events whose id is above `event_id`, oldest first."""
        with self._lock:
            newer = itertools.takewhile(lambda event: event.id > event_id, reversed(self._events))
            return list(itertools.islice(newer, limit))[::-1]


def _stored(path: Path) -> Iterator[Event]:
    newest, rotated, *_, from_store = generations(path)
    for file in (from_store, rotated, newest):
        with contextlib.suppress(OSError):
            for line in file.read_bytes().splitlines()[-EVENTS_IN_MEMORY:]:
                with contextlib.suppress(ValueError, KeyError, TypeError):  # torn by a crash or a full disk
                    row = json.loads(line)
                    del row["format"]
                    yield Event(**{"kind": "state" if row["state"] else "note", **row})
