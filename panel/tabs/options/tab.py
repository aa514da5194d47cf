"""The Options tab: the server's flavour and version, its schedules and its properties."""

import gradio as gr

from panel.deck import Deck
from panel.tabs.options import picker as server_picker
from panel.tabs.options import properties as server_properties
from panel.tabs.options import schedules as server_schedules
from panel.tabs.page import Page


def build(deck: Deck, page: Page) -> None:
    server_picker.build(deck, page)
    with gr.Accordion("Schedules"):
        server_schedules.build(deck, page)
    with gr.Accordion("Properties"):
        server_properties.build(deck, page)
