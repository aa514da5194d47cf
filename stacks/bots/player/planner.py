"""Turns "obtain N of an item" into mining, hunting, crafting and smelting steps. It does no I/O.

Each item first gets a rough cost, the least over all its ways. A depth-first search then tries ways in the order of
those costs against a simulated inventory, and backs out of the ones that lead nowhere.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.ways import Way, is_in_the_nether

MOST_ATTEMPTS = 3000
# What a new station is worth in seconds of walking, beyond the work of making it.
STATION_SECONDS = {"crafting_table": 8, "furnace": 25, "chest": 25}

# Seconds expected to find a source that is out of sight.
_COMMON = re.compile(
    r"oak_log|log|stone|dirt|sand|gravel|(coal|iron|copper|nether_quartz)_ore|netherrack|water|(short_)?grass|"
    r"cow|(white_)?sheep|spider"
)
_COMMON_SEARCH, _RARE_SEARCH, _OTHER_DIMENSION = 150, 900, 1200
KINDS_COMPARED = 4

Costs = Mapping[str, float]
Option = TypeVar("Option")


@dataclass(frozen=True)
class Situation:
    inventory: Mapping[str, int]
    seconds_to: Mapping[str, float]  # blocks, animals and stations that the bot knows the place of
    avoided: Collection[str] = ()  # keys of ways that keep failing, or are not safe now
    in_nether: bool = False
    saves_wood: bool = False  # it cannot get more, so it burns none


@dataclass(frozen=True)
class Step:
    way: Way
    count: int  # of the item
    fuel: tuple[str, int] | None = None

    @property
    def times(self) -> int:
        return math.ceil(self.count / self.way.yields)

    def __str__(self) -> str:
        way = self.way
        source = f" from {way.source}" if way.source not in ("", way.item) else ""
        return f"{way.kind} {self.count} {way.item}{source}"


@dataclass(frozen=True)
class Procedure:
    spare: Mapping[str, int]  # what the steps leave unused
    steps: tuple[Step, ...] = ()
    seconds: float = 0
    visited: frozenset[str] = field(default_factory=frozenset)  # sources and stations already paid for

    def plus(self, item: str, count: int) -> "Procedure":
        return replace(self, spare={**self.spare, item: self.spare.get(item, 0) + count})

    def then(self, step: Step, seconds: float) -> "Procedure":
        return replace(self, steps=(*self.steps, step), seconds=self.seconds + seconds)

    def visiting(self, place: str, seconds: float) -> "Procedure":
        if place in self.visited:
            return self
        return replace(self, visited=self.visited | {place}, seconds=self.seconds + seconds)

    def first_step(self) -> Step:
        """Gathering by hand takes at once all that the plan needs of that item before it next needs a tool."""
        first, count = self.steps[0], 0
        if first.way.kind != "mine" or first.way.tools:
            return first
        for step in self.steps:
            if step.way.tools:
                break
            count += step.count if step.way == first.way else 0
        return replace(first, count=count)


class Planner:
    def __init__(self, knowledge: Knowledge, situation: Situation) -> None:
        self._knowledge = knowledge
        self._situation = situation
        self._ways = {
            item: [way for way in ways if way.key not in situation.avoided] for item, ways in knowledge.ways.items()
        }
        self._attempts = 0
        # Counting what is carried as free suits a bot that has enough of it, and misleads one that has too little.
        # So the search tries the best way under each view.
        self.costs = self._settle(dict.fromkeys(situation.inventory, 0.1))
        self._costs_from_nothing = self._settle({})

    def plan(self, item: str, count: int) -> Procedure | None:
        """The steps after which the bot holds `count` of `item`, or None if it knows no way."""
        self._attempts = 0
        return self._take(Procedure(self._situation.inventory), item, count, frozenset())

    def plan_more(self, item: str, count: int) -> Procedure | None:
        """The quickest steps to `count` more of an item, or of any item of a kind."""
        kinds = sorted(self.costs.keys() & self._knowledge.kinds_of(item), key=lambda kind: (self.costs[kind], kind))
        plans = (self.plan(kind, self._situation.inventory.get(kind, 0) + count) for kind in kinds[:KINDS_COMPARED])
        return min(filter(None, plans), key=lambda plan: plan.seconds, default=None)

    def plan_station(self, station: str) -> Procedure | None:
        """The steps after which the bot has that station to use."""
        self._attempts = 0
        return self._with_station(Procedure(self._situation.inventory), station, frozenset())

    def _reach(self, way: Way) -> float:
        if not way.source:
            return 0
        if way.source in self._situation.seconds_to:
            return self._situation.seconds_to[way.source]
        journey = _OTHER_DIMENSION * (is_in_the_nether(way.source) != self._situation.in_nether)
        return journey + (_COMMON_SEARCH if _COMMON.fullmatch(way.source) else _RARE_SEARCH)

    def _estimate(self, way: Way, costs: Costs) -> float:
        cost = way.seconds
        for item, count in way.inputs.items():
            cost += costs.get(item, math.inf) * count
        for tools in (way.tools, *way.vessels):
            if tools and self._situation.inventory.keys().isdisjoint(tools):
                cost += min(costs.get(tool, math.inf) for tool in tools)
        return cost / way.yields + self._reach(way) / 3

    def _settle(self, costs: dict[str, float]) -> Costs:
        changed = True
        while changed:
            changed = False
            for item, ways in self._ways.items():
                for way in ways:
                    # The margin ends the loop where recipes feed each other.
                    if (cost := self._estimate(way, costs)) < costs.get(item, math.inf) * 0.95:
                        costs[item], changed = cost, True
        return costs

    def _best(
        self,
        options: Iterable[Option],
        estimate: Callable[[Option, Costs], float],
        attempt: Callable[[Option], Procedure | None],
    ) -> Procedure | None:
        """The cheaper of the first options that work under each view of the costs."""
        listed = list(options)
        tried: dict[int, Procedure | None] = {}
        for costs in (self.costs, self._costs_from_nothing):
            for cost, index in sorted((estimate(option, costs), index) for index, option in enumerate(listed)):
                if cost == math.inf or self._attempts > MOST_ATTEMPTS:
                    break
                if index not in tried:
                    self._attempts += 1
                    tried[index] = attempt(listed[index])
                if tried[index]:
                    break
        return min(filter(None, tried.values()), key=lambda plan: plan.seconds, default=None)

    def _take(self, plan: Procedure, item: str, count: int, making: frozenset[str]) -> Procedure | None:
        """Set `count` of `item` aside, adding steps for what is missing. `making` holds the items that wait on it."""
        held = min(plan.spare.get(item, 0), count)
        rest = plan.plus(item, -held)
        if held == count:
            return rest
        if item in making:
            return None
        return self._best(
            self._ways.get(item, ()), self._estimate, lambda way: self._make(rest, way, count - held, making | {item})
        )

    def _make(self, start: Procedure, way: Way, count: int, making: frozenset[str]) -> Procedure | None:
        step = Step(way, count)
        has_tool = not way.tools or not self._situation.inventory.keys().isdisjoint(way.tools)
        plan = start if has_tool else self._with_tool(start, way.tools, making)
        for vessel in way.vessels:
            plan = plan and self._with_tool(plan, vessel, making)
        for item, each in way.inputs.items():
            plan = plan and self._take(plan, item, each * step.times, making)
        if plan and way.inputs:
            step = Step(way, int(step.times * way.yields))
        if plan and way.kind == "smelt":
            return self._smelt(plan, step, making)
        if plan and way.station:
            plan = self._with_station(plan, way.station, making)
        if plan and way.source:
            plan = plan.visiting(way.source, self._reach(way))
        return plan and plan.then(step, step.times * way.seconds).plus(way.item, step.count - count)

    def _smelt(self, start: Procedure, step: Step, making: frozenset[str]) -> Procedure | None:
        def burning(fuel: tuple[str, int]) -> Procedure | None:
            plan = self._take(start, *fuel, making)
            plan = plan and self._with_station(plan, "furnace", making)
            return plan and plan.then(replace(step, fuel=fuel), step.times * step.way.seconds)

        fuels = [(name, math.ceil(step.times / smelts)) for name, smelts in self._knowledge.fuels.items()]
        fuels = [fuel for fuel in fuels if fuel[0] == "coal" or not self._situation.saves_wood]
        return self._best(fuels, lambda fuel, costs: costs.get(fuel[0], math.inf) * fuel[1], burning)

    def _with_tool(self, plan: Procedure, tools: tuple[str, ...], making: frozenset[str]) -> Procedure | None:
        if any(map(plan.spare.get, tools)):
            return plan

        def owning(tool: str) -> Procedure | None:
            made = self._take(plan, tool, 1, making)
            return made and made.plus(tool, 1)

        return self._best(tools, lambda tool, costs: costs.get(tool, math.inf), owning)

    def _with_station(self, plan: Procedure, station: str, making: frozenset[str]) -> Procedure | None:
        walk = self._situation.seconds_to.get(station, math.inf)
        if station in plan.visited or walk <= STATION_SECONDS[station]:
            return plan.visiting(station, walk)
        made = self._take(plan, station, 1, making)
        built = made and made.then(Step(Way("place", station), 1), STATION_SECONDS[station]).visiting(station, 0)
        walked = plan.visiting(station, walk) if walk < math.inf else None
        return min(filter(None, (built, walked)), key=lambda option: option.seconds, default=None)
