"""Every way in which the body can get an item, from the game data of the server's version.

That data has no smelting recipes, no usable drop chances and no uses of tools, so the tables here add them.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

SMELT_SECONDS = 10
ANIMALS = ("cow", "pig", "sheep", "chicken", "rabbit")
MONSTERS = ("zombie", "skeleton", "spider")
TIERS = ("wooden", "stone", "iron", "diamond", "netherite")
_COATS = ("white", "light_gray", "gray", "black", "brown")  # that sheep are born with
_SHEARED = re.compile(
    r"\w+_leaves|(short_)?grass|fern|dead_bush|bush|\w+_dry_grass|vine|glow_lichen|hanging_roots|pale_hanging_moss|"
    r"nether_sprouts|cobweb"
)

# A pattern for what goes into the furnace -> what comes out.
_SMELTING = {
    r"raw_(iron|gold|copper)": r"\1_ingot",
    r"(iron|gold)_ore": r"\1_ingot",
    r"(?!stripped_)(\w+_)?log2?": "charcoal",
    r"(red_)?sand": "glass",
    r"cobblestone": "stone",
    r"cobbled_deepslate": "deepslate",
    r"(stone|sandstone|red_sandstone|basalt)": r"smooth_\1",
    r"quartz_block": "smooth_quartz",
    r"(\w+_bricks|deepslate_tiles)": r"cracked_\1",
    r"clay_ball": "brick",
    r"clay": "terracotta",
    r"(\w+)_terracotta": r"\1_glazed_terracotta",
    r"netherrack": "nether_brick",
    r"cactus": "green_dye",
    r"(cactus)": r"\1_green",  # its name in 1.13
    r"(beef|porkchop|mutton|chicken|rabbit|cod|salmon)": r"cooked_\1",
    r"potato": "baked_potato",
}
# A pattern for the block -> what it drops and how often. These replace the data's drop.
_CHANCE_DROPS: dict[str, dict[str, float]] = {
    r"(dark_)?oak_leaves": {"apple": 0.005},
    r"((?:flowering_)?azalea)_leaves": {r"\1": 0.05},
    r"(\w+)_leaves": {r"\1_sapling": 0.05},
    r"(short_|tall)?grass|fern": {"wheat_seeds": 0.125},
    r"gravel": {"gravel": 0.9, "flint": 0.1},
    r"melon": {"melon_slice": 5},
    r"glowstone": {"glowstone_dust": 2},
    r"snow": {"snowball": 1},
    r"amethyst_cluster": {"amethyst_shard": 2},
    r"(weeping|twisting)_vines(_plant)?": {r"\1_vines": 0.33},
    r"(brown|red)_mushroom_block": {r"\1_mushroom": 0.3},
    r"cocoa": {"cocoa_beans": 1},
    r"(cob)?web": {"string": 1},
    # These give nothing to a hand, give it only when ripe, or drop where the body cannot follow.
    r"leaves2?|tall_grass|large_fern|double_plant|\w+_dry_grass|dead_?bush|bush|sweet_berry_bush|(cave_)?vines?(_plant)?|"
    r"glow_lichen|hanging_roots|pale_hanging_moss|nether_sprouts|small_dripleaf|mushroom_stem|\w+_amethyst_bud|"
    r"sculk(_vein)?|(packed_)?ice|lily_pad|waterlily|gilded_blackstone|end_stone": {},
}
_ELSEWHERE = re.compile(
    r"nether|soul_|basalt|blackstone|magma|glowstone|crimson|warped|shroomlight|weeping|twisting|quartz_ore"
)


@dataclass(frozen=True)
class Way:
    """Done once, it turns `inputs` into `yields` of `item`."""

    kind: Literal["mine", "hunt", "shear", "milk", "fill", "carve", "harden", "craft", "smelt", "place"]
    item: str
    yields: float = 1
    seconds: float = 1
    source: str = ""  # the block or the creature
    inputs: Mapping[str, int] = field(default_factory=dict)
    tools: tuple[str, ...] = ()  # any one of them
    station: str | None = None
    vessels: tuple[tuple[str, ...], ...] = ()  # one of each group is needed too, and is not used up

    @property
    def key(self) -> str:
        return f"{self.kind} {self.item} from {self.source or ' '.join(self.inputs)}"


def is_underground(source: str) -> bool:
    """Whether a bot that digs for it will find it with no need to come up."""
    return not is_in_the_nether(source) and source.endswith(("_ore", "deepslate", "lava"))


def is_in_the_nether(source: str) -> bool:
    return bool(_ELSEWHERE.match(source))


def all_ways(data: Mapping[str, Any], items: Collection[str]) -> list[Way]:
    ways = (*_mining(data), *_hunting(data), *_working(items), *_crafting(data), *_smelting(items))
    return list({way.key: way for way in ways if _exists(way, items)}.values())


def _exists(way: Way, items: Collection[str]) -> bool:
    return all(item in items for item in (way.item, *way.inputs))


def _mining(data: Mapping[str, Any]) -> Iterator[Way]:
    for block in data["blocks"]:
        tools = tuple(tool for tool in block["tools"] if tool != "shears")
        seconds = 0.7 + block["hardness"] * (0.5 if tools else 1.5)
        for item, yields in _drops(block).items():
            yield Way("mine", item, yields, seconds, source=block["name"], tools=tools)
        if _SHEARED.fullmatch(block["name"]) and (block["name"] != "grass" or not block["hardness"]):
            yield Way("mine", block["name"], source=block["name"], tools=("shears",))


def _drops(block: Mapping[str, Any]) -> dict[str, float]:
    # Before 1.13 `grass` is the ground, which unlike the plant takes time to dig.
    name = "grass_block" if block["name"] == "grass" and block["hardness"] else block["name"]
    matches = [(match, drops) for pattern, drops in _CHANCE_DROPS.items() if (match := re.fullmatch(pattern, name))]
    if matches:
        return {match.expand(item): chance for match, drops in matches for item, chance in drops.items()}
    return {block["item"]: block["count"]} if block.get("item") else {}


def _tools(kind: str) -> tuple[str, ...]:
    return tuple(f"{tier}_{kind}" for tier in TIERS)


def _hunting(data: Mapping[str, Any]) -> Iterator[Way]:
    """Only an animal's meat is sure to drop."""
    for animal in ANIMALS:
        for item, chance in data["creatures"][animal].items():
            yield Way("hunt", item, 1 if item in data["foods"] else 0.6 * chance, 10, source=animal)
    for monster in MONSTERS:
        for item in (item for item, chance in data["creatures"][monster].items() if chance == 1):
            yield Way("hunt", item, 0.3 if item == "spider_eye" else 0.6, 20, source=monster, tools=_tools("sword"))
    for colour in _COATS:  # the data's sheep drop no wool
        yield Way("hunt", f"{colour}_wool", seconds=20, source=f"{colour}_sheep")
        yield Way("shear", f"{colour}_wool", 2, 4, source=f"{colour}_sheep", tools=("shears",))


