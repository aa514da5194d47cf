"""The Brain tab: models, routes, the queue and usage, above the set-up and a playground."""

from collections.abc import Mapping

from brain.exchanges import MAX_EXCHANGES
from panel.actions import brain as actions
from panel.callers import Role
from panel.deck import Deck
from panel.tabs.brain import playground as brain_playground
from panel.tabs.brain import setup as brain_setup
from panel.tabs.page import Page
from panel.tabs.render import render


def build(deck: Deck, page: Page) -> None:
    def act_on_model(button: Mapping[str, str]) -> None:
        if button["action"] == "server-only":
            actions.stop_using_local_models(deck, page.caller)
        else:
            actions.act_on_model(deck, page.caller, button["name"], "load" if button["action"] == "load" else "unload")

    def act_on_route(button: Mapping[str, str]) -> str | None:
        act = actions.remove_route if button["action"] == "remove" else actions.try_now
        return act(deck, page.caller, button["name"])

    def read_requests(button: Mapping[str, str]) -> str:
        exchanges = actions.latest_requests(deck, page.caller, button["name"])
        return render("brain_exchanges.html", name=button["name"], exchanges=exchanges, most=MAX_EXCHANGES)

    def read() -> tuple[str, str, str]:
        brain = actions.status(deck, page.caller)
        in_notices = " ".join(deck.brain.troubles())  # which stand above every tab
        on_cards = " ".join(model["error"] or "" for model in brain["models"])
        is_default, of_any_bot = deck.settings.brain.daily_tokens is None, deck.brain.usage_of("")
        return (
            render("brain_state.html", brain=brain, said_above=in_notices),
            render("brain_routes.html", routes=brain["routes"], said_above=in_notices + on_cards),
            render("brain_usage.html", usage=brain["usage"], budgets=of_any_bot, is_default=is_default),
        )

    state, routes, usage = page.board(act_on_model, role=Role.OPERATOR), page.board(), page.board()
    page.live(read, [state, routes, usage], role=Role.VIEWER)
    page.on(routes.click, act_on_route, role=Role.OPERATOR, with_click=True)
    page.on(usage.click, read_requests, outputs=[page.board()], with_click=True)
    brain_setup.build(deck, page)
    brain_playground.build(deck, page)
