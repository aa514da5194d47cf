"""The Programs tab: install Voyager, Mindcraft or another program, and bring in a Voyager checkpoint."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from common.downloads import MAX_DOWNLOAD_BYTES
from common.errors import Refused
from panel.actions import programs
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.install.programs import MAX_SETUP_CHARACTERS, RUNNERS

LINES_SHOWN = 30
_OTHER = "other"


def build(deck: Deck, page: Page) -> None:
    def click(button: Mapping[str, str]) -> None:
        if button["action"] == "remove":
            programs.remove(deck, page.caller, button["name"])

    listing = page.board(click, elem_id="programs")
    page.live(lambda: _listing(deck), [listing])
    if deck.settings.panel.installs:
        _form(deck, page, listing)
        with gr.Accordion("Bring a Voyager checkpoint", open=False):
            _checkpoint(deck, page)


def _form(deck: Deck, page: Page, listing: gr.HTML) -> None:
    choices = [*((name.title(), name) for name in RUNNERS), ("Another program", _OTHER)]
    which = gr.Radio(choices, value=RUNNERS[-1], label="Install")
    with gr.Row(visible=False) as own:
        name = gr.Textbox(label="Name", placeholder="map", max_length=64)
        command = gr.Textbox(label="Start command", placeholder="node index.js", max_length=2000, scale=2)
    with gr.Row(equal_height=True):
        address = gr.Textbox(
            label="Address",
            info="A git repository, with #branch, #tag or #commit if you like, or a .zip or .tar.gz archive. "
            "Leave it empty to upload an archive, or to keep the files of a program that is listed above.",
            max_length=2000,
            min_width=320,
            scale=2,
        )
        archive = gr.File(label="Or an archive", height=120, elem_id="programs-archive")
    setup = gr.Textbox(
        label="Setup command",
        info="The steps of the program's own README, one on each line. A shell runs them in its folder, and again "
        "after each wipe of the disk. They are stored as typed, so put no key here.",
        lines=3,
        max_length=MAX_SETUP_CHARACTERS,
        elem_id="programs-setup",
    )

    def install(kind: str, typed: str, start: str, url: str, upload: str | None, script: str) -> tuple[str, None]:
        if upload and (url or "").strip():
            raise Refused("Give an address or an archive, not both.")
        program = (typed or "").strip() if kind == _OTHER else kind
        programs.install(deck, page.caller, program, Path(upload) if upload else url or "", script or "", start or "")
        return "", None

    def fill_in(button: Mapping[str, str]) -> Any:
        if button.get("action") != "change" or not (program := deck.stacks.programs.listed.get(button["name"])):
            return gr.skip()
        kind = button["name"] if button["name"] in RUNNERS else _OTHER
        return kind, button["name"] if kind == _OTHER else "", shlex.join(program.command), "", program.setup

    fields = [which, name, command, address, archive, setup]
    page.on(which.change, lambda kind: gr.update(visible=kind == _OTHER), [which], [own])
    page.on(gr.Button("Install", variant="primary").click, install, fields, [address, archive])
    page.on(listing.click, fill_in, outputs=[which, name, command, address, setup], with_click=True)


def _checkpoint(deck: Deck, page: Page) -> None:
    bot = page.chooser("Bot", lambda: [name for name, bot in deck.settings.bots.items() if bot.kind == "voyager"])

    def take_in(name: str | None, upload: str) -> str:
        try:
            return programs.import_checkpoint(deck, page.caller, name or "", Path(upload))
        finally:
            Path(upload).unlink(missing_ok=True)

    upload = page.uploader("Upload the zipped checkpoint folder", MAX_DOWNLOAD_BYTES)
    page.on(upload.upload, take_in, [bot, upload])


def _listing(deck: Deck) -> str:
    installed, statuses = deck.stacks.programs, deck.supervisor.statuses()
    users = installed.users(deck.settings)
    rows = []
    for name, program in installed.listed.items():
        running = [statuses[user] for user in users if users[user] == name and user in statuses]
        watched = next((status for status in running if status.wanted and not status.state.is_up), None)
        log = deck.supervisor.log(watched.name, LINES_SHOWN) if watched else ""
        rows.append((name, program, installed.is_installed(name), running, log))
    return render("programs.html", rows=rows, installs=deck.settings.panel.installs)
