"""Walk to a player."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills.skill import PLAYER, Request, Skill
from stacks.bots.player.words import NotUnderstood

NEAR = 4


def read(match: re.Match[str], request: Request) -> list[Aim]:
    if match[2] and not request.senses.nearest("player", match[2]):  # as in `come inside`
        raise NotUnderstood(f"{match[2]} is out of sight.")
    player = request.player(match[1] or match[2])
    return [request.aim("visit", f"come to {player}", player=player)]


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    name = bot.player(aim).name
    bot.try_step(aim, f"walk to {name}", lambda: bot.steps.approach(name))
    return bot.player(aim).distance <= NEAR


SKILL = Skill(
    advance,
    "come PLAYER",
    "walk to a player",
    rf"(?:come(?: over| back| closer| on)?(?: here)?|get over here)(?: to ({PLAYER}))?|come ({PLAYER})",
    read,
)
