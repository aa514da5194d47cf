"""Puts the header and the tabs together."""

import importlib
import importlib.util

import gradio as gr

from panel.access import Mode
from panel.deck import Deck
from panel.tabs import header, states_only
from panel.tabs.page import Page

TABS = {
    "Overview": "overview",
    "Server": "server",
    "Bots": "bots",
    "Brain": "brain",
    "Logs and probes": "logs",
    "Settings": "settings",
}


def build(deck: Deck, page: Page) -> None:
    if deck.access.mode is Mode.STATES_ONLY:
        states_only.build(deck, page)
        return
    header.build(deck, page)
    with gr.Tabs():
        for title, module in TABS.items():
            if importlib.util.find_spec(f"panel.tabs.{module}"):
                with page.tab(title):
                    importlib.import_module(f"panel.tabs.{module}").build(deck, page)
    page.finish()
