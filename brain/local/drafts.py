"""Guesses an answer's next tokens from earlier answers and prompts, so that one step can check several.

A guess only chooses what is computed ahead. Each token is still sampled from the model, and a guess counts only if
it equals that sample, so guesses never change an answer.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

MAX_DRAFT = 15
_ORDERS = (12, 5, 3, 2, 1)
_MAX_VOTES = 4
_MAX_ENTRIES = 50_000
_PROMPT_TAIL = 1000  # tokens of a prompt that its answer may be guessed from
_HOPELESS = 0.1  # a guess that is less likely is not worth weighing
_WEIGHT = 0.2  # of a new timing
_FADING = 0.9995
_UNTIMED_SECONDS = 1e-6


class StepTimes:
    """What a step takes, by its tokens for each answer. That is far from linear, and differs by CPU and model."""

    def __init__(self) -> None:
        self._seconds: dict[int, float] = {}

    def record(self, width: int, seconds: float) -> None:
        known = self._seconds.get(width, seconds)
        # A width that was timed at a bad moment would never be chosen again, so those not in use slowly look cheaper.
        self._seconds = {other: _FADING * value for other, value in self._seconds.items()}
        self._seconds[width] = known + _WEIGHT * (min(seconds, 2 * known) - known)

    def expected(self, width: int) -> float:
        """A width that has not been tried is estimated from smaller ones: hopefully, unless they showed no saving."""
        timed = max((other for other in self._seconds if other <= width), default=1)
        seconds = self._seconds.get(timed, _UNTIMED_SECONDS)
        growth = math.log(seconds / self._seconds.get(1, seconds), timed) if timed > 1 else 0
        return seconds * math.pow(width / timed, min(max(growth, 0.5), 1))


class Drafter:
    def __init__(self) -> None:
        self.times: defaultdict[int, StepTimes] = defaultdict(StepTimes)  # by the number of answers in the step
        self._next: dict[int, tuple[int, int]] = {}  # the hash of some tokens -> what mostly follows, and its votes
        self._quoted: dict[int, tuple[int, int]] = {}  # the same for recent prompts, which answers often quote
        # By how many tokens matched and how many votes the guess has. These first values soon give way to experience.
        self._hit_rates = {
            (order, votes): min(0.9, 0.1 * (1 + order + votes))
            for order in _ORDERS
            for votes in range(1, _MAX_VOTES + 1)
        }

    def read(self, prompt: Sequence[int]) -> None:
        if len(self._quoted) > _MAX_ENTRIES // 2:
            self._quoted = {}
        tail = prompt[-_PROMPT_TAIL:]
        for end in range(_ORDERS[0], len(tail)):
            for order, key in _keys(tail[end - _ORDERS[0] : end]):
                if order > 1:
                    self._quoted[key] = (tail[end], 1)

    def learn(self, history: Sequence[int], token: int) -> None:
        # Only the match that would have been used is judged: a short one is far worse when no longer one exists.
        if match := self._longest_match(history):
            order, guess, votes = match
            self._hit_rates[order, votes] += 0.03 * ((guess == token) - self._hit_rates[order, votes])
        for _, key in _keys(history):
            guess, votes = self._next.pop(key, (token, 0))
            if guess == token:
                self._next[key] = (token, min(votes + 1, _MAX_VOTES))
            else:
                self._next[key] = (guess, votes - 1) if votes > 1 else (token, 1)
        if len(self._next) > _MAX_ENTRIES:
            self._next = dict(list(self._next.items())[_MAX_ENTRIES // 4 :])  # the least recently seen come first

    def rows(
        self, histories: Sequence[Sequence[int]], known: Sequence[Sequence[int]], least: int, most: int
    ) -> list[list[int]]:
        """What to compute for each history: its `known` last tokens, and then guesses.

        All rows have one width, since llama.cpp batches only equal runs. It is the one, from `least` to `most`, that
        promises the most tokens a second.
        """
        count, times = len(histories), self.times[len(histories)]
        tails = [list(history[-_ORDERS[0] :]) for history in histories]
        rows, chances = [list(tokens) for tokens in known], [1.0] * count
        tokens, speeds = float(count * least), {least: count * least / times.expected(least)}
        for width in range(least + 1, min(most, MAX_DRAFT + 1) + 1):
            for index, (row, tail) in enumerate(zip(rows, tails, strict=True)):
                if len(row) < width:
                    rate, guess = self._guess(tail)
                    chances[index] *= rate
                    row.append(guess)
                    tail.append(guess)
            if sum(chances) < _HOPELESS * count:
                break
            tokens += sum(chances)
            speeds[width] = tokens / times.expected(width)
        return [row[: max(speeds, key=speeds.__getitem__)] for row in rows]

    def _guess(self, history: Sequence[int]) -> tuple[float, int]:
        if not (match := self._longest_match(history)):
            return 0.0, 0
        order, token, votes = match
        return self._hit_rates[order, votes], token

    def _longest_match(self, history: Sequence[int]) -> tuple[int, int, int] | None:
        """How many tokens matched, what mostly follows them, and its votes."""
        entries = ((order, self._next.get(key) or self._quoted.get(key)) for order, key in _keys(history))
        return next(((order, *entry) for order, entry in entries if entry), None)


def _keys(history: Sequence[int]) -> Iterator[tuple[int, int]]:
    return ((order, hash(tuple(history[-order:]))) for order in _ORDERS)
