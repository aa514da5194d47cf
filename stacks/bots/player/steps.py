"""Carries out single steps with the body, and checks each against the inventory."""

import contextlib
import math
import random
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from stacks.bots.player.blocks import Block
from stacks.bots.player.body_link import ActionFailed, Body, Interrupted
from stacks.bots.player.knowledge import tool_tier
from stacks.bots.player.memory import BUILDINGS_KEPT, Memory
from stacks.bots.player.planner import Step
from stacks.bots.player.senses import Position, Senses
from stacks.bots.player.ways import MONSTERS, SMELT_SECONDS, TIERS, is_underground

SIGHT = 36
CLOSE = 6
# A step does this much at most, so that the bot looks up from a long job.
MOST_DIGS = 12
MOST_CRAFTS = 8
WALK_SECONDS = 90
LEG = 40  # it sees no further than its loaded chunks
STATIONS = re.compile(r"crafting_table|furnace|chest|enchanting_table|(\w+_)?bed")

_TURNS = (0, 0.6, -0.6, 1.2, -1.2, 1.8, -1.8, 2.4, -2.4)
_DEEP = re.compile(r"deepslate|diamond|redstone|gold|lapis|lava")


class Steps:
    def __init__(self, body: Body, memory: Memory, senses: Callable[[], Senses]) -> None:
        self.body = body
        self.memory = memory
        self.senses = senses
        self.stays_underground = False
        self._shunned: deque[Position] = deque(maxlen=40)
        self._searched: deque[tuple[float, float]] = deque(maxlen=200)
        self._heading = random.uniform(0, math.tau)

    def look_around(self) -> dict[str, float]:
        """Seconds to the nearest of each block, creature and station."""
        seen = self._survey(SIGHT)
        if not self.stays_underground:
            for creature in reversed(self.senses().creatures):
                found = {"position": creature.position, "seconds": creature.distance / 3}
                seen |= dict.fromkeys(creature.sources, found)
            self._note_sightings({name: source["position"] for name, source in seen.items()})
        seconds = {name: source["seconds"] for name, source in seen.items()}
        return seconds | {station["name"]: self._seconds_to(station) for station in reversed(self.stations())}

    def _note_sightings(self, seen: Mapping[str, Position]) -> None:
        """What it would see from here, and does not, is gone."""
        progress = self.memory.progress
        unseen = {name: place for name, place in progress.sightings.items() if self._across(place) > SIGHT / 2}
        progress.sightings = unseen | {name: place for name, place in seen.items() if name not in MONSTERS}

    def _across(self, place: Position) -> float:
        return math.dist(place[::2], self.senses().position[::2])

    def stations(self) -> list[dict[str, Any]]:
        """Those of its own that it can use now, the nearest first."""

        def is_usable(station: Mapping[str, Any]) -> bool:
            is_at_hand = station.get("covered") and math.dist(station["position"], self.senses().position) <= SIGHT
            is_safe = not self.stays_underground or is_at_hand or station["name"].endswith("bed")
            return bool(is_safe) and not station.get("full")

        return sorted(filter(is_usable, self.memory.progress.stations), key=self._seconds_to)

    def _survey(self, radius: int) -> dict[str, Any]:
        request = {"radius": radius, "shunned": list(self._shunned), "underground": self.stays_underground}
        return dict(self.body.do("survey", 30, **request))

    def nearest(self, source: str) -> dict[str, Any] | None:
        """The `position` of the handiest such block, and the `seconds` to it."""
        return self._survey(CLOSE).get(source) or self._survey(SIGHT).get(source)

    def work_at(self, block: Mapping[str, Any], action: str, **arguments: object) -> None:
        """A block that it cannot get at is passed over from then on."""
        try:
            self.body.do(action, 30 + 3 * block["seconds"], at=block["position"], **arguments)
        except ActionFailed:
            self._shunned.append(block["position"])
            raise
        except Interrupted:
            if self.stays_underground:  # the way to it leads into the open, or to a monster
                self._shunned.append(block["position"])
            raise

    def place(self, item: str, *, home: bool = False, makeshift: bool = False, **where: object) -> Position:
        position: Position = self.body.do("place", WALK_SECONDS, item=item, **where)
        if STATIONS.fullmatch(item):
            covered = self.senses().covered and not home
            portable = makeshift and covered and item != "chest"
            self.memory.add_station(item, position, home=home, covered=covered, portable=portable)
        return position

    def portable_stations(self) -> list[dict[str, Any]]:
        """The tables and idle furnaces at hand that it has put up in a mine."""
        near = (station for station in self.stations() if self._seconds_to(station) < CLOSE)
        loaded = self.memory.progress.loaded_furnace
        return [station for station in near if station.get("portable") and station["position"] != loaded]

    def take_back(self, station: dict[str, Any]) -> str:
        self.memory.progress.stations.remove(station)
        self.body.do("take_back", 30, at=station["position"], name=station["name"])
        self.collect(station["name"], radius=4)
        return f"carries {self.senses().count(station['name'])}"

    def _seconds_to(self, station: Mapping[str, Any]) -> float:
        x, y, z = (there - here for there, here in zip(station["position"], self.senses().position, strict=True))
        return float(math.hypot(x, z) / 4 + 2 * max(0, abs(y) - 2))

    def perform(self, step: Step) -> str:
        """Returns what it gained. Raises ActionFailed."""
        way = step.way
        if way.kind == "place":
            return "placed at {} {} {}".format(*self.place(way.item, makeshift=True))
        before = self.senses().count(way.item)
        works = {"mine": self._mine, "craft": self._craft, "smelt": self._smelt, "fill": self._fill}
        works |= {"hunt": self._hunt, "shear": self._hunt, "milk": self._hunt}
        works |= {"carve": self._carve, "harden": self._harden}
        works[way.kind](step)
        self.body.wait(1, until=lambda: self.senses().count(way.item) > before)
        gained = self.senses().count(way.item) - before
        if gained <= 0 and way.yields >= 1:
            raise ActionFailed(f"no {way.item} reached the inventory")
        return f"+{gained} {way.item}"

    def _mine(self, step: Step) -> None:
        way = step.way
        wanted = self.senses().count(way.item) + step.count
        for dug in range(min(step.times, MOST_DIGS)):
            block = self._survey(CLOSE).get(way.source)
            if dug and (not block or block["seconds"] > 2):
                self.collect(way.item)
            block = block or self._survey(SIGHT).get(way.source)
            has_tool = not way.tools or any(map(self.senses().count, way.tools))
            if not block or not has_tool or self.senses().count(way.item) >= wanted:
                break
            try:
                self.work_at(block, "dig", **({"tool": "shears"} if way.tools == ("shears",) else {}))
            except ActionFailed:
                if not dug:
                    raise
                break
        if self.senses().count(way.item) < wanted:
            self.collect(way.item)

    def collect(self, item: str | None, radius: float = 7) -> None:
        with contextlib.suppress(ActionFailed):  # the inventory tells whether enough was picked up
            self.body.do("collect", 25, item=item, radius=radius)

    def _hunt(self, step: Step) -> None:
        way = step.way
        if not (creatures := self.senses().giving(way.source)):
            raise ActionFailed(f"the {way.source} is gone")
        seconds = 45 + creatures[0].distance / 2
        if way.kind == "hunt":
            self.body.do("attack", seconds, id=creatures[0].id)
        else:
            self.body.do("touch", seconds, id=creatures[0].id, item=[*way.tools, *way.inputs][0])
        self.collect(way.item if way.kind != "hunt" else None)

    def _fill(self, step: Step) -> None:
        if not (spring := self.nearest(step.way.source)):
            raise ActionFailed(f"the {step.way.source} is gone")
        self.work_at(spring, "fill")

    def _carve(self, step: Step) -> None:
        (block,) = step.way.inputs
        self.body.do("carve", 45, item=block, tool=next(filter(self.senses().count, step.way.tools)))
        self.collect(step.way.item)

    def _harden(self, step: Step) -> None:
        soft = next(iter(step.way.inputs), "lava_bucket")
        if not self.senses().count(soft):
            self._fill(step)
        self.body.do("harden", WALK_SECONDS, input=soft, item=step.way.item)
        self.collect(step.way.item)

    def _craft(self, step: Step) -> None:
        way = step.way
        request = {"item": way.item, "inputs": list(way.inputs), "times": min(step.times, MOST_CRAFTS)}
        if way.station is None:
            self.body.do("craft", 30, **request)
            return
        with self.station(way.station) as position:
            self.body.do("craft", WALK_SECONDS, at=position, **request)

    def _smelt(self, step: Step) -> None:
        (source,) = step.way.inputs
        assert step.fuel
        times = min(step.times, MOST_CRAFTS)
        fuel = (step.fuel[0], math.ceil(step.fuel[1] * times / step.times))
        with self.station("furnace") as position:
            self.memory.progress.loaded_furnace = position
            self.body.do("load", WALK_SECONDS, input=source, times=times, fuel=fuel, at=position)
            self._mine_nearby(until=time.monotonic() + SMELT_SECONDS * (times - 1))
            self.body.do("unload", WALK_SECONDS + 2 * SMELT_SECONDS * times, at=position, times=times)
            self.memory.progress.loaded_furnace = None

    def _mine_nearby(self, until: float) -> None:
        """Iron and coal are always of use, and better than watching a furnace."""
        senses = self.senses()
        if tool_tier(senses.inventory) not in TIERS[1:] or senses.free_slots < 4:
            return
        with contextlib.suppress(ActionFailed):
            for _ in range(3 * MOST_DIGS):
                ores = [
                    block for name, block in self._survey(3 * CLOSE).items() if name.endswith(("iron_ore", "coal_ore"))
                ]
                ore = min(ores, key=lambda block: block["seconds"], default=None)
                if not ore or time.monotonic() + 3 * ore["seconds"] > until:
                    return
                self.work_at(ore, "dig")
                self.collect(None, radius=3)

    def has_loaded_furnace(self) -> bool:
        loaded = self.memory.progress.loaded_furnace
        is_safe = not self.stays_underground or any(station["position"] == loaded for station in self.stations())
        return loaded is not None and is_safe

    def unload_furnace(self) -> str:
        """It has one try, so that a furnace out of reach does not hold it up."""
        progress = self.memory.progress
        position, progress.loaded_furnace = progress.loaded_furnace, None
        try:
            self.body.do("unload", WALK_SECONDS + SMELT_SECONDS * MOST_CRAFTS, at=position, times=0)
        except Interrupted:
            progress.loaded_furnace = position
            raise
        return f"carries {self.senses().describe_inventory()}"

    def abandon_workshop(self) -> None:
        """Going back to a table or furnace nearby would lead to what it fled or hid from."""
        progress = self.memory.progress
        progress.loaded_furnace = None
        progress.stations[:] = [
            station
            for station in progress.stations
            if station["name"] not in ("crafting_table", "furnace")
            or station.get("home")
            or math.dist(station["position"], self.senses().position) > SIGHT
        ]

    def store(self, items: Mapping[str, int], at: Position | None = None) -> str:
        with self.station("chest", at) as position:
            self.body.do("store", WALK_SECONDS, items=items, at=position)
        return f"{self.senses().free_slots} slots are free"

    def discard(self, items: Mapping[str, int]) -> str:
        self._heading = (self.body.do("discard", 60, items=items) or 0) + math.pi
        with contextlib.suppress(ActionFailed):  # away from the heap, so that its next step does not cross it
            self.explore(8)
        return f"{self.senses().free_slots} slots are free"

    @contextlib.contextmanager
    def station(self, name: str, at: Position | None = None) -> Iterator[Position]:
        """The nearest of its own. One that is full or fails it is passed over, so that the next plan makes another."""
        usable = (entry for entry in self.stations() if entry["name"] == name and at in (None, entry["position"]))
        if not (station := next(usable, None)):
            raise ActionFailed(f"the {name} is gone")
        try:
            yield station["position"]
        except ActionFailed as failure:
            if name == "chest" and "is gone" not in str(failure):
                station["full"] = True  # it may still hold something to fetch
            elif station in self.memory.progress.stations:
                self.memory.progress.stations.remove(station)
            raise

    def explore(self, distance: float = LEG) -> str:
        if self.stays_underground:
            self._heading += random.uniform(1.5, 3)
            return self._tunnel(distance, self.senses().position[1] - 2)
        try:
            self._heading = self.body.do("roam", WALK_SECONDS, heading=self._heading, distance=distance)
        except ActionFailed:
            self._heading += random.uniform(1.5, 3)
            raise
        return "arrived"

    def search(self, source: str, lowest_level: int, legs: float) -> str:
        """Goes where a block or animal that is out of sight is more likely to be, if that is within so many legs."""
        if not is_underground(source):
            return self._return_to_sighting(source, legs * LEG) or self._search_new_land()
        y = self.senses().position[1]
        level = max(y - 16, (lowest_level + 12) if _DEEP.search(source) else 32)
        self._heading += random.uniform(-0.5, 0.5)
        try:
            return self._tunnel(0 if level < y - 2 else 24, min(y, level))
        except ActionFailed:  # water or lava may be in the way
            self._heading += random.uniform(1.5, 3)
            return self._tunnel(12, y - 2)

    def _search_new_land(self) -> str:
        """A coast may turn it round, so it bears away from where it has been."""
        x, _, z = self.senses().position

        def is_new(heading: float) -> bool:
            ahead = (x + 2 * LEG * math.cos(heading), z + 2 * LEG * math.sin(heading))
            return all(math.dist(ahead, place) > 1.5 * LEG for place in self._searched)

        self._heading = next(filter(is_new, (self._heading + turn for turn in _TURNS)), self._heading)
        self._searched.append((x, z))
        return self.explore()

    def _return_to_sighting(self, source: str, farthest: float) -> str | None:
        """Walks one leg. A place that it gets no nearer to is forgotten."""
        sightings, (x, _, z) = self.memory.progress.sightings, self.senses().position
        if not (place := sightings.pop(source, None)) or (before := self._across(place)) > farthest:
            return None
        self._heading = math.atan2(place[2] - z, place[0] - x)
        try:
            return self.explore(min(LEG, before))
        finally:
            if self._across(place) < before:
                sightings[source] = place

    def _tunnel(self, across: float, level: float) -> str:
        x, _, z = self.senses().position
        return self.go([x + across * math.cos(self._heading), level, z + across * math.sin(self._heading)])

    def go(self, place: Position, within: float = 2.5, *, any_height: bool = False) -> str:
        seconds = WALK_SECONDS + math.dist(place, self.senses().position)
        self.body.do("go", seconds, to=place, range=within, any_height=any_height)
        return "arrived"

    def get_free(self) -> str:
        """Forgets the blocks that it shunned, and tries a new direction and then straight up."""
        self._shunned.clear()
        self._heading = random.uniform(0, math.tau)
        try:
            return self.explore(16)
        except ActionFailed:
            x, y, z = self.senses().position
            return self.go([x, y + 8, z])

    def roam(self, heading: float, distance: float) -> str:
        self.body.do("roam", WALK_SECONDS, heading=heading, distance=distance)
        return "arrived"

    def approach(self, player: str) -> str:
        self.body.do("approach", WALK_SECONDS, player=player, range=3)
        return "arrived"

    def sleep(self, bed: str, seconds: float) -> str:
        with self.station(bed) as position:
            self.body.do("sleep", seconds + WALK_SECONDS, at=position, patience=seconds)
        return "woke up"

    def blocks(self, positions: Sequence[Sequence[float]]) -> list[Block | None]:
        """None where the land is not loaded."""
        return [found and Block.seen(*found) for found in self.body.do("blocks", 30, at=positions)]

    def protect(self, box: list[list[int]] | None = None, instead_of: list[list[int]] | None = None) -> None:
        """Tells the body what it must not dig, with one more building if `box` is given."""
        progress = self.memory.progress
        others = [other for other in progress.buildings if other not in (box, instead_of)]
        progress.buildings = [*others, *filter(None, [box])][-BUILDINGS_KEPT:]
        self.body.do("protect", 30, boxes=progress.buildings, blocks=progress.players_blocks)
