"""Walk to a player."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills.skill import PLAYER, Request, Skill

NEAR = 4


def read(match: re.Match[str], request: Request) -> list[Aim]:
    player = request.player(match[1])
    return [request.aim("visit", f"come to {player}", player=player)]


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    name = bot.player(aim).name
    bot.try_step(aim, f"walk to {name}", lambda: bot.steps.approach(name))
    return bot.player(aim).distance <= NEAR


SKILL = Skill(
    advance, "come PLAYER", "walk to a player", rf"come(?: over| back)?(?: here)?(?:(?: to)? ({PLAYER}))?", read
)
