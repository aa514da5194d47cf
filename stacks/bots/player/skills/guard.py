"""Keep monsters away from a player or a place until told otherwise."""

import math
import re

from stacks.bots.player import needs
from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.senses import Creature, Position
from stacks.bots.player.skills import go
from stacks.bots.player.skills.skill import PLAYER, Request, Skill
from stacks.bots.player.survival import NEVER_FOUGHT, WEAK
from stacks.bots.player.words import NotUnderstood

RADIUS = 12
SLACK = 5


def read(match: re.Match[str], request: Request) -> list[Aim]:
    words = match[1] or "here"
    if re.fullmatch(r"here|(this|the) (place|spot|area)", words, re.IGNORECASE):
        return [request.aim("guard", "guard this place")]
    try:
        return [go.aim_at(request, "guard", "guard", words)]
    except NotUnderstood:
        if not re.fullmatch(PLAYER, words):
            raise
    player = request.player(words)
    return [request.aim("guard", f"guard {player}", player=player)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    aim.place = go.place_of(bot, aim) or bot.senses.position

    def post() -> Position:
        ward = bot.senses.nearest("player", aim.player) if aim.player else None
        aim.place = ward.position if ward else aim.place
        return aim.place or bot.senses.position

    def intruder() -> Creature | None:
        monsters = (near for near in bot.senses.creatures if near.kind == "hostile" and near.name not in NEVER_FOUGHT)
        close = (near for near in monsters if near.visible and math.dist(near.position, post()) <= RADIUS)
        return next(close, None) if bot.senses.health > WEAK else None

    def has_strayed() -> bool:
        return math.dist(post(), bot.senses.position) > SLACK

    if mob := intruder():
        worked = bot.try_step(aim, f"fight the {mob.name}", lambda: bot.steps.body.do("attack", 30, id=mob.id))
    elif sword := needs.weapon(bot.senses, outlook.planner):
        worked = bot.obtain(aim, outlook, sword, 1)
    elif has_strayed():
        worked = bot.try_step(aim, "walk to its post", lambda: bot.steps.go(post()))
    else:
        worked = not bot.idle("on guard", lambda: intruder() or has_strayed())
    if worked:
        aim.failures = 0
    return False


SKILL = Skill(
    advance,
    "guard PLAYER or PLACE",
    "fight the monsters that come near",
    r"(?:guard|protect|defend|watch over|stand guard(?: at| over)?|keep watch(?: at| over)?)"
    r"(?: (.+?))?(?: from (?:the )?(?:monsters|mobs|zombies|skeletons))?",
    read,
    endless=True,
    at_night=True,
)
