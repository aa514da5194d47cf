"""What the library of models needs from an engine."""

import statistics
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from brain.errors import BrainError
from brain.local.api import Attention, Performance
from brain.local.settings import LocalModel, LocalSettings
from brain.protocol.bodies import Json

Progress = Callable[[float], None]


class Unavailable(Exception):
    """A model cannot be served with the peers that there are now. Unlike Refused, it is tried again."""


class Share(NamedTuple):
    """What one peer holds of a split model."""

    peer: str
    address: str
    layers: int
    weights_bytes: int
    room: int  # what it lends beyond the weights


class Served:
    """A loaded model. The library calls only the methods that suit its kind."""

    context: int
    memory_bytes: int

    def chat(self, body: Json) -> AsyncGenerator[Json, None]:
        """Yield a stream's chunks, or else the one whole answer. Closing the generator cancels the request."""
        raise NotImplementedError

    async def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], int]:
        """The vectors, and the number of tokens read."""
        raise NotImplementedError

    async def attention(self, body: Json, answer: str) -> Attention:
        """What each token of `answer`, to the chat request `body`, attended to."""
        raise BrainError(400, "This engine does not give its attention. Set brain.engine to builtin.")

    async def close(self) -> None:
        raise NotImplementedError


class Backend(ABC):
    cpu_only: bool | None = None
    cpu_backend: str | None = None
    weights_in_memory = True  # false if they may go to a GPU, so that the memory limit says nothing about them

    def __init__(self, settings: LocalSettings) -> None:
        self.settings, self.speeds = settings, Speeds()

    @abstractmethod
    async def load(
        self, model: LocalModel, path: Path, room: int, progress: Progress, shares: Sequence[Share]
    ) -> Served:
        """`room` is the memory that is left here beside the weights, in bytes. Raises Refused or Unavailable."""

    @abstractmethod
    def stall(self) -> str | None:
        """Why inference seems stuck, if it does."""

    @abstractmethod
    async def close(self) -> None: ...


class Speeds:
    def __init__(self) -> None:
        self._totals = Performance()
        self._first_token_seconds: deque[float] = deque(maxlen=50)
        self._tokens_per_second: deque[float] = deque(maxlen=50)

    def record(self, *, prompt: int, cached: int, completion: int, waited: float, writing: float) -> None:
        """One answer: its token counts, the seconds up to its first token, and those from there to its last."""
        self._totals.prompt_tokens += prompt
        self._totals.cached_tokens += cached
        self._totals.completion_tokens += completion
        self._first_token_seconds.append(waited)
        if completion > 1 and writing > 0:
            self._tokens_per_second.append((completion - 1) / writing)

    def performance(self) -> Performance:
        figures = self._totals.model_copy()
        if figures.prompt_tokens:
            figures.cache_hit_rate = round(figures.cached_tokens / figures.prompt_tokens, 4)
            figures.first_token_seconds = round(statistics.median(self._first_token_seconds), 4)
        if self._tokens_per_second:
            figures.tokens_per_second = round(statistics.median(self._tokens_per_second), 2)
        return figures
