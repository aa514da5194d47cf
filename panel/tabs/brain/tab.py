"""The Brain tab: models, routes, the queue and usage, above the set-up and a playground."""

from collections.abc import Mapping

from panel.actions import brain as actions
from panel.callers import Role
from panel.deck import Deck
from panel.tabs.brain import playground as brain_playground
from panel.tabs.brain import setup as brain_setup
from panel.tabs.page import Page
from panel.tabs.render import render


def build(deck: Deck, page: Page) -> None:
    def act(button: Mapping[str, str]) -> None:
        if button["action"] == "remove":
            actions.remove_route(deck, page.caller, button["name"])
        elif button["action"] == "server-only":
            actions.stop_using_local_models(deck, page.caller)
        else:
            actions.act_on_model(deck, page.caller, button["name"], "load" if button["action"] == "load" else "unload")

    def read() -> tuple[str, str, str]:
        brain = deck.brain.status(addresses=page.caller.role >= Role.OPERATOR)
        return (
            render("brain_state.html", brain=brain),
            render("brain_routes.html", routes=brain["routes"]),
            render("brain_usage.html", usage=brain["usage"]),
        )

    page.live(read, [page.board(act, role=Role.OPERATOR), page.board(act), page.board()], role=Role.VIEWER)
    brain_setup.build(deck, page)
    brain_playground.build(deck, page)
