"""Keep a chest stocked with an item, and do other work while it is."""

import re
from dataclasses import replace

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Later, Outlook
from stacks.bots.player.skills import go
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.skills.store import CHEST, named_items
from stacks.bots.player.steps import WALK_SECONDS
from stacks.bots.player.words import NotUnderstood

LOOK_EVERY_SECONDS = 180


def read(match: re.Match[str], request: Request) -> list[Aim]:
    item, count = request.amount(match[1] or match[2])
    if not count or count > 27 * request.knowledge.stack_sizes.get(item, 64):
        raise NotUnderstood("Say how many, up to what one chest holds, as in: keep 64 iron in the chest.")
    return [request.aim("keep", f"keep {count} {request.obtainable(item)} in its chest", item=item, count=count)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    notes, kinds = aim.notes, bot.knowledge.kinds_of(aim.item)
    chests = [station["position"] for station in bot.steps.stations() if station["name"] == "chest"]
    if aim.place not in chests:
        notes["stock"], aim.place = None, chests[0] if bot.has_station(aim, outlook, "chest") else None
        return False

    def count() -> str:
        with bot.steps.station("chest", aim.place) as position:
            contents = bot.steps.body.do("contents", WALK_SECONDS, at=position)
        notes["stock"], aim.failures = sum(contents.get(kind, 0) for kind in kinds), 0
        aim.progress = f"{notes['stock']} of {aim.count} in its chest"
        return aim.progress

    stock, here = notes.get("stock"), aim.place or bot.senses.position
    if stock is not None and stock >= aim.count:
        notes["stock"] = None
        raise Later(LOOK_EVERY_SECONDS)
    load = min(64, aim.count - (stock or 0))
    if stock is not None and not bot.obtain(aim, outlook, aim.item, load):
        return False
    if not go.is_near(bot, aim, here):
        return False
    if stock is None:
        bot.try_step(aim, "look into its chest", count)
    else:
        notes["stock"], items = None, named_items(bot, replace(aim, count=load))
        bot.try_step(aim, f"store {load} {aim.item}", lambda: bot.steps.store(items, here))
    return False


SKILL = Skill(
    advance,
    "keep COUNT ITEM in the chest",
    "always have that many in store",
    rf"(?:keep|maintain) (.+?)(?: stocked)? in {CHEST}|keep {CHEST} (?:stocked|filled) with (.+)",
    read,
    endless=True,
)
