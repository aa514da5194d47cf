"""Hand items to a player, after getting what is missing."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.body_link import ActionFailed
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.skills.skill import PLAYER, Request, Skill
from stacks.bots.player.steps import WALK_SECONDS
from stacks.bots.player.words import Impossible

MOST_MISSES = 2


def aims(request: Request, item: str, count: int, player: str) -> list[Aim]:
    if not any(aim.item == item for aim in request.earlier):
        request.obtainable(item)
    return [request.aim("give", f"give {count} {item} to {player}", item=item, count=count, player=player)]


def read(match: re.Match[str], request: Request) -> list[Aim]:
    words = match["first"] or match["second"]
    who = match["to"] or match["who"]
    if re.fullmatch(r"\d+|an?|some|the|all|your", who, re.IGNORECASE):  # `give 2 logs` names nobody
        who, words = None, f"{who} {words}"
    item, count = request.amount(words)
    if count is None and re.match(r"(all|your|the) ", words, re.IGNORECASE):
        count = request.knowledge.count(item, request.senses.inventory)
        if not count:
            raise Impossible(f"It carries no {item}.")
    return aims(request, item, count or 1, request.player(who))


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    return hand_over(bot, aim, outlook, aim.player, aim.count)


def hand_over(bot: Executor, aim: Aim, outlook: Outlook, player: str, count: int) -> bool:
    """Only what the server says that the player picked up counts as given."""
    notes = aim.notes
    if (left := count - notes.setdefault("given", 0)) <= 0:
        return True
    if bot.held(aim.item) < left:
        if seen := bot.senses.nearest("player", player):
            aim.place = seen.position
        bot.obtain(aim, outlook, aim.item, left)
        return False
    if (place := aim.place) and not bot.senses.nearest("player", player):
        aim.place = None
        bot.try_step(aim, f"walk back to {player}", lambda: bot.steps.go(place))
        return False
    name, item = bot.player(aim, player).name, bot.carried(aim.item)
    thrown = min(left, bot.senses.count(item))

    def throw() -> str:
        taken = bot.steps.body.do("give", WALK_SECONDS, player=name, item=item, count=thrown)
        notes["given"] += taken
        if taken < thrown:
            notes["misses"] = notes.get("misses", 0) + 1
            bot.steps.collect(item)
            raise ActionFailed(f"{name} picked up {taken} of {thrown}")
        return f"{name} picked them up"

    bot.try_step(aim, f"give {thrown} {item} to {name}", throw)
    if notes.get("misses", 0) > MOST_MISSES:
        del notes["misses"]
        raise GaveUp(f"{name} did not pick the items up")
    return bool(notes["given"] >= count)


SKILL = Skill(
    advance,
    "give COUNT ITEM to PLAYER",
    "hand items to a player",
    rf"(?:give|bring|hand|pass|toss|throw|deliver)(?: over)? "
    rf"(?:(?P<first>.+?)(?: over| back)? to (?P<to>{PLAYER})|(?P<who>{PLAYER}) (?P<second>.+))",
    read,
    measure=lambda _, aim: f"{aim.notes.get('given', 0)} of {aim.count} handed over",
)
