"""Tells from the last half hour whether something is running out. Free of threads and I/O."""

import statistics
from collections import deque

WINDOW_SECONDS = 1800
SHORTEST_SECONDS = 600
PARTS = 6


class Trend:
    def __init__(self, window: float = WINDOW_SECONDS) -> None:
        self._window = window
        self._samples: deque[tuple[float, float]] = deque()

    def add(self, now: float, value: float) -> None:
        self._samples.append((now, value))
        while now - self._samples[0][0] > self._window:
            self._samples.popleft()

    def seconds_left(self) -> float | None:
        """Until it reaches zero, if it has fallen throughout the window or throughout its last minutes."""
        estimates = [self._estimate(seconds) for seconds in (self._window, SHORTEST_SECONDS * 1.1)]
        return min((estimate for estimate in estimates if estimate is not None), default=None)

    def median(self) -> float | None:
        """None until the window is nearly full."""
        if not self._samples or self._samples[-1][0] - self._samples[0][0] < self._window * 0.9:
            return None
        return statistics.median(value for _, value in self._samples)

    def _estimate(self, seconds: float) -> float | None:
        samples = [sample for sample in self._samples if self._samples[-1][0] - sample[0] <= seconds]
        if len(samples) < 2 * PARTS or (span := samples[-1][0] - samples[0][0]) < SHORTEST_SECONDS:
            return None
        # Each part's highest value, and the slowest fall between them. So one download is no trend,
        # and neither is memory that a garbage collector gives back.
        size = len(samples) // PARTS
        levels = [max(value for _, value in samples[part * size : (part + 1) * size]) for part in range(PARTS)]
        fall = min(levels[part] - levels[part + 1] for part in range(PARTS - 1)) / (span / PARTS)
        return max(0, samples[-1][1]) / fall if fall > 0 else None
