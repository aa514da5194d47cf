"""Build a shape or an uploaded schematic, gathering what it lacks. A team shares the site and the gathering."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import product
from typing import Any

from stacks.bots.player import schematics
from stacks.bots.player.aims import Aim
from stacks.bots.player.blocks import AIR, Block
from stacks.bots.player.blueprints import DRAWINGS, Offset
from stacks.bots.player.body_link import ActionFailed
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.memory import Memory
from stacks.bots.player.skills import building_words, go
from stacks.bots.player.skills.skill import Request, Skill

Cells = dict[Offset, Block]

MOST_CARRIED = 256  # of one material, for one trip
REACHED_FROM_THE_GROUND = 6
CLEARED_LEVELS = 4  # of a schematic's box
FAILURES_AT_A_SITE = 4
PROPS = 3  # to place a block against, where it has no neighbour yet
MOST_CORRECTIONS = 3  # of one block that came out wrong

_ITS_OWN = re.compile(r"cobblestone|cobbled_deepslate|(wall_)?torch")  # what it climbs on and lights its way with
_TALL_PLANT = re.compile(r"sunflower|lilac|rose_bush|peony|tall_grass|large_fern")


def read(match: re.Match[str], request: Request) -> list[Aim]:
    label, notes = building_words.read_building(match[1].lower(), match[2].lower(), request)
    return [request.aim("build", label, notes=notes)]


def _blueprint(memory: Memory, notes: dict[str, Any]) -> Cells:
    if "shape" in notes:
        width, depth, height = notes["size"]
        drawing = DRAWINGS[notes["shape"]](width, depth, height, notes["material"])
        return {offset: Block.parse(text) for offset, text in drawing.items()}
    blocks = schematics.load(memory.schematics, notes["schematic"]).blocks
    width, height, depth = (max((cell[axis] for cell in blocks), default=-1) + 1 for axis in range(3))
    box = product(range(width), range(min(height, CLEARED_LEVELS)), range(depth))
    clear = {(x, y, z): AIR for x, y, z in box if not _TALL_PLANT.fullmatch(blocks.get((x, y - 1, z), AIR).name)}
    return clear | {cell: block for cell, block in blocks.items() if block.name not in notes.get("left_out", ())}


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    notes = aim.notes
    if not (blueprint := _blueprint(bot.steps.memory, notes)):
        raise GaveUp("its schematic has been deleted")
    if not (site := _site(bot, aim, blueprint)):
        return False
    if (wanted := notes.get("gathering")) and not bot.team.mates(aim) and not bot.obtain(aim, outlook, *wanted):
        return False  # the search may lead out of sight of the site
    notes["gathering"] = None
    x, y, z = site["corner"]
    cells = {(x + dx, y + dy, z + dz): block for (dx, dy, dz), block in blueprint.items()}
    cells |= dict.fromkeys(map(tuple, site["hollows"]), Block("dirt"))
    cells = {cell: block for cell, block in cells.items() if list(cell) not in notes.get("loose", ())}
    found = {cell: block for cell, block in zip(cells, bot.steps.blocks(list(cells)), strict=True) if block}
    if len(found) < len(cells):
        go.travel(bot, aim, site["corner"])
        return False
    solid = [cell for cell, block in cells.items() if block != AIR]
    missing = {cell: cells[cell] for cell in solid if not _suits(bot, found[cell], cells[cell])}
    notes["placed"], aim.progress = len(solid) - len(missing), f"{len(solid) - len(missing)} of {len(solid)} blocks"
    if _is_anothers(bot, aim, cells, found):
        bot.steps.protect(instead_of=notes.pop("site")["box"])
        notes["placed"], notes["begun"] = 0, False
        bot.attempt(aim.source, "another bot is building here", "try from elsewhere", bot.steps.explore)
        return False
    in_the_way = _in_the_way(bot, aim, missing, found)
    clutter = {cell: block for cell, block in found.items() if cells[cell] == AIR and _is_rubble(bot, block)}
    clutter = {cell: block for cell, block in clutter.items() if block.item != "torch"}
    if not missing and not clutter:
        _finish(bot, notes)
        return True

    def work(action: str, jobs: dict[Offset, tuple[str, Block]]) -> None:
        listed = [
            {
                "at": cell,
                "item": item,
                "block": item if item != "air" and block.name == block.item else block.name,
                "state": dict(block.state),
            }
            for cell, (item, block) in jobs.items()
        ]

        def batch() -> str:
            result = bot.steps.body.do("build", 120, cells=listed, solid=solid, box=site["box"])
            if result["done"]:
                aim.failures = 0
                bot.watch.gained()
                return f"{result['done']} blocks"
            notes["placing"] = False
            if bot.team.mates(aim):  # the rest waits for a teammate's block, or for a teammate to move
                bot.idle("waiting for its teammates", seconds=1, excused=False)
            elif result["loose"] < len(jobs):
                raise ActionFailed("someone is in the way")
            elif not shortage and bot.held("dirt") < PROPS:
                notes["gathering"] = ["dirt", PROPS]
            elif not shortage:
                notes["loose"] = [*notes.get("loose", ()), *map(list, jobs)]
            return "0 blocks"

        bot.try_step(aim, action, batch)

    jobs, shortage = _jobs(bot, missing), _shortage(bot, aim, missing, site)
    if in_the_way or (clutter and not (jobs and notes["placed"])):
        work("clear the site", {cell: ("air", block) for cell, block in (in_the_way | clutter).items()})
        if not all(_is_rubble(bot, block) for block in in_the_way.values()):
            bot.steps.collect(None, radius=4)
    elif jobs and (notes.get("placing") or not shortage):
        notes["placing"] = notes["begun"] = True
        work("place blocks", jobs)
    elif shortage:
        notes["placing"], notes["gathering"] = False, list(shortage)
        bot.obtain(aim, outlook, *shortage)
    else:
        bot.idle("waiting for its teammates", seconds=1)
    return False


def _is_anothers(bot: Executor, aim: Aim, cells: Cells, found: Cells) -> bool:
    """Two bots may choose one spot for their homes. One that finds it begun, or a wall across its room, moves on."""
    notes = aim.notes
    if notes.get("name") != "home" or "done" in notes:
        return False
    planks = bot.knowledge.kinds_of(notes["material"])
    is_crossed = any(found[cell].name in planks for cell, block in cells.items() if block.name != notes["material"])
    return is_crossed or (not notes.get("begun") and notes["placed"] > len(notes["site"]["hollows"]))


def _suits(bot: Executor, found: Block, wanted: Block) -> bool:
    names = ["dirt", "grass_block"] if wanted.name == "dirt" else bot.knowledge.kinds_of(wanted.name)
    return found.name in names and found.lies_as(wanted)


def _is_rubble(bot: Executor, block: Block) -> bool:
    return block.name in bot.knowledge.natural or bool(_ITS_OWN.fullmatch(block.name))


def _in_the_way(bot: Executor, aim: Aim, missing: Cells, found: Cells) -> Cells:
    """What it must dig first: rubble, and its own blocks that came out wrong. Raises GaveUp at anything else."""
    blocks = {cell: found[cell] for cell in missing if not re.search("air$|water$", found[cell].name)}
    corrections = aim.notes.setdefault("corrections", {})
    for cell, block in blocks.items():
        place = "{} {} {}".format(*cell)
        if block.item in bot.knowledge.kinds_of(missing[cell].item):
            corrections[place] = corrections.get(place, 0) + 1
            if corrections[place] > MOST_CORRECTIONS:
                corrections.clear()
                raise GaveUp(f"the server does not let it place {missing[cell]} at {place}")
        elif not _is_rubble(bot, block):
            raise GaveUp(f"a {block.name} is in the way at {place}")
    return blocks


def _finish(bot: Executor, notes: dict[str, Any]) -> None:
    memory, (x, y, z), kind = bot.steps.memory, notes["site"]["corner"], notes.get("shape", "schematic")
    left_out = [
        *notes.get("left_out", ()),
        *[f"{len(notes.get('loose', ()))} blocks with nothing to rest on"] * ("loose" in notes),
    ]
    notes["remark"] = f"It stands at {x} {y} {z}." + (f" Left out: {', '.join(left_out)}." if left_out else "")
    if "done" not in notes:  # or else it has only been mended
        memory.add_finished(notes.get("name", kind), [x, y, z])
        bot.journal.milestone(f"Built a {notes.get('name', kind)}")
    box = notes["site"]["box"]
    bot.steps.protect([[x, y - 1, z], box[1]], instead_of=box)  # with its floor
    if kind == "hut":
        inside = [x + notes["size"][0] // 2 + 0.5, y, z + 2.5 - (notes["size"][1] < 4)]
        memory.add_place("hut", inside)
        if "name" in notes and notes["name"] not in memory.progress.places:
            memory.add_place(notes["name"], inside)


def _jobs(bot: Executor, missing: Cells) -> dict[Offset, tuple[str, Block]]:
    """The blocks that it has the material for, each with its item. A door comes last, so that it shuts nobody in."""
    items = {block: bot.carried(block.item) for block in {*missing.values()}}
    jobs = {cell: (items[block], block) for cell, block in missing.items() if bot.held(block.item) >= block.count}
    doors = {cell for cell, block in missing.items() if re.search(r"(^|_)(door|gate)$", block.name)}
    if len(doors) == len(missing):
        return jobs
    return {cell: job for cell, job in jobs.items() if cell not in doors}


def _stock(bot: Executor, materials: Iterable[str]) -> dict[str, int]:
    return {material: bot.held(material) + 4 * bot.held("log") * (material == "planks") for material in materials}


def _shortage(bot: Executor, aim: Aim, missing: Cells, site: dict[str, Any]) -> tuple[str, int] | None:
    """The next material to gather, and how much of it to hold. The rarest comes first, as a door is made of planks."""
    needed, mates = Counter(block.item for block in missing.values() for _ in range(block.count)), bot.team.mates(aim)
    climb = max((y for _, y, _ in missing), default=0) - site["corner"][1] + 1 - REACHED_FROM_THE_GROUND
    if climb > 0 and (bot.senses.position[1] < site["corner"][1] + 1 or aim.failures):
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


def _site(bot: Executor, aim: Aim, blueprint: Cells) -> dict[str, Any] | None:
    """Of a team's sites, all take the one that is furthest on. None means that this turn went on finding one."""
    notes, team = aim.notes, bot.team
    if (
        "site" in notes
        and not notes.get("placed")
        and aim.failures == FAILURES_AT_A_SITE
        and not notes.get("gathering")
    ):
        bot.steps.protect(instead_of=notes.pop("site")["box"])
        team.forget_sites()
        bot.attempt(aim.source, "it cannot build here", "try from elsewhere", bot.steps.explore)
        aim.failures += 1
    claims = [(-mate["placed"], name, mate["site"]) for name, mate in team.mates(aim).items()]
    claims += [(-mate["placed"] - 1, name, mate["site"]) for name, mate in team.sites_left(aim).items()]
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
        bot.meet_team(
            aim, site=notes["site"], placed=0, stock=_stock(bot, {block.item for block in blueprint.values()})
        )
    return None


SKILL = Skill(
    advance,
    "build SIZE MATERIAL SHAPE",
    "a hut, wall, fence, tower, pen or schematic; SIZE is small, large or like 5x5; SIZE and MATERIAL are optional",
    rf"({building_words.VERBS})(?: me| us)? (.+)",
    read,
)
