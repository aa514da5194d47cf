"""Walk to a player."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.skills.skill import NotUnderstood, Request, Skill


def read(match: re.Match[str], request: Request) -> Aim:
    if not (player := request.senses.nearest("player", match[1] or request.speaker)):
        raise NotUnderstood("I cannot see that player.")
    return request.aim("visit", player=player.name)


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    if not (player := outlook.senses.nearest("player", aim.player)):
        raise GaveUp(f"{aim.player} is out of sight")
    return bot.try_step(aim, f"walk to {player.name}", lambda: bot.steps.go(player.position))


SKILL = Skill(advance, "come [PLAYER]", r"come(?: here| (\S+))?", read)
