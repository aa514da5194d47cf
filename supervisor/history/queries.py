"""Questions put to the history. Each reads only about as many rows as it returns."""

import contextlib
import json
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

from common.units import DAY, HOUR
from supervisor.events import SELF, Event, key_of, time_of
from supervisor.history.database import DAY_KEYS, MINUTE, MINUTES_KEPT_SECONDS, Database
from supervisor.incidents import Incident

MAX_SEARCH_WORDS = 8
MAX_POINTS = 360
SHORTEST_GAP_SECONDS = 1

_PREFIX = re.compile(r"[^\W_]{3}[\W_]*$")
_NEVER = 2**63 - 1
_OPEN = '"ended": null'
_GAP_CAUSES = {
    "stopped": "The panel was shut down, so nothing was running.",
    "asleep": "The panel was asleep: its machine was suspended or stalled, or the clock jumped.",
    "": "The panel ended without shutting down: it was killed, or its machine was stopped or wiped.",
}


class Point(NamedTuple):
    time: float  # of its start
    mean: float
    peak: float


class Span(NamedTuple):
    state: str
    start: float
    end: float
    why: str


class Queries:
    """A history that cannot be read gives empty answers. The recorder names the trouble."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def events(
        self,
        find: str = "",
        component: str = "",
        kind: str = "",
        since: float = 0,
        before: int | None = None,
        limit: int = 100,
    ) -> list[Event]:
        """Newest first. Each word of `find` must begin a word of the event. An event's id here is `key_of` its time."""
        words = [word.replace('"', '""') for word in _words(find)]
        # A short prefix begins so many words that finding them all would be slow.
        terms = [f'words:"{word}"' + "*" * bool(_PREFIX.search(word)) for word in words if any(map(str.isalnum, word))]
        if words and not terms:
            return []
        terms += [f"tags:{tag}{_encoded(value).hex()}" for tag, value in (("c", component), ("k", kind)) if value]
        newest = "WHERE rowid >= ? AND rowid < ? ORDER BY rowid DESC LIMIT ?"
        span = (key_of(since), _NEVER if before is None else before, limit)
        if terms:
            query = f"SELECT * FROM events WHERE at IN (SELECT rowid FROM event_words(?) {newest}) ORDER BY at DESC"
            rows = self._select(query, " AND ".join(terms), *span)
        else:
            rows = self._select(f"SELECT * FROM events {newest}", *span)
        return [Event(at, time_of(at), name, text, state, actor, kind) for at, name, kind, state, actor, text in rows]

    def incidents(
        self,
        find: str = "",
        component: str = "",
        since: float = 0,
        before: int | None = None,
        limit: int = 50,
        stacks: bool = True,
    ) -> list[Incident]:
        """Those that touch the span, newest first, with the gaps in which no panel was awake.

        Each word of `find` must occur in the incident.
        """
        words, first, before = _words(find.casefold()), key_of(since), _NEVER if before is None else before
        conditions = " AND instr(words, ?)" * len(words) + " AND instr(components, ?)" * bool(component)
        query = f"SELECT record, {'stacks' if stacks else 'NULL'} FROM incidents WHERE at < ?{conditions} AND "
        values = (*words, *[f" {component} "] * bool(component))
        rows = self._select(f"{query} at >= ? ORDER BY at DESC LIMIT ?", before, *values, first, limit)
        if len(rows) < limit:  # those that had begun, and were not over
            rows += self._select(
                f"{query} (updated >= ? OR instr(record, ?))", min(first, before), *values, first, _OPEN
            )
        gaps = self.gaps()
        found = [
            _settled(Incident(**json.loads(record), stacks=json.loads(dumps or "[]")), gaps) for record, dumps in rows
        ]
        if component in ("", SELF):
            found += [gap for gap in gaps if gap.id < before and all(word in words_of(gap) for word in words)]
        touching = (incident for incident in found if incident.ended is None or incident.ended >= since)
        return sorted(touching, key=lambda incident: -incident.id)[:limit]

    def incident(self, incident_id: int) -> Incident | None:
        """A dependent's incident may have become part of that of its server, which began a moment later."""
        near = self.incidents(since=time_of(incident_id - 1), before=incident_id + key_of(3))
        return next((incident for incident in reversed(near) if incident.id >= incident_id), None)

    def incident_marks(self, component: str, start: float, end: float) -> list[tuple[float, str]]:
        """The time and cause of the component's incidents, thinned to what a plot can show."""
        rows = self._select(
            "SELECT at, json_extract(record, '$.cause') FROM incidents WHERE at IN (SELECT min(at) FROM incidents "
            "WHERE at >= ? AND at < ? AND instr(components, ?) GROUP BY at / ?)",
            *(key_of(start), key_of(end), f" {component} ", key_of((end - start) / 100)),
        )
        return [(time_of(at), cause) for at, cause in rows]

    def spending(self, since: float, until: float) -> dict[str, tuple[int, float]]:
        """Tokens and dollars by caller, to the minute."""
        query = (
            "SELECT caller, sum(tokens), sum(cost) FROM spending WHERE at >= ? AND at < ? GROUP BY 1 ORDER BY 2 DESC"
        )
        return {caller: (tokens, cost) for caller, tokens, cost in self._select(query, key_of(since), key_of(until))}

    def tokens_by_minute(self, caller: str, since: float) -> dict[int, int]:
        """By the minute's start, in seconds since the epoch."""
        query = "SELECT at / ? * 60, sum(tokens) FROM spending WHERE caller = ? AND at >= ? GROUP BY 1"
        return dict(self._select(query, key_of(60), caller, key_of(since)))

    def gaps(self) -> list[Incident]:
        """Oldest first."""
        gaps, until, ending = [], 0, ""
        for session in self._select("SELECT * FROM sessions ORDER BY at"):
            if until and session[0] - until >= key_of(SHORTEST_GAP_SECONDS):
                started, ended = time_of(until), time_of(session[0])
                gaps.append(
                    Incident(until, SELF, "gap", started, _GAP_CAUSES[ending], ended, "The panel came back.", 1)
                )
            if session[1] >= until:  # two containers may overlap
                _, until, ending = session
        return gaps

    def series(self, name: str, start: float, end: float) -> tuple[list[Point], float]:
        """At most about MAX_POINTS points, and the seconds that each stands for."""
        by_minute = end - start <= DAY and start >= time.time() - MINUTES_KEPT_SECONDS
        step = MINUTE if by_minute else HOUR
        width = step * max(1, round((end - start) / MAX_POINTS / step))
        rows = self._select(
            "SELECT at / ?1 * ?1, sum(total) / sum(count), max(peak) FROM samples "
            "WHERE series = ?2 AND step = ?3 AND at > ?4 AND at < ?5 GROUP BY 1",
            *(key_of(width), name, step, key_of(start - step), key_of(end)),
        )
        return [Point(time_of(at), mean, peak) for at, mean, peak in rows], width

    def timeline(self, component: str, start: float, end: float) -> list[Span]:
        """A component's states, with none in a gap. Changes too close to be drawn are passed over."""
        spans: list[Span] = []
        at, last, shortest = key_of(start), key_of(end), key_of((end - start) / MAX_POINTS / 2)
        gaps = [(gap.id, key_of(gap.ended or 0)) for gap in reversed(self.gaps())]
        asked = at  # ahead of `at` after a short state, so that the state which lasted is found
        with contextlib.suppress(sqlite3.Error), contextlib.closing(self._database.connect()) as connection:
            while True:
                while gaps and gaps[-1][0] <= at:
                    at = max(at, gaps.pop()[1])
                if at >= last:
                    break
                limit = min(gaps[-1][0], last) if gaps else last
                asked = min(max(asked, at), limit - 1)
                state, why, change = connection.execute(_STATE_AT, (component, asked)).fetchone()
                until = min(change or limit, limit)
                if state:
                    spans.append(Span(state, time_of(at), time_of(until), why or ""))
                at, asked = until, asked + shortest
        return spans

    def uptime(self, days: int) -> dict[str, list[dict[str, Any]]]:
        """By component and then by day in UTC, oldest first. Time for which the operator stopped it does not count."""
        first_day = int(time.time() // DAY) - days + 1
        panel_down: defaultdict[int, float] = defaultdict(float)
        for gap in self.gaps():
            for day, seconds in _by_day(max(gap.started, first_day * DAY), gap.ended or 0):
                panel_down[day] += seconds
        found: defaultdict[str, dict[int, list[float]]] = defaultdict(dict)
        query = "SELECT component, at / ?, sum(up), sum(down), sum(stopped) FROM uptime WHERE at >= ? GROUP BY 1, 2"
        for component, day, *seconds in self._select(query, DAY_KEYS, first_day * DAY_KEYS):
            found[component][day] = seconds
        return {
            component: [
                _day_of_uptime(day, by_day.get(day), panel_down[day]) for day in range(min(by_day), max(by_day) + 1)
            ]
            for component, by_day in found.items()
        }

    def _select(self, query: str, *values: object) -> list[Any]:
        try:
            return self._database.select(query, *values)
        except sqlite3.Error:
            return []


_STATE_AT = """
SELECT state, (SELECT text FROM events WHERE events.at = latest.at),
    (SELECT min(at) FROM states WHERE component = ?1 AND at > ?2)
FROM (SELECT 1) LEFT JOIN (SELECT * FROM states WHERE component = ?1 AND at <= ?2 ORDER BY at DESC LIMIT 1) AS latest
"""


def words_of(incident: Incident) -> str:
    """What a search for incidents looks through."""
    told = (incident.component, incident.kind, incident.cause, incident.latest_cause, incident.where)
    return " ".join([*told, *incident.affected, *incident.last_lines]).casefold()


def row_of(incident: Incident, now: float) -> tuple[Any, ...]:
    record = asdict(incident)
    stacks, components = record.pop("stacks"), " ".join(["", incident.component, *incident.affected, ""])
    words = _encoded(words_of(incident)).decode()
    return incident.id, key_of(now), components, words, json.dumps(record), json.dumps(stacks)


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _words(find: str) -> list[str]:
    return _encoded(find).decode().replace("\0", " ").split()[:MAX_SEARCH_WORDS]


def _settled(incident: Incident, gaps: list[Incident]) -> Incident:
    """An incident that a killed panel left open ended, as far as anyone knows, with that panel."""
    if incident.ended is None:
        last_heard = max([incident.started, *(step["time"] for step in incident.steps)])
        later = (gap for gap in gaps if gap.cause != _GAP_CAUSES["asleep"] and (gap.ended or 0) > last_heard)
        if gap := next(later, None):
            incident.ended, incident.outcome = max(gap.started, last_heard), "The panel went down before it was over."
    return incident


def _by_day(start: float, end: float) -> Iterator[tuple[int, float]]:
    for day in range(int(start // DAY), int(end // DAY) + 1):
        yield day, max(0, min(end, (day + 1) * DAY) - max(start, day * DAY))


def _day_of_uptime(day: int, seconds: list[float] | None, panel_down: float) -> dict[str, Any]:
    up, down, stopped = seconds or (0, 0, 0)
    # On a day that it spent stopped, the panel's absence cost it nothing.
    expected = up + down + panel_down if up or down or not stopped else 0
    return {
        "day": time.strftime("%Y-%m-%d", time.gmtime(day * DAY)),
        "uptime_percent": round(100 * up / expected, 3) if expected else None,
        "up_seconds": round(up, 2),
        "down_seconds": round(down, 2),
        "stopped_seconds": round(stopped, 2),
        "panel_down_seconds": round(panel_down, 2),
    }
