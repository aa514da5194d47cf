"""The Overview tab: a card for each component, and the supervisor log."""

from collections.abc import Mapping

from panel.actions import components
from panel.callers import Role
from panel.deck import Deck
from panel.summary import describe, describe_host
from panel.tabs.overview import first_steps, since_you_left
from panel.tabs.page import Page
from panel.tabs.render import render

EVENTS_SHOWN = 50


def build(deck: Deck, page: Page) -> None:
    def act(button: Mapping[str, str]) -> None:
        names = deck.members_of(button["stack"]) if "stack" in button else [button["name"]]
        components.control(deck, page.caller, button["action"], *names)

    def cards() -> str:
        stacks: dict[str, list[dict[str, object]]] = {}
        for status in deck.supervisor.statuses().values():
            stacks.setdefault(status.stack, []).append(describe(deck, status))
        return render("cards.html", stacks=stacks, host=describe_host(deck))

    def events() -> str:
        return render("events.html", events=deck.supervisor.events.after(limit=EVENTS_SHOWN))

    since_you_left.build(deck, page)
    first_steps.build(deck, page)
    page.live(cards, [page.board(act, role=Role.OPERATOR)], role=Role.VIEWER)
    page.live(events, [page.board()], role=Role.VIEWER)
