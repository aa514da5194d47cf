"""Plant saplings, with room for each to grow."""

import math
import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.words import COUNT, read_count, read_item

MOST = 32
ROOM = 3


def read(match: re.Match[str], request: Request) -> list[Aim]:
    item = read_item(request.knowledge, f"{match['wood'] or ''} sapling".strip())
    count = read_count(match["count"] or ("some" if match["many"] else None), MOST, "saplings")
    return [request.aim("sapling", f"plant {count} {request.obtainable(item)}", item=item, count=count)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    planted = aim.notes.setdefault("planted", [])
    if not bot.obtain(aim, outlook, aim.item, 1):
        return False
    soil = bot.steps.body.do("fields", 30, around=bot.senses.position, radius=8)["soil"]
    free = [spot for spot in soil if all(math.dist(spot, other) >= ROOM for other in planted)]
    item = bot.carried(aim.item)
    if not free:
        aim.failures += 1
        bot.try_step(aim, "search for soil", lambda: bot.steps.explore(10))
        return False
    spot = free[aim.failures % len(free)]
    if bot.try_step(aim, f"plant {item}", lambda: bot.steps.body.do("tend", 40, at=spot, item=item)):
        planted.append(spot)
        aim.failures = 0
    aim.progress = f"{len(planted)} of {aim.count} planted"
    return len(planted) >= aim.count


SKILL = Skill(
    advance,
    pattern=rf"plant (?:(?P<count>{COUNT}) )?(?:(?P<wood>\w+(?: oak)?) )?(?:sapling|tree)(?P<many>s)?(?: here)?",
    read=read,
)
