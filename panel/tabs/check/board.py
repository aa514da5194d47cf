"""The check on the page."""

from panel.actions import check
from panel.callers import Role
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render


def build(deck: Deck, page: Page) -> None:
    def read() -> str:
        may_run = page.caller.role >= Role.OPERATOR
        return render("check.html", report=check.show(deck, page.caller), may_run=may_run)

    board = page.board(lambda _: check.run(deck, page.caller), role=Role.OPERATOR, elem_id="check")
    page.live(read, [board], role=Role.VIEWER)
