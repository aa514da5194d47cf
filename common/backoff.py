"""How long to wait before starting a crashed component again."""

from dataclasses import dataclass

_MAX_EXPONENT = 200  # keeps a month of crashes from overflowing a float


@dataclass(frozen=True)
class Backoff:
    initial: float = 0.5
    factor: float = 2
    maximum: float = 120
    jitter: float = 0.1
    steady: float = 10  # seconds of readiness after which past crashes are forgotten

    def delay(self, earlier_failures: int, chance: float) -> float:
        """The wait after a crash that follows `earlier_failures` others. `chance` is uniform in [0, 1)."""
        nominal = min(self.maximum, self.initial * self.factor ** min(earlier_failures, _MAX_EXPONENT))
        # Jitter only shortens, so `maximum` is a true bound and still spreads components out.
        return nominal * (1 - self.jitter * chance)
