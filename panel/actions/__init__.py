"""Everything that the panel can be asked to do. The page, the routes, the command line and MCP call these functions.

An action is `function(deck, caller, ...)`, marked with `@action(role)`. Its other parameters are typed, and its
docstring is its description for operators. A `Path` is an uploaded file, and a `Future` that it returns is a job.
It records who acted, and raises `Refused` for what it will not do. To ask first, it takes the keyword
`confirmed`, and raises `Question` without it.
"""

import functools
import importlib
import inspect
import pkgutil
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar

from common.errors import Question, Refused
from panel.callers import Caller, NotAllowed, Role
from storage.errors import explain

if TYPE_CHECKING:
    from panel.deck import Deck

_P = ParamSpec("_P")
_R = TypeVar("_R")


@dataclass
class Action(Generic[_P, _R]):
    function: Callable[Concatenate["Deck", Caller, _P], _R]
    role: Role
    reads: bool
    destroys: bool
    tool: str | None
    served: bool
    heartbeat: bool

    def __post_init__(self) -> None:
        functools.update_wrapper(self, self.function)
        self.area, self.name = self.function.__module__.rpartition(".")[2], self.function.__name__
        self.description = inspect.getdoc(self.function) or ""

    def __call__(self, deck: "Deck", caller: Caller, /, *arguments: _P.args, **options: _P.kwargs) -> _R:
        caller.require(self.role)
        began, job = time.time(), None
        try:
            result = self.function(deck, caller, *arguments, **options)
            job = result if isinstance(result, Future) else None
            return result
        except Question as question:
            confirmed: Any = options | {"confirmed": True}
            question.go_ahead = functools.partial(self, deck, caller, *arguments, **confirmed)
            raise
        except OSError as error:
            raise Refused(explain(error)) from error
        finally:
            if not self.reads and not self.heartbeat:  # one that fails may have changed a file too
                deck.stacks.minecraft.backups.after_action(began, job)


def action(
    role: Role,
    *,
    reads: bool = False,
    destroys: bool = False,
    tool: str | None = None,
    served: bool = True,
    heartbeat: bool = False,
) -> Callable[[Callable[Concatenate["Deck", Caller, _P], _R]], Action[_P, _R]]:
    """Refuses callers below `role`.

    One that `reads` changes nothing, and one that `destroys` can lose something. `tool` is its name in MCP, which
    offers only those that have one. One that is not `served` takes or gives Python objects, and has no route.
    After any that does not read, the backups look for files that it changed, unless it is a `heartbeat`, which a
    program calls every few seconds.
    """
    return lambda function: Action(function, role, reads, destroys, tool, served, heartbeat)


def all_actions() -> list[Action[..., Any]]:
    modules = (importlib.import_module(found.name) for found in pkgutil.iter_modules(__path__, f"{__name__}."))
    return [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, Action) and value.function.__module__ == module.__name__
    ]


def require_installs(deck: "Deck") -> None:
    """For an action that would put code of the caller's choosing on this machine. Even the owner needs this right."""
    if not deck.settings.panel.installs:
        raise NotAllowed(
            "Installing from the page is off, since it runs code on this machine. "
            "To allow it, set PANEL_INSTALLS=1 and restart the panel."
        )
