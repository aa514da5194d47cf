"""The Options tab: the server's flavour and version, its schedules and its properties."""

import gradio as gr

from panel.deck import Deck
from panel.tabs.options import picker, properties, schedules
from panel.tabs.page import Page


def build(deck: Deck, page: Page) -> None:
    picker.build(deck, page)
    with gr.Accordion("Schedules"):
        schedules.build(deck, page)
    with gr.Accordion("Properties"):
        properties.build(deck, page)
