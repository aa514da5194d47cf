"""Guesses an answer's next tokens from earlier answers, so that one step can check several.

A guess only chooses what is computed ahead. Each token is still sampled from the model, and a guess counts only if
it equals that sample, so guesses never change an answer.
"""

from collections.abc import Iterator, Sequence

MAX_DRAFT = 7
WORTHWHILE = 0.55  # a wrong guess wastes a third to a half of a step, so a guess must be at least this likely
_ORDERS = (12, 5, 3, 2, 1)
_MAX_VOTES = 4
_MAX_ENTRIES = 50_000


class Drafter:
    def __init__(self) -> None:
        self._next: dict[int, tuple[int, int]] = {}  # the hash of some tokens -> what mostly follows, and its votes
        # By how many tokens matched and how many votes the guess has. These first values soon give way to experience.
        self._hit_rates = {
            (order, votes): min(0.9, 0.1 * (1 + order + votes))
            for order in _ORDERS
            for votes in range(1, _MAX_VOTES + 1)
        }

    def learn(self, history: Sequence[int], token: int) -> None:
        for order, key in _keys(history):
            guess, votes = self._next.pop(key, (token, 0))
            if votes:
                self._hit_rates[order, votes] += 0.03 * ((guess == token) - self._hit_rates[order, votes])
            if guess == token:
                self._next[key] = (token, min(votes + 1, _MAX_VOTES))
            else:
                self._next[key] = (guess, votes - 1) if votes > 1 else (token, 1)
        if len(self._next) > _MAX_ENTRIES:
            self._next = dict(list(self._next.items())[_MAX_ENTRIES // 4 :])  # the least recently seen come first

    def draft(self, histories: Sequence[Sequence[int]], limit: int) -> list[list[int]]:
        """A draft for each history, all of one length, since llama.cpp batches only equal runs."""
        tails = [list(history[-_ORDERS[0] :]) for history in histories]
        drafts: list[list[int]] = [[] for _ in histories]
        chances = [1.0] * len(histories)
        for _ in range(min(limit, MAX_DRAFT)):
            guesses = [self._guess(tail + draft) for tail, draft in zip(tails, drafts, strict=True)]
            chances = [chance * rate for chance, (rate, _) in zip(chances, guesses, strict=True)]
            if sum(chances) < WORTHWHILE * len(chances):
                break
            for draft, (_, token) in zip(drafts, guesses, strict=True):
                draft.append(token)
        return drafts

    def _guess(self, history: Sequence[int]) -> tuple[float, int]:
        known = ((order, entry) for order, key in _keys(history) if (entry := self._next.get(key)))
        return max(((self._hit_rates[order, votes], token) for order, (token, votes) in known), default=(0.0, 0))


def _keys(history: Sequence[int]) -> Iterator[tuple[int, int]]:
    return ((order, hash(tuple(history[-order:]))) for order in _ORDERS)
