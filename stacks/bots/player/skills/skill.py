"""What a skill gives the bot: how its words are read, and how it is carried out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stacks.bots.player.aims import Aim, Source
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.senses import Senses


class NotUnderstood(Exception):
    """The words ask for nothing that the bot knows. The message is for whoever wrote them."""


@dataclass(frozen=True)
class Request:
    """Who is asking, and what the bot knows while it reads their words."""

    knowledge: Knowledge
    senses: Senses
    source: Source
    reason: str
    speaker: str = ""  # a player's name, or empty for the panel

    def aim(self, tool: str, **details: Any) -> Aim:
        return Aim(tool, self.source, self.reason, **details)


@dataclass(frozen=True)
class Skill:
    # Takes one step, and returns whether the aim is reached. Raises GaveUp or Interrupted.
    advance: Callable[[Executor, Aim, Outlook], bool]
    usage: str = ""  # for `help`; empty if nobody can ask for it
    pattern: str = ""  # matches all the words of a request, in any letter case
    read: Callable[[re.Match[str], Request], Aim] | None = None  # needed only if the pattern has arguments
