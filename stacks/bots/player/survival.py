"""Reflexes, which come before any aim. This module only decides."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stacks.bots.player.aims import Pauses
from stacks.bots.player.senses import Creature, Senses

HUNGRY = 14
HEALING_FOOD = 18  # the game heals only a player who is fed this well
WEAK = 8
DANGER_DISTANCE = 6
BREATH_SECONDS = 3
_NEVER_FOUGHT = frozenset({"creeper", "warden", "ravager", "wither"})


@dataclass(frozen=True)
class Reflex:
    name: str
    why: str
    action: str
    arguments: Mapping[str, Any]
    urgent: bool = True  # whether it cuts other work short


class Instincts:
    def __init__(self, foods: Mapping[str, float]) -> None:
        self._foods = foods
        self._last_breath = time.monotonic()
        self._failing = Pauses()

    def reflex(self, senses: Senses) -> Reflex | None:
        if not senses.submerged:
            self._last_breath = time.monotonic()
        paused = self._failing.active()
        reflexes = (self._water(senses), *self._danger(senses), self._hunger(senses))
        return next((reflex for reflex in reflexes if reflex and reflex.name not in paused), None)

    def failed(self, reflex: Reflex) -> None:
        """A reflex that cannot work, such as a fight through a wall, must not keep the bot from all else."""
        self._failing.pause(reflex.name, longest=10)

    def _water(self, senses: Senses) -> Reflex | None:
        if not senses.swimming:
            return None
        drowning = time.monotonic() - self._last_breath > BREATH_SECONDS
        arguments = {"heading": -senses.yaw - math.pi / 2, "distance": 4}
        return Reflex("swim ashore", "it is in water", "roam", arguments, urgent=drowning)

    def _danger(self, senses: Senses) -> list[Reflex]:
        mob = senses.nearest("hostile")
        if mob is None or mob.distance > DANGER_DISTANCE or abs(mob.position[1] - senses.position[1]) > 3:
            return []
        why = f"a {mob.name} is near"
        flee = Reflex(f"flee the {mob.name}", why, "roam", {"heading": _away(senses, mob), "distance": 16, "run": True})
        fight = Reflex(f"fight the {mob.name}", why, "attack", {"id": mob.id})
        return [flee, fight] if senses.health <= WEAK or mob.name in _NEVER_FOUGHT else [fight, flee]

    def _hunger(self, senses: Senses) -> Reflex | None:
        if senses.food > HUNGRY and (senses.health >= 20 or senses.food >= HEALING_FOOD):
            return None
        food = max(self._foods.keys() & senses.inventory.keys(), key=self._foods.__getitem__, default=None)
        return Reflex(f"eat {food}", "it is hungry", "eat", {"item": food}, urgent=False) if food else None


def _away(senses: Senses, mob: Creature) -> float:
    return math.atan2(senses.position[2] - mob.position[2], senses.position[0] - mob.position[0])
