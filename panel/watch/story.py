"""What the watch page tells of each bot. Only the fields listed here are sent, so no log, path or address is."""

from typing import Any

from panel.deck import Deck
from stacks.bots.player.component import Player

_SHOWN = (
    *("position", "dimension", "health", "food", "inventory", "deaths"),
    *("goal", "goal_state", "goal_detail", "task", "plan", "milestones", "buildings"),
)


def watched_bots(deck: Deck) -> list[str]:
    return [name for name, bot in deck.stacks.bots.bots.items() if isinstance(bot, Player)]


def story(deck: Deck, name: str) -> dict[str, Any]:
    status = deck.supervisor.statuses().get(name)  # the bot may be removed while it is watched
    state, player = (status.state, status.published.get("player", {})) if status else ("removed", {})
    if player.get("task_is_private"):
        player = {**player, "task": None}
    return {"name": name, "state": state, **{key: _masked(deck, player.get(key)) for key in _SHOWN}}


def _masked(deck: Deck, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(deck, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(deck, item) for item in value]
    return deck.supervisor.masked(value) if isinstance(value, str) else value
