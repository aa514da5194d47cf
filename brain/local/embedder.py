"""An embedding model of the built-in engine. A text is computed a chunk at a call, between other models' steps."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from brain.errors import BrainError
from brain.local.backend import Served
from brain.local.cores import Cores
from brain.local.inference import InferenceThread, inference_failed, off_loop
from brain.local.llama import Context, Layout, LlamaError, Run, Weights
from brain.local.prompts import MAX_CHARACTERS_A_TOKEN, too_long
from brain.local.settings import LocalModel
from brain.local.sizing import embedding_capacity

_MEAN, _CLS, _LAST = 1, 2, 3  # llama.cpp's pooling types
_GROWTH = 512


class Embedder(Served):
    def __init__(self, weights: Weights, model: LocalModel, room: int, thread: InferenceThread, cores: Cores) -> None:
        self.context, self.memory_bytes = embedding_capacity(weights, model, room)
        self._weights, self._thread, self._cores = weights, thread, cores
        stated = int(weights.meta("pooling_type") or 0)
        self._pooling = stated if stated in (_MEAN, _CLS, _LAST) else _LAST if weights.is_causal else _MEAN
        self._chunk = model.batch if weights.is_causal and self._pooling == _LAST else None  # others need a whole text
        self._allocated: Context | None = None

    async def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], int]:
        inputs = await off_loop(lambda: [self._tokenize(text, index) for index, text in enumerate(texts)])
        vectors = []
        try:
            for tokens in inputs:
                async with self._thread.turn:  # for one text, so that a large request does not hold up a small one
                    for start in range(0, len(tokens), self._chunk or len(tokens)):
                        vector = await self._thread.call(partial(self._compute, tokens, start))
                vectors.append(vector)
        except LlamaError as error:
            raise inference_failed(error) from None
        return vectors, sum(map(len, inputs))

    async def close(self) -> None:
        await self._thread.call(self._free_context)
        await self._thread.call(self._weights.close)

    def _tokenize(self, text: str, index: int) -> list[int]:
        if len(text) > self.context * MAX_CHARACTERS_A_TOKEN:
            raise too_long(f"{len(text)} characters in input {index}", self.context, "input")
        tokens = self._weights.tokenize(text, control=False, frame=True)
        if len(tokens) > self.context:
            raise too_long(f"{len(tokens)} in input {index}", self.context, "input")
        if not tokens:
            raise BrainError(400, f"Input {index} holds nothing that this model can read.", param="input")
        return tokens

    def _compute(self, tokens: list[int], start: int) -> list[float]:
        """One chunk, on the inference thread. Gives the vector of the text up to that chunk's end."""
        if self._allocated is None or self._allocated.size < len(tokens):
            self._free_context()
            size = -(-len(tokens) // _GROWTH) * _GROWTH
            batch = self._chunk or size
            self._allocated = Context(self._weights, Layout(batch, batch, pooling=self._pooling), 1, size)
        if not start:
            self._allocated.truncate(0, 0)
        chunk = tokens[start:][: self._chunk]
        self._allocated.compute([Run(0, start, chunk, len(chunk))], self._cores.for_prompts())
        vector = self._allocated.embedding(0)
        if not np.isfinite(vector).all():
            raise LlamaError("the model gives NaN; its file may be damaged")
        return list((vector / (np.linalg.norm(vector) or 1)).tolist())

    def _free_context(self) -> None:
        if self._allocated:
            self._allocated.close()
        self._allocated = None
