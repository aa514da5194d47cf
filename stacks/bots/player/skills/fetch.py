"""Take items back out of its own chests."""

import math
import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.skills.store import CHEST
from stacks.bots.player.steps import WALK_SECONDS
from stacks.bots.player.words import MOST_COUNT


def read(match: re.Match[str], request: Request) -> list[Aim]:
    item, count = request.amount(match[1] or match[2])
    label = f"withdraw {count or 'all its'} {item}"
    return [request.aim("fetch", label, item=item, count=count or 1, notes={"all": count is None})]


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    notes = aim.notes
    taken, opened = notes.get("taken", 0), notes.setdefault("opened", [])
    chests = [station for station in bot.steps.memory.progress.stations if station["name"] == "chest"]
    closed = [chest for chest in chests if chest["position"] not in opened]
    if taken >= aim.count and not (notes["all"] and closed):
        aim.count = taken
        return True
    if not closed:
        opened.clear()
        raise GaveUp(f"its chests held {taken} {aim.item}" if chests else "it has no chest")
    chest = min(closed, key=lambda chest: math.dist(chest["position"], bot.senses.position))

    def withdraw() -> str:
        before, wanted = bot.held(aim.item), MOST_COUNT if notes["all"] else aim.count - taken
        kinds = bot.knowledge.kinds_of(aim.item)
        bot.steps.body.do("withdraw", WALK_SECONDS, items=kinds, count=wanted, at=chest["position"])
        bot.steps.body.wait(1, until=lambda: bot.held(aim.item) > before)
        if gained := bot.held(aim.item) - before:
            chest.pop("full", None)
        notes["taken"] = taken + gained
        return f"+{gained} {aim.item}"

    bot.try_step(aim, f"take {aim.item} from its chest", withdraw)
    opened.append(chest["position"])
    return False


SKILL = Skill(
    advance,
    "withdraw COUNT ITEM",
    "take items out of its chest",
    rf"(?:withdraw|retrieve) (.+?)(?: from {CHEST})?|"
    rf"(?:take|get|fetch|grab)(?: out)? (.+?)(?: back)? (?:from|out of) {CHEST}",
    read,
)
