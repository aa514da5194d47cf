"""Wait for safety in its hut if that is near, and otherwise in a closed shaft."""

import math

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.needs import is_night, why_hide
from stacks.bots.player.skills.skill import Skill

HUT_DISTANCE = 24


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    senses = bot.senses
    if not (why := why_hide(senses)):
        return True
    hut = bot.steps.memory.progress.places.get("hut")
    distance = math.dist(hut, senses.position) if hut and not aim.failures else math.inf
    if senses.sheltered or distance < 1:
        aim.started += 10  # waiting is not counted against the time for an aim
        task = "sheltering until dawn" if is_night(senses) else f"sheltering, since {why}"
        return bot.idle(task, lambda: why_hide(bot.senses) != why, seconds=10)
    if distance < HUT_DISTANCE:
        bot.try_step(aim, "go into its hut", lambda: bot.steps.body.do("go", 40, to=hut, range=0))
    elif not bot.try_step(aim, "dig in", lambda: bot.steps.body.do("burrow", 40)):
        bot.attempt(aim.source, "it found no shelter here", "try from elsewhere", lambda: bot.steps.explore(12))
    return False


SKILL = Skill(advance)
