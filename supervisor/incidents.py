"""Gathers a failure, and all that followed from it, into one record. Free of threads and I/O."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from supervisor.events import Event, key_of
from supervisor.machine import SHARED_FATE_SECONDS
from supervisor.status import State

# A component that runs steadily between its failures is still in a loop, if the third comes this soon after the second.
RELAPSE_SECONDS = 300
FIRST_STEPS, LAST_STEPS = 10, 20
MAX_LINE_CHARACTERS = 400


@dataclass
class Incident:
    id: int
    component: str
    kind: Literal["crash", "hang", "blocked", "gap"]
    started: float
    cause: str
    ended: float | None = None
    outcome: str = ""
    count: int = 0
    latest_cause: str = ""  # set if a later failure had another cause
    affected: list[str] = field(default_factory=list)
    steps: list[dict[str, Any]] = field(default_factory=list)
    last_lines: list[str] = field(default_factory=list)
    usage: list[dict[str, float]] = field(default_factory=list)
    settings_change: dict[str, Any] | None = None
    where: str = ""  # where it hung, in a sentence
    stacks: list[dict[str, Any]] = field(default_factory=list)


class Trouble(NamedTuple):
    """What is known of a failure at the change of state that shows it."""

    cause: str
    last_lines: Sequence[str] = ()
    hung: bool = False
    was_steady: bool = False


@dataclass
class _Tracked:
    incident: Incident
    relapses: int = 0
    stopping: bool = False  # its failure is counted, and the process is still being stopped
    still_down: set[str] = field(default_factory=set)  # of the affected components


class IncidentTracker:
    def __init__(self, needs_of: Callable[[str], Sequence[str]]) -> None:
        self.changed: dict[int, Incident] = {}  # the owner empties these two as it stores them
        self.withdrawn: set[int] = set()
        self._needs_of = needs_of
        self._latest: dict[str, _Tracked] = {}

    def incident_of(self, name: str) -> Incident | None:
        """The latest incident that the component is part of."""
        tracked = self._root_of(name) or self._latest.get(name)
        return tracked.incident if tracked else None

    def observe(self, event: Event, trouble: Trouble | None = None) -> None:
        name = event.component
        root = self._root_of(name) or next((one for one in self._latest.values() if name in one.still_down), None)
        if root and (root.incident.ended is None or not trouble):
            self._follow(root, event, bool(trouble))
        elif trouble:
            if root:
                root.still_down.discard(name)
            self._fail(event, trouble)
        own = self._latest.get(name)
        if own and own.incident.ended is None:
            self._progress(own, event)

    def add_stacks(self, name: str, stacks: list[dict[str, Any]], now: float, last_lines: Sequence[str]) -> None:
        incident = self.incident_of(name)
        if not incident or incident.ended is not None:
            cause = "It did not stop when it was asked to, so it was killed."
            incident = self._fail(Event(0, now, name, cause), Trouble(cause, last_lines, hung=True))
        # In a loop the first stacks stay, beside the first cause.
        if incident.component == name and not any(dump["text"] for dump in incident.stacks):
            incident.stacks, incident.where = stacks, next((dump["where"] for dump in stacks if dump["where"]), "")
            self.changed[incident.id] = incident

    def keep_only(self, names: Sequence[str], now: float) -> None:
        for name in self._latest.keys() - set(names):
            self._close(name, now, "It was removed from the configuration.")

    def _root_of(self, name: str) -> _Tracked | None:
        """The unresolved incident of something that this component needs."""
        tracked = (self._latest.get(need) for need in self._all_needs(name))
        return next((one for one in tracked if one and one.incident.ended is None), None)

    def _all_needs(self, name: str) -> Iterator[str]:
        seen, waiting = set(), list(self._needs_of(name))
        while waiting:
            if (need := waiting.pop()) not in seen:
                seen.add(need)
                waiting += self._needs_of(need)
                yield need

    def _follow(self, root: _Tracked, event: Event, failed: bool) -> None:
        name, incident = event.component, root.incident
        if incident.ended is None and (failed or event.state == State.STOPPING):
            root.still_down.add(name)
            incident.affected += [name] * (name not in incident.affected)
        if name in root.still_down:
            self._add_step(incident, event)
            if event.state in (State.RUNNING, State.DEGRADED, State.STOPPED):
                root.still_down.remove(name)
                incident.ended = incident.ended and event.time

    def _fail(self, event: Event, trouble: Trouble) -> Incident:
        name, tracked = event.component, self._latest.get(event.component)
        if tracked and tracked.incident.ended is not None:
            if event.time - tracked.incident.ended > RELAPSE_SECONDS:
                tracked = None
            elif trouble.was_steady and not tracked.relapses:
                tracked = self._open(event, trouble, relapses=1)
        tracked = tracked or self._open(event, trouble)
        incident = tracked.incident
        incident.count += not tracked.stopping
        tracked.stopping = event.state == State.STOPPING
        incident.ended, incident.outcome = None, ""
        if event.state == State.BLOCKED:
            incident.kind = "blocked"
        if incident.count == 1:  # the diagnosis of an exit may say more than its first sign did
            incident.cause = trouble.cause
        incident.latest_cause = trouble.cause if trouble.cause != incident.cause else ""
        incident.last_lines = [line[:MAX_LINE_CHARACTERS] for line in trouble.last_lines] or incident.last_lines
        self._absorb_dependents(name, tracked, event.time)
        self.changed[incident.id] = incident
        return incident

    def _open(self, event: Event, trouble: Trouble, relapses: int = 0) -> _Tracked:
        kind: Literal["hang", "crash"] = "hang" if trouble.hung else "crash"
        incident = Incident(key_of(event.time), event.component, kind, event.time, trouble.cause)
        self._latest[event.component] = _Tracked(incident, relapses)
        return self._latest[event.component]

    def _absorb_dependents(self, name: str, root: _Tracked, now: float) -> None:
        """A client can notice its server's death, and exit, before the server's own exit reaches us."""
        for other, tracked in list(self._latest.items()):
            incident = tracked.incident
            if now - incident.started <= SHARED_FATE_SECONDS and name in self._all_needs(other):
                del self._latest[other]
                self.changed.pop(incident.id, None)
                self.withdrawn.add(incident.id)
                root.still_down |= {other, *tracked.still_down}
                root.incident.affected = list(dict.fromkeys([*root.incident.affected, other, *incident.affected]))
                root.incident.steps += incident.steps

    def _progress(self, tracked: _Tracked, event: Event) -> None:
        incident = tracked.incident
        self._add_step(incident, event)
        if event.state in (State.RUNNING, State.DEGRADED):
            incident.ended, incident.outcome = event.time, "It was started again, and came back."
        elif event.state == State.STOPPED:
            self._close(event.component, event.time, event.text)
        tracked.stopping &= event.state in (None, State.STOPPING)

    def _close(self, name: str, now: float, outcome: str) -> None:
        incident = self._latest.pop(name).incident
        if incident.ended is None:
            incident.ended, incident.outcome = now, outcome
            self.changed[incident.id] = incident

    def _add_step(self, incident: Incident, event: Event) -> None:
        step = {"time": event.time, "component": event.component, "state": event.state, "actor": event.actor}
        incident.steps.append({**step, "text": event.text[:MAX_LINE_CHARACTERS]})
        del incident.steps[FIRST_STEPS:-LAST_STEPS]
        self.changed[incident.id] = incident
