"""What the local worker offered while it held answers to GBNF grammars."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from brain.local.llama import LlamaError, Weights, _errors, _reason, lib
from brain.local.prompts import Prompter

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


@property  # type: ignore[misc]
def xml_calls(prompter: Prompter) -> bool:
    return "<function=" in prompter.family.call


class Grammar:
    """Follows one answer through a GBNF grammar."""

    def __init__(self, weights: Weights, rules: str) -> None:
        _errors.clear()
        self._handle = lib.llama_sampler_init_grammar(weights.vocab, rules.encode(errors="replace"), b"root")
        if not self._handle:
            raise LlamaError(_reason())

    def __del__(self) -> None:
        if self._handle:
            lib.llama_sampler_free(self._handle)

    def allowed(self, tokens: NDArray[np.integer[Any]]) -> NDArray[np.bool_]:
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"] = tokens
        data = candidates.ctypes.data_as(lib.llama_token_data_p)
        lib.llama_sampler_apply(self._handle, ctypes.byref(lib.llama_token_data_array(data, len(tokens), -1, False)))
        return np.asarray(np.isfinite(candidates["logit"]))

    def accept(self, token: int) -> None:
        """Only for an allowed token: llama.cpp aborts the process on any other."""
        lib.llama_sampler_accept(self._handle, token)

    def forced(self) -> list[int]:
        return []

    def is_complete(self) -> bool:
        return False
