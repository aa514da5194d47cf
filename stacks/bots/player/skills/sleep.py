"""Sleep through a night in a bed of its own, which it makes if need be."""

import math
import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.needs import DUSK
from stacks.bots.player.skills.skill import Request, Skill

BEDTIME, DAWN = 12542, 23459
FARTHEST_SECONDS = 30
PATIENCE_SECONDS, NIGHT_SECONDS = 12, 600


def read(_: re.Match[str], request: Request) -> list[Aim]:
    return [request.aim("sleep", "sleep until morning")]


def bed_near(knowledge: Knowledge, outlook: Outlook) -> str | None:
    beds = knowledge.kinds_of("bed")
    return next((bed for bed in beds if outlook.seconds_to.get(bed, FARTHEST_SECONDS) < FARTHEST_SECONDS), None)


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    """With the note `briefly`, it gets up again if the other players stay awake and the night does not pass."""

    def is_night() -> bool:
        return BEDTIME <= (bot.senses.time or 0) < DAWN

    briefly, bed = aim.notes.get("briefly"), bed_near(bot.knowledge, outlook)
    if bot.senses.time is None:
        raise GaveUp("the sun does not move in this world")
    if briefly and (not bed or aim.failures or "slept" in aim.notes or not DUSK <= bot.senses.time < DAWN):
        return True
    if aim.notes.get("slept") and not is_night():
        return True
    if bed is None:
        if bot.obtain(aim, outlook, "bed", 1):
            item = bot.carried("bed")
            bot.try_step(aim, f"place {item}", lambda: bot.steps.place(item))
        return False
    place = next(station["position"] for station in bot.steps.stations() if station["name"] == bed)
    hut = bot.steps.memory.progress.places.get("hut")
    spot, room = (hut, 1) if hut and math.dist(hut, place) < 3 else (place, 3)  # a bed can be reached through a wall
    if math.dist(spot, bot.senses.position) > room + 0.5:
        bot.try_step(aim, "walk to its bed", lambda: bot.steps.go(spot, room - 1))
    elif is_night():
        aim.progress = "in bed"
        with bot.resting():
            seconds = PATIENCE_SECONDS if briefly else NIGHT_SECONDS
            aim.notes["slept"] = bot.try_step(aim, "sleep", lambda: bot.steps.sleep(bed, seconds))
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
