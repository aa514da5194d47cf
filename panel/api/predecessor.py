"""What the scripts of operators who move in from the predecessor expect. See docs/moving-in.md."""

from typing import Any

from panel.deck import Deck
from supervisor.loop import View
from supervisor.spec import Component, Launch
from supervisor.status import State, Status
from supervisor.unit import Unit

# The predecessor always had these bots, so they answer here even when they are not set up.
BOTS = {"voyager": "voyager", "gemini-bot": "gemini-bot", "altoclef": "altoclef", "opencode-bot": "altoclef"}
_SESSION_LOST = (State.DEGRADED, State.BACKOFF, State.BLOCKED)


def component_named(deck: Deck, name: str) -> str:
    """A component of that very name wins over the predecessor's other name for AltoClef."""
    return name if name in deck.supervisor.statuses() else BOTS.get(name, name)


def absent_bot(deck: Deck, name: str) -> Status | None:
    if name not in BOTS or name in deck.supervisor.statuses():
        return None
    detail = f"It is not set up here. {name.upper().replace('-', '_')}_AUTOSTART=1 adds it."
    return View(Unit(Component(name, "bots", Launch(())), wanted=False, detail=detail), None, None).status()


def status_fields(deck: Deck, status: Status) -> dict[str, Any]:
    if status.name != "minecraft":
        return {"running": _is_running(status)}
    statuses = [one for one in deck.supervisor.statuses().values() if one.stack in ("minecraft", "relays")]
    friends = [name for name, relay in deck.settings.relays.items() if relay.kind == "friends"]
    lost = any(one.name in friends and one.state in _SESSION_LOST for one in statuses)
    return {
        "running": _is_running(status),
        "processes": {one.name: {"running": _is_running(one), "state": one.state, "pid": one.pid} for one in statuses},
        "access_state": State.DEGRADED if lost else status.state,
    }


def game_goal(deck: Deck) -> str | None:
    goals = (getattr(bot, key, None) for key in ("default_goal", "goal") for bot in deck.settings.bots.values())
    return deck.configuration.sources.environment.get("MINECRAFT_GAME_GOAL") or next(filter(None, goals), None)


def _is_running(status: Status) -> bool:
    return bool(status.pid) or status.state.is_up
