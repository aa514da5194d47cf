"""Takes one step towards an aim, notices when that keeps failing, and tries another way."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from stacks.bots.player import luggage
from stacks.bots.player.aims import Agenda, Aim, Pauses
from stacks.bots.player.body_link import ActionFailed, Interrupted
from stacks.bots.player.journal import Journal
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.planner import Plan, Planner, Situation, Step
from stacks.bots.player.senses import Senses
from stacks.bots.player.skills import Skills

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


class Pursuit:
    def __init__(
        self, knowledge: Knowledge, skills: Skills, agenda: Agenda, journal: Journal, senses: Callable[[], Senses]
    ) -> None:
        self._knowledge = knowledge
        self._skills = skills
        self._agenda = agenda
        self._journal = journal
        self._senses = senses
        self._avoided = Pauses()
        self._failures: Counter[str] = Counter()

    def look(self) -> Outlook:
        seconds_to = self._skills.look_around()
        senses = self._senses()
        situation = Situation(senses.inventory, seconds_to, self._avoided.active())
        return Outlook(senses, seconds_to, Planner(self._knowledge, situation))

    def attempt(self, source: str, decision: str, action: str, work: Callable[[], object]) -> bool:
        """Does one thing and records it as a step. Returns whether it worked."""
        self._journal.task = action
        seen = self._senses().describe()
        try:
            result, ok = str(work() or "done"), True
        except ActionFailed as failure:
            result, ok = f"failed: {failure}", False
        except Interrupted as cause:
            self._journal.step(source, decision, action, f"interrupted: {cause}", seen=seen)
            raise
        self._journal.step(source, decision, action, result, ok=ok, seen=seen)
        return ok

    def advance(self, aim: Aim, outlook: Outlook) -> bool:
        """Returns whether the aim is reached. Raises GaveUp or Interrupted."""
        if aim.tool == "obtain" and outlook.senses.count(aim.item) >= aim.count:
            return True
        if aim.failures >= FAILURES_OF_AN_AIM:
            raise GaveUp(f"{aim.failures} steps went wrong")
        if time.monotonic() - aim.started > SECONDS_FOR.get(aim.source, float("inf")):
            raise GaveUp("it took too long")
        if aim.tool == "obtain":
            self._obtain(aim, outlook)
            return self._senses().count(aim.item) >= aim.count
        if aim.tool == "explore":
            return self._try(aim, "explore", self._skills.explore)
        if place := aim.place:
            aim.failures += FAILURES_OF_AN_AIM // 2  # drops do not last, so two tries are enough
            return self._try(aim, "fetch its dropped items", lambda: self._skills.recover(place))
        player = outlook.senses.nearest("player", aim.player)
        if player is None:
            raise GaveUp(f"{aim.player} is out of sight")
        return self._try(aim, f"walk to {player.name}", lambda: self._skills.go(player.position))

    def _try(self, aim: Aim, action: str, work: Callable[[], object]) -> bool:
        ok = self.attempt(aim.source, f"{aim}: {aim.reason}", action, work)
        aim.failures += not ok
        return ok

    def _obtain(self, aim: Aim, outlook: Outlook) -> None:
        if self._skills.has_loaded_furnace():
            self._try(aim, "empty its furnace", self._skills.unload_furnace)
            return
        plan = outlook.planner.plan(aim.item, aim.count)
        if plan is None:
            raise GaveUp("it knows no way to get that")
        if outlook.senses.free_slots < luggage.FEWEST_FREE_SLOTS and self._make_room(aim, plan, outlook):
            return
        step = plan.first_step()
        stock = step.way.tools and luggage.wood_to_stock(self._knowledge, outlook.senses.inventory, outlook.seconds_to)
        self._take(aim, stock if stock and stock.way.key not in self._avoided.active() else step, outlook)

    def _take(self, aim: Aim, step: Step, outlook: Outlook) -> None:
        way = step.way
        if way.source and way.source not in outlook.seconds_to:
            self._search(aim, way.source)
        elif self._try(aim, str(step), lambda: self._skills.perform(step)):
            del self._failures[way.key]
            if way.item == aim.item:
                aim.failures = aim.searches = 0
        else:
            self._failures[way.key] += 1
            if self._failures[way.key] >= FAILURES_OF_A_WAY:
                self._avoided.pause(way.key, longest=300)
            if self._failures[way.key] > 1 or way.kind == "place":
                self.attempt(aim.source, "it seems stuck", "try from elsewhere", lambda: self._skills.explore(8))

    def _search(self, aim: Aim, source: str) -> None:
        aim.searches += 1
        if aim.searches > MOST_SEARCHES:
            raise GaveUp(f"it found no {source}")
        lowest_level = -64 if "deepslate" in self._knowledge.items else 0
        self._try(aim, f"search for {source}", lambda: self._skills.search(source, lowest_level))

    def _make_room(self, aim: Aim, plan: Plan, outlook: Outlook) -> bool:
        """Puts things in a chest, or drops them if that cannot be done. Returns whether there was anything."""
        surplus = luggage.surplus(self._knowledge, plan.spare, self._agenda.goal)
        if not surplus:
            return False
        chest = outlook.planner.plan_station("chest")
        if chest and not chest.steps and aim.failures < 3:
            self._try(aim, f"store {len(surplus)} kinds of item", lambda: self._skills.store(surplus))
        elif chest and chest.seconds < 120 and outlook.senses.free_slots and aim.failures < 3:
            self._take(aim, chest.first_step(), outlook)
        else:
            self._try(aim, f"drop {len(surplus)} kinds of item", lambda: self._skills.discard(surplus))
        return True
