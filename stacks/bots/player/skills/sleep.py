"""Sleep through a night in a bed of its own, which it makes if need be."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.knowledge import Way
from stacks.bots.player.planner import Step
from stacks.bots.player.skills.skill import Request, Skill

BEDTIME, DAWN = 12542, 23459
FARTHEST_SECONDS = 30


def read(_: re.Match[str], request: Request) -> list[Aim]:
    return [request.aim("sleep", "sleep until morning")]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    def is_night() -> bool:
        return BEDTIME <= (bot.senses.time or 0) < DAWN

    if bot.senses.time is None:
        raise GaveUp("the sun does not move in this world")
    if aim.notes.get("slept") and not is_night():
        return True
    beds = bot.knowledge.kinds_of("bed")
    bed = next((bed for bed in beds if outlook.seconds_to.get(bed, FARTHEST_SECONDS) < FARTHEST_SECONDS), None)
    if bed is None:
        if bot.obtain(aim, outlook, "bed", 1):
            step = Step(Way("place", max(beds, key=bot.senses.count)), 1)
            bot.try_step(aim, str(step), lambda: bot.steps.perform(step))
    elif is_night():
        aim.progress = "in bed"
        with bot.resting():
            aim.notes["slept"] = bot.try_step(aim, "sleep", lambda: bot.steps.sleep(bed))
    else:
        aim.progress = "its bed is ready"
        bot.idle("waiting for the night", is_night)
    return False


SKILL = Skill(
    advance,
    "sleep",
    "sleep through the night in a bed",
    r"(?:(?:go to |get some )?sleep|go to bed|take a nap|lie down)"
    r"(?: in (?:a|the|your) bed)?(?: until (?:the )?morning| through the night| tonight)?",
    read,
    at_night=True,
)
