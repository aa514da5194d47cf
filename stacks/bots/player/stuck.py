"""Notices that a bot with work to do is getting nowhere."""

import time
from collections import deque

from stacks.bots.player.senses import Senses

DEGRADED_SECONDS, RESTART_SECONDS = 150, 330
_AREA = 6  # blocks a side
_AREAS_REMEMBERED = 40


class StuckWatch:
    """Progress is a change of inventory, or reaching an area where it has not lately been."""

    def __init__(self) -> None:
        self._since = time.monotonic()
        self._inventory: dict[str, int] = {}
        self._areas: deque[tuple[float, ...]] = deque(maxlen=_AREAS_REMEMBERED)

    def excuse(self) -> None:
        """It is meant to be standing still."""
        self._since = time.monotonic()

    def observe(self, senses: Senses) -> None:
        area = tuple(coordinate // _AREA for coordinate in senses.position)
        if area not in self._areas:
            self._areas.append(area)
            self.excuse()
        if senses.inventory != self._inventory:
            self._inventory = senses.inventory
            self.excuse()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._since

    @property
    def stuck(self) -> bool:
        return self.seconds > DEGRADED_SECONDS

    @property
    def hopeless(self) -> bool:
        return self.seconds > RESTART_SECONDS
