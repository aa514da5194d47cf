"""Change the settings. Each of these raises SettingsError, and then changes nothing."""

from collections.abc import Callable

from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from panel.settings.configuration import Changes, Configuration


@action(Role.OWNER)
def change(deck: Deck, caller: Caller, key: str, value: object) -> None:
    """Set a dotted key, or remove it with None."""
    deck.change(key, value, actor=caller.name)


@action(Role.OWNER)
def change_many(deck: Deck, caller: Caller, changes: Changes) -> None:
    """As one change. A SecretStr is stored encrypted, and is sent only to the address that its entry has now."""
    deck.adopt(lambda current: current.with_changes(changes), actor=caller.name)


@action(Role.OWNER)
def undo(deck: Deck, caller: Caller, change_id: str) -> None:
    deck.undo(change_id, actor=caller.name)


@action(Role.OWNER)
def adopt(deck: Deck, caller: Caller, propose: Callable[[Configuration], Configuration]) -> None:
    deck.adopt(propose, actor=caller.name)


@action(Role.OWNER)
def reload(deck: Deck, caller: Caller) -> None:
    deck.reload(actor=caller.name)
