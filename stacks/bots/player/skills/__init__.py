"""What the bot can do. A skill is a module of this package with a `SKILL`, and its name in the table below."""

import re
from importlib import import_module

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills.skill import Request, Skill

_NAMES = ("obtain", "visit", "explore", "wait", "recover")
SKILLS: dict[str, Skill] = {name: import_module(f"{__name__}.{name}").SKILL for name in _NAMES}


def read(text: str, request: Request) -> Aim | None:
    """None if no skill's pattern matches. Raises NotUnderstood."""
    for name, skill in SKILLS.items():
        if skill.pattern and (match := re.fullmatch(skill.pattern, text, re.IGNORECASE)):
            return skill.read(match, request) if skill.read else request.aim(name)
    return None


def advance(executor: Executor, aim: Aim, outlook: Outlook) -> bool:
    return SKILLS[aim.tool].advance(executor, aim, outlook)
