"""Put blocks down, beside it or at a given place."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills import go
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.steps import STATIONS
from stacks.bots.player.words import NotUnderstood, read_count

MOST = 16


def read(match: re.Match[str], request: Request) -> list[Aim]:
    item, count = request.amount(match["what"])
    kinds = request.knowledge.kinds_of(item)
    if match["verb"].lower() == "build" and not STATIONS.fullmatch(kinds[0]):
        raise NotUnderstood(f"It has no blueprint for “{match['what']}”.")
    if request.knowledge.blocks.isdisjoint(kinds) or re.match("all ", match["what"], re.IGNORECASE):
        raise NotUnderstood(f"It cannot place “{match['what']}”. Name a block, such as: place a chest.")
    place = [int(number) for number in re.findall(r"-?\d+", match["at"] or "")] or None
    count = read_count(str(count or 1), 1 if place else MOST, "blocks")
    label = f"place {count} {request.obtainable(item)}" + (" at {} {} {}".format(*place) if place else "")
    return [request.aim("place", label, item=item, count=count, place=place)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    notes, memory, kinds = aim.notes, bot.steps.memory, bot.knowledge.kinds_of(aim.item)
    placed = 0 if aim.place else notes.get("placed", 0)
    stand = notes.get("stand") or aim.place
    if aim.place and (found := bot.steps.blocks([aim.place])[0]) and found.name in kinds:
        if notes.get("home") and STATIONS.fullmatch(found.name):
            memory.add_station(found.name, aim.place, home=True)
        return True
    if not bot.obtain(aim, outlook, aim.item, aim.count - placed) or (stand and not go.is_near(bot, aim, stand)):
        return False
    item = bot.carried(aim.item)

    def work() -> str:
        if "stand" in notes:
            bot.steps.go(notes["stand"], 0)
        position = bot.steps.place(item, at=aim.place, state=notes.get("state"), home="home" in notes)
        memory.add_players_block(",".join(map(str, position)))  # so that it does not take the block for nature
        bot.steps.protect()
        return "placed at {} {} {}".format(*position)

    if bot.try_step(aim, f"place {item}", work):
        notes["placed"] = placed = placed + 1
    elif not aim.place:
        bot.attempt(aim.source, "it found no room here", "try from elsewhere", lambda: bot.steps.explore(4))
    aim.progress = f"{placed} of {aim.count} placed"
    return bool(placed >= aim.count)


SKILL = Skill(
    advance,
    "place COUNT BLOCK",
    "put a block down",
    r"(?P<verb>place|put|set(?= down| up)|build)(?: down| up)? (?P<what>.+?)(?: down)?"
    r"(?: here| on the ground| at (?P<at>-?\d{1,8}[, ]+-?\d{1,3}[, ]+-?\d{1,8}))?",
    read,
)
