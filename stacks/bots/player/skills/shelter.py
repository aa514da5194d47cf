"""Get out of the open, into its hut or a closed shaft, and wait there if it must."""

import math

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.knowledge import tool_tier
from stacks.bots.player.needs import is_night, why_hide
from stacks.bots.player.senses import Senses
from stacks.bots.player.skills.skill import Skill

HUT_DISTANCE = 24


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    def reason(senses: Senses) -> str | None:
        return "it is night" if aim.notes.get("until_dawn") and is_night(senses) else why_hide(senses)

    senses = bot.senses
    if not (why := reason(senses)):
        return True
    hut = bot.steps.memory.progress.places.get("hut")
    will_mine = why == "night is falling" and tool_tier(senses.inventory)  # for which a shaft is the way in
    distance = math.dist(hut, senses.position) if hut and not aim.failures and not will_mine else math.inf
    if senses.sheltered or distance < 1:
        aim.started += 10  # waiting is not counted against the time for an aim
        task = "sheltering until dawn" if why == "it is night" else f"sheltering, since {why}"
        return bot.idle(task, lambda: reason(bot.senses) != why, seconds=10)
    if distance < HUT_DISTANCE:
        bot.try_step(aim, "go into its hut", lambda: bot.steps.body.do("go", 40, to=hut, range=0))
    elif not bot.try_step(aim, "dig in", lambda: bot.steps.body.do("burrow", 40)):
        heading = aim.failures * 2.4
        bot.attempt(aim.source, "it found no shelter here", "try from elsewhere", lambda: bot.steps.roam(heading, 12))
    return False


SKILL = Skill(advance)
