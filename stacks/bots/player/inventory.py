"""Which items the bot keeps, puts away or stocks up on."""

import re
from collections.abc import Iterable, Mapping

from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.planner import Step
from stacks.bots.player.ways import TIERS, Way

FEWEST_FREE_SLOTS = 4
FEWEST_PLANKS = 8
LOGS_TO_STOCK = 3
NEAR_SECONDS = 6
_STAPLES = frozenset({"cobblestone", "dirt", "coal", "stick", "raw_iron", "iron_ingot", "diamond", "torch"})
_GEAR = re.compile(
    r"shears|shield|flint(_and_steel)?|(water_|lava_)?bucket|obsidian|lapis_lazuli|wheat_seeds|\w+_(wool|bed)|"
    r"paper|leather|book|sugar_cane|crafting_table|furnace"
)
# In the order in which the pieces are worth making.
ARMOUR_SLOTS = {"chestplate": "torso", "leggings": "legs", "helmet": "head", "boots": "feet"}
_ARMOUR_RANKS = ("leather", "golden", "copper", "chainmail", "turtle", "iron", "diamond", "netherite", "shield")


def armour_slot(item: str) -> str | None:
    if item == "shield":
        return "off-hand"
    material, _, piece = item.partition("_")
    return ARMOUR_SLOTS.get(piece) if material in _ARMOUR_RANKS else None


def best_armour(items: Iterable[str]) -> list[str]:
    """The best of `items` for each part of the body."""
    ranked = sorted(filter(armour_slot, items), key=lambda item: _ARMOUR_RANKS.index(item.partition("_")[0]))
    return list({armour_slot(item): item for item in ranked}.values())


def surplus(knowledge: Knowledge, spare: Mapping[str, int], goal: str) -> dict[str, int]:
    """Of the `spare` items, which no plan needs, those to put away."""
    kept = {*_STAPLES, *knowledge.logs, *knowledge.planks, *knowledge.foods, *filter(_GEAR.fullmatch, spare)}
    for kind in ("pickaxe", "axe", "shovel", "sword"):
        kept.update([f"{tier}_{kind}" for tier in TIERS if spare.get(f"{tier}_{kind}")][-1:])
    extra = {item: count - knowledge.stack_sizes.get(item, 1) * (item in kept) for item, count in spare.items()}
    treasured = knowledge.items_named_in(goal)
    return {item: count for item, count in extra.items() if count > 0 and item not in treasured}


def planks_in(knowledge: Knowledge, inventory: Mapping[str, int]) -> int:
    return sum(count * (4 * (item in knowledge.logs) + (item in knowledge.planks)) for item, count in inventory.items())


def wood_to_stock(knowledge: Knowledge, inventory: Mapping[str, int], seconds_to: Mapping[str, float]) -> Step | None:
    """Wood for a new table or tool is cheap beside a tree, and dear at the bottom of a mine."""
    log = min(knowledge.logs & seconds_to.keys(), key=seconds_to.__getitem__, default=None)
    if planks_in(knowledge, inventory) >= FEWEST_PLANKS or log is None or seconds_to[log] > NEAR_SECONDS:
        return None
    return Step(Way("mine", log, source=log), LOGS_TO_STOCK)
