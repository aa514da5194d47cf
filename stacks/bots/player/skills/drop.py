"""Throw items away."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.skills.store import EVERYTHING, named_items


def read(match: re.Match[str], request: Request) -> list[Aim]:
    words = match[1] or match[2]
    if re.fullmatch(EVERYTHING, words, re.IGNORECASE):
        return [request.aim("drop", "drop everything but its tools and food", count=0)]
    item, count = request.amount(words)
    return [request.aim("drop", f"drop {count or 'all its'} {item}", item=item, count=count or 0)]


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    items = named_items(bot, aim)
    if sum(items.values()) < max(1, aim.count):
        raise GaveUp(f"it carries {sum(items.values()) or 'no'} {aim.item or 'such things'}")
    return bot.try_step(aim, f"drop {sum(items.values())} items", lambda: bot.steps.discard(items))


SKILL = Skill(
    advance,
    "drop COUNT ITEM",
    "throw items away",
    r"(?:drop|discard|dump|(?:throw|toss) (?:away|out)|get rid of) (.+?)(?: here| on the ground)?|"
    r"(?:throw|toss) (.+) away",
    read,
)
