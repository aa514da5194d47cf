"""Stand torches around the place where it is."""

import math
import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.blocks import Block
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.words import Impossible

USUAL, MOST = 4, 32
_GOLDEN_ANGLE = 2.4  # spreads any number of points evenly over a disc


def read(match: re.Match[str], request: Request) -> list[Aim]:
    number = re.search(r"\d+|\ba(?= torch)", match[0])
    count = int(number[0].replace("a", "1")) if number else USUAL
    if not 1 <= count <= MOST:
        raise Impossible(f"It places 1 to {MOST} torches at a time.")
    return [request.aim("light", f"light the area with {count} torch", item="torch", count=count)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    centre = aim.place = aim.place or bot.senses.position
    placed = aim.notes.setdefault("torches", [])
    standing = bot.steps.blocks(placed).count(Block("torch"))
    aim.progress = f"{standing} of {aim.count} torches"
    if standing < aim.count and bot.obtain(aim, outlook, "torch", aim.count - standing):
        index = len(placed) + aim.failures
        radius, angle = 4 * math.sqrt(index + 1), index * _GOLDEN_ANGLE

        def place() -> str:
            bot.steps.go([centre[0] + radius * math.cos(angle), centre[1], centre[2] + radius * math.sin(angle)])
            placed.append(bot.steps.body.do("torch", 10))
            return "placed at {} {} {}".format(*placed[-1])

        bot.try_step(aim, "place a torch", place)
    return standing >= aim.count


SKILL = Skill(
    advance,
    "light COUNT torches",
    "place torches around it",
    r"light(?: up)?(?: it| here| (?:the|this) (?:area|place))?(?: up)?(?:(?: with)?(?: \d+| some| a)? torch(?:es)?)?|"
    r"(?:place|put|set)(?: down| up)?(?: \d+| some| a few| a)? torch(?:es)?"
    r"(?: down)?(?: around(?: here| you| the area| this area)?| here)?",
    read,
)
