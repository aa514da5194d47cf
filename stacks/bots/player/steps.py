"""Carries out single steps with the body, and checks each against the inventory."""

import contextlib
import math
import random
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from stacks.bots.player.body_link import ActionFailed, Body
from stacks.bots.player.knowledge import SMELT_SECONDS
from stacks.bots.player.memory import BUILDINGS_KEPT, Memory
from stacks.bots.player.planner import Step
from stacks.bots.player.senses import Position, Senses

SIGHT = 36
CLOSE = 6
# A step does this much at most, so that the bot looks up from a long job.
MOST_DIGS = 12
MOST_CRAFTS = 8
WALK_SECONDS = 90
NIGHT_SECONDS = 600

_DEEP = re.compile(r"deepslate|diamond|redstone|gold|lapis")


class Steps:
    def __init__(self, body: Body, memory: Memory, senses: Callable[[], Senses]) -> None:
        self.body = body
        self.memory = memory
        self.senses = senses
        self._shunned: deque[Position] = deque(maxlen=40)
        self._heading = random.uniform(0, math.tau)

    def look_around(self) -> dict[str, float]:
        """Seconds to the nearest of each block, animal and station."""
        seconds = {name: block["seconds"] for name, block in self._survey(SIGHT).items()}
        for creature in reversed(self.senses().creatures):
            if creature.kind == "animal":
                seconds[creature.name] = creature.distance / 3
        for station in sorted(self.memory.progress.stations, key=self._seconds_to, reverse=True):
            if not station.get("full"):
                seconds[station["name"]] = self._seconds_to(station)
        return seconds

    def _survey(self, radius: int) -> dict[str, Any]:
        return dict(self.body.do("survey", 30, radius=radius, shunned=list(self._shunned)))

    def _seconds_to(self, station: Mapping[str, Any]) -> float:
        x, y, z = (there - here for there, here in zip(station["position"], self.senses().position, strict=True))
        return float(math.hypot(x, z) / 4 + 2 * max(0, abs(y) - 2))

    def perform(self, step: Step) -> str:
        """Returns what it gained. Raises ActionFailed."""
        way = step.way
        if way.kind == "place":
            position = self.body.do("place", 30, item=way.item)
            self.memory.add_station(way.item, position)
            return "placed at {} {} {}".format(*position)
        before = self.senses().count(way.item)
        {"mine": self._mine, "hunt": self._hunt, "craft": self._craft, "smelt": self._smelt}[way.kind](step)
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
                self.body.do("dig", 30 + 3 * block["seconds"], at=block["position"])
            except ActionFailed:
                self._shunned.append(block["position"])
                if not dug:
                    raise
                break
        if self.senses().count(way.item) < wanted:
            self.collect(way.item)

    def collect(self, item: str | None, radius: float = 7) -> None:
        with contextlib.suppress(ActionFailed):  # the inventory tells whether enough was picked up
            self.body.do("collect", 25, item=item, radius=radius)

    def _hunt(self, step: Step) -> None:
        animal = self.senses().nearest("animal", step.way.source)
        if animal is None:
            raise ActionFailed(f"the {step.way.source} is gone")
        self.body.do("attack", 45, id=animal.id)
        self.collect(step.way.item)

    def _craft(self, step: Step) -> None:
        way = step.way
        request = {"item": way.item, "inputs": list(way.inputs), "times": min(step.times, MOST_CRAFTS)}
        if way.station is None:
            self.body.do("craft", 30, **request)
            return
        with self._station(way.station) as position:
            self.body.do("craft", WALK_SECONDS, at=position, **request)

    def _smelt(self, step: Step) -> None:
        (source,) = step.way.inputs
        assert step.fuel
        times = min(step.times, MOST_CRAFTS)
        fuel = (step.fuel[0], math.ceil(step.fuel[1] * times / step.times))
        with self._station("furnace") as position:
            seconds = WALK_SECONDS + 2 * SMELT_SECONDS * times
            self.memory.progress.loaded_furnace = position
            self.body.do("smelt", seconds, input=source, times=times, fuel=fuel, at=position)
            self.memory.progress.loaded_furnace = None

    def has_loaded_furnace(self) -> bool:
        return self.memory.progress.loaded_furnace is not None

    def unload_furnace(self) -> str:
        """It has one try, so that a furnace out of reach does not hold it up."""
        position, self.memory.progress.loaded_furnace = self.memory.progress.loaded_furnace, None
        self.body.do("unload", WALK_SECONDS, at=position)
        return f"carries {self.senses().describe_inventory()}"

    def abandon_workshop(self) -> None:
        """Going back to a table or furnace nearby would lead into the arms of what it fled from."""
        progress = self.memory.progress
        progress.loaded_furnace = None
        progress.stations[:] = [
            station
            for station in progress.stations
            if station["name"] not in ("crafting_table", "furnace")
            or math.dist(station["position"], self.senses().position) > SIGHT
        ]

    def store(self, items: Mapping[str, int]) -> str:
        with self._station("chest") as position:
            self.body.do("store", WALK_SECONDS, items=items, at=position)
        return f"{self.senses().free_slots} slots are free"

    def discard(self, items: Mapping[str, int]) -> str:
        self._heading = (self.body.do("discard", 60, items=items) or 0) + math.pi
        with contextlib.suppress(ActionFailed):  # away from the heap, so that its next step does not cross it
            self.explore(8)
        return f"{self.senses().free_slots} slots are free"

    @contextlib.contextmanager
    def _station(self, name: str) -> Iterator[Position]:
        """The nearest of its own. One that is full or fails it is passed over, so that the next plan makes another."""
        stations = self.memory.progress.stations
        usable = (entry for entry in stations if entry["name"] == name and not entry.get("full"))
        station = min(usable, key=self._seconds_to)
        try:
            yield station["position"]
        except ActionFailed as failure:
            if name == "chest" and "is gone" not in str(failure):
                station["full"] = True  # it may still hold something to fetch
            else:
                stations.remove(station)
            raise

    def explore(self, distance: float = 40) -> str:
        try:
            self._heading = self.body.do("roam", WALK_SECONDS, heading=self._heading, distance=distance)
        except ActionFailed:
            self._heading += random.uniform(1.5, 3)
            raise
        return "arrived"

    def search(self, source: str, lowest_level: int) -> str:
        """Goes where a block or animal that is out of sight is more likely to be."""
        if not source.endswith(("_ore", "deepslate")):
            return self.explore()
        x, y, z = self.senses().position
        level = max(y - 16, (lowest_level + 12) if _DEEP.search(source) else 32)
        across = 0 if level < y - 2 else 24
        self._heading += random.uniform(-0.5, 0.5)
        return self.go([x + across * math.cos(self._heading), min(y, level), z + across * math.sin(self._heading)])

    def go(self, place: Position, within: float = 2.5) -> str:
        self.body.do("go", WALK_SECONDS + math.dist(place, self.senses().position), to=place, range=within)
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

    def sleep(self, bed: str) -> str:
        with self._station(bed) as position:
            self.body.do("sleep", NIGHT_SECONDS + WALK_SECONDS, at=position)
        return "woke up"

    def blocks(self, positions: Sequence[Sequence[float]]) -> list[str | None]:
        """The name of the block at each position, or None where the land is not loaded."""
        return list(self.body.do("blocks", 30, at=positions))

    def protect(self, box: list[list[int]] | None = None, instead_of: list[list[int]] | None = None) -> None:
        """Tells the body what it must not dig, with one more building if `box` is given."""
        progress = self.memory.progress
        others = [other for other in progress.buildings if other not in (box, instead_of)]
        progress.buildings = [*others, *filter(None, [box])][-BUILDINGS_KEPT:]
        self.body.do("protect", 30, boxes=progress.buildings, blocks=progress.players_blocks)

    def recover(self, place: Position) -> str:
        self.go(place)
        self.body.do("collect", 45, radius=8)
        return f"carries {self.senses().describe_inventory()}"
