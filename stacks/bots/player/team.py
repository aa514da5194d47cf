"""Bots that work on one goal. Each publishes a note on its step, and the panel passes the notes round."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stacks.bots.player.aims import Aim


@dataclass
class Team:
    name: str  # its own, in the game
    note: dict[str, Any] | None = None
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)  # by teammate
    _sites: dict[str, tuple[float, dict[str, Any]]] = field(default_factory=dict)  # each one's last, and when it came

    def hear(self, notes: dict[str, dict[str, Any]]) -> None:
        self.notes = notes
        self._sites |= {name: (time.monotonic(), note) for name, note in notes.items() if "site" in note}

    def sites_left(self, aim: Aim) -> dict[str, dict[str, Any]]:
        """The last notes of those who built with it and have gone on, since they may have finished the building."""
        return {
            name: note
            for name, (heard, note) in self._sites.items()
            if aim.source == "operator" and note["step"] == aim.call and heard >= aim.started
            if name not in self.mates(aim)
        }

    def forget_sites(self) -> None:
        self._sites.clear()

    def mates(self, aim: Aim) -> dict[str, dict[str, Any]]:
        """The notes of those who are on the same step of the same goal."""
        return {
            name: note for name, note in self.notes.items() if aim.source == "operator" and note["step"] == aim.call
        }

    def leader(self, aim: Aim) -> str:
        return min([self.name, *self.mates(aim)])

    def tell(self, aim: Aim, **facts: Any) -> None:
        if aim.source == "operator":
            self.note = {"step": aim.call, **facts}


def notes_for(name: str, players: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """From the statuses of all players, by their names in the game, the notes of the teammates of `name`."""

    def goal_of(player: Mapping[str, Any]) -> list[str] | None:
        return player["goal"].casefold().split() if player.get("goal_state") == "working" else None

    goal = goal_of(players[name])
    return {
        other: {**player["team_note"], "position": [round(player["position"][axis]) for axis in "xyz"]}
        for other, player in players.items()
        if other != name and goal and player.get("team_note") and goal_of(player) == goal
    }
