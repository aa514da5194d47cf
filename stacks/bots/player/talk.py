"""Chat and console lines: anyone may ask, and only the panel and the listed players may give orders."""

import re
import time
from collections import deque
from collections.abc import Callable

from stacks.bots.player import skills
from stacks.bots.player.adviser import Adviser
from stacks.bots.player.agenda import Agenda
from stacks.bots.player.assignments import Assignment
from stacks.bots.player.director import Director
from stacks.bots.player.journal import Journal, one_line
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.senses import Senses
from stacks.bots.player.words import NotUnderstood, Refusal, plain

HELP = f"Orders: {', '.join(skills.VERBS)}, resume, again. Questions: status, inventory."
# Servers kick a player who talks too fast, and two bots could answer each other for ever.
MOST_ANSWERS, ANSWER_WINDOW = 8, 30

_RESUME = re.compile(r"resume|continue|carry on|(go )?back to work|stop (following|guarding)( \S+)?", re.IGNORECASE)
_AGAIN = re.compile(r"(do it |try )?again", re.IGNORECASE)


class Talk:
    def __init__(
        self,
        name: str,
        knowledge: Knowledge,
        agenda: Agenda,
        adviser: Adviser,
        journal: Journal,
        say: Callable[[str, str], None],
    ) -> None:
        self._name = re.compile(rf"@?\b{name.replace('_', '[_-]')}\b[,:]?", re.IGNORECASE)
        self._knowledge = knowledge
        self._agenda = agenda
        self._adviser = adviser
        self._journal = journal
        self._say = say
        self._answered: deque[float] = deque(maxlen=MOST_ANSWERS)
        self.director = Director(agenda, adviser, journal, self._say_if_allowed)

    def console(self, line: str, senses: Senses) -> None:
        text = one_line(line)

        def answer(sentence: str, taken: bool) -> None:
            sentence = sentence or f"That is not an order. {HELP}"
            self._journal.step("order", f"the panel: {text}", "answer" if taken else "refuse", sentence, ok=taken)

        if text.lower().startswith("say "):
            self._say(text[4:], "")
            answer("said", True)
        elif fact := self._fact(text, senses):
            answer(fact, True)
        else:
            self._obey(Assignment(text, "order"), senses, answer)

    def chat(self, player: str, line: str, audience: str, senses: Senses) -> None:
        """What may not have been public is answered in a whisper."""
        if audience != "whisper" and not self._name.search(line):
            return
        listener = "" if audience == "public" else player
        text = one_line(self._name.sub("", line)).strip(" .!?,")

        def answer(sentence: str, taken: bool = True) -> None:
            if self._say_if_allowed(sentence := sentence or self._status(senses), listener):
                self._journal.step("chat", f"{player}: {text}", "answer", sentence, ok=taken)

        if fact := self._fact(text, senses):
            answer(fact)
        elif player.lower() in map(str.lower, self._adviser.live_settings.obeys):
            self._obey(Assignment(text or "hello", "order", player, bool(listener)), senses, answer)
        elif skills.is_order(words := plain(text)) or _RESUME.fullmatch(words) or _AGAIN.fullmatch(words):
            answer("I take orders only from the panel and the players listed there.")
        elif self._may_answer():
            self._journal.step("chat", f"{player}: {text}", "listen", "thinking of an answer")
            status = self._status(senses)
            self._adviser.ask_for_reply(f"Your state: {status}\n{player} says: {text or 'hello'}", status, listener)

    def reply(self, text: str, listener: str) -> None:
        self._say(one_line(text), listener)
        self._journal.step("chat", "answer a player", "say", text)

    def _say_if_allowed(self, text: str, listener: str) -> bool:
        if allowed := self._may_answer():
            self._say(text, listener)
        return allowed

    def _may_answer(self) -> bool:
        now = time.monotonic()
        if len(self._answered) == MOST_ANSWERS and now - self._answered[0] < ANSWER_WINDOW:
            return False
        self._answered.append(now)
        return True

    def _status(self, senses: Senses) -> str:
        aim = self._agenda.current
        work = "an order" if self._agenda.is_private(aim) else aim or "my next aim"
        return f"I am working on {work}, {senses.describe()}."

    def _fact(self, text: str, senses: Senses) -> str | None:
        facts = {"status": self._status(senses), "inventory": f"I carry {senses.describe_inventory()}.", "help": HELP}
        return facts.get(plain(text).lower())

    def _obey(self, order: Assignment, senses: Senses, answer: Callable[[str, bool], None]) -> None:
        agenda, words = self._agenda, plain(order.text)
        self.director.withdraw()
        if _RESUME.fullmatch(words):
            agenda.drop("order")
            answer("Back to my own work.", True)
        elif _AGAIN.fullmatch(words):
            agenda.set_goal(agenda.goal, again=bool(agenda.goal))
            agenda.read_goal(senses)
            goal = agenda.assignments.get("operator")
            answer(
                goal.detail() if goal else "There is no goal to start again.", bool(goal and goal.state == "working")
            )
        else:
            try:
                order.aims = skills.read(order.text, agenda.request(order, senses))
            except NotUnderstood as why:
                order.thinking, order.why = True, str(why)
                hint = str(why) if skills.is_order(words) else ""
                self.director.propose(order, lambda sentence, taken: answer(sentence or hint, taken))
            except Refusal as why:
                answer(str(why), False)
            else:
                agenda.assign(order)
                answer(f"I will {order.summary}.", True)
