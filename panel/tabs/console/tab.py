"""The Console tab: the server's state and console, beside its players."""

import gradio as gr

from panel.actions import components
from panel.callers import Role
from panel.deck import Deck
from panel.tabs.console import players as server_players
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.minecraft.live import SERVER
from supervisor.core import MAX_CONSOLE_CHARACTERS

LINES_SHOWN = 200


def build(deck: Deck, page: Page) -> None:
    with gr.Row():
        with gr.Column(scale=3):
            _console(deck, page)
        with gr.Column(scale=2):
            server_players.build(deck, page)


def _console(deck: Deck, page: Page) -> None:
    supervisor, stack = deck.supervisor, deck.stacks.minecraft

    def read() -> tuple[str, str]:
        status = supervisor.statuses().get(SERVER)
        heading = render("server.html", status=status, version=stack.version(), why=stack.why_this_version())
        return heading, render("server_console.html", lines=supervisor.log(SERVER, LINES_SHOWN) if status else "")

    page.live(read, [page.board(), page.board(elem_id="server-console")], role=Role.OPERATOR)
    line = gr.Textbox(
        label="Console command",
        placeholder="say Hello",
        max_lines=1,
        max_length=MAX_CONSOLE_CHARACTERS,
        submit_btn="Send",
    )

    def send(typed: str | None) -> str:
        if command := (typed or "").strip().removeprefix("/"):
            components.console(deck, page.caller, SERVER, command)
        return ""

    page.on(line.submit, send, [line], [line], role=Role.OPERATOR)
