"""Let people and programs in, and shut them out."""

from typing import Any

from common.errors import Refused
from panel.access.identity import Mode
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from supervisor.core import SELF


@action(Role.OWNER, reads=True)
def show(deck: Deck, caller: Caller) -> list[dict[str, Any]]:
    """The people and tokens that have access."""
    return deck.access.accounts.listing()


@action(Role.OWNER)
def add_user(deck: Deck, caller: Caller, name: str, role: str, password: str) -> None:
    """Let a person log in, as a viewer or an operator."""
    if deck.access.mode is not Mode.PASSWORD:
        raise Refused("Without PANEL_PASSWORD nobody is asked to log in, so an account would do nothing. Set it first.")
    name = deck.access.accounts.add_user(name, role, password)
    deck.supervisor.record(SELF, f"Added the {role} {name}.", actor=caller.name)


@action(Role.OWNER)
def add_token(deck: Deck, caller: Caller, name: str, role: str) -> str:
    """Make a token for a program. It is shown this once."""
    token = deck.access.accounts.add_token(name, role)
    deck.supervisor.mask(token)
    deck.supervisor.record(SELF, f"Made the {role}'s token {name.strip().lower()}.", actor=caller.name)
    return token


@action(Role.OWNER)
def set_role(deck: Deck, caller: Caller, name: str, role: str) -> None:
    """Give a person or a token another role."""
    deck.access.accounts.set_role(name, role)
    deck.supervisor.record(SELF, f"Gave {name} the role {role}.", actor=caller.name)


@action(Role.OWNER)
def set_password(deck: Deck, caller: Caller, name: str, password: str) -> None:
    """Give a person a new password, which ends their logins."""
    deck.access.accounts.set_password(name, password)
    deck.supervisor.record(SELF, f"Gave {name} a new password.", actor=caller.name)


@action(Role.OWNER, destroys=True)
def remove(deck: Deck, caller: Caller, name: str) -> None:
    """Take away a person's access, or revoke a token."""
    deck.access.accounts.remove(name)
    deck.supervisor.record(SELF, f"Took away the access of {name}.", actor=caller.name)
