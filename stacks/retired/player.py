"""Old calls into `stacks.bots.player`."""

import math
from collections.abc import Callable
from typing import Any

from stacks.bots.player import skills
from stacks.bots.player.agenda import Agenda
from stacks.bots.player.executor import Executor
from stacks.bots.player.journal import Journal
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.senses import Senses
from stacks.bots.player.steps import Steps

TRAIL_KEPT = 120
LONGEST_STRIDE = 12


class Pursuit(Executor):
    advance = skills.advance

    def __init__(
        self, knowledge: Knowledge, skills: Steps, agenda: Agenda, journal: Journal, senses: Callable[[], Senses]
    ) -> None:
        super().__init__(knowledge, skills, journal)


brief = property(lambda owner: owner.live_settings)


def moved_to(self: Any, x: float, z: float) -> None:
    trail = getattr(self, "trail", [])
    stride = math.dist(trail[-1], (x, z)) if trail else math.inf
    if stride >= 1:
        self.trail = [(x, z)] if stride > LONGEST_STRIDE else [*trail, (x, z)][-TRAIL_KEPT:]
