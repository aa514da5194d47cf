"""The system prompts that keep coming back, as tokens.

A saved state takes hundreds of megabytes, and its tokens a few kilobytes. So only this list is kept through a wiped
disk, and the worker computes the states again before they are asked for.
"""

import logging
import threading
from pathlib import Path

from common.files import NewerFormat, load_json, save_json

MAX_PROMPTS = 16
MAX_TOKENS = 32_768  # of all together, which bounds the work after a wipe

_FORMAT = 1
_log = logging.getLogger(__name__)


class KnownPrompts:
    """Its methods block, and are safe on any thread."""

    def __init__(self, file: Path, model: str, vocab_size: int) -> None:
        """`model` names the model's file. The tokens of another model are ignored."""
        self._file, self._model, self._vocab_size = file, model, vocab_size
        self._lock = threading.Lock()

    def read(self) -> list[list[int]]:
        """Newest first. The file is read each time, because the panel may bring it back at any moment."""
        try:
            return self._read()
        except (OSError, NewerFormat):
            return []

    def add(self, tokens: list[int]) -> None:
        try:
            with self._lock:
                if tokens not in (known := self._read()) and len(tokens) <= MAX_TOKENS:
                    prompts = [tokens, *known][:MAX_PROMPTS]
                    while sum(map(len, prompts)) > MAX_TOKENS:
                        prompts.pop()
                    save_json(self._file, _FORMAT, {"model": self._model, "prompts": prompts})
        except (OSError, NewerFormat) as error:
            _log.warning("Cannot note a system prompt: %s", error)

    def _read(self) -> list[list[int]]:
        content = load_json(self._file, _FORMAT)
        prompts = content.get("prompts") if content.get("model") == self._model else None
        return [tokens for tokens in prompts if self._is_valid(tokens)] if isinstance(prompts, list) else []

    def _is_valid(self, tokens: object) -> bool:
        return isinstance(tokens, list) and all(type(each) is int and 0 <= each < self._vocab_size for each in tokens)
