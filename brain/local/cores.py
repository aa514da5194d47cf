"""How many threads to compute with, just now.

llama.cpp's threads meet at a barrier hundreds of times a token. One that shares a core with the game holds up all
the others, so leaving that core alone is faster for the brain as well as kinder to the game.
"""

import os
import time

import psutil

from brain.local.settings import LocalSettings
from brain.resources import cpu_budget

_SAMPLE_SECONDS = 0.5
_TOLERATED = 0.4  # the share of a core that other programs may use before a thread gives way


def thread_limits(settings: LocalSettings) -> tuple[int, int]:
    """The most threads for answers, and for prompts."""
    answers = settings.threads or cpu_budget()
    return answers, settings.threads_batch or answers


class Cores:
    def __init__(self, settings: LocalSettings) -> None:
        self._answers, self._prompts = thread_limits(settings)
        self._fixed = settings.threads is not None or settings.threads_batch is not None
        self._allowed = os.sched_getaffinity(0)
        self._free = len(self._allowed)
        self._sampled: float | None = None
        self._used = 0.0

    def for_answers(self) -> int:
        return self._within_free(self._answers)

    def for_prompts(self) -> int:
        return self._within_free(self._prompts)

    def _within_free(self, limit: int) -> int:
        if self._fixed:
            return limit
        if self._sampled is None:  # not before the first step, since the panel keeps a core busy while it starts
            self._sampled, self._used = time.monotonic(), self._used_by_others()
        elif (elapsed := time.monotonic() - self._sampled) >= _SAMPLE_SECONDS:
            used = self._used_by_others()
            self._free = int(len(self._allowed) - (used - self._used) / elapsed + _TOLERATED)
            self._sampled, self._used = self._sampled + elapsed, used
        return max(1, min(limit, self._free))

    def _used_by_others(self) -> float:
        cores = (times for index, times in enumerate(psutil.cpu_times(percpu=True)) if index in self._allowed)
        return float(sum(times.user + times.nice + times.system for times in cores)) - time.process_time()
