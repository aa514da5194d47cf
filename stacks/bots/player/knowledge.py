"""What the mind knows of the server's version: its items, the words for them, and the ways to get them."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from stacks.bots.player.inabilities import missing_ability
from stacks.bots.player.ways import TIERS, Way, all_ways

_HARMFUL_FOOD = re.compile(r"rotten_flesh|spider_eye|poisonous_potato|pufferfish|chicken|chorus_fruit|suspicious_stew")
_LOG = re.compile(r"(?!stripped_)(\w+_)?log2?")
_PLANKS = re.compile(r"(?!crimson|warped)(\w+_)?planks")
# Words that stand for any of several items, such as `door` for oak_door.
_KINDS = (
    "log planks sapling door fence fence_gate boat sign bed wool pickaxe axe shovel hoe sword "
    "helmet chestplate leggings boots"
)
_NOT_OF_A_KIND = re.compile(r"stripped_|iron_door|nether_brick|.*_(chest_boat|hanging_sign)")


class Knowledge:
    def __init__(self, data: Mapping[str, Any]) -> None:
        self.stack_sizes: dict[str, int] = data["stack_sizes"]
        self.items = frozenset(self.stack_sizes) - {"air"}
        self.logs = frozenset(filter(_LOG.fullmatch, self.items))
        self.planks = frozenset(filter(_PLANKS.fullmatch, self.items))
        self.foods: dict[str, float] = {
            name: points for name, points in data["foods"].items() if not _HARMFUL_FOOD.fullmatch(name)
        }
        # How many items one of each smelts.
        self.fuels = dict.fromkeys(sorted(self.planks), 1.5) | dict.fromkeys(self.items & {"coal", "charcoal"}, 8.0)
        by_item: dict[str, list[Way]] = defaultdict(list)
        for way in all_ways(data, self.items):
            by_item[way.item].append(way)
        self.ways = dict(by_item)
        self.creatures: dict[str, dict[str, float]] = data["creatures"]  # with what each drops
        self.blocks = frozenset(data["all_blocks"])
        self.natural = frozenset(block["name"] for block in data["blocks"])
        self.solid = frozenset(data["solid"])
        usable = sorted(item for item in self.items if not _NOT_OF_A_KIND.match(item))
        self._kinds = {kind: [item for item in usable if f"_{item}".endswith(f"_{kind}")] for kind in _KINDS.split()}
        self._kinds["food"] = sorted(self.foods.keys() & self.items)

    def kinds_of(self, item: str) -> list[str]:
        """The items that a word such as `log` stands for, or else the item itself."""
        return self._kinds.get(item) or [item]

    def count(self, item: str, inventory: Mapping[str, int]) -> int:
        return sum(inventory.get(kind, 0) for kind in self.kinds_of(item))

    def find_kind(self, words: str) -> str | None:
        name = words.replace(" ", "_")
        return next((kind for kind in (name, name.removesuffix("s"), f"{name}s") if self._kinds.get(kind)), None)

    def made_by(self, item: str) -> set[str]:
        """The kinds of way that give an item, or any item of a kind."""
        return {way.kind for kind in self.kinds_of(item) for way in self.ways.get(kind, ())}

    def smelted(self, item: str) -> str | None:
        """What a furnace makes of it."""
        ways = (way for ways in self.ways.values() for way in ways if way.kind == "smelt")
        return next((way.item for way in ways if not way.inputs.keys().isdisjoint(self.kinds_of(item))), None)

    def drop_of(self, block: str) -> str | None:
        """What mining a block always gives, where that is another item."""
        ways = (way for ways in self.ways.values() for way in ways if way.source == block and way.yields >= 1)
        return next((way.item for way in ways if way.kind == "mine" and way.item != block), None)

    def obtainable(self, held: Collection[str]) -> set[str]:
        """All that some chain of ways leads to, from what is held."""
        known = set(held)
        ways = [way for ways in self.ways.values() for way in ways]
        while new := {way.item for way in ways if way.item not in known and known.issuperset(way.inputs)}:
            known |= new
        return known

    def why_unobtainable(self, item: str, held: Collection[str]) -> str | None:
        """A sentence that names the ability which the bot lacks."""
        known = self.obtainable(held)
        if not known.isdisjoint(self.kinds_of(item)):
            return None
        wanted = self.kinds_of(item)[0]
        root, why = self.obstacle(wanted, known) or (wanted, "this version's game data has no way to it")
        needs = "" if root == wanted else f" That takes {root.replace('_', ' ')}."
        return f"The bot cannot get {item.replace('_', ' ')}, since {why}.{needs}"

    def obstacle(self, item: str, known: Collection[str]) -> tuple[str, str] | None:
        """The nearest ingredient that a missing ability keeps from it, and the reason."""
        lacking = [item]
        for name in lacking:
            if why := missing_ability(name, self.creatures):
                return name, why
            inputs = (needed for way in self.ways.get(name, ()) for needed in way.inputs)
            lacking += dict.fromkeys(needed for needed in inputs if needed not in known and needed not in lacking)
        return None

    def find_item(self, words: str) -> str | None:
        """The item meant by words such as `Iron Pickaxe`, `torches` or `minecraft:stick`."""
        name = "_".join(words.lower().removeprefix("minecraft:").split())
        spellings = (name, name.removesuffix("s"), name.removesuffix("es"), f"{name}s")
        return next((spelling for spelling in spellings if spelling in self.items), None)

    def items_named_in(self, text: str) -> list[str]:
        """Of overlapping names, as in `iron pickaxe`, the longest counts."""
        words, named = re.findall(r"[a-z]+", text.lower()), []
        while words:
            found = [(size, item) for size in (3, 2, 1) if (item := self.find_item(" ".join(words[:size])))]
            named += [item for _, item in found[:1]]
            del words[: found[0][0] if found else 1]
        return named


def tool_tier(items: Mapping[str, object]) -> str | None:
    """The tier of the best pickaxe among `items`."""
    return next((tier for tier in reversed(TIERS) if f"{tier}_pickaxe" in items), None)
