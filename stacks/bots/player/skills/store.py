"""Put items in a chest of its own, which it makes if need be."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.skills.skill import Request, Skill

CHEST = r"(?:(?:a|the|your|my|our) )?(?:chests?|storage)"
EVERYTHING = r"everything|all|(all )?(your|the) (stuff|things|items|inventory|loot)"
_KEPT = re.compile(r".*_(pickaxe|axe|shovel|sword)")


def read(match: re.Match[str], request: Request) -> list[Aim]:
    words = match[1] or match[2] or "everything"
    if re.fullmatch(EVERYTHING, words, re.IGNORECASE):
        return [request.aim("store", "store everything but its tools and food")]
    item, count = request.amount(words)
    if count and not any(aim.item == item for aim in request.earlier):
        request.obtainable(item)
    return [request.aim("store", f"store {count or 'all its'} {item}", item=item, count=count or 0)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    if not (items := named_items(bot, aim)) and not (aim.item and aim.count):
        raise GaveUp(f"it carries no {aim.item or 'such things'}")
    if not bot.has_station(aim, outlook, "chest"):
        return False
    if aim.item and sum(items.values()) < aim.count:
        bot.obtain(aim, outlook, aim.item, aim.count)
        return False
    before = bot.senses
    stored = bot.try_step(aim, f"store {sum(items.values())} items", lambda: bot.steps.store(items))
    moved = sum(before.count(item) - bot.senses.count(item) for item in items)
    if aim.item and aim.count:
        aim.count -= max(0, moved) if moved < aim.count else 0
    return moved >= sum(items.values()) or (stored and not named_items(bot, aim))


def named_items(bot: Executor, aim: Aim) -> dict[str, int]:
    inventory = bot.senses.inventory
    if "items" in aim.notes:
        return {item: min(count, inventory[item]) for item, count in aim.notes["items"].items() if item in inventory}
    if not aim.item:
        return {
            item: n for item, n in inventory.items() if not _KEPT.fullmatch(item) and item not in bot.knowledge.foods
        }
    items, left = {}, aim.count or bot.held(aim.item)
    for item in bot.knowledge.kinds_of(aim.item):
        if taken := min(left, bot.senses.count(item)):
            items[item], left = taken, left - taken
    return items


SKILL = Skill(
    advance,
    "store COUNT ITEM",
    "put items, or everything, in its chest",
    rf"(?:store|stash|deposit|put away)(?: (.+?))??(?: away)?(?: in(?:to)? {CHEST})?|"
    rf"put (.+?) (?:away|in(?:to)? {CHEST})",
    read,
)
