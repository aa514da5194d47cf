"""The Console tab's players: who is on, the server's lists, and the gates' address bans."""

from collections.abc import Mapping

import gradio as gr

from panel.actions import server
from panel.callers import Role
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.minecraft.players import MAX_REASON

_BAN_ADDRESS = "ban-address"
_CHOICES = [
    ("Add to the allowlist", "allow"),
    ("Make operator", "op"),
    ("Kick", "kick"),
    ("Ban", "ban"),
    ("Ban this address", _BAN_ADDRESS),
]


def build(deck: Deck, page: Page) -> None:
    def read() -> str:
        return render("server_players.html", **vars(server.players(deck, page.caller)))

    def click(button: Mapping[str, str]) -> None:
        if button["action"] == "allowlist":
            server.use_allowlist(deck, page.caller, button["name"] == "on")
        elif button["action"] == "pardon-address":
            server.ban_address(deck, page.caller, button["name"], banned=False)
        else:
            server.manage_player(deck, page.caller, button["action"], button["name"])

    board = page.board(click, role=Role.OPERATOR, elem_id="server-players")
    page.live(read, [board], role=Role.OPERATOR)
    with gr.Row():
        name = gr.Textbox(label="Player or address", max_lines=1, max_length=100)
        action = gr.Dropdown(_CHOICES, label="What to do", filterable=False, min_width=220)
    reason = gr.Textbox(label="Reason for a kick or ban", max_lines=1, max_length=MAX_REASON)

    def apply(typed: str | None, chosen: str, why: str | None) -> tuple[str, str]:
        if chosen == _BAN_ADDRESS:
            server.ban_address(deck, page.caller, (typed or "").strip(), banned=True)
        else:
            server.manage_player(deck, page.caller, chosen, (typed or "").strip(), (why or "").strip())
        return "", ""

    button = gr.Button("Apply")
    page.on(button.click, apply, [name, action, reason], [name, reason], role=Role.OPERATOR)
