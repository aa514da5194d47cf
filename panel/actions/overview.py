"""What the Overview tab remembers."""

from pathlib import Path

from common.files import load_json, save_json
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from stacks.backups.risks import is_lasting

FORMAT = 1


@action(Role.OWNER, reads=True)
def first_steps(deck: Deck, caller: Caller) -> dict[str, bool]:
    """Whether each step of setting up is done, of those that this panel has a use for. Empty once they are hidden."""
    if load_json(_file(deck), FORMAT).get("hidden"):
        return {}
    settings, backups = deck.settings, deck.stacks.minecraft.backups
    steps = {
        "storage": is_lasting(backups.vault) if backups.available else bool(settings.backups.folder),
        "server": not deck.stacks.minecraft.flavour.built_in,
        "brain": not settings.brain.server_only or bool(settings.brain.remote_routes()),
        "bot": any(getattr(bot, "goal", True) or getattr(bot, "default_goal", None) for bot in settings.bots.values()),
        "alerts": bool(settings.alerts.urls),
        "check": bool((report := deck.checker.report()) and report.ended and not report.failed),
    }
    applies = {"storage": deck.context.in_space} | dict.fromkeys(("server", "bot"), settings.minecraft.enabled)
    return {name: done for name, done in steps.items() if applies.get(name, True)}


@action(Role.OWNER)
def hide_first_steps(deck: Deck, caller: Caller) -> None:
    """Hide the first steps for good."""
    save_json(_file(deck), FORMAT, {"hidden": True})


def _file(deck: Deck) -> Path:
    return deck.context.data / "state" / "first-steps.json"
