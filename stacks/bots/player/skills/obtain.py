"""Get an item, by whatever mining, hunting, crafting and smelting it takes. A team shares out a large count."""

import math
import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills import farm, give
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.words import NotUnderstood, plural

# A smaller count, such as one pickaxe, is for each bot to have.
FEWEST_SHARED = 16
# A verb -> the ways that it can mean, if not all. `cut the fence` does not ask for a new fence.
_VERBS = {
    r"(?:mine|dig)(?: down)?(?: up| for| to)?|go mining for|quarry": {"mine", "harden"},
    r"(?:chop|cut|punch)(?: down)?|harvest|pick": {"mine"},
    r"make|craft|build|create": {"craft", "smelt", "carve", "harden"},
    r"smelt|cook|bake": {"smelt", "craft"},
    r"hunt(?: for)?": {"hunt"},
    r"get|obtain|gather|collect|find|fetch|grab|acquire|stock up on|(?:i|we) (?:need|want|would like|could use)": None,
}
_CROPS = re.compile(r"log|\w+_log|sugar_cane|bamboo|cactus|pumpkin|melon.*")


def _meant(request: Request, verb: str, words: str) -> tuple[str, int]:
    """Raises NotUnderstood where the words may be about something that is already in the world."""
    knowledge, (item, count) = request.knowledge, request.amount(words)
    ways = next(ways for pattern, ways in _VERBS.items() if re.fullmatch(pattern, verb))
    unsure = NotUnderstood(f"It is not sure what “{verb} {words}” asks for. Say, for example: get 4 {plural(item)}.")
    if re.match(r"(all|my|your|its) ", words) or (item in knowledge.creatures and verb in ("find", "get", "fetch")):
        raise unsure
    if (ways and "mine" in ways) or item not in knowledge.ways:
        item = knowledge.drop_of(item) or item
    if verb in ("smelt", "cook", "bake") and "smelt" not in knowledge.made_by(item):
        item = knowledge.smelted(item) or item
    fits = not ways or not knowledge.made_by(item) or not ways.isdisjoint(knowledge.made_by(item))
    is_block = not knowledge.blocks.isdisjoint(knowledge.kinds_of(item))
    if not fits or (verb == "build" and is_block) or (verb[:3] in ("cho", "cut", "pun") and not _CROPS.fullmatch(item)):
        raise unsure
    if verb == "find" and item.endswith("_bucket"):
        raise unsure
    return item, count or 1


def read(match: re.Match[str], request: Request) -> list[Aim]:
    item, count = _meant(request, match["verb"].lower(), match["amount"].lower())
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
        aim.notes["had"] = bot.held(aim.item)
        aim.count += aim.notes["had"]
    elif aim.source == "operator" and not aim.notes.get("begun") and bot.held(aim.item) >= aim.count:
        aim.notes["remark"] = f"It already held {bot.held(aim.item)}."
    aim.notes["begun"] = True
    if aim.count >= FEWEST_SHARED and aim.source == "operator":
        return _as_a_team(bot, aim, outlook)
    return bot.obtain(aim, outlook, aim.item, aim.count)


def measure(bot: Executor, aim: Aim) -> str:
    held, had = bot.held(aim.item), aim.notes.get("had", 0)
    if bot.team.mates(aim) and "share" in aim.notes:
        return f"{held} of its share of {aim.notes['share']}"
    return "" if aim.notes.get("more") else f"{max(0, held - had)} of {aim.count - had}"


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
    rf"(?P<verb>{'|'.join(_VERBS)})(?P<me> me)? (?P<amount>.+?)(?P<for_me> for me)?",
    read,
    measure=measure,
)
