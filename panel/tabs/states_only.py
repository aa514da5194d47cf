"""The page of a panel that strangers can reach and that has no password."""

from panel.callers import Role
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render


def build(deck: Deck, page: Page) -> None:
    def read() -> str:
        states = [{"name": name, "state": status.state} for name, status in deck.supervisor.statuses().items()]
        return render("states_only.html", statuses=states, mode=deck.settings.mode, in_space=deck.context.in_space)

    page.live(read, [page.board()], role=Role.VISITOR)
