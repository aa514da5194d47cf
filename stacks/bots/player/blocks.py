"""A block with its state, and the item that places it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

# What a player decides by the way of placing. The rest, such as a fence's arms, follows from the neighbours.
_PLACED = re.compile(r"(facing|axis|face|hanging|rotation)=.*|(half|type)=(top|bottom|double)")
_ITEMS = {
    r"(\w*?)wall_(torch|sign|hanging_sign|banner|head|skull|fan)": r"\1\2",
    r"redstone_wire": "redstone",
    r"tripwire": "string",
}


@dataclass(frozen=True)
class Block:
    name: str  # may be a kind, such as `planks`
    state: tuple[tuple[str, str], ...] = ()

    @classmethod
    def seen(cls, name: str, properties: Mapping[str, object]) -> Self:
        pairs = ((key, str(value).lower()) for key, value in sorted(properties.items()))
        return cls(name, tuple((key, value) for key, value in pairs if _PLACED.fullmatch(f"{key}={value}")))

    @classmethod
    def parse(cls, text: str) -> Self:
        """From the game's notation, as in `minecraft:oak_stairs[facing=east,half=top]`."""
        name, _, properties = text.removeprefix("minecraft:").partition("[")
        return cls.seen(name, dict(re.findall(r"(\w+)=(\w+)", properties)))

    def __str__(self) -> str:
        return self.name + (f"[{','.join(map('='.join, self.state))}]" if self.state else "")

    @property
    def item(self) -> str:
        matches = ((re.fullmatch(pattern, self.name), item) for pattern, item in _ITEMS.items())
        return next((match.expand(item) for match, item in matches if match), self.name)

    @property
    def count(self) -> int:
        """How many of its item it takes."""
        return 2 if ("type", "double") in self.state else 1

    def lies_as(self, wanted: "Block") -> bool:
        """A property that this version's block lacks does not count."""
        return all(dict(self.state).get(key, value) == value for key, value in wanted.state)


AIR = Block("air")
