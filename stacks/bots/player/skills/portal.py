"""Go to the Nether and back, through a portal that it builds if it knows of none."""

import math
import re
import time
from dataclasses import replace

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.memory import NETHER, OVERWORLD
from stacks.bots.player.senses import Position
from stacks.bots.player.skills import build, go
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.steps import WALK_SECONDS

OBSIDIAN = 10
_FRAME = {"shape": "portal", "size": [4, 1, 5], "material": "obsidian"}


def read(match: re.Match[str], request: Request) -> list[Aim]:
    if match["build"]:
        return [request.aim("portal", "build a Nether portal", notes={"to": None})]
    to, label = (NETHER, "go to the Nether") if match["enter"] else (OVERWORLD, "leave the Nether")
    return [request.aim("portal", label, notes={"to": to})]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    if aim.notes["to"] is None:
        return _has_portal(bot, aim, outlook) is not None
    if bot.senses.dimension != aim.notes["to"]:
        travel(bot, aim, outlook, aim.notes["to"])
    return bool(bot.senses.dimension == aim.notes["to"])


def travel(bot: Executor, aim: Aim, outlook: Outlook, dimension: str) -> None:
    """One step of the journey."""
    if {bot.senses.dimension, dimension} != {OVERWORLD, NETHER}:
        raise GaveUp("it knows only the way between the Overworld and the Nether")
    if not (portal := _has_portal(bot, aim, outlook)):
        return

    def cross() -> str:
        bot.steps.body.do("cross", 2 * WALK_SECONDS, at=portal)
        memory = bot.steps.memory
        memory.add_place("portal", bot.steps.body.do("find_portal", 10) or bot.senses.position)
        if dimension not in (visited := memory.progress.projects.setdefault("crossings", {})):
            visited[dimension] = True
            bot.journal.milestone("Reached the Nether" if dimension == NETHER else "Came back from the Nether")
        aim.failures = 0
        return "arrived"

    bot.try_step(aim, "go through the portal", cross)


def _has_portal(bot: Executor, aim: Aim, outlook: Outlook) -> Position | None:
    """Takes one step towards standing near a lit portal, and returns its place once it does."""
    memory = bot.steps.memory
    known = memory.progress.places.get("portal")
    if known and not go.is_near(bot, aim, known):
        return None
    if lit := bot.steps.body.do("find_portal", 10, around=known):
        memory.add_place("portal", lit)
        return list(lit)
    if not bot.obtain(aim, outlook, "flint_and_steel", 1):
        return None
    if known:
        if (
            not bot.try_step(aim, "light the portal", lambda: bot.steps.body.do("ignite", 60, at=known))
            and aim.failures > 3
        ):
            del memory.progress.places["portal"]  # its frame is broken
    elif bot.senses.dimension != OVERWORLD:
        raise GaveUp("it knows of no portal here")
    else:
        _build_frame(bot, aim, outlook)
    return None


def _build_frame(bot: Executor, aim: Aim, outlook: Outlook) -> None:
    memory = bot.steps.memory
    frame, home = memory.progress.projects.setdefault("portal", dict(_FRAME)), memory.progress.places.get("home")
    if "site" not in frame:
        if not bot.obtain(aim, outlook, "obsidian", OBSIDIAN):
            aim.progress = f"{bot.held('obsidian')} of {OBSIDIAN} obsidian"
            return
        if home and math.dist(home, bot.senses.position) < 300 and not go.is_near(bot, aim, home):
            return
    # The frame is the bot's own project, whoever asked for the journey, so no team shares it.
    work = replace(aim, tool="build", source="curriculum", notes=frame, started=time.monotonic())
    try:
        if build.advance(bot, work, outlook):
            x, y, z = frame["site"]["corner"]
            memory.add_place("portal", [x + 1, y + 1, z])
    finally:
        aim.failures, aim.searches, aim.progress = work.failures, work.searches, work.progress


SKILL = Skill(
    advance,
    "enter the Nether; leave the Nether",
    "go there by a portal; come back",
    r"(?P<build>(?:build|make) an? (?:nether )?portal(?: to the nether)?)|"
    r"(?P<enter>(?:enter|visit|(?:go|travel) to) (?:the )?nether)|"
    r"(?:leave|(?:come back|return) from) (?:the )?nether|(?:go|return|come)(?: back)? to the overworld",
    read,
)
