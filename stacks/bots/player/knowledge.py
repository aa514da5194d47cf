"""Every way to get an item, from the game data of the server's version.

That data has no smelting recipes and no usable drop chances, so the tables here add them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

SMELT_SECONDS = 10
TIERS = ("wooden", "stone", "iron", "diamond", "netherite")

# Where two inputs give one item, the second is its name or its source in older versions.
_SMELTING = {
    "iron_ingot": ("raw_iron", "iron_ore"),
    "gold_ingot": ("raw_gold", "gold_ore"),
    "copper_ingot": ("raw_copper",),
    "glass": ("sand", "red_sand"),
    "stone": ("cobblestone",),
    "smooth_stone": ("stone",),
    "deepslate": ("cobbled_deepslate",),
    "cracked_stone_bricks": ("stone_bricks",),
    "smooth_sandstone": ("sandstone",),
    "brick": ("clay_ball",),
    "terracotta": ("clay",),
    "cooked_beef": ("beef",),
    "cooked_porkchop": ("porkchop",),
    "cooked_mutton": ("mutton",),
    "cooked_chicken": ("chicken",),
    "cooked_rabbit": ("rabbit",),
    "baked_potato": ("potato",),
}
# A pattern for the block -> what it drops and how often. These replace the data's drop.
_CHANCE_DROPS: dict[str, dict[str, float]] = {
    r"(dark_)?oak_leaves": {"apple": 0.005},
    r"(\w+)_leaves": {r"\1_sapling": 0.05},
    r"leaves2?|tall_grass|large_fern|vine|dead_bush|sweet_berry_bush": {},
    r"(short_|tall)?grass|fern": {"wheat_seeds": 0.125},
    r"gravel": {"gravel": 0.9, "flint": 0.1},
    r"melon": {"melon_slice": 5},
}
_HARMFUL_FOOD = re.compile(r"rotten_flesh|spider_eye|poisonous_potato|pufferfish|chicken|chorus_fruit|suspicious_stew")
_LOG = re.compile(r"(?!stripped_)(\w+_)?log2?")
_PLANKS = re.compile(r"(?!crimson|warped)(\w+_)?planks")
# Words that stand for any of several items, such as `door` for oak_door.
_KINDS = (
    "log planks sapling door fence fence_gate boat sign bed wool pickaxe axe shovel hoe sword "
    "helmet chestplate leggings boots"
)
_NOT_OF_A_KIND = re.compile(r"stripped_|iron_door|nether_brick|.*_(chest_boat|hanging_sign)")
_OTHER_WORLDS = re.compile(r"nether|soul_|basalt|blackstone|end_stone")


@dataclass(frozen=True)
class Way:
    """Done once, it turns `inputs` into `yields` of `item`."""

    kind: Literal["mine", "hunt", "craft", "smelt", "place"]
    item: str
    yields: float = 1
    seconds: float = 1
    source: str = ""  # the block or the animal
    inputs: Mapping[str, int] = field(default_factory=dict)
    tools: tuple[str, ...] = ()  # any one of them
    station: str | None = None

    @property
    def key(self) -> str:
        return f"{self.kind} {self.item} from {self.source or ' '.join(self.inputs)}"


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
        ways = {way.key: way for way in (*_mining(data), *_hunting(data), *_crafting(data), *self._smelting())}
        self.ways: dict[str, list[Way]] = defaultdict(list)
        for way in ways.values():
            if way.item in self.items and self.items.issuperset(way.inputs):
                self.ways[way.item].append(way)
        self.ways = dict(self.ways)
        self.natural = frozenset(block["name"] for block in data["blocks"])
        self.solid = frozenset(data["solid"])
        usable = sorted(item for item in self.items if not _NOT_OF_A_KIND.match(item))
        self._kinds = {kind: [item for item in usable if f"_{item}".endswith(f"_{kind}")] for kind in _KINDS.split()}
        self._kinds["food"] = sorted(self.foods.keys() & self.items)

    def kinds_of(self, item: str) -> list[str]:
        """The items that a word such as `log` stands for, or else the item itself."""
        return self._kinds.get(item) or [item]

    def find_kind(self, words: str) -> str | None:
        name = words.replace(" ", "_")
        return next((kind for kind in (name, name.removesuffix("s"), f"{name}s") if self._kinds.get(kind)), None)

    def drop_of(self, block: str) -> str | None:
        """What mining a block always gives, where that is another item."""
        ways = (way for ways in self.ways.values() for way in ways if way.source == block and way.yields >= 1)
        return next((way.item for way in ways if way.kind == "mine" and way.item != block), None)

    def why_unobtainable(self, item: str, held: Collection[str]) -> str | None:
        """A sentence, if no chain of ways leads to the item from what is held and what the Overworld has."""
        known = set(held)
        ways = [way for ways in self.ways.values() for way in ways if not _OTHER_WORLDS.match(way.source)]
        while new := {way.item for way in ways if way.item not in known and known.issuperset(way.inputs)}:
            known |= new
        if not known.isdisjoint(self.kinds_of(item)):
            return None
        chain = [self.kinds_of(item)[0]]
        while lacking := [name for way in self.ways.get(chain[-1], ()) for name in way.inputs if name not in known]:
            if not (fresh := [name for name in lacking if name not in chain and not name.endswith("_block")]):
                break
            chain.append(fresh[0])
        root = chain[-1]
        elsewhere = any(way.source for way in self.ways.get(root, ()))
        why = (
            "is found only in the Nether or the End" if elsewhere else "is nothing that the bot can mine, hunt or make"
        )
        return f"{item} {why}." if root == chain[0] else f"{item} needs {root}, which {why}."

    def _smelting(self) -> Iterator[Way]:
        for item, sources in {**_SMELTING, "charcoal": sorted(self.logs)}.items():
            for source in sources:
                yield Way("smelt", item, seconds=SMELT_SECONDS, inputs={source: 1}, station="furnace")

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


def _mining(data: Mapping[str, Any]) -> Iterator[Way]:
    for block in data["blocks"]:
        tools = tuple(block["tools"])
        seconds = 0.7 + block["hardness"] * (0.5 if tools else 1.5)
        for item, yields in _drops(block).items():
            yield Way("mine", item, yields, seconds, source=block["name"], tools=tools)


def _drops(block: Mapping[str, Any]) -> dict[str, float]:
    # Before 1.13 `grass` is the ground, which unlike the plant takes time to dig.
    name = "grass_block" if block["name"] == "grass" and block["hardness"] else block["name"]
    matches = [(match, drops) for pattern, drops in _CHANCE_DROPS.items() if (match := re.fullmatch(pattern, name))]
    if matches:
        return {match.expand(item): chance for match, drops in matches for item, chance in drops.items()}
    return {block["item"]: block["count"]} if block.get("item") else {}


def _hunting(data: Mapping[str, Any]) -> Iterator[Way]:
    for animal, drops in data["animals"].items():
        for item in drops:
            yield Way("hunt", item, seconds=10, source=animal)


def _crafting(data: Mapping[str, Any]) -> Iterator[Way]:
    for recipe in data["recipes"]:
        station = "crafting_table" if recipe["table"] else None
        yield Way("craft", recipe["item"], recipe["count"], 0.5, inputs=recipe["inputs"], station=station)
