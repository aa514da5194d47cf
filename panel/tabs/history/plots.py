"""Lays out plots, on a scale of 0 to 100 in each direction."""

import math
from collections.abc import Sequence
from typing import NamedTuple

MAX_POINTS = 400


class Plot(NamedTuple):
    title: str
    unit: str
    latest: float | None
    top: float
    points: str  # for an SVG polyline
    lines: Sequence[str] = ()  # the same points, with a break wherever samples are missing


def plot(
    title: str, unit: str, samples: Sequence[tuple[float, float]], start: float, end: float, step: float = math.inf
) -> Plot:
    """Samples that are further apart than `step` are not joined."""
    # Thinned by keeping each group's peak, which is what an operator looks for.
    size = max(1, math.ceil(len(samples) / MAX_POINTS))
    peaks = [max(samples[index : index + size], key=lambda sample: sample[1]) for index in range(0, len(samples), size)]
    top = _round_up(max((value for _, value in peaks), default=0))
    lines: list[list[str]] = []
    for index, (when, value) in enumerate(peaks):
        if not index or when - peaks[index - 1][0] > step * size:
            lines.append([])
        lines[-1].append(f"{(when - start) / (end - start) * 100:.2f},{100 - value / top * 100:.1f}")
    drawn = [" ".join([*line, line[-1]]) for line in lines]  # the last point twice, so that a lone one is a dot
    return Plot(title, unit, samples[-1][1] if samples else None, top, " ".join(drawn), drawn)


def _round_up(value: float) -> float:
    magnitude = 10 ** math.floor(math.log10(max(value, 10)))
    return float(next(step * magnitude for step in (1, 2, 5, 10) if step * magnitude >= value))
