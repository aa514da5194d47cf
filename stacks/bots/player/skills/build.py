"""Build a shape or an uploaded schematic, gathering what it lacks. A team shares the site and the gathering."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from common.files import load_json
from stacks.bots.player.aims import Aim
from stacks.bots.player.blueprints import SHAPES, Blueprint, Offset, Shape
from stacks.bots.player.body_link import ActionFailed
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.memory import SCHEMATIC_FORMAT, Memory
from stacks.bots.player.skills import go
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.words import Impossible, NotUnderstood, Refusal, closest, read_item

MOST_CARRIED = 256  # of one material, for one trip
REACHED_FROM_THE_GROUND = 6

_NOUNS = {
    **dict.fromkeys(("hut", "house", "home", "shelter", "cabin", "shack", "cottage", "shed", "base"), "hut"),
    **dict.fromkeys(("tower", "watchtower", "lookout"), "tower"),
    **dict.fromkeys(("pen", "enclosure", "corral", "paddock"), "pen"),
    "wall": "wall",
}
_SIZES = dict.fromkeys(("small", "little", "tiny", "short", "low"), "small")
_SIZES |= dict.fromkeys(("large", "big", "huge", "tall", "long", "high"), "large")
_FILLER = re.compile(
    r"an?|the|me|us|yourself|my|our|of|out|from|made|using|with|in|that|is|and|blocks?|here|nearby|for|nice|simple|"
    r"basic|new|cosy|cozy|proper|animals?|sheep|cows?|pigs?|chickens?|door|roof|gate|size"
)
_DIMENSIONS = re.compile(r"(\d+) ?(?:x|\u00d7|by) ?(\d+)(?: ?(?:x|\u00d7|by) ?(\d+))?")
_MEASURE = re.compile(r"(\d+)[- ](?:blocks?[- ])?(wide|long|deep|high|tall)|(width|length|depth|height)(?: of)? (\d+)")
_AXIS = {"wide": 0, "width": 0, "long": 0, "length": 0, "deep": 1, "depth": 1, "high": 2, "tall": 2, "height": 2}
_MATERIALS = {"wood": "planks", "wooden": "planks", "stone": "cobblestone", "brick": "bricks"}
_SCAFFOLDING = ("cobblestone", "cobbled_deepslate")


def read(match: re.Match[str], request: Request) -> list[Aim]:
    text = match[2].lower()
    name = re.sub(r"^(the|an?|my) |\bschematic\b|\.\w+$", "", text).strip().replace(" ", "-")
    if name in request.schematics:
        for material in set(_blueprint(request.memory, {"schematic": name}).values()) - {"air"}:
            request.obtainable(material)
        return [request.aim("build", f"build the schematic {name}", notes={"schematic": name})]
    nouns = [word for word in re.findall(r"[a-z]+", text) if word in _NOUNS]
    if not nouns:
        close = closest(text.split()[-1], [*_NOUNS, *request.schematics]) if match[1].lower() != "make" else None
        if close and not request.knowledge.find_item(text.split()[-1]):
            raise Refusal(f"It has no blueprint for “{text}”. Did you mean {close}?")
        raise NotUnderstood(
            f"It has no blueprint for “{text}”. It builds: {', '.join([*SHAPES, *request.schematics])}."
        )
    kind = _NOUNS[nouns[0]]
    rest = _MEASURE.sub("", _DIMENSIONS.sub("", text)).replace(",", " ").split()
    size = _size(SHAPES[kind], kind, text, next((_SIZES[word] for word in rest if word in _SIZES), "usual"))
    words = " ".join(word for word in rest if word not in _NOUNS and word not in _SIZES and not _FILLER.fullmatch(word))
    material = _material(request, kind, words)
    measures = f"{size[0]} long and {size[2]} high" if kind == "wall" else "{} by {} and {} high".format(*size)
    notes = {"shape": kind, "size": size, "material": material}
    return [request.aim("build", f"build a {kind} of {material}, {measures}", notes=notes)]


def _size(shape: Shape, kind: str, text: str, adjective: str) -> list[int]:
    size = list(shape.sizes[adjective])
    if match := _DIMENSIONS.search(text):
        axes = (0, 2) if kind == "wall" and not match[3] else (0, 1, 2)
        for axis, number in zip(axes, filter(None, match.groups()), strict=False):
            size[axis] = int(number)
    for measure in _MEASURE.finditer(text):
        word = measure[2] or measure[3]
        size[1 if kind != "wall" and word in ("long", "length") else _AXIS[word]] = int(measure[1] or measure[4])
    if not all(least <= at <= most for least, at, most in zip(shape.smallest, size, shape.largest, strict=True)):
        limits = (*shape.smallest, *shape.largest)
        raise Impossible("A {} may be from {} by {} and {} high to {} by {} and {} high.".format(kind, *limits))
    return size


def _material(request: Request, kind: str, words: str) -> str:
    knowledge, usual = request.knowledge, SHAPES[kind].material
    wood = re.sub(r" wood(en)?$", "", words).replace(" ", "_")
    if not words or _MATERIALS.get(words) == "planks":
        return usual
    material = f"{wood}_{usual}" if f"{wood}_{usual}" in knowledge.items else _MATERIALS.get(words)
    material = material or read_item(knowledge, words)
    solid = knowledge.solid.issuperset(knowledge.kinds_of(material))
    if not solid or re.search(r"sand$|gravel|powder|leaves|chest|door|bed$", material):
        raise Impossible(f"A {kind} cannot be built of {material}, which is not a solid block that stays in place.")
    return request.obtainable(material)


def _blueprint(memory: Memory, notes: dict[str, Any]) -> Blueprint:
    if "shape" in notes:
        width, depth, height = notes["size"]
        return SHAPES[notes["shape"]].draw(width, depth, height, notes["material"])
    stored = load_json(memory.schematics / f"{notes['schematic']}.json", SCHEMATIC_FORMAT)
    return {(x, y, z): block for block, cells in stored.get("blocks", {}).items() for x, y, z in cells}


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    memory, notes = bot.steps.memory, aim.notes
    if not (blueprint := _blueprint(memory, notes)):
        raise GaveUp("its schematic has been deleted")
    if not (site := _site(bot, aim, blueprint)):
        return False
    x, y, z = site["corner"]
    cells = {(x + dx, y + dy, z + dz): material for (dx, dy, dz), material in blueprint.items()}
    cells |= dict.fromkeys(site["hollows"], "dirt")
    found = dict(zip(cells, bot.steps.blocks(list(cells)), strict=True))
    if None in found.values():
        go.travel(bot, aim, site["corner"])
        return False
    solid = [cell for cell, material in cells.items() if material != "air"]
    missing = {cell: cells[cell] for cell in solid if not _suits(bot, found[cell], cells[cell])}
    notes["placed"], aim.progress = len(solid) - len(missing), f"{len(solid) - len(missing)} of {len(solid)} blocks"
    natural = [cell for cell, name in found.items() if name in bot.knowledge.natural or name in _SCAFFOLDING]
    clutter = [cell for cell in natural if cells[cell] == "air"]
    if not missing and not clutter:
        notes["remark"] = f"It stands at {x} {y} {z}."
        memory.add_finished(notes.get("shape", "schematic"), site["corner"])
        bot.journal.milestone(f"Built a {notes.get('shape', 'schematic')}")
        if notes.get("shape") == "hut":
            memory.add_place("hut", [x + notes["size"][0] // 2 + 0.5, y, z + 2.5 - (notes["size"][1] < 4)])
        return True
    for cell in missing.keys() - natural:
        if not re.search("air$|water$", found[cell] or ""):
            raise GaveUp("a {} is in the way at {} {} {}".format(found[cell], *cell))

    def work(action: str, jobs: dict[Offset, str]) -> None:
        def batch() -> str:
            request = {"cells": [[*cell, item] for cell, item in jobs.items()], "solid": solid, "box": site["box"]}
            if not (done := bot.steps.body.do("build", 120, **request)):
                notes["placing"] = False
                if bot.team.mates(aim):  # the rest waits for a teammate's block, or for a teammate to move
                    bot.idle("waiting for its teammates", seconds=1, excused=False)
                    return "0 blocks"
                raise ActionFailed("someone is in the way, or the blocks have nothing to rest on")
            aim.failures = 0
            return f"{done} blocks"

        bot.try_step(aim, action, batch)

    jobs = _jobs(bot, missing)
    shortage = _shortage(bot, aim, missing, site)
    if blocked := [cell for cell in natural if cell in missing]:
        work("clear the site", dict.fromkeys(blocked + clutter, "air"))
    elif jobs and (notes.get("placing") or not shortage):
        notes["placing"] = True
        work("place blocks", jobs)
    elif clutter:
        work("clear the site", dict.fromkeys(clutter, "air"))
    elif shortage:
        notes["placing"] = False
        bot.obtain(aim, outlook, *shortage)
    else:
        bot.idle("waiting for its teammates", seconds=1)
    return False


def _suits(bot: Executor, block: str | None, material: str) -> bool:
    return block in bot.knowledge.kinds_of(material) or (material == "dirt" and block == "grass_block")


def _jobs(bot: Executor, missing: dict[Offset, str]) -> dict[Offset, str]:
    """The blocks that it has the material for. A door comes last, so that it shuts nobody in."""
    items = {material: max(bot.knowledge.kinds_of(material), key=bot.senses.count) for material in {*missing.values()}}
    jobs = {cell: items[material] for cell, material in missing.items() if bot.held(material)}
    doors = {cell for cell, material in missing.items() if material.endswith(("door", "gate"))}
    return jobs if len(doors) == len(missing) else {cell: item for cell, item in jobs.items() if cell not in doors}


def _stock(bot: Executor, materials: Iterable[str]) -> dict[str, int]:
    return {material: bot.held(material) + 4 * bot.held("log") * (material == "planks") for material in materials}


def _shortage(bot: Executor, aim: Aim, missing: dict[Offset, str], site: dict[str, Any]) -> tuple[str, int] | None:
    """The next material to gather, and how much of it to hold. The rarest comes first, as a door is made of planks."""
    needed, mates = Counter(missing.values()), bot.team.mates(aim)
    climb = max((y for _, y, _ in missing), default=0) - site["corner"][1] + 1 - REACHED_FROM_THE_GROUND
    if climb > 0 and bot.senses.position[1] < site["corner"][1] + 1:
        needed["dirt"] += (climb + 2) * (len(mates) + 1)
    stock = _stock(bot, needed)
    bot.team.tell(aim, site=site, placed=aim.notes["placed"], stock=stock)
    for material, count in reversed(needed.most_common()):
        held = bot.held(material)
        left = count - sum(mate["stock"].get(material, 0) for mate in mates.values())
        if count == 1 and bot.team.leader(aim) != bot.team.name:
            continue
        # It uses its own logs whatever the others hold, or each would wait for the others' planks.
        share = min(left, math.ceil(count / (len(mates) + 1)))
        if held < (wanted := min(MOST_CARRIED, count, max(stock[material], share))):
            return material, wanted
    return None


def _site(bot: Executor, aim: Aim, blueprint: Blueprint) -> dict[str, Any] | None:
    """Of a team's sites, all take the one that is furthest on. None means that this turn went on finding one."""
    notes, team = aim.notes, bot.team
    claims = [(-mate["placed"], name, mate["site"]) for name, mate in team.mates(aim).items()]
    claims += [(-notes.get("placed", 0), team.name, notes["site"])] if "site" in notes else []
    if claims:
        site: dict[str, Any] = min(claims, key=lambda claim: claim[:2])[2]
        if site != notes.get("site"):
            bot.steps.protect(site["box"], instead_of=notes.get("site", {}).get("box"))
            notes["site"] = site
        return site
    width, height, depth = (max(cell[axis] for cell in blueprint) + 1 for axis in range(3))

    def choose() -> str:
        site = bot.steps.body.do("site", 30, width=width, depth=depth)
        x, y, z = site["corner"]
        notes["site"] = site | {"box": [[x, y, z], [x + width - 1, y + height - 1, z + depth - 1]]}
        bot.steps.protect(notes["site"]["box"])
        return f"at {x} {y} {z}"

    if not bot.try_step(aim, "choose a site", choose):
        bot.attempt(aim.source, "it found no site here", "try from elsewhere", bot.steps.explore)
    else:
        bot.meet_team(aim, site=notes["site"], placed=0, stock=_stock(bot, set(blueprint.values())))
    return None


SKILL = Skill(
    advance,
    "build SIZE MATERIAL SHAPE",
    "build a hut, wall, tower, pen or schematic; SIZE is small, large or like 5x5, and may be left out with MATERIAL",
    r"(build|construct|erect|put up|raise|make|create|(?:i|we) (?:need|want))(?: me| us)? (.+)",
    read,
)
