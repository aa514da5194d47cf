"""The Plugins tab: the locked plugins or mods, Modrinth's search, and uploads."""

from collections.abc import Mapping
from pathlib import Path

import gradio as gr

from panel.actions import components, plugins
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.install.plugins import lock
from stacks.install.plugins.lock import PluginError
from stacks.minecraft.live import SERVER


def build(deck: Deck, page: Page) -> None:
    def click(button: Mapping[str, str]) -> None:
        caller, key = page.caller, button.get("key", "")
        match button["action"]:
            case "install":
                plugins.install(deck, caller, key)
            case "update":
                plugins.update(deck, caller, key or None)
            case "enable" | "disable":
                plugins.switch(deck, caller, key, on=button["action"] == "enable")
            case "remove":
                plugins.remove(deck, caller, key)
            case "adopt":
                plugins.adopt(deck, caller, key)
            case "undo":
                plugins.undo(deck, caller)
            case "restart":
                components.restart(deck, caller, SERVER)

    def search(words: str | None) -> str:
        hits = plugins.search(deck, page.caller, words or "")
        return render(
            "plugins_found.html",
            hits=hits,
            wanted=plugins.show(deck, page.caller),
            version=deck.stacks.minecraft.version(),
        )

    def take_in(upload: str) -> None:
        try:
            plugins.upload(deck, page.caller, Path(upload), Path(upload).name)
        finally:
            Path(upload).unlink(missing_ok=True)

    installed = page.board(click, elem_id="plugins")
    with gr.Column() as adding:
        with gr.Row(elem_classes="server-form"):
            words = gr.Textbox(
                label="Find on Modrinth", placeholder="LuckPerms", max_length=200, submit_btn="Search", scale=3
            )
            upload = page.uploader("Upload a jar", plugins.MAX_JAR_BYTES, file_types=[".jar"], min_width=200)
        found = page.board(click, elem_id="plugins-found")
    page.live(lambda: (_installed(deck), gr.update(visible=deck.stacks.plugins.available)), [installed, adding])
    page.on(words.submit, search, [words], [found], progress=True)
    page.on(upload.upload, take_in, [upload])


def _installed(deck: Deck) -> str:
    stack = deck.stacks.plugins
    if not stack.available:
        return render("plugins.html", stack=stack)
    try:
        wanted, installed = stack.ledger.wanted(), stack.ledger.installed()
        return render(
            "plugins.html",
            stack=stack,
            wanted=wanted,
            needed_by=lock.needed_by,
            on_server=lock.files_of(installed),
            pending=lock.files_of(wanted) != lock.files_of(installed),
            can_undo=stack.ledger.previous() is not None,
            unlisted=[jar.name for jar in stack.installation.unlisted()],
            version=deck.stacks.minecraft.version(),
            installs=deck.settings.panel.installs,
        )
    except PluginError as error:
        return render("server_problem.html", text=str(error))
