"""One thing that the bot is trying to do, and the pauses after which it tries again."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from stacks.bots.player.senses import Position

Tool = str  # the name of a skill
Source = Literal["order", "survival", "operator", "brain", "curriculum"]

PRIORITY: tuple[Source, ...] = ("order", "survival", "operator", "brain", "curriculum")
STARVING = 8
FIRST_PAUSE, LONGEST_PAUSE = 30, 3600


@dataclass
class Aim:
    tool: Tool
    source: Source
    reason: str = ""
    item: str = ""
    count: int = 1  # to hold at the end
    player: str = ""
    place: Position | None = None
    started: float = field(default_factory=time.monotonic)
    not_before: float = 0  # until then it waits for something, and other aims may have the bot
    failures: int = 0
    searches: int = 0
    label: str = ""  # the skill call, in words
    progress: str = ""
    notes: dict[str, Any] = field(default_factory=dict)  # the skill's own, kept through a restart

    @property
    def call(self) -> str:
        return self.label or str(self)

    @property
    def key(self) -> str:
        """What is left alone for a while if it fails."""
        return self.item if self.tool == "obtain" else self.call

    def __str__(self) -> str:
        if self.tool == "obtain":
            return self.item if self.count == 1 else f"{self.count} {self.item}"
        return self.label or f"{self.tool} {self.player}".strip()


class Pauses:
    """Things to leave alone for a time that doubles at each further pause."""

    def __init__(self) -> None:
        self._pauses: dict[str, tuple[float, float]] = {}

    def pause(self, key: str, longest: float = LONGEST_PAUSE, first: float = FIRST_PAUSE) -> None:
        seconds = min(2 * self._pauses[key][1] if key in self._pauses else first, longest)
        self._pauses[key] = (time.monotonic() + seconds, seconds)

    def forgive(self, key: str) -> None:
        self._pauses.pop(key, None)

    def active(self) -> set[str]:
        return {key for key, (until, _) in self._pauses.items() if until > time.monotonic()}
