"""The Options tab's editor for server.properties."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from panel.actions import components, server
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.minecraft import property_rules as rules
from stacks.minecraft.folder import MANAGED
from stacks.minecraft.live import SERVER
from stacks.minecraft.properties import PropertiesError, is_secret

_REFUSALS = (PropertiesError, OSError)
_ESCAPES = r"Any text. \n starts a new line, and § or \u00A7 a colour code."


def build(deck: Deck, page: Page) -> None:
    stack = deck.stacks.minecraft

    def read() -> tuple[str, object, str]:
        try:
            found = stack.folder.properties()
        except _REFUSALS as error:
            return render("server_problem.html", text=str(error)), gr.skip(), ""
        rows = [(name, "••••" if text and is_secret(name) else rules.as_typed(text)) for name, text in found.items()]
        running = stack.live.running()
        return (
            render("server_properties.html", rows=sorted(rows), managed=MANAGED),
            gr.update(choices=sorted({*rules.KNOWN, *found} - {*MANAGED})),
            render("server_restart.html", pending=running.pending if running else [], players=stack.players()),
        )

    def click(button: Mapping[str, str]) -> None:
        if button["action"] == "restart":
            components.control(deck, page.caller, "restart", SERVER)
        else:
            server.set_property(deck, page.caller, button["name"], None)

    table = page.board(click, refusals=_REFUSALS, elem_id="server-properties")
    with gr.Row():
        key = gr.Dropdown([], value=None, label="Property", info="Pick one, or type a name.", allow_custom_value=True)
        value = gr.Textbox(label="New value", info=_ESCAPES, scale=2)
    button = gr.Button("Save property")
    page.live(read, [table, key, page.board(click, elem_id="server-restart")])

    def field(name: str | None) -> Any:
        name = name or ""
        text = "" if is_secret(name) else rules.as_typed(stack.folder.properties().get(name, ""))
        return gr.update(value=text, info=f"Takes {takes}." if (takes := rules.expected(name)) else _ESCAPES)

    def save(typed: str | None, text: str | None) -> Any:
        name = rules.key_meant(typed or "", stack.folder.properties())
        server.set_property(deck, page.caller, name, rules.from_typed(name, text or ""))
        return field(name)

    page.on(key.select, field, [key], [value], refusals=_REFUSALS)
    page.on(button.click, save, [key, value], [value], refusals=_REFUSALS)
