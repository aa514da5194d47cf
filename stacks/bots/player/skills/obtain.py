"""Get an item, by whatever mining, hunting, crafting and smelting it takes."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills.skill import NotUnderstood, Request, Skill


def read(match: re.Match[str], request: Request) -> Aim:
    if not (amount := request.knowledge.find_amount(match[1])):
        raise NotUnderstood("I know no such item. Use the game's name for it, such as oak_log.")
    return request.aim("obtain", item=amount[0], count=request.senses.count(amount[0]) + amount[1])


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    return bot.obtain(aim, outlook, aim.item, aim.count)


SKILL = Skill(advance, "get [COUNT] ITEM", r"(?:get|obtain) (.+)", read)
