"""Dig a hole, or clear the ground between two corners."""

import math
import re
from itertools import product

from stacks.bots.player import sizes
from stacks.bots.player.aims import Aim
from stacks.bots.player.body_link import ActionFailed
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.skills import go
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.words import Impossible, NotUnderstood

MOST_BLOCKS = 4096
_SIZES = {"small": [2, 2, 1], "usual": [3, 3, 2], "large": [5, 5, 3]}
_POINT = r"-?\d{1,8}[, ]+-?\d{1,3}[, ]+-?\d{1,8}"
_ROCK = re.compile(r"stone|slate|ite$|_ore$|tuff|terracotta|netherrack|basalt")


def read(match: re.Match[str], request: Request) -> list[Aim]:
    notes: dict[str, object]
    if match["corners"]:
        numbers = [int(number) for number in re.findall(r"-?\d+", match["corners"])]
        low, high = ([pick(numbers[axis::3]) for axis in range(3)] for pick in (min, max))
        size = [high[axis] - low[axis] + 1 for axis in range(3)]
        label, notes = "dig from {} {} {} to {} {} {}".format(*low, *high), {"box": [low, high]}
    elif match["depth"]:
        size = [1, 1, int(match["depth"])]
        label, notes = f"dig down {size[2]} blocks", {"size": size, "under": True}
    else:
        axes = {"wide": 0, "width": 0, "long": 1, "length": 1, "deep": 2, "depth": 2}
        adjective, given, rest = sizes.read(f"{match['before']} {match['after']}".lower(), axes, (0, 1, 2))
        if not re.fullmatch(r"(an?|and|here|that|is|blocks?|in the ground|[ ,])*", rest) or adjective == "tall":
            raise NotUnderstood("Say, for example: dig a 3x3 hole 2 deep.")
        size = [given.get(axis, usual) for axis, usual in enumerate(_SIZES[adjective])]
        label, notes = "dig a hole {} by {} and {} deep".format(*size), {"size": size}
    if not 0 < math.prod(size) <= MOST_BLOCKS or max(size) > 64:
        raise Impossible(f"It digs 1 to {MOST_BLOCKS} blocks at a time, and at most 64 along a side.")
    return [request.aim("dig", label, notes=notes)]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    notes = aim.notes
    if "box" not in notes:
        (width, length, depth), (x, y, z) = notes["size"], map(math.floor, bot.senses.position)
        x, z, top = (x, z, y - 1) if "under" in notes else (x + 2, z - length // 2, y + 1)
        notes["box"] = [[x, y - depth, z], [x + width - 1, top, z + length - 1]]
    low, high = notes["box"]
    cells = list(product(*(range(low[axis], high[axis] + 1) for axis in range(3))))
    if None in (found := bot.steps.blocks(cells)):
        go.travel(bot, aim, high)
        return False
    solid = [block.name for block in found if block and block.name in bot.knowledge.solid]
    total = notes.setdefault("total", len(solid))
    aim.progress = f"{max(0, total - len(solid))} of {total} blocks"
    if any(map(_ROCK.search, solid)) and not bot.obtain(aim, outlook, "pickaxe", 1):
        return False

    def work() -> str:
        before, notes["left"] = notes.get("left", math.inf), bot.steps.body.do("clear", 240, at=cells)
        if notes["left"] >= before and notes["left"]:
            raise ActionFailed("it cannot get at the rest")
        bot.watch.gained()
        return f"{notes['left']} blocks are left"

    if notes.get("left") != 0:
        bot.try_step(aim, "dig", work)
        return False
    if solid and len(solid) == total:
        raise GaveUp("those blocks are built, or hold back water or lava")
    if solid:
        notes["remark"] = f"It left {len(solid)} blocks that are built, or hold back water or lava."
    return True


SKILL = Skill(
    advance,
    "dig SIZE hole",
    "dig a hole; SIZE is like 3x3x2",
    rf"(?:dig|excavate|clear)(?: out)?(?: the area| everything)? (?:from|between) "
    rf"(?P<corners>{_POINT} (?:to|and) {_POINT})|"
    r"dig (?:straight )?down (?P<depth>\d{1,4})(?: blocks?)?|"
    r"(?:dig|excavate|make)(?: me)? (?P<before>.*?)\b(?:hole|pit)\b(?P<after>.*)",
    read,
)
