"""Everything that changes something. The page and the routes call these functions.

An action is `function(deck, caller, ...)`, marked with `@action(role)`. It records who acted, and raises its failure.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from panel.callers import Caller, NotAllowed, Role, open_to

if TYPE_CHECKING:
    from panel.deck import Deck

_P = ParamSpec("_P")
_R = TypeVar("_R")
Action = Callable[Concatenate["Deck", Caller, _P], _R]


def action(role: Role) -> Callable[[Action[_P, _R]], Action[_P, _R]]:
    """Refuses callers below `role`."""

    def guard(function: Action[_P, _R]) -> Action[_P, _R]:
        @open_to(role)
        @functools.wraps(function)
        def guarded(deck: "Deck", caller: Caller, /, *arguments: _P.args, **options: _P.kwargs) -> _R:
            caller.require(role)
            return function(deck, caller, *arguments, **options)

        return guarded

    return guard


def require_installs(deck: "Deck") -> None:
    """For an action that would put code of the caller's choosing on this machine. Even the owner needs this right."""
    if not deck.settings.panel.installs:
        raise NotAllowed(
            "Installing from the page is off, since it runs code on this machine. "
            "To allow it, set PANEL_INSTALLS=1 and restart the panel."
        )
