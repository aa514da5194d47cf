"""Turns tokens into vectors, a chunk at a step. Every method runs on the inference thread."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from brain.local.cores import Cores
from brain.local.llama import Context, Layout, LlamaError, Run, Weights

_MEAN, _CLS, _LAST = 1, 2, 3  # llama.cpp's pooling types
_GROWTH = 512


@dataclass(eq=False)
class EmbeddingJob:
    inputs: list[list[int]]
    done: Callable[[list[list[float]] | Exception], None]
    cancelled: bool = False
    vectors: list[list[float]] = field(default_factory=list)


def is_causal(weights: Weights) -> bool:
    return weights.meta("attention.causal") != "false"


class Embedder:
    def __init__(self, weights: Weights, batch: int, cores: Cores) -> None:
        self._weights, self._batch, self._cores = weights, batch, cores
        stated = int(weights.meta("pooling_type") or 0)
        self._pooling = stated if stated in (_MEAN, _CLS, _LAST) else _LAST if is_causal(weights) else _MEAN
        self._in_chunks = is_causal(weights) and self._pooling == _LAST  # the others need a whole text at once
        self._context: Context | None = None
        self._jobs: deque[EmbeddingJob] = deque()
        self._position = 0  # within the first job's present input

    def submit(self, job: EmbeddingJob) -> None:
        self._jobs.append(job)

    def has_work(self) -> bool:
        return bool(self._jobs)

    def close(self) -> None:
        if self._context:
            self._context.close()
        self._context = None

    def step(self) -> None:
        job = self._jobs[0]
        try:
            if not job.cancelled and not self._advance(job):
                return
        except Exception as error:
            job.cancelled = True
            job.done(error)
            raise
        self._position = 0
        self._jobs.popleft()
        if len(job.vectors) == len(job.inputs):
            job.done(job.vectors)
        elif not job.cancelled:
            self._jobs.append(job)  # so a large request does not hold up a small one

    def _advance(self, job: EmbeddingJob) -> bool:
        """Whether that completed an input."""
        tokens = job.inputs[len(job.vectors)]
        context = self._context_for(len(tokens))
        if not self._position:
            context.truncate(0, 0)
        chunk = tokens[self._position : self._position + self._batch] if self._in_chunks else tokens
        context.compute([Run(0, self._position, chunk, len(chunk))], self._cores.for_prompts())
        self._position += len(chunk)
        if self._position < len(tokens):
            return False
        vector = context.embedding(0)
        if not np.isfinite(vector).all():
            raise LlamaError("the model gives NaN; its file may be damaged")
        job.vectors.append((vector / (np.linalg.norm(vector) or 1)).tolist())
        return True

    def _context_for(self, length: int) -> Context:
        if self._context is None or self._context.size < length:
            self.close()
            size = -(-length // _GROWTH) * _GROWTH
            batch = self._batch if self._in_chunks else size
            self._context = Context(self._weights, Layout(batch, batch, pooling=self._pooling), 1, size)
        return self._context
