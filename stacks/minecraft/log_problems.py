"""Gather the known problems that one server process logs, however long before its end."""

import re
from dataclasses import dataclass

from stacks.minecraft.console import PREFIX
from stacks.minecraft.known_problems import BROKEN_PACK, RULES, Remedy, Rule
from supervisor.spec import Cause

CLASS_FILE_OFFSET = 44  # class file version 65 is Java 21
MAX_PROBLEMS = 50
_MAX_LINE = 1000
_MAX_NAME = 150
_CAUSES_TOLD = 3
# A plugin's [name] is dropped only from a warning or an error, since `say` puts a player's name there.
_PREFIX = re.compile(rf"{PREFIX}(?:(?<=WARN\]: )|(?<=ERROR\]: ))\[[\w.-]+\] |(?:{PREFIX})?\s*")


@dataclass(frozen=True)
class Problem:
    text: str  # the cause and the fix
    fatal: bool
    remedy: Remedy | None = None
    target: str = ""  # the file, mod or Java version that the remedy is for


class LogProblems:
    def __init__(self) -> None:
        self._found: dict[str, Problem] = {}  # replaced, never changed, so that any thread may read it
        self._jar = "(unnamed)"
        self._pack = ""

    @property
    def found(self) -> list[Problem]:
        return list(self._found.values())

    def read(self, line: str) -> None:
        message = _PREFIX.sub("", line[:_MAX_LINE], count=1)
        if message.startswith("at "):  # most of a troubled log is stack traces
            return
        message = re.sub("§.", "", message)
        if pack := BROKEN_PACK.match(message):
            self._pack = pack["pack"].strip()[:_MAX_NAME]
        for rule in RULES:
            if match := rule.pattern.match(message):
                self._add(rule, {name: text[:_MAX_NAME] for name, text in match.groupdict("").items()})
                return

    def survived(self) -> None:
        """The server is ready or has answered, so nothing before this was fatal."""
        self._found = {key: problem for key, problem in self._found.items() if not problem.fatal}

    def cause(self) -> Cause | None:
        texts = [problem.text for problem in self.found if problem.fatal]
        more = f" The log has {len(texts) - _CAUSES_TOLD} more." if len(texts) > _CAUSES_TOLD else ""
        return Cause(" ".join(texts[:_CAUSES_TOLD]) + more, blocks=True) if texts else None

    def _add(self, rule: Rule, names: dict[str, str]) -> None:
        self._jar = names.setdefault("jar", self._jar)
        subject = target = rule.subject.format(**names)
        if rule.remedy is Remedy.USE_JAVA:
            names["java"] = target = str(int(names["class_file"]) - CLASS_FILE_OFFSET)
        problem = Problem(rule.text.format(**names), rule.fatal, rule.remedy, target)
        if subject == "data packs" and self._pack:
            text = f"The server cannot load the data pack {self._pack}. Update it for this version, or remove it."
            problem = Problem(text, True, Remedy.DISABLE_PACK, self._pack)
        # A mod may lack several things, and each needs saying.
        key = subject if subject and rule.remedy is not Remedy.DISABLE_MOD else problem.text
        if key in self._found or sum(each.fatal == rule.fatal for each in self.found) < MAX_PROBLEMS:
            self._found = {**self._found, key: problem}
