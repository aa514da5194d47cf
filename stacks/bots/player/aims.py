"""What the bot is trying to do, and which source of aims comes first."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from stacks.bots.player.knowledge import TIERS, Knowledge, tool_tier
from stacks.bots.player.memory import Memory
from stacks.bots.player.planner import Planner
from stacks.bots.player.senses import Position, Senses

Tool = str  # the name of a skill
Source = Literal["order", "survival", "operator", "brain", "curriculum"]

PRIORITY: tuple[Source, ...] = ("order", "survival", "operator", "brain", "curriculum")
STARVING = 8
FIRST_PAUSE, LONGEST_PAUSE = 30, 3600
# A longer plan counts on finding something rare. Such a tier waits until the bot has seen its ore.
LONGEST_TIER_PLAN = 800
_SHORTLIST = 30


@dataclass
class Aim:
    tool: Tool
    source: Source
    reason: str = ""
    item: str = ""
    count: int = 1  # to hold at the end
    player: str = ""
    place: Position | None = None
    started: float = field(default_factory=time.monotonic)
    failures: int = 0
    searches: int = 0

    def __str__(self) -> str:
        if self.tool == "obtain":
            return self.item if self.count == 1 else f"{self.count} {self.item}"
        return f"{self.tool} {self.player}".strip()


class Pauses:
    """Things to leave alone for a time that doubles at each further pause."""

    def __init__(self) -> None:
        self._pauses: dict[str, tuple[float, float]] = {}

    def pause(self, key: str, longest: float = LONGEST_PAUSE) -> None:
        seconds = min(2 * self._pauses[key][1], longest) if key in self._pauses else min(FIRST_PAUSE, longest)
        self._pauses[key] = (time.monotonic() + seconds, seconds)

    def forgive(self, key: str) -> None:
        self._pauses.pop(key, None)

    def active(self) -> set[str]:
        return {key for key, (until, _) in self._pauses.items() if until > time.monotonic()}


class Agenda:
    """Holds at most one aim from each source. The curriculum always has one, so the bot is never idle."""

    def __init__(self, knowledge: Knowledge, memory: Memory) -> None:
        self._knowledge = knowledge
        self._memory = memory
        self._progress = memory.progress
        self._aims: dict[Source, Aim] = {}
        self._given_up = Pauses()
        self.goal = ""
        if self._progress.order:
            self.adopt(Aim(source="order", **self._progress.order))

    @property
    def current(self) -> Aim | None:
        return next((self._aims[source] for source in PRIORITY if source in self._aims), None)

    def has(self, source: Source) -> bool:
        return source in self._aims

    def adopt(self, aim: Aim) -> None:
        self._aims[aim.source] = aim
        if aim.source == "order":
            self._progress.order = {key: vars(aim)[key] for key in ("tool", "reason", "item", "count", "player")}

    def drop(self, source: Source) -> None:
        self._aims.pop(source, None)
        if source == "order":
            self._progress.order = None

    def set_goal(self, goal: str) -> None:
        self.goal = goal
        if self._progress.reached_goal != goal:
            self._progress.reached_goal = None
        self._given_up = Pauses()
        for source in PRIORITY[PRIORITY.index("operator") :]:
            self.drop(source)

    def end(self, aim: Aim, failure: str | None) -> None:
        if self._aims.get(aim.source) is aim:
            self.drop(aim.source)
            if aim.source == "operator" and not failure:
                self._progress.reached_goal = self.goal
        if failure:
            self._given_up.pause(aim.item, longest=120 if aim.source == "operator" else LONGEST_PAUSE)
        else:
            self._given_up.forgive(aim.item)
        text = f"obtain {aim}" if aim.tool == "obtain" else str(aim)
        self._memory.add_outcome(f"{text}: failed, {failure}" if failure else f"{text}: succeeded")

    def choose(self, senses: Senses, planner: Planner) -> Aim:
        paused = self._given_up.active()
        if not self.has("survival") and (meal := self._meal(senses, planner, paused)):
            self.adopt(meal)
        amount = self._knowledge.find_amount(self.goal)
        if amount and not self.has("operator") and not self._progress.reached_goal and amount[0] not in paused:
            self.adopt(Aim("obtain", "operator", "the operator's goal", *amount))
        aim = self.current or self._next_lesson(senses, planner, paused)
        self._aims[aim.source] = aim
        return aim

    def _meal(self, senses: Senses, planner: Planner, paused: set[str]) -> Aim | None:
        foods = self._knowledge.foods
        if senses.food > STARVING or not foods.keys().isdisjoint(senses.inventory):
            return None
        known = [food for food in foods if food in planner.costs and food not in paused]
        food = min(known, key=lambda food: planner.costs[food] / foods[food], default=None)
        if food is None:
            return None
        count = min(self._knowledge.stack_sizes[food], round(16 / foods[food]))
        return Aim("obtain", "survival", "it is hungry", food, count if planner.costs[food] < 30 else 1)

    def _next_lesson(self, senses: Senses, planner: Planner, paused: set[str]) -> Aim:
        for item in self._knowledge.items_named_in(self.goal):
            if item not in self._progress.items and item not in paused and planner.plan(item, 1):
                return Aim("obtain", "curriculum", "the operator's goal names it", item)
        if (pickaxe := self.next_pickaxe(senses, planner)) and pickaxe not in paused:
            return Aim("obtain", "curriculum", "the next tool tier", pickaxe)
        if new := self.new_items(planner):
            return Aim("obtain", "curriculum", "the nearest new item", new[0])
        return Aim("explore", "curriculum", "nothing new is in reach")

    def next_pickaxe(self, senses: Senses, planner: Planner) -> str | None:
        tier = tool_tier(senses.inventory)
        for better in TIERS[TIERS.index(tier) + 1 if tier else 0 :][:1]:
            plan = planner.plan(f"{better}_pickaxe", 1)
            if plan and plan.seconds < LONGEST_TIER_PLAN:
                return f"{better}_pickaxe"
        return None

    def new_items(self, planner: Planner) -> list[str]:
        """Items that it has never held and can plan for, the quickest first."""
        unseen = planner.costs.keys() - self._progress.items.keys() - self._given_up.active()
        shortlist = sorted(unseen, key=lambda item: (planner.costs[item], item))[:_SHORTLIST]
        seconds = {item: plan.seconds for item in shortlist if (plan := planner.plan(item, 1))}
        return sorted(seconds, key=seconds.__getitem__)

    def status(self) -> dict[str, Any]:
        aim = self.current
        return {
            "goal": self.goal or (aim and str(aim)),
            "goal_reached": bool(self._progress.reached_goal),
            "aim": aim and str(aim),
            "aim_source": aim and aim.source,
            "aim_reason": aim and aim.reason,
        }
