"""Which aim comes next: an order's, survival's, the goal's, the brain's or the curriculum's."""

import time
from itertools import chain
from typing import Any

from stacks.bots.player import needs, skills
from stacks.bots.player.aims import LONGEST_PAUSE, PRIORITY, Aim, Pauses, Source
from stacks.bots.player.assignments import Assignment
from stacks.bots.player.executor import Outlook
from stacks.bots.player.knowledge import Knowledge, tool_tier
from stacks.bots.player.life import Life
from stacks.bots.player.memory import Memory
from stacks.bots.player.planner import Planner
from stacks.bots.player.senses import Senses
from stacks.bots.player.skills import sleep
from stacks.bots.player.skills.skill import Request
from stacks.bots.player.words import NotUnderstood, Refusal

MOST_TRIES = 3
_SHORTLIST = 30
PROJECT_PAUSE = 240
LONG_ERRAND_SECONDS = 120
_GOAL, _BEDTIME = "the goal", "its bedtime"  # keys among the pauses, which are otherwise those of aims


class Agenda:
    """Holds at most one aim from each source. The curriculum always has one, so the bot is never idle."""

    def __init__(self, knowledge: Knowledge, memory: Memory) -> None:
        self._knowledge = knowledge
        self._memory = memory
        self._progress = progress = memory.progress
        self._aims: dict[Source, Aim] = {}
        self._given_up = Pauses()
        self._awaits_day: list[Aim] = []
        self._was_underground = False
        self.goal = ""
        self.assignments: dict[Source, Assignment] = {
            source: Assignment.restore(source, progress.plans[source])
            for source in PRIORITY
            if source in progress.plans
        }

    def _aim_of(self, source: Source) -> Aim | None:
        if source == "operator" and _GOAL in self._given_up.active():
            return None
        aim = self.assignments[source].aim if source in self.assignments else self._aims.get(source)
        is_put_off = any(aim is other for other in self._awaits_day)
        return aim if aim and not is_put_off and aim.not_before <= time.monotonic() else None

    @property
    def current(self) -> Aim | None:
        sources: tuple[Source, ...] = PRIORITY if self._is_in_haste() else ("survival", *PRIORITY)
        return next(filter(None, map(self._aim_of, sources)), None)

    def _is_in_haste(self) -> bool:
        """An order comes before food and shelter, unless it has turned out to be a long errand."""
        order = self._aim_of("order")
        return bool(order and (order.tool != "obtain" or time.monotonic() - order.started < LONG_ERRAND_SECONDS))

    def is_private(self, aim: Aim | None) -> bool:
        assignment = aim and self.assignments.get(aim.source)
        return bool(assignment and assignment.private)

    def has(self, source: Source) -> bool:
        return self._aim_of(source) is not None

    def adopt(self, aim: Aim) -> None:
        self._aims[aim.source] = aim

    def assign(self, assignment: Assignment) -> None:
        self.assignments[assignment.source] = assignment
        self.store()

    def drop(self, source: Source) -> None:
        self._aims.pop(source, None)
        self.assignments.pop(source, None)
        self.store()

    def store(self) -> None:
        """Copies the plans to the memory. One that the brain has yet to make is asked for again after a restart."""
        plans = {source: plan for source, plan in self.assignments.items() if plan.aims and not plan.thinking}
        self._progress.plans = {source: plan.stored() for source, plan in plans.items() if plan.state != "impossible"}

    def request(self, assignment: Assignment, senses: Senses) -> Request:
        return Request(self._knowledge, senses, assignment.source, assignment.reason, assignment.speaker, self._memory)

    def set_goal(self, goal: str, *, again: bool = False) -> None:
        """A goal that differs from the remembered one, or is set `again`, starts afresh and ends any order."""
        progress, self.goal, self._given_up = self._progress, goal, Pauses()
        if again or progress.goal not in (None, goal):
            progress.reached_goal, progress.reserved = None, {}
            for source in ("order", *PRIORITY[PRIORITY.index("operator") :]):
                self.drop(source)
        if progress.reached_goal != goal:
            progress.reached_goal = None
        progress.goal = goal

    def read_goal(self, senses: Senses) -> None:
        if not self.goal or "operator" in self.assignments:
            return
        goal = Assignment(self.goal, "operator")
        if self._progress.reached_goal:
            goal.state, goal.why = "reached", "It was reached before the bot last started."
        else:
            try:
                goal.aims = skills.read(self.goal, self.request(goal, senses))
            except NotUnderstood as why:
                goal.thinking, goal.why = True, str(why)
            except Refusal as why:
                goal.state, goal.why = why.state, str(why)
        self.assign(goal)

    def end(self, aim: Aim, failure: str | None) -> Assignment | None:
        """Returns the goal or order that has ended with it, if one has."""
        if not failure:
            self._given_up.forgive(aim.key)
            if aim.source == "curriculum" and aim.label:  # in case it is still wished for, which would make a loop
                self._given_up.pause(aim.key)
            aim.notes["done"], aim.progress = self._progress.seconds_played, ""
        elif aim.source == "curriculum" and (aim.label or aim.searches) and not aim.item.endswith("_pickaxe"):
            self._given_up.pause(aim.key, first=PROJECT_PAUSE)
        else:
            self._given_up.pause(aim.key, longest=LONGEST_PAUSE if aim.item else 10)
        text = f"obtain {aim}" if aim.tool == "obtain" else str(aim)
        self._memory.add_outcome(f"{text}: failed, {failure}" if failure else f"{text}: succeeded")
        assignment = self.assignments.get(aim.source)
        if assignment and assignment.aim is aim:
            self._advance(assignment, aim, failure)
            return None if assignment.state == "working" else assignment
        if self._aims.get(aim.source) is aim:
            self.drop(aim.source)
        return None

    def _advance(self, assignment: Assignment, aim: Aim, failure: str | None) -> None:
        assignment.results.append(f"{aim.call}: {f'failed, {failure}' if failure else 'done'}")
        if failure:
            self._fail(assignment, aim, failure)
        else:
            assignment.done, assignment.why = assignment.done + 1, aim.notes.get("remark", "")
            if assignment.done == len(assignment.aims):
                assignment.state = "reached"
                got = {aim.item: aim.count for aim in assignment.aims if aim.tool in ("obtain", "fetch", "farm")}
                self._progress.reserved |= got
                if assignment.source == "operator":
                    self._progress.reached_goal = self.goal
        self.store()

    def _fail(self, assignment: Assignment, aim: Aim, failure: str) -> None:
        assignment.failures += 1
        assignment.why = f"It could not {aim.call}: {failure}."
        if assignment.failures >= MOST_TRIES or (assignment.source == "order" and not assignment.by_brain):
            assignment.state = "impossible"
        elif assignment.by_brain:
            assignment.thinking = True
        else:
            assignment.why += " It will try again."
            aim.failures, aim.searches, aim.started = 0, 0, time.monotonic()
            self._given_up.pause(_GOAL, longest=120)

    @property
    def reserved(self) -> dict[str, int]:
        """What it was asked for, which its own work must not use up."""
        aims = (assignment.aim for assignment in self.assignments.values())
        return self._progress.reserved | {aim.item: aim.count for aim in aims if aim and aim.item}

    def _braves_the_night(self) -> bool:
        """It does for an order, and for a goal or a long errand that is meant for the night."""
        aims = filter(None, (assignment.aim for assignment in self.assignments.values()))
        return self._is_in_haste() or any(
            skills.SKILLS[aim.tool].at_night or aim.notes.get("nocturnal") for aim in aims
        )

    def stays_underground(self, senses: Senses) -> bool:
        if not needs.fears_the_night(senses, self._progress):
            self._awaits_day = []
            return False
        return not self._braves_the_night() and "shelter" not in self._given_up.active()

    def must_shelter(self, senses: Senses) -> bool:
        survival = self._aims.get("survival")
        if self._braves_the_night() or (survival and survival.tool in ("shelter", "sleep")):
            return False
        wanted = needs.why_hide(senses) and needs.expects_monsters(senses, self._progress)
        return bool(wanted) and "shelter" not in self._given_up.active()

    def choose(self, outlook: Outlook) -> Aim:
        senses, paused = outlook.senses, self._given_up.active()
        self.read_goal(senses)
        if underground := self.stays_underground(senses):
            self._put_off_outdoor_work(outlook)
        elif self._was_underground:  # daylight is short, and the night's work can wait for the next night
            self.drop("curriculum")
        self._was_underground = underground
        if underground and _BEDTIME not in paused and sleep.bed_near(self._knowledge, outlook):
            self._given_up.pause(_BEDTIME, first=sleep.NIGHT_SECONDS, longest=sleep.NIGHT_SECONDS)
            self.adopt(Aim("sleep", "survival", "night is falling", label="sleep", notes={"briefly": True}))
        elif self.must_shelter(senses):
            self.adopt(Aim("shelter", "survival", needs.why_hide(senses) or ""))
        elif not self.has("survival") and (
            need := needs.supply(self._knowledge, self._progress, senses, outlook.planner, paused)
        ):
            self.adopt(need)
        if aim := self.current:
            return aim
        self.adopt(lesson := self._next_lesson(outlook, paused, underground))
        return lesson

    def _is_possible(self, aim: Aim, outlook: Outlook, underground: bool) -> bool:
        if aim.tool != "obtain":
            return not underground or aim.tool in ("shelter", "sleep")
        lacking = aim.count - self._knowledge.count(aim.item, outlook.senses.inventory)
        return lacking <= 0 or outlook.planner.plan_more(aim.item, lacking) is not None

    def _put_off_outdoor_work(self, outlook: Outlook) -> None:
        self._aims = {source: aim for source, aim in self._aims.items() if self._is_possible(aim, outlook, True)}
        asked_for = filter(None, (self._aim_of("order"), self._aim_of("operator")))
        self._awaits_day += [aim for aim in asked_for if not self._is_possible(aim, outlook, True)]

    def _next_lesson(self, outlook: Outlook, paused: set[str], underground: bool) -> Aim:
        life = Life(self._knowledge, self._progress, outlook)
        can_mine = tool_tier(outlook.senses.inventory) is not None
        for aim in chain(life.wishes(), life.stock() if underground and can_mine else ()):
            if aim.key not in paused and self._is_possible(aim, outlook, underground):
                return aim
        if (can_mine or not underground) and (new := self.new_items(outlook.planner)):
            return Aim("obtain", "curriculum", "the nearest new item", new[0], notes={"novelty": True})
        if underground and (more := life.more_diamonds()) and more.key not in paused:
            return more
        if underground:
            return Aim("shelter", "curriculum", "it has no work that is safe at night", notes={"until_dawn": True})
        return Aim("explore", "curriculum", "nothing new is in reach")

    def new_items(self, planner: Planner) -> list[str]:
        """Items that it has never held and can plan for, the quickest first."""
        unseen = planner.costs.keys() - self._progress.items.keys() - self._given_up.active()
        shortlist = sorted(unseen, key=lambda item: (planner.costs[item], item))[:_SHORTLIST]
        seconds = {item: plan.seconds for item in shortlist if (plan := planner.plan(item, 1))}
        return sorted(seconds, key=seconds.__getitem__)

    def status(self) -> dict[str, Any]:
        aim, goal = self.current, self.assignments.get("operator")
        assignments = [self.assignments[source] for source in PRIORITY if source in self.assignments]
        shown = next((one for one in assignments if one.state == "working" and not one.private), None)
        return {
            "goal": self.goal or (None if not aim or self.is_private(aim) else str(aim)),
            "goal_reached": bool(self._progress.reached_goal),
            "goal_state": goal and goal.state,
            "goal_detail": goal and goal.detail(),
            "plans": [assignment.status() for assignment in assignments],
            "plan": shown.status()["steps"] if shown else [],
            "aim": aim and str(aim),
            "aim_source": aim and aim.source,
            "aim_reason": aim and aim.reason,
        }
