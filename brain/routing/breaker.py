"""A circuit breaker, which keeps requests away from a route that is failing until it has had time to heal."""

import time
from collections.abc import Callable
from typing import Literal

from common.backoff import Backoff

FAILURES_TO_OPEN = 3
FIRST_REST = 2.0
LONGEST_REST = 60.0
LONGEST_ASKED_WAIT = 3600.0
NOTABLE_SILENCE = 45.0

_BOT_FAILURE_COUNTS = 600.0  # seconds; a bot that is running asks again well within them
_RESTS = Backoff(FIRST_REST, maximum=LONGEST_REST)

Health = Literal["untried", "healthy", "unsteady", "failing", "rate-limited"]


class Breaker:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.last_failure: str | None = None  # unlike `last_error`, it stays after the route has recovered
        self._clock = clock
        self.succeeded_at: float | None = None
        self.failed_at: float | None = None
        self._failed_last = False
        self._check_failed = False
        self._failures = 0
        self._failed_trials = 0
        self._failed_bots = 0
        self._bot_failed_at = 0.0
        self._rest = 0.0
        self._rests_until = 0.0
        self._grows_after = 0.0
        self._asked_until = 0.0
        self._pending = 0
        self._silent_since: float | None = None
        self._slowest = 0.0  # of recent answers, in seconds

    @property
    def last_error(self) -> str | None:
        return self.last_failure if self._failed_last or self._fails_bots else None

    @property
    def silence(self) -> float:
        """Seconds for which it has been asked and has said nothing, if that is far longer than its answers take."""
        seconds = 0 if self._silent_since is None else self._clock() - self._silent_since
        return seconds if seconds >= max(NOTABLE_SILENCE, 1.5 * self._slowest) else 0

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
        if self.is_open or self._fails_bots:
            return "failing"
        if self._failed_last:
            return "unsteady"
        return "untried" if self.succeeded_at is None else "healthy"

    @property
    def needs_check(self) -> bool:
        """Its last request failed, and it has rested since."""
        return self._failed_last and not self.retry_in and self._clock() - (self.failed_at or 0) >= FIRST_REST

    @property
    def _fails_bots(self) -> bool:
        return self._failed_bots >= FAILURES_TO_OPEN and self._clock() - self._bot_failed_at < _BOT_FAILURE_COUNTS

    def began(self, timeout: float) -> None:
        """An open breaker lets one request through as a trial, and keeps the others away until it ends."""
        self._pending += 1
        if self._silent_since is None:
            self._silent_since = self._clock()
        if self.is_open:
            self._rests_until = self._clock() + timeout

    def heard(self) -> None:
        self._silent_since = self._clock()

    def ended(self, *, in_silence: bool = False) -> None:
        """Called after every request, so that a trial that ends with no verdict does not keep others away for long."""
        self._pending -= 1
        if not in_silence:
            self.heard()
        if not self._pending and not (in_silence and self._failed_last):
            self._silent_since = None
        self._rests_until = min(self._rests_until, self._clock() + self._rest)

    def forgive(self) -> None:
        """The operator says that the cause is gone."""
        self._asked_until, self._failed_bots = 0.0, 0

    def succeeded(self, *, by_check: bool = False, took: float = 0) -> None:
        """A check is a small request, so it says nothing of why a route refuses bots or is too slow for them."""
        self._slowest = max(took, 0.9 * self._slowest)
        if not by_check or self._check_failed:
            self._failed_bots = 0
        self._failures = self._failed_trials = 0
        self._rest = self._rests_until = self._grows_after = 0.0
        self.succeeded_at, self._failed_last, self._check_failed = self._clock(), False, False

    def refused(self, error: str) -> None:
        """The request may have been at fault, so the route is not rested unless a check is refused too."""
        self.last_failure, self.failed_at, self._failed_last = error, self._clock(), True

    def failed_a_bot(self) -> None:
        self._failed_bots, self._bot_failed_at = self._failed_bots + 1, self._clock()

    def check_failed(self, error: str, asked_wait: float | None = None) -> None:
        self._check_failed = True
        self.failed(error, asked_wait, lasting=True)

    def failed(self, error: str, asked_wait: float | None = None, *, lasting: bool = False) -> None:
        """`lasting`: the next request would fare no better, as with a wrong key."""
        self.refused(error)
        self._failures = max(self._failures + 1, FAILURES_TO_OPEN if lasting else 0)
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
