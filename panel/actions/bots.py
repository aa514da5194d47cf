"""Direct the bots, and keep their schematics."""

import functools
from pathlib import Path

from common.errors import Refused
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from stacks.bots.player import schematic_upload, schematics
from stacks.bots.player.component import Player
from stacks.bots.player.memory import SCHEMATICS_FOLDER
from stacks.bots.runners.mindcraft import Mindcraft
from supervisor.core import UnknownComponent


@action(Role.OPERATOR, tool="set_goal")
def set_goal(deck: Deck, caller: Caller, name: str, goal: str) -> str:
    """Give a bot a lasting goal in plain words, or none. The goal that it already has starts again."""
    if name not in deck.settings.bots:
        raise UnknownComponent("Choose a bot first.")
    if not hasattr(deck.settings.bots[name], "goal"):
        raise Refused(f"{name} is of a kind that takes no goal. See its settings in the Settings tab.")
    bot, goal = deck.stacks.bots.bots[name], goal.strip()
    if goal and isinstance(bot, Player) and goal == bot.live_settings.goal:
        return f"{name} starts that goal again. {order(deck, caller, name, 'again')}"
    deck.change(f"bots.{name}.goal", goal or None, actor=caller.name)
    return f"{name} has a new goal." if goal else f"{name} has no goal of its own now."


@action(Role.OPERATOR, tool="order")
def order(deck: Deck, caller: Caller, name: str, text: str) -> str:
    """Tell a bot in plain words to do something now. Gives its answer."""
    if isinstance(bot := deck.stacks.bots.bots.get(name), Player):
        answer = bot.order(text)
    elif isinstance(bot, Mindcraft):
        deck.supervisor.console(name, text)
        answer = f"The order was sent. {name}'s answer will be in its log."
    else:
        raise Refused("Choose a built-in player or a Mindcraft bot first. Other kinds take no orders.")
    deck.supervisor.record(name, f"Order: {text.strip()[:100]}", actor=caller.name)
    return answer


@action(Role.VIEWER, reads=True)
def list_schematics(deck: Deck, caller: Caller) -> dict[str, str]:
    """Each uploaded schematic's name, with its materials and what is left out."""
    files = sorted((deck.context.bot_memory / SCHEMATICS_FOLDER).glob("*.json"))
    return {file.stem: _summary(file, file.stat().st_mtime_ns) for file in files}


@functools.lru_cache(schematic_upload.MOST_SCHEMATICS)
def _summary(file: Path, _changed: int) -> str:
    return schematics.load(file.parent, file.stem).summary()


@action(Role.OPERATOR)
def add_schematic(deck: Deck, caller: Caller, upload: Path) -> str:
    """Add an uploaded schematic, which bots can then build by its name. It never replaces another."""
    name, schematic = schematic_upload.add(deck.context.bot_memory / SCHEMATICS_FOLDER, upload)
    deck.supervisor.record("panel", f"The schematic {name} was uploaded.", actor=caller.name)
    return f"{schematic.summary()} Give a bot the goal: build {name}"


@action(Role.OWNER, destroys=True)
def delete_schematic(deck: Deck, caller: Caller, name: str) -> None:
    """Delete a schematic."""
    file = deck.context.bot_memory / SCHEMATICS_FOLDER / f"{schematics.name_for(name)}.json"
    if not file.exists():
        raise UnknownComponent(f"There is no schematic called {name}.")
    file.unlink()
    deck.supervisor.record("panel", f"The schematic {name} was deleted.", actor=caller.name)