def _working(items: Collection[str]) -> Iterator[Way]:
    yield Way("milk", "milk_bucket", seconds=4, source="cow", inputs={"bucket": 1})
    for liquid in ("water", "lava"):
        yield Way("fill", f"{liquid}_bucket", seconds=3, source=liquid, inputs={"bucket": 1})
    water = ("water_bucket",)
    buckets = (water, ("bucket", "lava_bucket"))
    yield Way("harden", "obsidian", seconds=25, source="lava", tools=_tools("pickaxe")[3:], vessels=buckets)
    yield Way("carve", "carved_pumpkin", seconds=4, inputs={"pumpkin": 1}, tools=("shears",))
    for item in sorted(items):
        if item.endswith("_concrete"):
            powder = {f"{item}_powder": 1}
            yield Way("harden", item, seconds=10, inputs=powder, tools=_tools("pickaxe"), vessels=(water,))
        elif item.startswith("stripped_"):
            yield Way("carve", item, seconds=4, inputs={item.removeprefix("stripped_"): 1}, tools=_tools("axe"))


def _crafting(data: Mapping[str, Any]) -> Iterator[Way]:
    for recipe in data["recipes"]:
        station = "crafting_table" if recipe["table"] else None
        yield Way("craft", recipe["item"], recipe["count"], 0.5, inputs=recipe["inputs"], station=station)


def _smelting(items: Collection[str]) -> Iterator[Way]:
    for pattern, product in _SMELTING.items():
        for match in filter(None, map(re.compile(pattern).fullmatch, sorted(items))):
            yield Way("smelt", match.expand(product), seconds=SMELT_SECONDS, inputs={match[0]: 1}, station="furnace")
