"""Chooses one answer's tokens from the model's logits."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from brain.local.constraints import Constraint
from brain.local.llama import LlamaError, Logits, Weights
from brain.local.request import ChatRequest
from brain.protocol.bodies import Json

_NEGLIGIBLE = 20  # a token this many nats below the best has a chance under 1 in 400 million


@dataclass(frozen=True)
class Sample:
    token: int
    piece: bytes
    logprobs: Json | None = None  # if asked for, in OpenAI's form


class Sampler:
    def __init__(self, weights: Weights, request: ChatRequest, choice: int, grammar: Constraint | None) -> None:
        self._weights, self._request, self._grammar = weights, request, grammar
        self._random = np.random.default_rng(None if request.seed is None else [request.seed % 2**64, choice])
        self._counts: Counter[int] = Counter()

    def sample(self, logits: Logits) -> Sample:
        scores = self._adjust(logits)
        token = self._follow(self._binding, scores) if self._binding else self._draw(scores)
        return self._accept(token, self._logprobs(logits, token) if self._request.logprobs else None)

    def forced(self, limit: int) -> list[Sample]:
        """Accepts the tokens that must come next. They need no logits, unless their probabilities are wanted."""
        tokens = self._binding.forced()[:limit] if self._binding and not self._request.logprobs else []
        return [self._accept(token) for token in tokens]

    def is_complete(self) -> bool:
        return bool(self._binding and self._binding.is_complete())

    @property
    def _binding(self) -> Constraint | None:
        return self._grammar if self._grammar and self._grammar.binds else None

    def _accept(self, token: int, logprobs: Json | None = None) -> Sample:
        piece = self._weights.piece(token)
        self._counts[token] += 1
        if self._grammar and not self._weights.ends_answer(token):
            self._grammar.accept(token, piece)
        return Sample(token, piece, logprobs)

    def _adjust(self, logits: Logits) -> Logits:
        request = self._request
        penalised = request.frequency_penalty or request.presence_penalty or request.repeat_penalty != 1
        if not (penalised or request.logit_bias):
            return logits
        scores = logits.copy()
        if penalised and self._counts:
            seen, counts = np.array(list(self._counts.items())).T
            scores[seen] *= np.where(scores[seen] > 0, 1 / request.repeat_penalty, request.repeat_penalty)
            scores[seen] -= counts * request.frequency_penalty + request.presence_penalty
        for token, bias in request.logit_bias.items():
            scores[token] += bias
        return scores

    def _draw(self, scores: Logits) -> int:
        request = self._request
        if request.temperature < 1e-4:
            return int(scores.argmax())
        best = scores.max()
        tokens = np.flatnonzero(scores >= best - _NEGLIGIBLE * request.temperature)
        if request.top_k > 0:
            tokens = tokens[_likeliest(scores[tokens], request.top_k)]
        elif request.top_p < 1:
            tokens = tokens[np.argsort(-scores[tokens])]
        odds = np.exp((scores[tokens] - best) / request.temperature, dtype=np.float64)
        totals = np.cumsum(np.where(odds >= request.min_p, odds, 0))
        kept = totals[np.searchsorted(totals, request.top_p * totals[-1])]
        return int(tokens[np.searchsorted(totals, (1 - self._random.random()) * kept)])

    def _follow(self, grammar: Constraint, scores: Logits) -> int:
        allowed = grammar.allowed()
        if not allowed.size:
            raise LlamaError("the schema allows no way to go on")
        return int(allowed[self._draw(scores[allowed])])

    def _logprobs(self, logits: Logits, token: int) -> Json:
        best = float(logits.max())
        total = best + float(np.log(np.exp(logits - best).sum(dtype=np.float64)))

        def entry(each: int) -> Json:
            piece, logprob = self._weights.piece(each), max(float(logits[each]) - total, -9999.0)
            # OpenAI shows a part of a character with backslashes.
            return {"token": piece.decode(errors="backslashreplace"), "logprob": logprob, "bytes": list(piece)}

        alternatives = _likeliest(logits, self._request.top_logprobs).tolist()
        return {**entry(token), "top_logprobs": list(map(entry, alternatives))}


def _likeliest(scores: Logits, count: int) -> NDArray[np.intp]:
    tokens = np.argpartition(-scores, count)[:count] if count < scores.size else np.arange(scores.size)
    return tokens[np.argsort(-scores[tokens])]
