"""How many threads to compute with, just now.

llama.cpp's threads meet at a barrier hundreds of times a token. One that shares a core with the game holds up all
the others, so leaving that core alone is faster for the brain as well as kinder to the game.
"""

import os
import time

import psutil

from brain.local.settings import LocalSettings
from brain.machine import cpu_budget

_SAMPLE_SECONDS = 0.5
_CHUNK_SECONDS = 4  # a chunk of a prompt keeps its threads for this long, so a shorter burst must not decide them
_TOLERATED = 0.4  # the share of a core that other programs may use before a thread gives way


def thread_limits(settings: LocalSettings) -> tuple[int, int]:
    """The most threads for answers, and for prompts."""
    answers = settings.threads or cpu_budget()
    return answers, settings.threads_batch or answers


class Cores:
    def __init__(self, settings: LocalSettings) -> None:
        self._answers, self._prompts = thread_limits(settings)
        self._fixed = settings.threads is not None or settings.threads_batch is not None
        allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
        self._allowed = set(allowed)
        self.start_afresh()

    def start_afresh(self) -> None:
        """The bustle of starting up says nothing about the cores that the first request will find free."""
        self._busy_now = self._busy_lately = 0.0  # the cores that other programs use
        self._sampled, self._used = time.monotonic(), self._used_by_others()

    def for_answers(self) -> int:
        self._sample()
        return self._within_free(self._answers, self._busy_now)

    def for_prompts(self) -> int:
        self._sample()
        return self._within_free(self._prompts, self._busy_lately)

    def _within_free(self, limit: int, busy: float) -> int:
        return limit if self._fixed else max(1, min(limit, int(len(self._allowed) - busy + _TOLERATED)))

    def _sample(self) -> None:
        if (elapsed := time.monotonic() - self._sampled) >= _SAMPLE_SECONDS:
            used = self._used_by_others()
            self._busy_now = (used - self._used) / elapsed
            self._busy_lately += (self._busy_now - self._busy_lately) * min(1, elapsed / _CHUNK_SECONDS)
            self._sampled, self._used = self._sampled + elapsed, used

    def _used_by_others(self) -> float:
        cores = (times for index, times in enumerate(psutil.cpu_times(percpu=True)) if index in self._allowed)
        return float(sum(times.user + times.nice + times.system for times in cores)) - time.process_time()
