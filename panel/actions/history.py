"""What has happened."""

import time
from datetime import datetime

from common.units import DAY, seconds_of
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from panel.report import Report


@action(Role.VIEWER, reads=True, tool="report")
def report(deck: Deck, caller: Caller, since: datetime | None = None) -> Report:
    """Outages, who played, what the bots achieved, deaths, tokens and money since a time, or in the last day."""
    return deck.reporter.report(max(0, seconds_of(since)) if since else time.time() - DAY)


@action(Role.VIEWER)
def dismiss_report(deck: Deck, caller: Caller) -> None:
    """Put away the report of what happened since your last visit."""
    deck.reporter.dismiss(caller.name)
