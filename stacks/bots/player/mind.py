"""The loop of play: react, look, choose an aim, take a step."""

import contextlib
import math
import time
from functools import partial

from stacks.bots.player import aim_question, needs, skills
from stacks.bots.player.adviser import Adviser
from stacks.bots.player.agenda import Agenda
from stacks.bots.player.aims import Aim
from stacks.bots.player.body_link import ActionFailed, Body, Interrupted, Message, Pipes
from stacks.bots.player.brain_client import BrainClient
from stacks.bots.player.executor import Executor, GaveUp, Later, Outlook
from stacks.bots.player.journal import Journal, one_line
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.live_settings import LiveSettings
from stacks.bots.player.memory import OVERWORLD, Memory
from stacks.bots.player.senses import Position, Senses
from stacks.bots.player.steps import Steps
from stacks.bots.player.survival import Instincts, Reflex
from stacks.bots.player.talk import Talk
from stacks.bots.player.words import Refusal
from supervisor.reporting import report

REFLEX_SECONDS = 20
# Keeps a bot whose every step fails at once from spinning.
SHORTEST_TURN = 0.2
ESCAPE_EVERY = 40
_DIED = "it died"


class Mind:
    senses: Senses

    def __init__(self, name: str, pipes: Pipes, memory: Memory, brain: BrainClient, settings: LiveSettings) -> None:
        """Returns once the body is in the world."""
        early: list[Message] = []  # what comes before the mind can handle it
        joining = Body(pipes, lambda message: (report if "joining" in message else early.append)(message), lambda: None)
        joining.wait(math.inf, until=lambda: any("senses" in message for message in early))
        self.senses = Senses.parse(next(message["senses"] for message in early if "senses" in message))
        self._knowledge = knowledge = Knowledge(joining.do("knowledge", 60))
        joining.do("recall_gear", 10, gear=memory.progress.gear)
        self._body = body = Body(pipes, self._handle, self._interruption)
        self._memory = memory
        self.journal = Journal(memory)
        self._agenda = Agenda(knowledge, memory)
        self._agenda.set_goal(settings.goal)
        self._adviser = Adviser(brain, memory, settings, pipes.inbox.put)
        self._talk = Talk(name, knowledge, self._agenda, self._adviser, self.journal, body.say)
        self._executor = Executor(name, knowledge, Steps(body, memory, lambda: self.senses), self.journal)
        self._settled_in = ""  # the dimension whose buildings the body has been told of
        self._stuck = ""
        self._next_escape = 0.0
        self._instincts = Instincts(knowledge.foods)
        self._reflex: Reflex | None = None
        self._aim: Aim | None = None
        self._change: str | None = None
        self._brain_trouble: str | None = None
        self._items_before_advice = 0
        for message in early:
            self._handle(message)

    def play(self) -> None:
        """Ends only with Disconnected."""
        while True:
            started = time.monotonic()
            self._change = None
            with contextlib.suppress(Interrupted, ActionFailed):
                self._turn()
            self._aim = self._reflex = None
            self._body.wait(started + SHORTEST_TURN - time.monotonic())

    def _turn(self) -> None:
        if self.senses.health <= 0:
            self.journal.task = "waiting to respawn"
            return
        if self._settled_in != self.senses.dimension:
            self._executor.steps.protect()
            self._settled_in = self.senses.dimension
            self._body.do("settle", 15)
        if reflex := self._instincts.reflex(self.senses):
            self._react(reflex)
            return
        if self._stuck and time.monotonic() >= self._next_escape:
            self._next_escape = time.monotonic() + ESCAPE_EVERY
            self._executor.attempt("survival", "it is stuck", "free itself", self._executor.steps.get_free)
        aim = self._agenda.current
        asked = aim is not None and aim.source in ("order", "operator")
        if aim and aim.tool == "wait":  # which needs no look around
            self._take_up(aim)
            self._executor.idle("waiting for `resume`")
            return
        director = self._talk.director
        if director.is_waiting and not asked and not self._agenda.has("survival"):
            self._executor.idle("waiting for the brain's plan", lambda: not director.is_waiting)
            return
        underground = self._agenda.stays_underground(self.senses)
        outlook = self._executor.look(None if asked else self._agenda.reserved, underground=underground)
        aim = self._agenda.choose(outlook)
        is_other_kind = aim.source == "curriculum" if asked else aim.source in ("order", "operator")
        if is_other_kind or underground != self._agenda.stays_underground(outlook.senses):
            return  # the outlook was for other work
        self._aim = aim
        self._take_up(aim)
        if self._change != _DIED:
            self._change = None  # this aim was chosen after the change
        if aim.source == "curriculum" and not underground and self._adviser.is_due():
            self._consult(outlook)
        try:
            if skills.advance(self._executor, aim, outlook):
                self._end(aim, None)
        except Interrupted:
            if underground and self._agenda.must_shelter(self.senses):  # its way has led into the open
                self._executor.steps.abandon_workshop()
            raise
        except Later as later:
            aim.not_before = time.monotonic() + later.seconds
        except GaveUp as why:
            self._end(aim, str(why))

    def _take_up(self, aim: Aim) -> None:
        if (private := self._agenda.is_private(aim)) != self.journal.is_private:
            self.journal.task, self.journal.is_private = "looking around", private

    def _react(self, reflex: Reflex) -> None:
        self._reflex = reflex
        if reflex.is_flight:
            self._executor.steps.abandon_workshop()
        act = partial(self._body.do, reflex.action, REFLEX_SECONDS, **reflex.arguments)
        if not self._executor.attempt("survival", reflex.why, reflex.name, act):
            self._instincts.failed(reflex)

    def _consult(self, outlook: Outlook) -> None:
        question = aim_question.pose(self._knowledge, self._agenda, outlook.planner, outlook.senses, outlook.seconds_to)
        if question:
            self._adviser.ask_for_aim(question)

    def _end(self, aim: Aim, failure: str | None) -> None:
        if aim.tool not in ("shelter", "sleep") and not self._agenda.stays_underground(self.senses):
            self._executor.tidy(aim)
        if ended := self._agenda.end(aim, failure):
            self._talk.director.report(ended)
        if not failure and aim.source in ("order", "operator"):
            self._executor.watch.gained()
        result = f"gave up: {failure}" if failure else "reached"
        self.journal.step(aim.source, f"{aim}: {aim.reason}", "end the aim", result, ok=not failure)
        if aim.source == "brain":
            fruitful = len(self._memory.progress.items) > self._items_before_advice or bool(self._agenda.goal)
            self._adviser.judge(fruitful=fruitful and not failure, seconds=time.monotonic() - aim.started)

    def _interruption(self) -> str | None:
        reflex = self._instincts.reflex(self.senses)
        if reflex and reflex.urgent and (not self._reflex or self._reflex.gives_way_to(reflex)):
            return reflex.why
        if self._reflex and self._reflex.urgent and self._change != _DIED:
            return None
        if self._aim and self._aim.tool != "shelter" and self._agenda.must_shelter(self.senses):
            return needs.why_hide(self.senses)
        return self._change

    def _handle(self, message: Message) -> None:
        if answer := message.get("answer"):
            self.journal.brain_answered(answer.tokens, answer.seconds)
        asked_for = self._asked_for()
        match message:
            case {"senses": senses}:
                self._sense(Senses.parse(senses))
            case {"died": place}:
                self._died(place)
            case {"epitaph": {"at": [x, y, z], "cause": cause}}:
                self.journal.event("death", f"Died at {x}, {y}, {z}: {cause or 'the server did not say how'}.")
            case {"settings": settings}:
                self._take_settings(LiveSettings(**settings))
            case {"team": notes}:
                self._executor.team.hear(notes)
            case {"built": key}:
                self._memory.add_players_block(key)
            case {"plan": _} | {"no_plan": _}:
                trouble = message.get("no_plan")
                self._talk.director.take(answer and answer.content, trouble and one_line(trouble), self.senses)
            case {"order": line}:
                self._talk.console(line, self.senses)
            case {"chat": {"player": player, "text": text, "audience": audience}}:
                self._talk.chat(player, text, audience, self.senses)
            case {"reply": text, "to": listener}:
                self._talk.reply(text, listener)
            case {"advice": question}:
                self._take_advice(question, message["answer"].content)
            case {"no_advice": why}:
                self._do_without_advice(one_line(why))
        self._talk.director.consult(self.senses)
        if any(now is not before for now, before in zip(self._asked_for(), asked_for, strict=True)):
            self._change = self._change or "a new order"

    def _asked_for(self) -> list[Aim | None]:
        plans = self._agenda.assignments
        return [plans[source].aim if source in plans else None for source in ("order", "operator")]

    def _sense(self, senses: Senses) -> None:
        self.senses, agenda, progress = senses, self._agenda, self._memory.progress
        aim = agenda.current
        if senses.dimension != progress.dimension:
            self._memory.enter(senses.dimension)
        progress.met_monsters |= senses.nearest("hostile") is not None
        progress.met_animals |= senses.nearest("animal") is not None
        for assignment in agenda.assignments.values():
            if assignment.aim and (measure := skills.SKILLS[assignment.aim.tool].measure):
                assignment.aim.progress = measure(self._executor, assignment.aim)
        wanted = [*progress.reserved, *([aim.item] if aim and aim.source in ("order", "operator") else [])]
        self._instincts.reserved = [kind for item in wanted for kind in self._knowledge.kinds_of(item)]
        agenda.read_goal(senses)
        agenda.store()
        self._watch_progress()
        # While an order or the night keeps it from the goal, its teammates do not count on it.
        note = self._executor.team.note if aim and aim.source == "operator" else None
        extras = {"brain_trouble": self._brain_trouble, "team_note": note, "fruitless": self._executor.watch.fruitless}
        self.journal.prefix = "build: " if aim and aim.tool == "build" else ""
        self.journal.tick(senses, agenda.status() | extras)

    def _watch_progress(self) -> None:
        watch = self._executor.watch
        watch.observe(self.senses, resting=self._executor.is_resting)
        if watch.cannot_craft:
            report({"failed": "None of its last crafts has worked, so it joins again to get its inventory afresh."})
        elif watch.stuck and not self._stuck:
            place = "{:.0f} {:.0f} {:.0f}".format(*self.senses.position)
            self._stuck = (
                f"It is stuck at {place}, and gets nowhere with: {self.journal.last_failure or self.journal.task}."
            )
            self._change = "it is stuck"
            report({"stuck": f"{self._stuck} It is trying to free itself."})
        elif self._stuck and not watch.stuck:
            self._stuck = ""
            report({"stuck": None})
        elif watch.hopeless:
            report({"failed": f"{self._stuck} It could not free itself."})

    def _died(self, place: Position) -> None:
        self._change = _DIED
        self._memory.progress.deaths += 1
        self._memory.add_milestone("Died")
        self._memory.add_outcome(f"died during: {self.journal.task}")
        self.journal.step("survival", "it died", "respawn", f"{self._memory.progress.deaths} deaths so far", ok=False)
        self.journal.save()
        # Going back to the place of a second death would make a loop of it.
        was_recovering = self._aim is not None and self._aim.tool == "recover"
        for source in ("survival", "curriculum"):
            self._agenda.drop(source)
        if self.senses.inventory and not was_recovering and self.senses.dimension == OVERWORLD:
            self._agenda.adopt(Aim("recover", "survival", "it died there", place=place))

    def _take_settings(self, settings: LiveSettings) -> None:
        if settings != self._adviser.live_settings:
            self._adviser.live_settings = settings
            self._adviser.hurry()
        if settings.goal != self._agenda.goal:
            self._agenda.set_goal(settings.goal)
            self._agenda.read_goal(self.senses)
            self._talk.director.withdraw()
            self._change = "a new goal"
            self.journal.step("operator", settings.goal or "no goal", "take the new goal", "taken")

    def _take_advice(self, question: aim_question.Question, answer: object) -> None:
        self._brain_trouble = None
        if question.goal != self._agenda.goal:
            return
        try:
            aim = question.read(answer, self._knowledge, self.senses)
        except Refusal as why:
            self._memory.progress.refused_choices += 1
            self._adviser.judge(fruitful=False)
            self.journal.step("brain", "an invalid choice", "refuse it", str(why), ok=False)
            return
        self._items_before_advice = len(self._memory.progress.items)
        self._agenda.adopt(aim)
        self.journal.step("brain", f"{aim}: {aim.reason}", "choose an aim", "accepted")

    def _do_without_advice(self, why: str) -> None:
        if why and why != self._brain_trouble:
            self.journal.step("curriculum", "the brain gave no aim", "carry on alone", why, ok=False)
        self._brain_trouble = why or None
