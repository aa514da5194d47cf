"""What a skill gives the bot: how its words are read, and how it is carried out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stacks.bots.player.aims import Aim, Source
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.memory import Memory
from stacks.bots.player.senses import Senses
from stacks.bots.player.words import Impossible, NotUnderstood, Refusal, read_amount

PLAYER = r"[.*]?\w{1,16}"
_PRONOUN = re.compile(r"(all of )?(it|them|those|these|that)( all)?", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """Who is asking, and what the bot knows while it reads their words. Its readers raise Refusal."""

    knowledge: Knowledge
    senses: Senses
    source: Source
    reason: str
    speaker: str  # a player's name, or empty for the panel
    memory: Memory
    earlier: tuple[Aim, ...] = ()  # what the same request has asked for so far

    def aim(self, tool: str, label: str, **details: Any) -> Aim:
        return Aim(tool, self.source, self.reason, label=label, **details)

    @property
    def places(self) -> list[str]:
        progress = self.memory.progress
        known = (name for local in (vars(progress), *progress.elsewhere.values()) for name in local["places"])
        return [*known, *(aim.notes["name"] for aim in self.earlier if "name" in aim.notes)]

    @property
    def schematics(self) -> list[str]:
        return sorted(path.stem for path in self.memory.schematics.glob("*.json"))

    def amount(self, words: str) -> tuple[str, int | None]:
        """`them` means what the request last asked for."""
        last = next((aim for aim in reversed(self.earlier) if aim.item), None)
        return (last.item, last.count) if last and _PRONOUN.fullmatch(words) else read_amount(self.knowledge, words)

    def obtainable(self, item: str) -> str:
        if why := self.knowledge.why_unobtainable(item, self.senses.inventory):
            raise Impossible(why)
        return item

    def player(self, name: str | None) -> str:
        """`me` is the speaker, or for the panel the nearest player. A goal may name a player who is yet to come."""
        meant = self.speaker if name is None or name.lower() in ("me", "us", "here") else name
        if near := self.senses.nearest("player", meant or None):
            return near.name
        if not meant:
            raise Refusal("No player is in sight. Name the player who is meant.")
        if meant.lower() in ("the", "a", "it", "them", "him", "her", "yourself"):
            raise NotUnderstood("Name the player who is meant.")
        if self.source != "operator":  # the word may be no name at all
            raise (Refusal if meant == self.speaker else NotUnderstood)(f"{meant} is out of sight.")
        return meant


@dataclass(frozen=True)
class Skill:
    # Takes one step, and returns whether the world shows the aim to be reached. Raises GaveUp or Interrupted.
    advance: Callable[[Executor, Aim, Outlook], bool]
    usage: str = ""  # begins with its verb; empty if nobody can ask for it
    summary: str = ""  # for the brain
    pattern: str = ""  # matches all the words of a request, in any letter case
    read: Callable[[re.Match[str], Request], list[Aim]] | None = None  # needed only if the pattern has arguments
    endless: bool = False  # it lasts until the next order or goal
    at_night: bool = False  # as a goal, it keeps the bot from taking shelter
    measure: Callable[[Executor, Aim], str] | None = None  # how far it has got, asked all along
