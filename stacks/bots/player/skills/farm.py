"""Till, sow, reap and sow again."""

import math
import re
from typing import Any

from stacks.bots.player import words
from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, GaveUp, Later, Outlook
from stacks.bots.player.skills import go
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.words import Impossible, NotUnderstood

# An item -> its crop's block and its seed.
CROPS = {
    "wheat": ("wheat", "wheat_seeds"),
    "carrot": ("carrots", "carrot"),
    "potato": ("potatoes", "potato"),
    "beetroot": ("beetroots", "beetroot_seeds"),
}
RADIUS = 12
USUAL_PLOTS, MOST_PLOTS = 6, 64
SEEDS_AT_ONCE = 3
LOOKS, GROWING_SECONDS = 3, 90
_SEED_OF = dict(CROPS.values())


def read(match: re.Match[str], request: Request) -> list[Aim]:
    verb = (match["verb"] or "plant").lower().split()[0]
    what = re.sub(r"\b(ripe|fields?|crops?|farm|of|the)\b", "", match["what"] or match["kind"] or "", flags=re.I)
    what = " ".join(what.split())
    item, count = words.read_amount(request.knowledge, f"{what} wheat" if re.fullmatch(r"\d*|a|some", what) else what)
    if (item := item.removesuffix("_seeds")) not in CROPS:
        raise NotUnderstood(f"It farms only {', '.join(CROPS)}.")
    count = None if re.match(r"an?\b", what) else count
    if verb in ("harvest", "reap") and not count:
        notes = {"mode": "harvest", "only": bool(what)}
        return [
            request.aim(
                "farm", f"harvest the ripe {item if what else 'crops'} and replant", item=item, count=0, notes=notes
            )
        ]
    if verb not in ("plant", "sow"):
        return _growing(request, item, count or 0)
    if (count := count or USUAL_PLOTS) > MOST_PLOTS:
        raise Impossible(f"A field has at most {MOST_PLOTS} plants.")
    request.obtainable(CROPS[item][1])
    return [request.aim("farm", f"plant {count} {item}", item=item, count=0, notes={"mode": "plant", "plots": count})]


def _growing(request: Request, item: str, count: int) -> list[Aim]:
    notes = {"mode": "grow", "plots": min(MOST_PLOTS, count or USUAL_PLOTS), "more": request.source == "order"}
    return [
        request.aim("farm", f"farm {count} {item}" if count else f"farm {item}", item=item, count=count, notes=notes)
    ]


def aims_for_ingredient(request: Request, item: str, count: int) -> list[Aim]:
    """The farming that must come first, if `item` is wheat or is made of wheat alone."""
    if item == "wheat":
        return _growing(request, item, count)
    for way in request.knowledge.ways.get(item, ()):
        if list(way.inputs) == ["wheat"]:
            needed = way.inputs["wheat"] * math.ceil(count / way.yields)
            held = request.senses.count(item) >= count and request.source != "order"
            return [] if held or request.senses.count("wheat") >= needed else _growing(request, "wheat", needed)
    return []


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    notes, places = aim.notes, bot.steps.memory.progress.places
    if notes.pop("more", False) and aim.count:
        aim.count += bot.held(aim.item)
    if aim.count and bot.held(aim.item) >= aim.count:
        return True
    own, reach = places.get("farm"), math.inf if notes.get("optional") else 64
    aim.place = aim.place or (own if own and math.dist(own, bot.senses.position) < reach else bot.senses.position)
    seed = CROPS[aim.item][1]
    if notes.get("fetching") and not bot.obtain(aim, outlook, seed, notes["fetching"]):
        return False
    notes["fetching"] = 0
    if not go.is_near(bot, aim, aim.place):
        return False
    field = bot.steps.body.do("fields", 30, around=aim.place, radius=RADIUS)
    own_crops = [plot for plot in field["crops"] if plot["crop"] == CROPS[aim.item][0]]
    ripe = [
        plot
        for plot in (field["crops"] if notes["mode"] == "harvest" and not notes.get("only") else own_crops)
        if plot["ripe"]
    ]
    if ripe and notes["mode"] != "plant":
        nearest = min(ripe, key=lambda plot: math.dist(plot["at"], bot.senses.position))
        bot.try_step(aim, f"harvest {nearest['crop']}", lambda: _harvest(bot, aim, nearest))
        return False
    if notes["mode"] == "harvest":
        if not notes.get("reaped") and not notes.get("optional"):
            raise GaveUp(f"no crop within {RADIUS} blocks is ripe")
        return True
    # What it was told to plant, a neighbour's plants do not make up for.
    planted = sum(notes["mode"] != "plant" or plot["at"] in notes.get("sown", ()) for plot in own_crops)
    aim.progress = f"{planted} of {notes['plots']} planted, {notes.get('reaped', 0)} harvested"
    # A field that has begun grows by its own seeds, which is quicker than searching the grass for them.
    if planted < notes["plots"] and (bot.held(seed) or notes["mode"] == "plant" or planted < SEEDS_AT_ONCE):
        _extend(bot, aim, outlook, field, min(notes["plots"] - planted, SEEDS_AT_ONCE))
        return False
    if notes["mode"] == "plant":
        return True
    # A field that has just had a ripe plant may soon have another.
    if (looks := notes.get("looks", 0) + 1) > LOOKS:
        notes["looks"] = 0
        raise Later(GROWING_SECONDS)
    notes["looks"] = looks
    return bot.idle("waiting for its crops to ripen")


def _harvest(bot: Executor, aim: Aim, plot: dict[str, Any]) -> str:
    seed = _SEED_OF[plot["crop"]]
    bot.steps.body.do("reap", 40, at=plot["at"])
    bot.steps.collect(None, radius=3.5)
    aim.notes["reaped"], aim.notes["looks"], aim.failures = aim.notes.get("reaped", 0) + 1, 0, 0
    bot.watch.gained()
    if not bot.held(seed):
        return "it has no seed to replant with"
    bot.steps.body.do("tend", 20, at=plot["at"], item=seed)
    return "replanted"


def _extend(bot: Executor, aim: Aim, outlook: Outlook, field: dict[str, Any], seeds: int) -> None:
    seed, body = CROPS[aim.item][1], bot.steps.body
    if not bot.held(seed):
        aim.notes["fetching"] = seeds  # a search for them may lead away from the field
        bot.obtain(aim, outlook, seed, seeds)
    elif field["bare"]:
        if bot.try_step(aim, f"sow {seed}", lambda: body.do("tend", 40, at=field["bare"][0], item=seed)):
            aim.notes["sown"] = [*aim.notes.get("sown", ()), field["bare"][0]][-MOST_PLOTS:]
            bot.steps.memory.add_place("farm", aim.place or bot.senses.position)
    elif not field["soil"]:
        aim.place, aim.failures = None, aim.failures + 1
        bot.try_step(aim, "search for soil", bot.steps.explore)
    elif bot.obtain(aim, outlook, "hoe", 1):
        hoe = bot.carried("hoe")
        plot = field["soil"][aim.failures % len(field["soil"])]
        bot.try_step(aim, "till the soil", lambda: body.do("tend", 40, at=plot, item=hoe))


SKILL = Skill(
    advance,
    "farm COUNT CROP; plant COUNT CROP; harvest",
    "grow a crop; only sow it; reap what is ripe",
    r"(?P<verb>farm|grow|plant|sow|harvest|reap|tend)(?: (?P<what>.+?))??(?: and replant(?: it| them)?)?|"
    r"(?:make|build|start|create|set up) (?:me )?an? (?:small )?(?P<kind>\w+ )?(?:farm|field)",
    read,
)
