"""Notices that a bot with work to do is getting nowhere."""

import time
from collections import deque

from stacks.bots.player.senses import Senses

DEGRADED_SECONDS, RESTART_SECONDS = 150, 330
FRUITLESS_SECONDS = 1800
FAILED_CRAFTS = 6
_AREA = 6  # blocks a side
_AREAS_REMEMBERED = 40


class StuckWatch:
    """Progress is a change of inventory, or reaching an area where it has not lately been."""

    def __init__(self) -> None:
        self._since = self._observed = time.monotonic()
        self._worked_in_vain = 0.0
        self._failed_crafts: list[str] = []  # since the last that worked
        self._inventory: dict[str, int] = {}
        self._areas: deque[tuple[float, ...]] = deque(maxlen=_AREAS_REMEMBERED)

    def observe(self, senses: Senses, *, resting: bool) -> None:
        """A bot that is `resting` is meant to stand still."""
        now, area = time.monotonic(), tuple(coordinate // _AREA for coordinate in senses.position)
        if resting or area not in self._areas or senses.inventory != self._inventory:
            self._since = now
        if area not in self._areas:
            self._areas.append(area)
        self._worked_in_vain += 0 if resting else now - self._observed
        self._inventory, self._observed = senses.inventory, now

    def gained(self) -> None:
        """A step has brought what it was meant to."""
        self._worked_in_vain = 0

    def crafted(self, item: str, *, worked: bool) -> None:
        self._failed_crafts = [] if worked else [*self._failed_crafts[-FAILED_CRAFTS:], item]

    @property
    def cannot_craft(self) -> bool:
        """One item that always fails is a recipe that the server lacks. More mean that its window is out of step."""
        return len(self._failed_crafts) >= FAILED_CRAFTS and len(set(self._failed_crafts)) > 2

    @property
    def fruitless(self) -> bool:
        """It may be moving about, and so not stuck, but nothing comes of it."""
        return self._worked_in_vain > FRUITLESS_SECONDS

    @property
    def stuck(self) -> bool:
        return time.monotonic() - self._since > DEGRADED_SECONDS

    @property
    def hopeless(self) -> bool:
        return time.monotonic() - self._since > RESTART_SECONDS
