"""Requests, tokens, latency and errors, by caller and by route."""

import asyncio
import bisect
import contextlib
import copy
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from brain.budget import Account, DailyTokens
from brain.protocol.bodies import Json
from brain.routing.route import Route

LATENCY_BOUNDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
KINDS = ("prompt", "cached", "completion")

_CHARACTERS_PER_TOKEN = 4
_RECENT = 50

Outcome = Literal["ok", "error", "cancelled"]
Label = Literal["caller", "route"]


@dataclass
class Meter:
    """Measures one request, or one attempt at it. Where a route reports no usage, tokens are estimated from text."""

    prompt_length: int = 0
    started: float = field(default_factory=time.monotonic)
    first_token_at: float | None = None
    tokens: Counter[str] = field(default_factory=Counter)  # prompt, cached and completion
    cost: float = 0  # in dollars
    route: str | None = None  # the last that was tried
    _written: int = 0
    _reported: Json | None = None
    abandoned: bool = False  # we stopped waiting for the route, which may yet bill for the request
    unanswered: bool = False  # its caller gave up waiting, which is a failure and not a change of mind

    def saw(self, written: int, usage: Json | None, *, streamed: bool = False) -> None:
        if streamed and written and self.first_token_at is None:
            self.first_token_at = time.monotonic()
        self._written += written
        self._reported = usage or self._reported

    def settle(self, *, answered: bool) -> None:
        """Count the tokens seen since the last call. A request that got nothing back has used none."""
        if self._written or self._reported or answered:
            reported = self._reported or {}
            details = reported.get("prompt_tokens_details")
            prompt = _count(reported.get("prompt_tokens"), self.prompt_length)
            # Gemini counts its thinking in the total alone.
            beyond_prompt = _count(reported.get("total_tokens"), 0) - prompt if "prompt_tokens" in reported else 0
            self.tokens.update(
                prompt=prompt,
                completion=max(_count(reported.get("completion_tokens"), self._written), beyond_prompt),
                cached=_count(details.get("cached_tokens") if isinstance(details, dict) else None, 0),
            )
        self._written, self._reported = 0, None

    @property
    def total(self) -> int:
        return self.tokens["prompt"] + self.tokens["completion"]

    def as_usage(self) -> Json:
        return {f"{kind}_tokens": self.tokens[kind] for kind in ("prompt", "completion")} | {"total_tokens": self.total}


def _count(reported: object, characters: int) -> int:
    return reported if type(reported) is int and 0 <= reported < 1 << 32 else -(-characters // _CHARACTERS_PER_TOKEN)


@dataclass
class Histogram:
    counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BOUNDS) + 1))
    total: float = 0
    recent: deque[float] = field(default_factory=lambda: deque(maxlen=_RECENT))

    def add(self, seconds: float) -> None:
        self.counts[bisect.bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self.total += seconds
        self.recent.append(seconds)

    @property
    def recent_mean(self) -> float | None:
        return round(sum(self.recent) / len(self.recent), 4) if self.recent else None


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    tokens: Counter[str] = field(default_factory=Counter)
    cost: float = 0
    latency: Histogram = field(default_factory=Histogram)
    first_token: Histogram = field(default_factory=Histogram)
    writing: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=_RECENT))  # tokens, seconds

    def add(self, meter: Meter, outcome: Outcome) -> None:
        seconds = time.monotonic() - meter.started
        self.outcomes[outcome] += 1
        self.tokens.update(meter.tokens)
        self.cost += meter.cost
        if meter.first_token_at:
            self.first_token.add(meter.first_token_at - meter.started)
        if outcome == "ok":
            self.latency.add(seconds)
            if meter.tokens["completion"]:
                self.writing.append((meter.tokens["completion"], seconds))

    def summary(self) -> Json:
        seconds = sum(seconds for _, seconds in self.writing)
        return {
            "requests": self.outcomes.total(),
            "errors": self.outcomes["error"],
            "cancelled": self.outcomes["cancelled"],
            **{f"{kind}_tokens": self.tokens[kind] for kind in KINDS},
            "cost": round(self.cost, 8),
            "latency_seconds": self.latency.recent_mean,
            "first_token_seconds": self.first_token.recent_mean,
            "tokens_per_second": round(sum(tokens for tokens, _ in self.writing) / seconds, 1) if seconds else None,
        }


class Usage:
    """Written on the event loop and read from any thread."""

    def __init__(self, daily: DailyTokens) -> None:
        self.daily = daily
        self._lock = threading.Lock()
        self._tallies: dict[Label, dict[str, Tally]] = {"caller": {}, "route": {}}

    def request(self, caller: str) -> contextlib.AbstractContextManager[Meter]:
        return self._tallied("caller", caller, Meter())

    @contextlib.contextmanager
    def attempt(self, caller: str, charged: list[Account], route: Route, request: Meter) -> Iterator[Meter]:
        """One try at one route. Its tokens count for the request too."""
        with self._tallied("route", route.name, Meter(request.prompt_length)) as meter:
            answered = False
            try:
                yield meter
                answered = True
            finally:
                meter.settle(answered=answered)
                meter.cost = route.settings.cost(**{kind: meter.tokens[kind] for kind in KINDS})
                request.tokens.update(meter.tokens)
                request.cost, request.route = request.cost + meter.cost, route.name
                request.first_token_at, request.unanswered = meter.first_token_at, meter.unanswered
                billed = meter.total or (_count(None, meter.prompt_length) if meter.abandoned else 0)
                self.daily.add(caller, {**dict.fromkeys(charged, billed), "tokens": meter.total, "cost": meter.cost})

    def summary(self, label: Label, name: str) -> Json:
        """Totals since the panel started, and means over the last 50 answers."""
        with self._lock:
            return self._tallies[label].get(name, Tally()).summary()

    def callers(self) -> list[str]:
        with self._lock:
            return sorted({*self._tallies["caller"], *self.daily.callers()})

    def tallies(self) -> dict[Label, dict[str, Tally]]:
        with self._lock:
            return copy.deepcopy(self._tallies)

    def forget_route(self, route: str) -> None:
        with self._lock:
            self._tallies["route"].pop(route, None)

    @contextlib.contextmanager
    def _tallied(self, label: Label, name: str, meter: Meter) -> Iterator[Meter]:
        with self._lock:
            tally = self._tallies[label].setdefault(name, Tally())  # so that it is listed while its first request waits
        outcome: Outcome = "error"
        try:
            yield meter
            outcome = "ok"
        except (asyncio.CancelledError, GeneratorExit):
            outcome = "error" if meter.unanswered else "cancelled"
            raise
        finally:
            with self._lock:
                tally.add(meter, outcome)
