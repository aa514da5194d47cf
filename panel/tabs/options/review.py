"""Asks before a form of the Options tab changes the settings, and offers to undo it."""

from collections.abc import Mapping, Sequence
from typing import Any

import gradio as gr

from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.settings.review import Reviews


class ReviewBoard:
    def __init__(self, deck: Deck, page: Page, name: str, closes: Sequence[gr.HTML | gr.Textbox]) -> None:
        """`closes` are emptied once a change is applied."""
        self._reviews = Reviews(deck, page)
        self.board = page.board(elem_id=name)

        def press(click: Mapping[str, str]) -> tuple[Any, ...]:
            shown, applied = self._reviews.press(click)
            return shown, *("" if applied else gr.skip() for _ in closes)

        page.on(self.board.click, press, outputs=[self.board, *closes], with_click=True)

    def show(self, changes: Mapping[str, object], warning: str) -> str:
        """What to put on `board`. Raises SettingsError."""
        return self._reviews.change(lambda current: current.with_changes(changes), warning=warning)
