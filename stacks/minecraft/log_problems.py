"""Gather the problems that one server process logs, and say which of them ended it."""

from dataclasses import dataclass
from pathlib import Path

from stacks.minecraft import console, crash_reports
from stacks.minecraft.log_rules import NOT_FROM_PLUGINS, RULES, Outcome, Remedy, Rule
from supervisor.spec import Cause

MAX_PROBLEMS = 50
_CLASS_FILE_OFFSET = 44  # class file version 65 is Java 21
_MAX_NAME = 300
_CAUSES_TOLD = 3


@dataclass(frozen=True)
class Problem:
    rule: Rule
    text: str  # the cause and the fix
    remedy: Remedy | None
    target: str  # the file, mod or Java version that the remedy is for

    @property
    def fatal(self) -> bool:
        return self.rule.outcome is not Outcome.SURVIVES


class LogProblems:
    def __init__(self, folder: Path = Path(), port: str = "") -> None:
        self._folder = folder
        self._found: dict[str, Problem] = {}  # replaced, never changed, so that any thread may read it
        self._named = {"jar": "(unnamed)", "pack": "", "port": port}

    @property
    def found(self) -> list[Problem]:
        return list(self._found.values())

    def read(self, line: str) -> None:
        if not (found := console.match(line)):
            return
        rule, groups = found
        names = self._named | {name: text.strip()[:_MAX_NAME] for name, text in groups.items()}
        self._named = {name: names[name] for name in self._named}
        if not rule.text:
            return
        if "class_file" in names:
            names["java"] = str(int(names["class_file"]) - _CLASS_FILE_OFFSET)
        subject, text = rule.subject.format(**names), rule.text.format(**names)
        problem = Problem(rule, text, rule.remedy, names.get("java", subject))
        if "report" in names:
            problem = Problem(rule, f"{crash_reports.explain(self._folder, names['report'])} {text}", None, "")
        elif subject == "data packs" and names["pack"]:
            text = f"The server cannot load the data pack {names['pack']}. Update it for this version, or remove it."
            problem = Problem(rule, text, Remedy.DISABLE_PACK, names["pack"])
        # A mod may lack several things, and each needs saying.
        key = subject if subject and rule.remedy is not Remedy.DISABLE_MOD else problem.text
        if key in self._found or sum(each.fatal == problem.fatal for each in self.found) < MAX_PROBLEMS:
            self._found = {**self._found, key: problem}

    def survived(self) -> None:
        """The server is ready or has answered, so nothing before this was fatal."""
        self._found = {key: problem for key, problem in self._found.items() if not problem.fatal}

    def causes(self) -> list[Problem]:
        """All that block the server, or else the one that best explains its end."""
        fatal = sorted((each for each in self.found if each.fatal), key=lambda each: RULES.index(each.rule))
        return [each for each in fatal if each.rule.outcome is Outcome.BLOCKS] or fatal[:1]

    def cause(self) -> Cause | None:
        if not (causes := self.causes()):
            return None
        more = f" The log has {len(causes) - _CAUSES_TOLD} more." if len(causes) > _CAUSES_TOLD else ""
        text = " ".join(each.text for each in causes[:_CAUSES_TOLD]) + more
        return Cause(text, causes[0].rule.outcome is Outcome.BLOCKS)

    def clears_the_plugins(self) -> bool:
        return any(each.rule in NOT_FROM_PLUGINS for each in self.causes())
