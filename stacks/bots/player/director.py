"""Has the brain turn free text into skill calls, and plan again when one fails.

A call is a skill's verb and its arguments in words. It is read like any order, so the model can ask for nothing else.
"""

import time
from collections.abc import Callable
from dataclasses import replace

from stacks.bots.player import skills
from stacks.bots.player.adviser import RETRY, Adviser
from stacks.bots.player.agenda import MOST_TRIES, Agenda
from stacks.bots.player.aims import Aim
from stacks.bots.player.assignments import Assignment
from stacks.bots.player.journal import Journal, one_line
from stacks.bots.player.senses import Senses
from stacks.bots.player.words import NotUnderstood, Refusal

# The bot stands still this long for a plan, so that it has not wandered off when the plan comes.
WAIT_SECONDS = 60
_NO_ANSWER = "The brain did not answer."


class Director:
    def __init__(self, agenda: Agenda, adviser: Adviser, journal: Journal, say: Callable[[str, str], object]) -> None:
        self._agenda = agenda
        self._adviser = adviser
        self._journal = journal
        self._say = say
        # An order that is not yet understood leaves the present one in force. It comes with how to answer it.
        self._proposal: tuple[Assignment, Callable[[str, bool], None]] | None = None
        self._asked: Assignment | None = None
        self._asked_at = self._next_question = 0.0
        self._outages = 0

    @property
    def is_waiting(self) -> bool:
        asked = self._asked
        return bool(asked and asked.state == "working") and time.monotonic() < self._asked_at + WAIT_SECONDS

    def propose(self, order: Assignment, answer: Callable[[str, bool], None]) -> None:
        """`answer` gets a sentence, and whether the order was taken."""
        self._proposal = (order, answer)

    def withdraw(self) -> None:
        self._proposal = None

    def consult(self, senses: Senses) -> None:
        waiting = [self._proposal[0]] if self._proposal else []
        for assignment in self._agenda.assignments.values():
            if assignment.thinking and (assignment.state == "working" or time.monotonic() >= self._next_question):
                waiting.append(assignment)
        if waiting and not self._asked:
            self._asked, self._asked_at = waiting[0], time.monotonic()
            self._adviser.ask_for_plan(self._prompt(waiting[0], senses))

    def _prompt(self, assignment: Assignment, senses: Senses) -> str:
        """What changes most comes last, so that a model's cache holds the rest."""
        request = self._agenda.request(assignment, senses)
        # A small model takes the inventory for a part of the request, and is slow to read it. A second try gets it.
        tells_inventory = assignment.results or not self._adviser.is_local
        facts = {
            "Schematics": ", ".join(request.schematics),
            "Places": ", ".join(request.places),
            "Players in sight": ", ".join(sorted(near.name for near in senses.creatures if near.kind == "player")),
            "The bot carries": senses.describe_inventory() if tells_inventory else "",
            "Calls so far": "; ".join(assignment.results[-2 * skills.MOST_CALLS :]),
            f"Request from {assignment.speaker}" if assignment.speaker else "Request": assignment.text,
        }
        return "\n".join(f"{label}: {text}" for label, text in facts.items() if text)

    def take(self, answer: object, trouble: str | None, senses: Senses) -> None:
        """The brain's answer, or the `trouble` that kept it from giving one."""
        assignment, self._asked = self._asked, None
        proposed = self._proposal is not None and self._proposal[0] is assignment
        if not assignment or not (proposed or assignment in self._agenda.assignments.values()):
            return
        if trouble:
            self._do_without(assignment, trouble)
            return
        self._outages = 0
        remark = answer.get("say") if isinstance(answer, dict) else None
        try:
            aims = self._read(answer, assignment, senses)
        except Refusal as why:
            assignment.failures += 1
            assignment.results.append(f"refused: {why}")
            self._journal.step("brain", assignment.text, "refuse its plan", str(why), ok=False)
            if assignment.failures >= MOST_TRIES:
                self._give_up(assignment, why, f"The brain made no plan that the bot can follow. {why}")
            return
        if not aims:
            remark = one_line(remark) if isinstance(remark, str) else ""
            self._give_up(assignment, NotUnderstood(), f"The brain found no skill for it. {remark}".strip(), remark)
            return
        assignment.aims, assignment.done, assignment.why = aims, 0, ""
        assignment.state, assignment.thinking, assignment.by_brain = "working", False, True
        self._agenda.assign(assignment)
        self._journal.step("brain", assignment.text, "plan", assignment.summary)
        self._answer(assignment, f"I will {assignment.summary}.", taken=True)

    def _read(self, answer: object, assignment: Assignment, senses: Senses) -> list[Aim]:
        """Raises Refusal. The schema is not trusted: a remote model may ignore it."""
        calls = answer.get("plan") if isinstance(answer, dict) else None
        if not isinstance(calls, list) or len(calls) > skills.MOST_CALLS:
            raise Refusal(f"The answer is not a list of up to {skills.MOST_CALLS} calls.")
        request = self._agenda.request(assignment, senses)
        for call in calls:
            if not isinstance(call, dict) or call.get("skill") not in skills.VERBS:
                raise Refusal(f"A call must name one of the skills: {', '.join(skills.VERBS)}.")
            aims = skills.read_call(call["skill"], one_line(str(call.get("arguments") or "")), request)
            request = replace(request, earlier=(*request.earlier, *aims))
        # A step with no end would keep the bot from the steps after it.
        return [aim for aim in request.earlier if aim is request.earlier[-1] or not skills.SKILLS[aim.tool].endless]

    def _do_without(self, assignment: Assignment, trouble: str) -> None:
        """A goal is asked about again later, since the brain may only be starting.

        `trouble` may name a provider or an address, so it stays out of `why`, which visitors and players read.
        """
        why = f"{assignment.why.removesuffix(_NO_ANSWER).strip()} {_NO_ANSWER}".strip()
        if why != assignment.why:
            self._journal.step("brain", assignment.text, "ask for a plan", trouble, ok=False)
        if assignment.source == "order":
            self._give_up(assignment, NotUnderstood(), why, "" if assignment.speaker else f"{why[:-1]} ({trouble}).")
            return
        assignment.state, assignment.why = "impossible" if assignment.aims else "not_understood", why
        self._next_question = time.monotonic() + RETRY.delay(self._outages, 0)
        self._outages += 1

    def _give_up(self, assignment: Assignment, refusal: Refusal, why: str, reply: str | None = None) -> None:
        assignment.state = "impossible" if assignment.aims else refusal.state
        assignment.why, assignment.thinking = why, False
        if assignment.aims:
            self.report(assignment)
        elif self._proposal and self._proposal[0] is assignment:
            self._answer(assignment, why if reply is None else reply, taken=False)

    def _answer(self, assignment: Assignment, text: str, *, taken: bool) -> None:
        if self._proposal and self._proposal[0] is assignment:
            answer, self._proposal = self._proposal[1], None
            answer(text, taken)
        else:
            self._say(text, assignment.listener)

    def report(self, assignment: Assignment) -> None:
        """Of a goal or an order that has ended."""
        what = "its goal" if assignment.source == "operator" else "an order"
        if assignment.state == "reached":
            self._journal.event("goal", f"Reached {what}: {assignment.text.rstrip('.')}.")
        else:
            self._journal.event("note", f"Gave up {what}: {assignment.text.rstrip('.')}. {assignment.why}")
        self._journal.save()
        if assignment.speaker or assignment.by_brain:
            outcome = f"Done: {assignment.summary}." if assignment.state == "reached" else assignment.why
            self._say(outcome, assignment.listener)
