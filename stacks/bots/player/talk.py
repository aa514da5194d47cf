"""Chat and console lines: anyone may ask, and only the panel and the listed players may give orders."""

import re
import time
from collections import deque
from collections.abc import Callable

from stacks.bots.player import skills
from stacks.bots.player.adviser import Adviser
from stacks.bots.player.aims import Agenda
from stacks.bots.player.journal import Journal, one_line
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.senses import Senses
from stacks.bots.player.skills.skill import NotUnderstood, Request

HELP = (
    f"Orders: {', '.join(skill.usage for skill in skills.SKILLS.values() if skill.usage)}, resume. "
    "Questions: status, inventory."
)
# Servers kick a player who talks too fast, and two bots could answer each other for ever.
MOST_ANSWERS, ANSWER_WINDOW = 8, 30

_ORDER = re.compile("|".join(["resume", *filter(None, (skill.pattern for skill in skills.SKILLS.values()))]), re.I)


class Talk:
    def __init__(
        self,
        name: str,
        knowledge: Knowledge,
        agenda: Agenda,
        adviser: Adviser,
        journal: Journal,
        say: Callable[[str], None],
    ) -> None:
        self._name = re.compile(rf"@?\b{name.replace('_', '[_-]')}\b[,:]?", re.IGNORECASE)
        self._knowledge = knowledge
        self._agenda = agenda
        self._adviser = adviser
        self._journal = journal
        self._say = say
        self._answered: deque[float] = deque(maxlen=MOST_ANSWERS)

    def console(self, line: str, senses: Senses) -> None:
        text = one_line(line)
        if text.lower().startswith("say "):
            self._say(text[4:])
            answer = "said"
        elif _ORDER.fullmatch(text):
            answer = self._obey(text, "the panel", senses)
        else:
            answer = self._fact(text, senses) or f"That is not an order. {HELP} To chat: say TEXT."
        self._journal.step("order", f"the panel: {text}", "answer", answer)

    def chat(self, player: str, line: str, senses: Senses) -> None:
        if not self._name.search(line):
            return
        text = one_line(self._name.sub("", line)).strip(" .!?,")
        listed = player.lower() in map(str.lower, self._adviser.live_settings.obeys)
        answer = self._obey(text, player, senses) if listed and _ORDER.fullmatch(text) else None
        if not self._may_answer():
            return
        if _ORDER.fullmatch(text) and not listed:
            answer = "I take orders only from the panel and the players listed there."
        if answer := answer or self._fact(text, senses):
            self._say(answer)
            self._journal.step("chat", f"{player}: {text}", "answer", answer)
            return
        self._journal.step("chat", f"{player}: {text}", "listen", "thinking of an answer")
        status = self._status(senses)
        self._adviser.ask_for_reply(f"Your state: {status}\n{player} says: {text or 'hello'}", fallback=status)

    def reply(self, text: str) -> None:
        self._say(one_line(text))
        self._journal.step("chat", "answer a player", "say", text)

    def _may_answer(self) -> bool:
        now = time.monotonic()
        if len(self._answered) == MOST_ANSWERS and now - self._answered[0] < ANSWER_WINDOW:
            return False
        self._answered.append(now)
        return True

    def _status(self, senses: Senses) -> str:
        return f"I am working on {self._agenda.current or 'my next aim'}, {senses.describe()}."

    def _fact(self, text: str, senses: Senses) -> str | None:
        facts = {"status": self._status(senses), "inventory": f"I carry {senses.describe_inventory()}.", "help": HELP}
        return facts.get(text.lower())

    def _obey(self, text: str, giver: str, senses: Senses) -> str:
        try:
            aim = skills.read(text, Request(self._knowledge, senses, "order", f"an order from {giver}", giver))
        except NotUnderstood as why:
            return str(why)
        if aim is None:
            self._agenda.drop("order")
            return "Back to my own work."
        self._agenda.adopt(aim)
        return f"I will work on: {aim}."
