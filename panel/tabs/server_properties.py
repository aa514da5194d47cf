"""The Server tab's editor for server.properties."""

import gradio as gr

from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.minecraft.folder import MANAGED
from stacks.minecraft.properties import PropertiesError, is_secret

_REFUSALS = (PropertiesError, OSError)
# Offered even before the server has written them.
_COMMON = ("motd", "difficulty", "gamemode", "max-players", "view-distance")


def build(deck: Deck, page: Page) -> None:
    stack = deck.stacks.minecraft

    def values() -> dict[str, str]:
        try:
            return stack.folder.properties()
        except _REFUSALS:
            return {}

    def read() -> tuple[str, object]:
        try:
            found = stack.folder.properties()
        except _REFUSALS as error:
            return render("server_problem.html", text=str(error)), gr.skip()
        rows = [
            (name, "••••" if value and is_secret(name) else value, name in MANAGED)
            for name, value in sorted(found.items())
        ]
        return render("server_properties.html", rows=rows), gr.update(choices=sorted({*_COMMON, *found} - {*MANAGED}))

    table = page.board(elem_id="server-properties")
    with gr.Row():
        key = gr.Dropdown(sorted(_COMMON), value=None, label="Property", allow_custom_value=True, interactive=True)
        value = gr.Textbox(label="New value", scale=2)
    page.live(read, [table, key])

    def current(name: str | None) -> str:
        return "" if not name or is_secret(name) else values().get(name, "")

    def save(name: str | None, text: str | None) -> None:
        if not stack.backups.available:
            raise PropertiesError("This panel does not run the server, so it has no server.properties.")
        stack.folder.edit_properties({(name or "").strip(): text or ""})

    page.on(key.select, current, [key], [value])
    page.on(gr.Button("Save property").click, save, [key, value], refusals=_REFUSALS)
