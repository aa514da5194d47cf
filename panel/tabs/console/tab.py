"""The Console tab: the server's state and console, beside its players."""

import gradio as gr

from panel.actions import components
from panel.callers import Role
from panel.deck import Deck
from panel.tabs.console import players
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
            players.build(deck, page)


def _console(deck: Deck, page: Page) -> None:
    supervisor, stack = deck.supervisor, deck.stacks.minecraft

    def read() -> tuple[str, str]:
        status = supervisor.statuses().get(SERVER)
        why, lines = stack.in_force.why_this_version(), supervisor.log(SERVER, LINES_SHOWN) if status else ""
        heading = render("server.html", status=status, flavour=stack.flavour, version=stack.version(), why=why)
        return heading, render("server_console.html", lines=lines)

    head = page.board(lambda _: components.start(deck, page.caller, SERVER), role=Role.OPERATOR, elem_id="server-state")
    page.live(read, [head, page.board(elem_id="server-console")], role=Role.OPERATOR)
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
