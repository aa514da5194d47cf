"""What happened while this person was away."""

import functools
from collections.abc import Mapping

from common.units import HOUR
from panel.actions import history
from panel.callers import Role
from panel.deck import Deck
from panel.report import Report, gather
from panel.tabs.page import Page
from panel.tabs.render import render
from supervisor.events import key_of


def build(deck: Deck, page: Page) -> None:
    records = deck.supervisor.history

    @functools.lru_cache(maxsize=8)
    def report_of(left: float, came: float, _revision: int) -> Report:
        return gather(records, left, came, None)

    def read() -> str:
        # It ends when they came back, so that nothing moves under their pointer.
        visit = deck.reporter.visit(page.caller.name)
        report = report_of(visit.left, visit.came, records.database.revision)
        was_long_away = visit.came - visit.left > HOUR and records.events(before=key_of(visit.left), limit=1)
        if visit.left == visit.came or not (report.lines or was_long_away):
            return ""
        return render("since_you_left.html", report=report, world=deck.reporter.world())

    def press(click: Mapping[str, str]) -> None:
        if click.get("action") == "dismiss":
            history.dismiss_report(deck, page.caller)

    board = page.board(press, role=Role.VIEWER)
    page.live(read, [board], role=Role.VIEWER)
    page.follow_links_of(board)
