"""What stands above every tab: the verdict in a line, and whatever needs the operator."""

from collections.abc import Mapping

from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from supervisor.status import State, Status


def build(deck: Deck, page: Page) -> None:
    def act(button: Mapping[str, str]) -> None:
        if button["action"] == "retry":
            deck.supervisor.start(button["name"])
            return
        for notice in deck.notices():
            if notice.action and (notice.component, notice.button) == (button["name"], button["label"]):
                notice.action()
                return

    def read() -> str:
        statuses, notices = list(deck.supervisor.statuses().values()), deck.notices()
        has_own_button = {notice.component for notice in notices if notice.button}
        troubled = [status for status in statuses if _needs_operator(status)]
        return render(
            "header.html",
            statuses=statuses,
            mode=deck.settings.mode,
            troubled=[
                status for status in troubled if status.state is State.BACKOFF or status.name not in has_own_button
            ],
            notices=notices,
        )

    page.live(read, [page.board(act, refusals=(ValueError, OSError))])


def _needs_operator(status: Status) -> bool:
    # A single crash heals by itself, faster than it can be read.
    return status.state is State.BLOCKED or (status.state is State.BACKOFF and status.restarts >= 2)
