"""Cut down whole trees."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.steps import MOST_DIGS
from stacks.bots.player.words import COUNT, NotUnderstood, read_count, read_item

MOST = 32


def read(match: re.Match[str], request: Request) -> list[Aim]:
    wood = read_item(request.knowledge, f"{match['wood'] or ''} log".strip())
    if request.knowledge.logs.isdisjoint(request.knowledge.kinds_of(wood)):
        raise NotUnderstood(f"It knows no {match['wood']} tree.")
    if match["many"] and not match["count"]:
        raise NotUnderstood("Say how many trees, as in: fell 3 trees.")
    count = read_count(match["count"], MOST, "trees")
    return [
        request.aim("fell", f"fell {count} {wood.removesuffix('log').replace('_', ' ')}tree", item=wood, count=count)
    ]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    notes, woods = aim.notes, bot.knowledge.kinds_of(aim.item)
    if "logs" not in notes:
        wood = min(outlook.seconds_to.keys() & woods, key=outlook.seconds_to.__getitem__, default=None)
        if not wood or not (block := bot.steps.nearest(wood)):
            bot.search(aim, "oak_log" if len(woods) > 1 else woods[0])
            return False
        notes["logs"] = bot.steps.body.do("trunk", 10, at=block["position"])
    found = zip(notes["logs"], bot.steps.blocks(notes["logs"]), strict=True)
    standing = [log for log, block in found if block and block.name in woods]

    def chop() -> str:
        for log in standing[:MOST_DIGS]:
            bot.steps.work_at({"position": log, "seconds": 15}, "dig")
        bot.watch.gained()
        return f"{min(len(standing), MOST_DIGS)} logs"

    if standing:
        bot.try_step(aim, "fell the tree", chop)
        return False
    bot.tidy(aim)
    bot.steps.collect(None)
    del notes["logs"]
    notes["felled"], aim.failures = notes.get("felled", 0) + 1, 0
    aim.progress = f"{notes['felled']} of {aim.count} trees"
    return bool(notes["felled"] >= aim.count)


SKILL = Skill(
    advance,
    "fell COUNT trees",
    "cut whole trees down",
    rf"(?:fell|chop|cut|take(?= down))(?: down)? (?:(?P<count>{COUNT}) |th(?:e|at|is) )?(?:(?:nearest|closest) )?"
    r"(?:(?P<wood>\w+(?: oak)?) )?tree(?P<many>s)?(?: down)?",
    read,
)
