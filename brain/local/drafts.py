"""Guesses an answer's next tokens from earlier answers, so that one step can check several.

A guess only chooses what is computed ahead. Each token is still sampled from the model, and a guess counts only if
it equals that sample, so guesses never change an answer.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

MAX_DRAFT = 7
_ORDERS = (12, 5, 3, 2, 1)
_MAX_VOTES = 4
_MAX_ENTRIES = 50_000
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
        """A width that has not been tried is given the time of a smaller one, so that it will be."""
        return self._seconds.get(width) or (self.expected(width - 1) if width > 1 else _UNTIMED_SECONDS)


class Drafter:
    def __init__(self) -> None:
        self.times: defaultdict[int, StepTimes] = defaultdict(StepTimes)  # by the number of answers in the step
        self._next: dict[int, tuple[int, int]] = {}  # the hash of some tokens -> what mostly follows, and its votes
        # By how many tokens matched and how many votes the guess has. These first values soon give way to experience.
        self._hit_rates = {
            (order, votes): min(0.9, 0.1 * (1 + order + votes))
            for order in _ORDERS
            for votes in range(1, _MAX_VOTES + 1)
        }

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

    def draft(self, histories: Sequence[Sequence[int]], limit: int) -> list[list[int]]:
        """A draft for each history, of the length that promises the most tokens a second.

        All have one length, since llama.cpp batches only equal runs.
        """
        count, times = len(histories), self.times[len(histories)]
        tails = [list(history[-_ORDERS[0] :]) for history in histories]
        drafts: list[list[int]] = [[] for _ in histories]
        chances, tokens = [1.0] * count, float(count)
        speeds = [tokens / times.expected(1)]
        for length in range(1, min(limit, MAX_DRAFT) + 1):
            guesses = [self._guess(tail + draft) for tail, draft in zip(tails, drafts, strict=True)]
            chances = [chance * rate for chance, (rate, _) in zip(chances, guesses, strict=True)]
            if sum(chances) < _HOPELESS * count:
                break
            for draft, (_, token) in zip(drafts, guesses, strict=True):
                draft.append(token)
            tokens += sum(chances)
            speeds.append(tokens / times.expected(1 + length))
        return [draft[: speeds.index(max(speeds))] for draft in drafts]

    def _guess(self, history: Sequence[int]) -> tuple[float, int]:
        if not (match := self._longest_match(history)):
            return 0.0, 0
        order, token, votes = match
        return self._hit_rates[order, votes], token

    def _longest_match(self, history: Sequence[int]) -> tuple[int, int, int] | None:
        """How many tokens matched, what mostly follows them, and its votes."""
        return next(((order, *entry) for order, key in _keys(history) if (entry := self._next.get(key))), None)


def _keys(history: Sequence[int]) -> Iterator[tuple[int, int]]:
    return ((order, hash(tuple(history[-order:]))) for order in _ORDERS)
