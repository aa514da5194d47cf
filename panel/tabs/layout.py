"""Puts the header and the tabs together."""

import gradio as gr

from panel.access import Mode
from panel.deck import Deck
from panel.tabs import (
    accounts,
    bots,
    brain,
    files,
    header,
    history,
    logs,
    overview,
    plugins,
    programs,
    server,
    settings,
    states_only,
)
from panel.tabs.page import Page

TABS = {
    "Overview": overview.build,
    "Server": server.build,
    "Bots": bots.build,
    "Brain": brain.build,
    "Logs and probes": logs.build,
    "History": history.build,
    "Plugins": plugins.build,
    "Files": files.build,
    "Programs": programs.build,
    "Settings": settings.build,
    "Accounts": accounts.build,
}


def build(deck: Deck, page: Page) -> None:
    if deck.access.mode is Mode.STATES_ONLY:
        states_only.build(deck, page)
    else:
        header.build(deck, page)
        with gr.Tabs() as page.tabs:
            for title, build_tab in TABS.items():
                with page.tab(title):
                    build_tab(deck, page)
    page.finish()
