"""Enchant a tool or weapon at a table of its own."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.skills import go
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.steps import WALK_SECONDS
from stacks.bots.player.words import NotUnderstood

_ENCHANTABLE = re.compile(r"(\w+_)?(sword|pickaxe|axe|shovel)|bow")


def read(match: re.Match[str], request: Request) -> list[Aim]:
    item, count = request.amount(match[1])
    if not _ENCHANTABLE.fullmatch(item) or count not in (None, 1):
        raise NotUnderstood("It enchants one sword, pickaxe, axe, shovel or bow.")
    return [request.aim("enchant", f"enchant {request.obtainable(item)}", item=item)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    if not bot.senses.level:
        raise GaveUp("it has no level of experience")
    table = next(
        (station["position"] for station in bot.steps.stations() if station["name"] == "enchanting_table"), None
    )
    if not all(
        bot.obtain(aim, outlook, item, 1) for item in (aim.item, "lapis_lazuli", *["enchanting_table"] * (not table))
    ):
        return False
    if not table:
        bot.try_step(aim, "place enchanting_table", lambda: bot.steps.place("enchanting_table"))
        return False
    if not go.is_near(bot, aim, table):
        return False
    item = bot.carried(aim.item)

    def work() -> str:
        with bot.steps.station("enchanting_table") as position:
            bot.steps.body.do("enchant", WALK_SECONDS, item=item, at=position)
        bot.journal.milestone(f"Enchanted its {item.replace('_', ' ')}")
        return "enchanted"

    return bot.try_step(aim, f"enchant {item}", work)


SKILL = Skill(advance, "enchant TOOL", "enchant a tool", r"enchant (.+)", read)
