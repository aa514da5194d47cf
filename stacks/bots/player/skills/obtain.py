"""Get an item, by whatever mining, hunting, crafting and smelting it takes. A team shares out a large count."""

import math
import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills import farm, give
from stacks.bots.player.skills.skill import Request, Skill

# A smaller count, such as one pickaxe, is for each bot to have.
FEWEST_SHARED = 16
_MINING = r"(?:mine|dig)(?: down)?(?: up| for| to)?|go mining for|quarry"
_VERBS = (
    r"get|obtain|gather|collect|find|fetch|grab|acquire|make|craft|build|smelt|cook|bake|hunt(?: for)?|harvest|pick|"
    r"(?:chop|cut|punch)(?: down)?|stock up on|(?:i|we) (?:need|want|would like|could use)"
)


def read(match: re.Match[str], request: Request) -> list[Aim]:
    knowledge = request.knowledge
    item, count = request.amount(match["amount"])
    count = count or 1
    if match["mining"] or item not in knowledge.ways:
        item = knowledge.drop_of(item) or item
    if request.speaker and (match["me"] or match["for_me"]):
        return give.aims(request, item, count, request.speaker)
    first = farm.aims_for_ingredient(request, item, count)
    if first and first[0].item == item:
        return first
    if not first:
        request.obtainable(item)
    notes = {"more": True} if request.source == "order" else {}
    return [*first, request.aim("obtain", f"get {count} {item}", item=item, count=count, notes=notes)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    if aim.notes.pop("more", False):
        aim.count += bot.held(aim.item)
    elif aim.source == "operator" and not aim.progress and bot.held(aim.item) >= aim.count:
        aim.notes["remark"] = f"It already held {bot.held(aim.item)}."
    aim.progress = f"{bot.held(aim.item)} of {aim.count}"
    if aim.count >= FEWEST_SHARED and aim.source == "operator":
        return _as_a_team(bot, aim, outlook)
    return bot.obtain(aim, outlook, aim.item, aim.count)


def _as_a_team(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    """Each gathers a share and hands it to the leader, who also makes up for any share that does not come."""
    team, held = bot.team, bot.held(aim.item)
    if not aim.notes.get("met") and held < aim.count:
        aim.notes["met"] = True
        bot.meet_team(aim, brings=aim.count // 2, waits=False)
        return False
    mates, leader = team.mates(aim), team.leader(aim)
    if leader == team.name:
        coming = sum(mate["brings"] for mate in mates.values())
        team.tell(aim, brings=0, waits=held + coming >= aim.count)
        if held < aim.count <= held + coming:
            return bot.idle("waiting for its teammates' shares", seconds=1)
        bot.obtain(aim, outlook, aim.item, aim.count - coming)
        return bot.held(aim.item) >= aim.count
    share = aim.notes["share"] = min(aim.notes.get("share", aim.count), math.ceil(aim.count / (len(mates) + 1)))
    team.tell(aim, brings=share - aim.notes.get("given", 0), waits=False)
    aim.progress = f"{held} of its share of {share}"
    aim.notes["remark"] = f"It handed its share of {share} to {leader}."
    if held >= share and not mates[leader]["waits"]:
        return bot.idle(f"waiting for {leader} to finish its share", seconds=1)
    if held >= share and not bot.senses.nearest("player", leader):
        bot.try_step(aim, f"walk to {leader}", lambda: bot.steps.go(mates[leader]["position"]))
        return False
    return give.hand_over(bot, aim, outlook, leader, share)


SKILL = Skill(
    advance,
    "get COUNT ITEM",
    "mine, gather or craft an item",
    rf"(?:(?P<mining>{_MINING})|{_VERBS})(?P<me> me)? (?P<amount>.+?)(?P<for_me> for me)?",
    read,
)
