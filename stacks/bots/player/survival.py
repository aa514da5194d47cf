"""Reflexes, which come before any aim. This module only decides."""

import math
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from stacks.bots.player.aims import Pauses
from stacks.bots.player.inventory import armour_slot, best_armour
from stacks.bots.player.senses import Creature, Senses

HUNGRY = 14
HEALING_FOOD = 18  # the game heals only a player who is fed this well
WEAK, WOUNDED = 8, 14
FAMISHED = 6  # it can no longer sprint
DANGER_DISTANCE, WARY_DISTANCE = 6, 9
FLIGHT = 32  # far enough for a pursuer to lose sight of it
BOWSHOT = 16
BREATH_SECONDS = 6  # of the 15 that its air lasts
NEVER_FOUGHT = frozenset({"creeper", "warden", "ravager", "wither"})
_SHOOTERS = frozenset({"skeleton", "stray", "bogged", "parched", "pillager", "witch", "blaze"})


@dataclass(frozen=True)
class Reflex:
    name: str
    why: str
    action: str
    arguments: Mapping[str, Any]
    urgent: bool = True  # whether it cuts other work short

    @property
    def is_flight(self) -> bool:
        return bool(self.arguments.get("run"))

    def gives_way_to(self, other: "Reflex") -> bool:
        """Only to another kind, as a fight does to flight. A flight is never cut short for a fight."""
        return other.action != self.action and not (self.is_flight and other.action in ("attack", "skirmish"))


class Instincts:
    def __init__(self, foods: Mapping[str, float]) -> None:
        self._foods = foods
        self._last_breath = time.monotonic()
        self._failing = Pauses()
        self.reserved: Collection[str] = ()  # items that it must not put on or use up

    def reflex(self, senses: Senses) -> Reflex | None:
        if not senses.submerged:
            self._last_breath = time.monotonic()
        paused = self._failing.active()
        reflexes = (
            _trapped(senses),
            self._water(senses),
            *_danger(senses),
            self._hunger(senses),
            *self._chores(senses),
        )
        return next((reflex for reflex in reflexes if reflex and reflex.name not in paused), None)

    def failed(self, reflex: Reflex) -> None:
        """A reflex that cannot work, such as a fight through a wall, must not keep the bot from all else."""
        self._failing.pause(reflex.name, longest=10)

    def _water(self, senses: Senses) -> Reflex | None:
        if not senses.swimming or senses.burning:
            return None
        drowning = time.monotonic() - self._last_breath > BREATH_SECONDS
        arguments = {"heading": -senses.yaw - math.pi / 2, "distance": 4}
        return Reflex("swim ashore", "it is in water", "roam", arguments, urgent=drowning)

    def _hunger(self, senses: Senses) -> Reflex | None:
        """A wound heals only from HEALING_FOOD up, and quickly only on a full stomach."""
        healing = HEALING_FOOD if senses.health > WOUNDED else 20
        if senses.food > HUNGRY and (senses.health >= 20 or senses.food >= healing):
            return None
        food = max(self._foods.keys() & senses.inventory.keys(), key=self._foods.__getitem__, default=None)
        urgent = senses.health <= WOUNDED or senses.food <= FAMISHED
        return Reflex(f"eat {food}", "it is hungry", "eat", {"item": food}, urgent) if food else None

    def _chores(self, senses: Senses) -> list[Reflex]:
        usable = [item for item in senses.inventory if item not in self.reserved]
        chores = [
            Reflex(
                f"put on {piece}", "it has better armour", "wear", {"item": piece, "slot": armour_slot(piece)}, False
            )
            for piece in best_armour([*usable, *senses.worn])
            if piece not in senses.worn
        ]
        if senses.dark and "torch" in usable:
            chores.append(Reflex("place a torch", "it is dark here", "torch", {}, urgent=False))
        return chores


def _trapped(senses: Senses) -> Reflex | None:
    if senses.burning:
        return Reflex("get out of the fire", "it is burning", "escape", {})
    return Reflex("dig itself out", "it is suffocating", "unbury", {}) if senses.buried else None


def _danger(senses: Senses) -> list[Reflex]:
    """What to do about the worst threat, and what to do if that fails."""

    def threatens(mob: Creature) -> bool:
        room = WARY_DISTANCE if mob.name in NEVER_FOUGHT else DANGER_DISTANCE
        close = mob.distance <= room and abs(mob.position[1] - senses.position[1]) <= room / 2
        return mob.kind == "hostile" and mob.visible and (close or (mob.name in _SHOOTERS and mob.distance <= BOWSHOT))

    threats = [] if senses.sheltered else list(filter(threatens, senses.creatures))
    if not (mob := min(threats, key=lambda mob: mob.name not in NEVER_FOUGHT, default=None)):
        return []
    why = f"a {mob.name} is near"
    flee = Reflex(f"flee the {mob.name}", why, "roam", {"heading": _away(senses, mob), "distance": FLIGHT, "run": True})
    fight = Reflex(f"fight the {mob.name}", why, "attack", {"id": mob.id})
    if (
        mob.name == "creeper"
        and senses.armed
        and len(threats) == 1
        and senses.health > WOUNDED
        and senses.food > FAMISHED
    ):
        return [Reflex("strike the creeper and fall back", why, "skirmish", {"id": mob.id}), flee, fight]
    outmatched = mob.name in NEVER_FOUGHT or (not senses.armed and (mob.name in _SHOOTERS or len(threats) > 1))
    return [flee, fight] if senses.health <= WEAK or outmatched else [fight, flee]


def _away(senses: Senses, mob: Creature) -> float:
    return math.atan2(senses.position[2] - mob.position[2], senses.position[0] - mob.position[0])
