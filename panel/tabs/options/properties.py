"""The Options tab's editor for server.properties."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from common.errors import Refused
from panel.actions import components, server
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.minecraft import property_rules as rules
from stacks.minecraft.folder import MANAGED
from stacks.minecraft.live import SERVER
from stacks.minecraft.properties import is_secret

_ANY_TEXT = r"Any text. \n starts a new line, and § or \u00A7 a colour code."
_SECRET = "It is never shown. Leave this empty to keep it."


def build(deck: Deck, page: Page) -> None:
    stack = deck.stacks.minecraft

    def read() -> tuple[str, object, str]:
        try:
            found = server.properties(deck, page.caller)
        except Refused as error:
            return render("server_problem.html", text=str(error)), gr.skip(), ""
        rows = [(name, "••••" if text is None else rules.as_typed(text)) for name, text in found.items()]
        running = stack.live.running()
        pending = running.pending if running else []
        return (
            render("server_properties.html", rows=rows, managed=MANAGED, pending=pending),
            gr.update(choices=sorted({*rules.KNOWN, *found} - {*MANAGED})),
            render("server_restart.html", pending=pending, players=stack.players()),
        )

    def click(button: Mapping[str, str]) -> None:
        if button["action"] == "restart":
            components.restart(deck, page.caller, SERVER)
        else:
            server.set_property(deck, page.caller, button["name"], None)

    table = page.board(click, elem_id="server-properties")
    with gr.Row():
        key = gr.Dropdown([], value=None, label="Property", info="Pick one, or type a name.", allow_custom_value=True)
        value = gr.Textbox(label="New value", info=_ANY_TEXT, scale=2)
    shown = gr.Textbox(visible=False)  # the property whose value the field was last given
    button = gr.Button("Save property")
    page.live(read, [table, key, page.board(click, elem_id="server-restart")])

    def present(name: str | None) -> str:
        return rules.as_typed(server.properties(deck, page.caller).get(name or "") or "")

    def field(name: str | None, text: str | None, before: str | None) -> tuple[Any, str]:
        """What was typed for this property before the answer came stays."""
        name = name or ""
        takes = rules.expected(name)
        info = _SECRET if is_secret(name) else f"Takes {takes}." if takes else _ANY_TEXT
        was_typed = text and text != present(before) and not is_secret(before or "")
        return gr.update(info=info) if was_typed else gr.update(info=info, value=present(name)), name

    def save(typed: str | None, text: str | None, before: str | None) -> tuple[Any, str]:
        name = rules.key_meant(typed or "", stack.folder.properties())
        is_anothers = before not in (typed, name) and (text or "") == present(before)
        if not is_anothers and (text or not is_secret(name)):
            server.set_property(deck, page.caller, name, rules.from_typed(name, text or ""))
        return field(name, None, None)

    page.on(key.change, field, [key, value, shown], [value, shown])
    page.on(button.click, save, [key, value, shown], [value, shown])
