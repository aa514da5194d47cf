"""Asks before a form of the Options tab changes the settings, and offers to undo it."""

from collections.abc import Mapping, Sequence
from typing import Any

import gradio as gr

from panel.actions import settings
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.settings.review import Proposal, Reviews, outcome


class ReviewBoard:
    def __init__(self, deck: Deck, page: Page, name: str, closes: Sequence[gr.HTML | gr.Textbox]) -> None:
        """`closes` are emptied once a change is applied."""
        self._deck, self._page, self._reviews = deck, page, Reviews(deck)
        self.board = page.board(elem_id=name)

        def press(click: Mapping[str, str]) -> tuple[Any, ...]:
            if click["action"] == "apply":
                return self._reviews.apply(click["id"])[0], *("" for _ in closes)
            if click["action"] == "undo":
                settings.undo(deck, page.caller, click["id"])
            return outcome(done="Undone." if click["action"] == "undo" else None), *(gr.skip() for _ in closes)

        page.on(self.board.click, press, outputs=[self.board, *closes], with_click=True)

    def show(self, changes: Mapping[str, object], warning: str) -> str:
        """What to put on `board`. Raises SettingsError."""
        deck, page = self._deck, self._page
        return self._reviews.show(
            Proposal(
                lambda: deck.configuration.with_changes(changes),
                lambda: settings.change_many(deck, page.caller, changes),
                warning=warning,
            )
        )
