"""The question put to the brain, and the check that its answer is one of the choices offered."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stacks.bots.player.agenda import Agenda
from stacks.bots.player.aims import Aim
from stacks.bots.player.brain_client import record
from stacks.bots.player.journal import one_line
from stacks.bots.player.knowledge import Knowledge, tool_tier
from stacks.bots.player.planner import Planner
from stacks.bots.player.senses import Senses
from stacks.bots.player.ways import TIERS
from stacks.bots.player.words import Refusal

SYSTEM = (
    "You choose what a Minecraft survival bot does next. Serve the operator's goal. Without one, get better tools "
    "and items that the bot never had. Do not repeat what failed. Tools: `obtain` gets `count` more of `item`; "
    "`explore` walks to new land; `visit` walks to the nearest player. "
    'Answer as {"tool": ..., "item": ..., "count": ..., "reason": ...}, with a reason of a few words.'
)
MOST_COUNT = 64
MOST_REASON = 60
NEW_ITEMS_OFFERED = 10
RELATED_ITEMS_OFFERED = 16
# A count is cut to what takes about this long, so that a foolish one costs little.
WORK_SECONDS = 60


@dataclass(frozen=True)
class Question:
    goal: str
    senses: Senses
    in_sight: Sequence[str]
    seconds_for: Mapping[str, float]  # the items on offer, and about how long one more takes

    @property
    def tools(self) -> list[str]:
        return ["obtain", "explore", *(["visit"] if self.senses.nearest("player") else [])]

    @property
    def topic(self) -> str:
        """What past outcomes are recalled by."""
        return f"{self.goal} obtain {', '.join(self.seconds_for)}".strip()

    def schema(self) -> dict[str, Any]:
        return record(
            tool={"type": "string", "enum": self.tools},
            item={"type": "string", "enum": list(self.seconds_for)},
            count={"type": "integer", "minimum": 1, "maximum": MOST_COUNT},
            reason={"type": "string", "maxLength": MOST_REASON},
        )

    def prompt(self, outcomes: Sequence[str]) -> str:
        """What changes most comes last, so that a model's cache holds the rest."""
        offers = ", ".join(f"{item} ({seconds:.0f} s)" for item, seconds in self.seconds_for.items())
        return (
            f"Operator's goal: {self.goal or 'none'}\n"
            f"Past outcomes: {'; '.join(outcomes) or 'none'}\n"
            f"In sight: {', '.join(sorted(self.in_sight))}\n"
            f"Inventory: {self.senses.describe_inventory()}\n"
            f"Items to choose from: {offers}\n"
            f"State: {self.senses.describe()}"
        )

    def read(self, answer: object, knowledge: Knowledge, senses: Senses) -> Aim:
        """Raises Refusal. The schema is not trusted: a remote model may ignore it."""
        if not isinstance(answer, dict):
            raise Refusal("the answer is not a JSON object")
        tool, item, count = answer.get("tool"), answer.get("item"), answer.get("count", 1)
        reason = one_line(str(answer.get("reason", "")))[:MOST_REASON]
        if tool not in self.tools:
            raise Refusal(f"{tool!r} is not one of the tools")
        if tool == "explore":
            return Aim("explore", "brain", reason)
        if tool == "visit" and (player := self.senses.nearest("player")):
            return Aim("visit", "brain", reason, player=player.name)
        if not isinstance(item, str) or item not in self.seconds_for:
            raise Refusal(f"{item!r} is not one of the items offered")
        if type(count) is not int or not 1 <= count <= MOST_COUNT:
            raise Refusal(f"{count!r} is not a count from 1 to {MOST_COUNT}")
        affordable = min(count, knowledge.stack_sizes[item], int(WORK_SECONDS / max(1, self.seconds_for[item])))
        # A tool that the bot made while the brain was thinking is the one that the brain meant.
        held = (self.senses if knowledge.stack_sizes[item] == 1 else senses).count(item)
        return Aim("obtain", "brain", reason, item, held + max(1, affordable))


def pose(
    knowledge: Knowledge, agenda: Agenda, planner: Planner, senses: Senses, seconds_to: Mapping[str, float]
) -> Question | None:
    """Offers only what the planner has a plan for. None if that is nothing."""
    words = set(re.findall(r"[a-z]+", agenda.goal.lower()))
    related = sorted((item for item in planner.costs if words & set(item.split("_"))), key=planner.costs.__getitem__)
    best = tool_tier(senses.inventory)
    items = [
        *knowledge.items_named_in(agenda.goal),
        *(f"{tier}_pickaxe" for tier in TIERS[TIERS.index(best) + 1 if best else 0 :][:1]),
        *related[:RELATED_ITEMS_OFFERED],
        *agenda.new_items(planner)[:NEW_ITEMS_OFFERED],
    ]
    seconds_for = {item: plan.seconds for item in items if (plan := planner.plan(item, senses.count(item) + 1))}
    in_sight = sorted(seconds_to, key=seconds_to.__getitem__)[:12]
    return Question(agenda.goal, senses, in_sight, seconds_for) if seconds_for else None
