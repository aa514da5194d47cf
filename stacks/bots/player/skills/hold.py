"""Take an item in its hand."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.ways import TIERS
from stacks.bots.player.words import NotUnderstood


def read(match: re.Match[str], request: Request) -> list[Aim]:
    item, count = request.amount(match[1])
    if count not in (None, 1):
        raise NotUnderstood("It holds one thing at a time.")
    return [request.aim("hold", f"hold {request.obtainable(item)}", item=item)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    kinds = bot.knowledge.kinds_of(aim.item)
    if bot.obtain(aim, outlook, aim.item, 1):
        tiers = {tier: rank for rank, tier in enumerate(TIERS)}
        best = max(filter(bot.senses.count, kinds), key=lambda item: tiers.get(item.partition("_")[0], 0))
        bot.try_step(aim, f"hold {best}", lambda: bot.steps.body.do("wear", 10, item=best, slot="hand"))
    return bot.senses.in_hand in kinds


SKILL = Skill(advance, "hold ITEM", "take a tool in its hand", r"(?:hold|equip|wield|take out|switch to) (.+)", read)
