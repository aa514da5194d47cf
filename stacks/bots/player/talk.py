"""Chat and console lines: anyone may ask, and only the panel and the listed players may give orders."""

import re
import time
from collections import deque
from collections.abc import Callable

from stacks.bots.player.adviser import Adviser
from stacks.bots.player.aims import Agenda, Aim
from stacks.bots.player.journal import Journal, one_line
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.senses import Senses

HELP = "Orders: get [COUNT] ITEM, come [PLAYER], explore, wait, resume. Questions: status, inventory."
# Servers kick a player who talks too fast, and two bots could answer each other for ever.
MOST_ANSWERS, ANSWER_WINDOW = 8, 30

_ORDER = re.compile(r"(get|obtain) .+|come( \w+)?|explore|wait|stop|resume", re.IGNORECASE)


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
        listed = player.lower() in map(str.lower, self._adviser.brief.obeys)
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
        verb, _, rest = text.partition(" ")
        reason = f"an order from {giver}"
        match verb.lower():
            case "resume":
                self._agenda.drop("order")
                return "Back to my own work."
            case "wait" | "stop":
                self._agenda.adopt(Aim("wait", "order", reason))
                return "I will wait here until I am told to resume."
            case "explore":
                self._agenda.adopt(Aim("explore", "order", reason))
                return "Exploring."
            case "come":
                player = senses.nearest("player", giver if rest.lower() in ("", "here") else rest)
                if player is None:
                    return "I cannot see that player."
                self._agenda.adopt(Aim("visit", "order", reason, player=player.name))
                return "On my way."
        amount = self._knowledge.find_amount(rest)
        if amount is None:
            return "I know no such item. Use the game's name for it, such as oak_log."
        item, count = amount
        self._agenda.adopt(Aim("obtain", "order", reason, item, senses.count(item) + count))
        return f"Getting {count} {item}."
