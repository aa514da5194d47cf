"""What is left to do on a new panel, each step with its button."""

from collections.abc import Mapping

from panel.actions import alerts, check, overview
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render


def build(deck: Deck, page: Page) -> None:
    def read() -> str:
        done = overview.first_steps(deck, page.caller)
        if all(done.values()):
            return ""
        return render("first_steps.html", done=done, space=deck.configuration.sources.environment.get("SPACE_ID"))

    def press(click: Mapping[str, str]) -> str | None:
        if click.get("action") == "hide":
            overview.hide_first_steps(deck, page.caller)
        elif click.get("action") == "check":
            check.run(deck, page.caller)
        return alerts.send_to(deck, page.caller, click["address"]) if click.get("action") == "alerts" else None

    board = page.board(press)
    page.live(read, [board])
    page.follow_links_of(board)
