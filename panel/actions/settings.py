"""Read and change the settings. A change that is refused has changed nothing."""

from typing import Annotated, Any

from pydantic import Field, SecretStr

from common.errors import Question
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from panel.settings import schema
from panel.settings.configurable import Proposal
from panel.settings.configuration import Changes, Configuration
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.version_menu import VersionMenu

Key = Annotated[str, Field(description="A dotted key of the YAML file, such as minecraft.flavour.")]


@action(Role.OWNER, reads=True, tool="settings")
def show(deck: Deck, caller: Caller) -> dict[str, Any]:
    """The settings as YAML, with their secrets hidden, and the change that `undo` takes back."""
    last = {"id": one.id, "what": one.what} if (one := deck.last_change) else None
    return {"yaml": deck.configuration.editable_text(deck.supervisor.masked), "last_change": last}


@action(Role.OWNER, reads=True)
def plan(deck: Deck, caller: Caller, changes: dict[str, Any]) -> list[str]:
    """What `change_many` would add, remove and restart."""
    return deck.plan(deck.configuration.with_changes(_with_keys_sealed(changes))).sentences()


@action(Role.OWNER, tool="change_setting", destroys=True)
def change(deck: Deck, caller: Caller, key: Key, value: object, *, confirmed: bool = False) -> None:
    """Set one setting, or remove it with null. Whatever it changes is restarted."""
    change_many(deck, caller, {key: value}, confirmed=confirmed)


@action(Role.OWNER, destroys=True)
def change_many(deck: Deck, caller: Caller, changes: Changes, *, confirmed: bool = False) -> None:
    """Set several dotted keys as one change. An API key is stored encrypted, for the address that its entry has now."""
    adopt(deck, caller, lambda current: current.with_changes(_with_keys_sealed(changes)), confirmed=confirmed)


@action(Role.OWNER, destroys=True)
def edit(deck: Deck, caller: Caller, original: str, edited: str, *, confirmed: bool = False) -> None:
    """Apply the difference between the YAML that `show` gave and an edited copy of it."""
    adopt(deck, caller, lambda current: current.with_edit(original, edited), confirmed=confirmed)


@action(Role.OWNER, destroys=True)
def revert(deck: Deck, caller: Caller, key: Key, *, confirmed: bool = False) -> None:
    """Forget what the panel has changed at a key and beneath it, so that the file or the default holds again."""
    adopt(deck, caller, lambda current: current.without_change(tuple(key.split("."))), confirmed=confirmed)


@action(Role.OWNER, destroys=True)
def undo(deck: Deck, caller: Caller, change_id: str, *, confirmed: bool = False) -> None:
    """Take back the last change, whose id `show` gives."""
    _agreed(deck, deck.undone(change_id), confirmed)
    deck.undo(change_id, actor=caller.name)


@action(Role.OWNER, served=False)
def adopt(deck: Deck, caller: Caller, propose: Proposal, *, confirmed: bool = False) -> None:
    """Put in force what a function makes of the configuration."""
    deck.adopt(lambda current: _agreed(deck, propose(current), confirmed), actor=caller.name)


@action(Role.OWNER, destroys=True)
def reload(deck: Deck, caller: Caller) -> None:
    """Read the YAML file again, and restart what has changed in it."""
    deck.reload(actor=caller.name)


def _agreed(deck: Deck, proposed: Configuration, confirmed: bool) -> Configuration:
    flavour, now = flavour_of(proposed.settings.minecraft.flavour), deck.stacks.minecraft.in_force
    if not confirmed and flavour != now.flavour and VersionMenu(flavour, now).is_fleeting:
        raise Question(f"This Space has no store, so each restart loses the world of {flavour.title}. Run it anyway?")
    return proposed


def _with_keys_sealed(changes: Changes) -> Changes:
    """JSON has no type for a secret."""
    paths = {tuple(key.split(".")) if isinstance(key, str) else key: value for key, value in changes.items()}
    return {
        path: SecretStr(value) if isinstance(value, str) and schema.is_typed_key(path) else value
        for path, value in paths.items()
    }
