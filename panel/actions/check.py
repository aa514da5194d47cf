"""Try the deployment for real."""

from concurrent.futures import Future

from panel.actions import action
from panel.callers import Caller, Role
from panel.check.report import CheckReport
from panel.deck import Deck


@action(Role.OPERATOR)
def run(deck: Deck, caller: Caller) -> Future[CheckReport]:
    """Try the server, a player, a backup and its restore, each route of the brain, and alerts. It takes minutes."""
    return deck.checker.run(caller.name)


@action(Role.VIEWER, reads=True)
def show(deck: Deck, caller: Caller) -> CheckReport | None:
    """The check that is running, or else the last: a line for each step, and the versions."""
    return deck.checker.report()
