"""A circuit breaker, which keeps requests away from a route that is failing until it has had time to heal."""

import time
from collections.abc import Callable
from typing import Literal

from common.backoff import Backoff

FAILURES_TO_OPEN = 3
FIRST_REST = 2.0
LONGEST_REST = 60.0
LONGEST_ASKED_WAIT = 3600.0

_RESTS = Backoff(FIRST_REST, maximum=LONGEST_REST)

Health = Literal["untried", "healthy", "unsteady", "failing", "rate-limited"]


class Breaker:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.last_error: str | None = None
        self._clock = clock
        self._failures = 0
        self._failed_trials = 0
        self._rest = 0.0
        self._rests_until = 0.0
        self._grows_after = 0.0
        self._asked_until = 0.0
        self._has_answered = False

    @property
    def asked_wait(self) -> float:
        """Seconds for which the provider has asked to be left alone. Even a last resort honours them."""
        return max(0.0, self._asked_until - self._clock())

    @property
    def retry_in(self) -> float:
        return max(self.asked_wait, self._rests_until - self._clock())

    @property
    def is_open(self) -> bool:
        return self._failures >= FAILURES_TO_OPEN

    @property
    def health(self) -> Health:
        if self.asked_wait:
            return "rate-limited"
        if self._failures:
            return "failing" if self.is_open else "unsteady"
        return "healthy" if self._has_answered else "untried"

    def begin_trial(self, timeout: float) -> None:
        """An open breaker lets one request through as a trial, and keeps the others away until it ends."""
        if self.is_open:
            self._rests_until = self._clock() + timeout

    def ended(self) -> None:
        """Called after every request, so that a trial that ends with no verdict does not keep others away for long."""
        self._rests_until = min(self._rests_until, self._clock() + self._rest)

    def succeeded(self) -> None:
        self._failures = self._failed_trials = 0
        self._rest = self._rests_until = self._grows_after = 0.0
        self._has_answered = True
        self.last_error = None

    def failed(self, error: str, asked_wait: float | None = None) -> None:
        self.last_error = error
        self._failures += 1
        now = self._clock()
        if asked_wait:
            self._asked_until = now + min(asked_wait, LONGEST_ASKED_WAIT)
        if self.is_open:
            # Requests that fail together count as one failed trial, so a short outage earns no long rest.
            if now >= self._grows_after:
                self._rest = _RESTS.delay(self._failed_trials, 0)
                self._failed_trials += 1
                self._grows_after = now + self._rest
            self._rests_until = now + self._rest
