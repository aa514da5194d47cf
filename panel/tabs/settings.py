"""The Settings tab: each value in force with its origin, and the YAML editor."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from panel.actions import settings
from panel.deck import Deck
from panel.settings.configuration import OVERLAY
from panel.settings.documents import leaves
from panel.settings.model import SettingsError
from panel.tabs.page import Page
from panel.tabs.render import render

MAX_ROWS = 1000


def build(deck: Deck, page: Page) -> None:
    editor = gr.Code(language="yaml", label="Configuration", lines=12, max_lines=30, interactive=True, buttons=[])
    with gr.Row():
        apply = gr.Button("Check and apply", variant="primary")
        revert = gr.Button("Discard my edits")
        reload = gr.Button("Read the file again")
    outcome = page.board(value=render("outcome.html", problems=[], done=None))
    original = gr.Textbox(visible=False)  # the editor's text before any typing

    def fresh() -> tuple[str, str]:
        text = deck.configuration.editable_text(deck.supervisor.masked)
        return text, text

    def attempt(change: Callable[[], None]) -> tuple[Any, ...]:
        try:
            change()
        except SettingsError as error:
            problems = deck.supervisor.masked(str(error)).splitlines()
            return gr.skip(), gr.skip(), render("outcome.html", problems=problems, done=None)
        return *fresh(), render("outcome.html", problems=[], done=_applied(deck))

    def apply_edit(before: str | None, after: str | None) -> tuple[Any, ...]:
        return attempt(lambda: settings.edit(deck, page.caller, before or "", after or ""))

    def fresh_unless_edited(before: str | None, after: str | None) -> Any:
        return fresh() if (before or "") == (after or "") else gr.skip()

    texts = [original, editor]
    page.on(apply.click, apply_edit, texts, [*texts, outcome])
    page.on(reload.click, lambda: attempt(lambda: settings.reload(deck, page.caller)), outputs=[*texts, outcome])
    page.on(revert.click, fresh, outputs=texts)
    page.on(page.opened, fresh_unless_edited, texts, texts)
    _build_table(deck, page)


def _build_table(deck: Deck, page: Page) -> None:
    with gr.Row(equal_height=True):
        find = gr.Textbox(label="Find a setting", placeholder="A key or a variable", max_length=200, scale=3)
        with_defaults = gr.Checkbox(False, label="Show defaults too")

    def table(text: str | None, defaults: bool) -> str:
        configuration, needle = deck.configuration, (text or "").casefold()
        rows = [
            (".".join(path), _as_words(value), configuration.origin(path))
            for path, value in configuration.values_in_force(deck.supervisor.masked)
        ]
        if needle:
            rows = [row for row in rows if needle in f"{row[0]} {row[2]}".casefold()]
        elif not defaults:
            rows = [row for row in rows if row[2] != "default"]
        return render("settings.html", rows=rows[:MAX_ROWS], more=max(0, len(rows) - MAX_ROWS))

    page.live(table, [page.board()], [find, with_defaults])
    page.refresh_on(find.input, with_defaults.input)


def _applied(deck: Deck) -> str:
    configuration = deck.configuration
    overruled = [
        f"{'.'.join(path)} stays as {configuration.origin(path)} sets it."
        for path, value in leaves(configuration.overlay)
        if value and configuration.origin(path) != OVERLAY
    ]
    return " ".join(["Applied. Only what changed is restarted.", *overruled])


def _as_words(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_words, value))}]"
    if isinstance(value, bool):
        return "on" if value else "off"
    return "not set" if value is None else "none" if value == {} else str(value)
