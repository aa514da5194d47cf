"""What readers see of a component."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class State(StrEnum):
    STOPPED = "stopped"
    WAITING = "waiting"
    INSTALLING = "installing"
    STARTING = "starting"
    RUNNING = "running"
    DEGRADED = "degraded"
    STOPPING = "stopping"
    BACKOFF = "backoff"
    BLOCKED = "blocked"

    @property
    def is_up(self) -> bool:
        """Whether what needs this component may run."""
        return self in (State.RUNNING, State.DEGRADED)


@dataclass(frozen=True)
class Failure:
    cause: str
    last_lines: tuple[str, ...]
    time: float  # seconds since the epoch


@dataclass(frozen=True)
class Status:
    name: str
    stack: str
    state: State
    detail: str
    wanted: bool
    pid: int | None
    restarts: int
    failures_in_a_row: int  # 0 once it runs steadily
    retry_in_seconds: float | None
    uptime_seconds: float | None
    needs: tuple[str, ...]
    last_failure: Failure | None
    published: Mapping[str, Any]

    def as_json(self) -> dict[str, Any]:
        own = {key: value for key, value in vars(self).items() if key != "published"}
        return {**self.published, **own, "last_failure": self.last_failure and vars(self.last_failure)}
