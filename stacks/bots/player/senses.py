"""What the body last reported about itself and the creatures near it."""

from dataclasses import dataclass, field
from typing import Any, Literal

Position = list[float]


@dataclass(frozen=True)
class Creature:
    id: int
    kind: Literal["player", "hostile", "animal"]
    name: str
    position: Position
    distance: float
    visible: bool = True
    young: bool = False
    penned: bool = False  # so it is somebody's
    wool: str | None = None  # its colour, if it has any to shear

    @property
    def sources(self) -> list[str]:
        """The names that it has as the source of an item."""
        if self.young or self.penned or self.kind == "player":
            return []
        return [self.name, f"{self.wool}_sheep"] if self.wool else [self.name]


@dataclass(frozen=True)
class Senses:
    position: Position
    yaw: float
    health: float
    food: float
    inventory: dict[str, int]
    free_slots: int
    swimming: bool
    submerged: bool
    creatures: list[Creature]  # nearest first
    worn: list[str] = field(default_factory=list)
    gear: dict[str, str] = field(default_factory=dict)  # its tools and armour, by slot
    slain: dict[str, str] = field(default_factory=dict)  # the names of its last kills, by their ids
    in_hand: str | None = None
    level: int = 0  # of experience
    dimension: str = "overworld"
    time: int | None = None  # ticks since dawn, or None where the sun does not move
    peaceful: bool = False
    mobs_spawn: bool = False
    burning: bool = False
    buried: bool = False
    sheltered: bool = False
    covered: bool = False  # it has ground or a roof over its head
    dark: bool = False

    @classmethod
    def parse(cls, message: dict[str, Any]) -> "Senses":
        return cls(**{**message, "creatures": [Creature(**creature) for creature in message["creatures"]]})

    def count(self, item: str) -> int:
        return self.inventory.get(item, 0)

    @property
    def armed(self) -> bool:
        return any(item.endswith(("_sword", "_axe")) for item in self.inventory)

    def nearest(self, kind: str, name: str | None = None) -> Creature | None:
        of_kind = (creature for creature in self.creatures if creature.kind == kind)
        return next((creature for creature in of_kind if name is None or creature.name.lower() == name.lower()), None)

    def giving(self, source: str) -> list[Creature]:
        return [creature for creature in self.creatures if source in creature.sources]

    def describe(self) -> str:
        x, y, z = self.position
        threat = self.nearest("hostile")
        danger = f", a {threat.name} {threat.distance:.0f} blocks away" if threat else ""
        return f"at {x:.0f} {y:.0f} {z:.0f}, health {self.health:.0f}, food {self.food:.0f}{danger}"

    def describe_inventory(self) -> str:
        return ", ".join(f"{count} {item}" for item, count in sorted(self.inventory.items())) or "nothing"
