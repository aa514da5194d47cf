"""Eat something, after getting it if need be."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.words import Impossible, NotUnderstood


def read(match: re.Match[str], request: Request) -> list[Aim]:
    item, count = request.amount(match[1] or "food")
    if item != "food" and item not in request.knowledge.foods:
        raise Impossible(f"It does not eat {item}.")
    if (count or 1) > 1 and re.search(r"\d", match[1]):
        raise NotUnderstood("It eats one thing at a time.")
    return [request.aim("eat", f"eat {request.obtainable(item)}", item=item)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    if bot.senses.food >= 20:
        if aim.notes.get("was_hungry"):  # it ate as soon as it had the food
            return True
        raise GaveUp("it is not hungry")
    aim.notes["was_hungry"] = True
    if not bot.obtain(aim, outlook, aim.item, 1):
        return False
    item = bot.carried(aim.item)
    return bot.try_step(aim, f"eat {item}", lambda: bot.steps.body.do("eat", 10, item=item))


SKILL = Skill(advance, "eat FOOD", "eat", r"eat(?: something| (.+))?", read)
