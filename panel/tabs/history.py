"""Lays out a state timeline and plots, on a scale of 0 to 100 in each direction."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from supervisor.events import Event

WINDOWS = {"15 minutes": 900, "1 hour": 3600, "6 hours": 6 * 3600, "24 hours": 24 * 3600}
MAX_SPANS = 500
MAX_POINTS = 400


class Span(NamedTuple):
    state: str
    since: float
    seconds: float
    left: float
    width: float
    why: str


class Plot(NamedTuple):
    title: str
    unit: str
    latest: float | None
    top: float
    points: str  # for an SVG polyline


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


def plot(title: str, unit: str, samples: Sequence[tuple[float, float]], start: float, end: float) -> Plot:
    # Thinned by keeping each group's peak, which is what an operator looks for.
    size = max(1, math.ceil(len(samples) / MAX_POINTS))
    peaks = [max(samples[index : index + size], key=lambda sample: sample[1]) for index in range(0, len(samples), size)]
    top = _round_up(max((value for _, value in peaks), default=0))
    peaks += peaks[-1:]  # so that a lone sample is drawn as a dot
    points = (f"{(when - start) / (end - start) * 100:.2f},{100 - value / top * 100:.1f}" for when, value in peaks)
    return Plot(title, unit, samples[-1][1] if samples else None, top, " ".join(points))


def _round_up(value: float) -> float:
    magnitude = 10 ** math.floor(math.log10(max(value, 10)))
    return float(next(step * magnitude for step in (1, 2, 5, 10) if step * magnitude >= value))
