"""Tells the panel and the log what the bot does, and keeps its memory on disk."""

import re
import time
from collections.abc import Mapping
from statistics import fmean
from typing import Any, Literal

from stacks.bots.player.knowledge import tool_tier
from stacks.bots.player.memory import Memory
from stacks.bots.player.senses import Senses
from supervisor.reporting import report

SAMPLE_EVERY = 10
MOST_TEXT = 300
_NOTABLE = re.compile(r"\w+_(pickaxe|sword|chestplate|bed)|(iron|gold)_ingot|diamond|emerald|bread|obsidian|shield")


def one_line(text: str) -> str:
    """Makes text from a player or a model fit for a log line."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())[:MOST_TEXT]


class Journal:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._progress = memory.progress
        self._last_tick: float | None = None
        self._next_sample = 0.0
        self._latencies: list[float] = []
        self._observation = ""
        self._cannot_save = False
        self.task = "looking around"
        self.is_private = False  # the task serves a whispered order
        self.last_failure = ""
        self.prefix = ""  # names the larger work that the task is part of

    def tick(self, senses: Senses, aims: Mapping[str, Any]) -> None:
        """Publishes the status, which is also the heartbeat."""
        progress, now = self._progress, time.monotonic()
        progress.seconds_played += now - (self._last_tick or now)
        self._last_tick = now
        self._observation, progress.carried, progress.gear = senses.describe(), senses.inventory, senses.gear
        new_items = [item for item in senses.inventory if item not in progress.items]
        progress.items |= dict.fromkeys(new_items, round(progress.seconds_played, 1))
        for item in filter(_NOTABLE.fullmatch, new_items):
            self.milestone(f"Got its first {item.replace('_', ' ')}")
        report({"player": {**self._status(senses), **aims}})
        if new_items or now >= self._next_sample:
            self._next_sample = now + SAMPLE_EVERY
            self._sample()
            self.save()

    def _status(self, senses: Senses) -> dict[str, Any]:
        progress = self._progress
        return {
            "position": dict(zip("xyz", senses.position, strict=True)),
            "dimension": senses.dimension,
            "yaw": senses.yaw,
            "health": senses.health,
            "food": senses.food,
            "inventory": senses.inventory,
            "worn": senses.worn,
            "task": self.prefix + self.task,
            "task_is_private": self.is_private,
            "nearby": [{"kind": near.kind, "name": near.name, "position": near.position} for near in senses.creatures],
            "unique_items": len(progress.items),
            "tool_tier": tool_tier(progress.items),
            "milestones": progress.milestones,
            "buildings": progress.finished,
            "deaths": progress.deaths,
            "brain_calls": progress.brain_calls,
            "brain_tokens": progress.brain_tokens,
            "refused_choices": progress.refused_choices,
        }

    def _sample(self) -> None:
        progress = self._progress
        self._memory.add_sample(
            {
                "seconds": round(progress.seconds_played, 1),
                "unique_items": len(progress.items),
                "tokens": progress.brain_tokens,
                "latency": round(fmean(self._latencies), 3) if self._latencies else None,
            }
        )
        self._latencies.clear()
        report({"history": progress.history})

    def event(self, kind: Literal["goal", "milestone", "death", "note"], text: str) -> None:
        """For the panel's history."""
        report({"event": {"kind": kind, "text": one_line(text)}})

    def milestone(self, text: str) -> None:
        self._memory.add_milestone(text)
        self.event("milestone", f"{text}.")

    def brain_answered(self, tokens: int, seconds: float) -> None:
        self._progress.brain_calls += 1
        self._progress.brain_tokens += tokens
        self._latencies.append(seconds)
        self._next_sample = 0

    def step(self, source: str, decision: str, action: str, result: str, *, ok: bool = True, seen: str = "") -> None:
        """`source` says who decided. `seen` is what the bot observed beforehand, if that was not just now."""
        texts = {"observation": seen or self._observation, "decision": decision, "action": action, "result": result}
        step = {key: one_line(text) for key, text in texts.items()}
        if not ok and action != "end the aim":
            self.last_failure = f"{step['action']} ({step['result']})"
        report({"step": {"time": time.time(), "source": source, "ok": ok, **step}})
        print(
            f"[{source}] {step['decision']} | {step['action']} | {step['result']} | {step['observation']}", flush=True
        )

    def save(self) -> None:
        try:
            self._memory.save()
            self._cannot_save = False
        except OSError as error:
            if not self._cannot_save:
                print(f"Cannot save the bot's memory, and plays on without: {error}", flush=True)
            self._cannot_save = True
