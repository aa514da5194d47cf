"""The timeline that was drawn from events alone."""

from collections.abc import Sequence
from typing import NamedTuple

from supervisor.events import Event

MAX_SPANS = 500


class Span(NamedTuple):
    state: str
    since: float
    seconds: float
    left: float
    width: float
    why: str


def timeline(events: Sequence[Event], name: str, start: float, end: float) -> list[Span]:
    changes = [event for event in events if event.component == name and event.state]
    spans = []
    for event, until in zip(changes, [*(change.time for change in changes[1:]), end], strict=False):
        since = max(event.time, start)
        if until > since:
            left, width = (since - start) / (end - start) * 100, (until - since) / (end - start) * 100
            spans.append(
                Span(event.state or "", event.time, until - since, round(left, 2), round(width, 2), event.text)
            )
    return spans[-MAX_SPANS:]
