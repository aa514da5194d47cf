"""Takes the steps that skills ask for, notices when that keeps failing, and tries another way."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from stacks.bots.player import inventory
from stacks.bots.player.aims import Aim, Pauses
from stacks.bots.player.body_link import ActionFailed, Interrupted
from stacks.bots.player.journal import Journal
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.planner import Plan, Planner, Situation, Step
from stacks.bots.player.senses import Senses
from stacks.bots.player.steps import Steps

FAILURES_OF_A_WAY = 3
FAILURES_OF_AN_AIM = 8
MOST_SEARCHES = 12
SECONDS_FOR = {"brain": 180, "survival": 300, "curriculum": 600}


class GaveUp(Exception):
    """The aim is out of reach for now. The message says why."""


@dataclass(frozen=True)
class Outlook:
    """What one turn is decided from."""

    senses: Senses
    seconds_to: dict[str, float]
    planner: Planner


class Executor:
    """What every skill works with."""

    def __init__(self, knowledge: Knowledge, steps: Steps, journal: Journal) -> None:
        self.knowledge = knowledge
        self.steps = steps
        self.journal = journal
        self.goal = ""
        self._avoided = Pauses()
        self._failures: Counter[str] = Counter()

    @property
    def senses(self) -> Senses:
        return self.steps.senses()

    def look(self) -> Outlook:
        seconds_to = self.steps.look_around()
        senses = self.senses
        situation = Situation(senses.inventory, seconds_to, self._avoided.active())
        return Outlook(senses, seconds_to, Planner(self.knowledge, situation))

    def attempt(self, source: str, decision: str, action: str, work: Callable[[], object]) -> bool:
        """Does one thing and records it as a step. Returns whether it worked."""
        self.journal.task = action
        seen = self.senses.describe()
        try:
            result, ok = str(work() or "done"), True
        except ActionFailed as failure:
            result, ok = f"failed: {failure}", False
        except Interrupted as cause:
            self.journal.step(source, decision, action, f"interrupted: {cause}", seen=seen)
            raise
        self.journal.step(source, decision, action, result, ok=ok, seen=seen)
        return ok

    def try_step(self, aim: Aim, action: str, work: Callable[[], object]) -> bool:
        """Like `attempt`, but raises GaveUp once the aim has had its share of failures or time."""
        if aim.failures >= FAILURES_OF_AN_AIM:
            raise GaveUp(f"{aim.failures} steps went wrong")
        if time.monotonic() - aim.started > SECONDS_FOR.get(aim.source, float("inf")):
            raise GaveUp("it took too long")
        ok = self.attempt(aim.source, f"{aim}: {aim.reason}", action, work)
        aim.failures += not ok
        return ok

    def obtain(self, aim: Aim, outlook: Outlook, item: str, count: int) -> bool:
        """Takes one step towards holding `count` of `item`, and returns whether it holds them."""
        if outlook.senses.count(item) < count:
            self._work_towards(aim, outlook, item, count)
        return self.senses.count(item) >= count

    def _work_towards(self, aim: Aim, outlook: Outlook, item: str, count: int) -> None:
        if self.steps.has_loaded_furnace():
            self.try_step(aim, "empty its furnace", self.steps.unload_furnace)
            return
        plan = outlook.planner.plan(item, count)
        if plan is None:
            raise GaveUp("it knows no way to get that")
        if outlook.senses.free_slots < inventory.FEWEST_FREE_SLOTS and self._make_room(aim, plan, outlook):
            return
        step = plan.first_step()
        stock = step.way.tools and inventory.wood_to_stock(self.knowledge, outlook.senses.inventory, outlook.seconds_to)
        self._take(aim, stock if stock and stock.way.key not in self._avoided.active() else step, outlook)

    def _take(self, aim: Aim, step: Step, outlook: Outlook) -> None:
        way = step.way
        if way.source and way.source not in outlook.seconds_to:
            self._search(aim, way.source)
        elif self.try_step(aim, str(step), lambda: self.steps.perform(step)):
            del self._failures[way.key]
            if way.item == aim.item:
                aim.failures = aim.searches = 0
        else:
            self._failures[way.key] += 1
            if self._failures[way.key] >= FAILURES_OF_A_WAY:
                self._avoided.pause(way.key, longest=300)
            if self._failures[way.key] > 1 or way.kind == "place":
                self.attempt(aim.source, "it seems stuck", "try from elsewhere", lambda: self.steps.explore(8))

    def _search(self, aim: Aim, source: str) -> None:
        aim.searches += 1
        if aim.searches > MOST_SEARCHES:
            raise GaveUp(f"it found no {source}")
        lowest_level = -64 if "deepslate" in self.knowledge.items else 0
        self.try_step(aim, f"search for {source}", lambda: self.steps.search(source, lowest_level))

    def _make_room(self, aim: Aim, plan: Plan, outlook: Outlook) -> bool:
        """Puts things in a chest, or drops them if that cannot be done. Returns whether there was anything."""
        surplus = inventory.surplus(self.knowledge, plan.spare, self.goal)
        if not surplus:
            return False
        chest = outlook.planner.plan_station("chest")
        if chest and not chest.steps and aim.failures < 3:
            self.try_step(aim, f"store {len(surplus)} kinds of item", lambda: self.steps.store(surplus))
        elif chest and chest.seconds < 120 and outlook.senses.free_slots and aim.failures < 3:
            self._take(aim, chest.first_step(), outlook)
        else:
            self.try_step(aim, f"drop {len(surplus)} kinds of item", lambda: self.steps.discard(surplus))
        return True
