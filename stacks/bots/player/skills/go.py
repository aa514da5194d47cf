"""Walk to coordinates, or to a place that it remembers."""

import math
import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Elsewhere, Executor, GaveUp, Outlook
from stacks.bots.player.senses import Position
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.steps import LEG
from stacks.bots.player.words import Impossible, NotUnderstood, closest, read_count

NEAR, AT, EXACTLY = 3.5, 1.8, 0.95  # a remembered place may be a room, so it goes right there
FARTHEST = 10_000
_NUMBER = r"(?:[xyz] ?[=:]? ?)?(-?\d{1,9}(?:\.\d+)?)"
_COORDINATES = re.compile(rf"(?:coordinates )?\(?{_NUMBER}[, /]+{_NUMBER}(?:[, /]+{_NUMBER})?\)?", re.IGNORECASE)
# Clockwise from the east, or from where the bot faces, in eighths of a turn.
_COMPASS = ("east", "southeast", "south", "southwest", "west", "northwest", "north", "northeast")
_TURNS = {"for": 0, "ahead": 0, "right": 2, "back": 4, "left": 6}
_WAY = r"(?:north|south)(?:[- ]?(?:east|west))?|east|west|(?:for|back)wards?|ahead|back|left|right"
_STRIDE = re.compile(
    rf"(?P<far>\d+)(?: (?:block|step|met(?:er|re))s?)? (?:to the )?(?P<way>{_WAY})|"
    rf"(?:to the )?(?P<before>{_WAY})(?: by| for)? (?P<after>\d+)(?: (?:block|step|met(?:er|re))s?)?"
)


def place_name(words: str) -> str:
    return re.sub(r"^(the|your|my|our) ", "", words.lower().strip("\"'“”"))


def aim_at(request: Request, tool: str, verb: str, words: str) -> Aim:
    """Two coordinates mean the ground there."""
    if match := _COORDINATES.fullmatch(words):
        numbers = [float(number) for number in match.groups() if number]
        x, y, z = request.senses.position
        if math.dist([numbers[0], numbers[-1]], [x, z]) > FARTHEST or (match[3] and not -64 <= numbers[1] <= 320):
            raise Impossible(f"It walks at most {FARTHEST} blocks, and only between the heights -64 and 320.")
        label = f"{verb} {' '.join(f'{number:g}' for number in numbers)}"
        place = numbers if match[3] else [numbers[0], y, numbers[1]]
        return request.aim(tool, label, place=place, notes={"any_height": not match[3]})
    if (name := place_name(words)) not in request.places:
        close = closest(name, request.places)
        hint = f"Did you mean {close}?" if close else f"Take it there, and order: remember {name}."
        raise NotUnderstood(f"It knows no place called “{name}”. {hint}")
    return request.aim(tool, f"{verb} {name}", notes={"place": name})


def place_of(bot: Executor, aim: Aim) -> Position | None:
    """Raises Elsewhere."""
    memory, name = bot.steps.memory, aim.notes.get("place", "")
    if (dimension := memory.dimension_of(name)) and dimension != memory.progress.dimension:
        raise Elsewhere(dimension)
    return memory.progress.places.get(name) or aim.place


def read(match: re.Match[str], request: Request) -> list[Aim]:
    if stride := _STRIDE.fullmatch(match[0].partition(" ")[2].lower()):
        distance = read_count(stride["far"] or stride["after"], FARTHEST, "blocks")
        way = (
            (stride["way"] or stride["before"])
            .replace(" ", "")
            .replace("-", "")
            .removesuffix("wards")
            .removesuffix("ward")
        )
        return [
            request.aim(
                "go",
                f"go {distance} blocks {'forward' if way == 'for' else way}",
                notes={"way": way, "far": distance, "any_height": True},
            )
        ]
    if place_name(match[1]) not in request.places and (player := request.senses.nearest("player", match[1])):
        return [request.aim("visit", f"come to {player.name}", player=player.name)]
    return [aim_at(request, "go", "go to", match[1])]


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    if "way" in aim.notes and not aim.place:
        way, (x, y, z) = aim.notes["way"], bot.senses.position
        facing = round((-bot.senses.yaw - math.pi / 2) / (math.pi / 2)) * 2
        heading = (_COMPASS.index(way) if way in _COMPASS else facing + _TURNS[way]) * math.pi / 4
        aim.place = [x + aim.notes["far"] * math.cos(heading), y, z + aim.notes["far"] * math.sin(heading)]
    if not (place := place_of(bot, aim)):
        raise GaveUp("it has forgotten that place")
    return travel(bot, aim, place, any_height=aim.notes.get("any_height", False))


def is_near(bot: Executor, aim: Aim, place: Position) -> bool:
    """Whether one action can get it there. If not, it walks one leg."""
    if not (near := math.dist(place, bot.senses.position) <= 24):
        travel(bot, aim, place)
    return near


def travel(bot: Executor, aim: Aim, place: Position, *, any_height: bool = False) -> bool:
    """Walks one leg, and returns whether it is there."""

    def distance() -> float:
        here = bot.senses.position
        return math.dist(place[::2], here[::2]) if any_height else math.dist(place, here)

    (x, _, z), before = bot.senses.position, distance()
    across, heading = math.dist(place[::2], [x, z]), math.atan2(place[2] - z, place[0] - x)
    action = "walk to {:.0f} {:.0f} {:.0f}".format(*place)
    near = EXACTLY if "way" in aim.notes else AT if "place" in aim.notes else NEAR
    if before <= near:
        return True
    bot.pack_up(aim)
    if across > LEG:
        bot.try_step(aim, action, lambda: bot.steps.roam(heading, LEG))
    else:
        bot.try_step(aim, action, lambda: bot.steps.go(place, int(near > 1) * max(1, near - 1), any_height=any_height))
    aim.failures = 0 if distance() < before - 1 else aim.failures + 1
    if aim.tool == "go":
        aim.progress = f"{distance():.0f} blocks to go"
    return distance() <= near


SKILL = Skill(
    advance,
    "go PLACE or X Y Z or 20 blocks north",
    "walk there",
    r"(?:go|walk|travel|head|move|run|step|return|goto|come(?= (?:back )?home))(?: back| over)?(?: to)? (.+)",
    read,
)
