"""Keep near a player until told otherwise."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills.skill import PLAYER, Request, Skill

SLACK = 4.5


def read(match: re.Match[str], request: Request) -> list[Aim]:
    player = request.player(match[1])
    return [request.aim("follow", f"follow {player}", player=player)]


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    def has_strayed() -> bool:
        player = bot.senses.nearest("player", aim.player)
        return player is not None and player.distance > SLACK

    while True:
        player = bot.senses.nearest("player", aim.player)
        aim.progress = f"{player.distance:.0f} blocks behind" if player else f"{aim.player} is out of sight"
        if not player or not has_strayed():
            bot.idle(f"following {aim.player}" if player else f"waiting to see {aim.player}", has_strayed)
            if not has_strayed():
                return False
        elif bot.try_step(aim, f"follow {player.name}", lambda: bot.steps.approach(bot.player(aim).name)):
            aim.failures = 0
            bot.watch.gained()
        else:
            return False


SKILL = Skill(
    advance,
    "follow PLAYER",
    "keep near a player",
    rf"(?:follow|accompany|(?:come|stay|stick|walk|tag along) with|stay (?:close to|near))(?: ({PLAYER}))?(?: around)?",
    read,
    endless=True,
    at_night=True,
)
