"""Released calls whose parameters have other names now."""

from typing import Any

from brain.protocol.answers import ChunkNormalizer, normalize_completion
from brain.routing.upstream import RouteClient


class ChunkTidier(ChunkNormalizer):
    def __init__(self, model: str, mender: Any) -> None:
        super().__init__(model, mender)

    tidy = ChunkNormalizer.normalize


class Exchange(RouteClient):
    def __init__(self, session: Any, route: Any, headers: Any, patience: float, worker_wait: float = 0) -> None:
        super().__init__(session, route, headers, patience, worker_wait)
        self.patience = patience


def tidy_completion(answer: Any, model: str, mender: Any) -> Any:
    return normalize_completion(answer, model, mender)


def trying(self: Any, patience: float) -> None:
    self.begin_trial(patience)


def slot(self: Any, caller: str, size: int, patience: float) -> Any:
    return self.turn(caller, size, patience)
