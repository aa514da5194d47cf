"""Reads the model's attention weights for one answer, by computing it again in a context of its own.

llama.cpp has these weights only without flash attention, and watching its tensors slows it down. So the contexts that
serve requests are never watched.
"""

import asyncio
import ctypes
from collections import defaultdict
from collections.abc import Generator
from contextlib import closing
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from brain.errors import BrainError
from brain.local.api import ATTENTION_SECONDS, Attention
from brain.local.cores import Cores
from brain.local.inference import InferenceThread
from brain.local.llama import Context, Layout, LlamaError, Run, Weights, ggml, lib
from brain.protocol.turn import whole_characters

MAX_PROMPT_TOKENS = 896
MAX_ANSWER_TOKENS = 128  # the rest of a longer answer is left out

_CHUNK = 32  # a request that arrives meanwhile waits for no more than this many tokens
_TENSOR = b"kq_soft_max-"  # followed by the layer's number

_Rows = defaultdict[int, list[NDArray[np.float16]]]  # by layer, an array for each chunk

_name_of = ggml("ggml_get_name", ctypes.c_char_p, ctypes.c_void_p)
_rows_of = ggml("ggml_nrows", ctypes.c_int64, ctypes.c_void_p)
_size_of = ggml("ggml_nelements", ctypes.c_int64, ctypes.c_void_p)
_copy = ggml("ggml_backend_tensor_get", None, *[ctypes.c_void_p] * 2, *[ctypes.c_size_t] * 2)


async def read(weights: Weights, thread: InferenceThread, cores: Cores, prompt: list[int], answer: str) -> Attention:
    if len(prompt) > MAX_PROMPT_TOKENS:
        limit = f"Attention is shown for a prompt of up to {MAX_PROMPT_TOKENS} tokens"
        raise BrainError(400, f"{limit}, and this one has {len(prompt)}. Shorten it.")
    if not (written := weights.tokenize(answer[: 64 * MAX_ANSWER_TOKENS], control=True)[:MAX_ANSWER_TOKENS]):
        raise BrainError(400, "The answer is empty, so it has no attention to show.")
    rows: _Rows = defaultdict(list)
    # A token is chosen at the position before it, so those are the rows that count.
    replay = _replay(weights, cores, [*prompt, *written[:-1]], len(prompt) - 1, rows)
    try:
        await asyncio.wait_for(thread.repeat_while_idle(lambda: next(replay)), ATTENTION_SECONDS)
    except TimeoutError:
        raise BrainError(503, "The brain was too busy, and requests come first. Try again when it is idle.") from None
    except LlamaError as error:
        raise BrainError(500, f"Cannot read the attention: {error}.") from None
    finally:
        thread.post(replay.close)
    if not (layers := sorted(rows)):
        raise BrainError(400, "This model has no layer of attention.")
    texts = whole_characters(map(weights.piece, (*prompt, *written)))
    matrix = np.stack([np.concatenate(rows[layer]) for layer in layers])
    return Attention(prompt=texts[: len(prompt)], answer=texts[len(prompt) :], layers=layers, weights=matrix.tobytes())


def _replay(weights: Weights, cores: Cores, tokens: list[int], first: int, rows: _Rows) -> Generator[bool, None, None]:
    """Computes a chunk at each step, on the inference thread, and adds the rows from position `first` on."""

    def observe(tensor: int, asking: bool, _: object) -> bool:
        """llama.cpp first asks whether a tensor is wanted, and calls again once that one has been computed."""
        if asking:
            return start >= first and _name_of(tensor).removeprefix(_TENSOR).isdigit()
        values = np.empty(_size_of(tensor), np.float32)
        _copy(tensor, values.ctypes.data, 0, values.nbytes)
        by_head = values.reshape(-1, end - start, values.size // _rows_of(tensor))[..., :end]
        padded = np.pad(by_head.mean(axis=0), ((0, 0), (0, len(tokens) - end)))
        rows[int(_name_of(tensor).removeprefix(_TENSOR))].append(padded.astype(np.float16))
        return True

    observer = lib.ggml_backend_sched_eval_callback(observe)
    with closing(Context(weights, Layout(_CHUNK, _CHUNK), 1, len(tokens), 1, observer)) as context:
        for start, end in pairwise([*range(0, first, _CHUNK), *range(first, len(tokens), _CHUNK), len(tokens)]):
            context.compute([Run(0, start, tokens[start:end], 1)], cores.for_prompts())
            yield end == len(tokens)
