"""The Settings tab: forms, the panel's own changes, the YAML editor, and each value in force with its origin."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import gradio as gr

from panel.actions import settings
from panel.deck import Deck
from panel.settings.changes import differences
from panel.settings.configurable import Proposal
from panel.settings.model import OVERLAY, VARIABLES, SettingsError
from panel.settings.words import as_words, for_the_page, label
from panel.tabs.page import Page
from panel.tabs.render import render
from panel.tabs.settings import forms
from panel.tabs.settings.review import Change, Reviews, outcome

MAX_ROWS = 1000
_VARIABLE_OF = {key: variable for variable, key in VARIABLES.items()}


def build(deck: Deck, page: Page) -> None:
    reviews = Reviews(deck, page)
    part = page.chooser("What to set up", lambda: list(forms.parts(deck.settings)))
    form = page.board()
    page.live(lambda title: _form(deck, title), [form], [part])
    with gr.Accordion("Changes made in the panel"):
        changes = page.board()
        page.live(lambda: _changes(deck), [changes])
    with gr.Accordion("As YAML", open=False):
        editor = gr.Code(language="yaml", label="Configuration", lines=12, max_lines=30, interactive=True, buttons=[])
        with gr.Row():
            check = gr.Button("Check and apply", variant="primary")
            discard = gr.Button("Discard my edits")
            reload = gr.Button("Read the file again")
    with gr.Accordion("Every value, and where it comes from", open=False):
        _build_table(deck, page)
    sheet = page.board(elem_id="settings-outcome", elem_classes="deck-sheet")
    original = gr.Textbox(visible=False)  # the editor's text before any typing
    texts = [original, editor]

    def fresh() -> tuple[str, str]:
        text = deck.configuration.editable_text(deck.supervisor.masked)
        return text, text

    def fresh_unless_edited(before: str | None, after: str | None) -> tuple[Any, Any]:
        return (gr.skip(), gr.skip()) if _is_edited(before, after) else fresh()

    def review(click: Mapping[str, str], before: str, after: str) -> tuple[str, Change | None]:
        match click["action"]:
            case "edit":
                return reviews.change(lambda current: current.with_edit(before, after), replaces_editor=True), None
            case "reload":
                warning = "What you have typed in the editor will be discarded." if _is_edited(before, after) else None
                apply = partial(settings.reload, deck, page.caller)
                return reviews.show(Change(deck.reread, apply, replaces_editor=True, warning=warning)), None
            case "form" | "remove" | "revert":
                return reviews.change(_change_asked_for(deck, click)), None
        return reviews.press(click)

    def press(click: Mapping[str, str], before: str | None, after: str | None) -> tuple[Any, ...]:
        try:
            shown, applied = review(click, before or "", after or "")
        except SettingsError as error:
            shown, applied = outcome(problems=for_the_page(deck.supervisor.masked(str(error))).splitlines()), None
        return *(fresh() if applied and applied.replaces_editor else fresh_unless_edited(before, after)), shown

    page.on([form.click, changes.click, sheet.click], press, texts, [*texts, sheet], with_click=True)
    page.on(check.click, partial(press, {"action": "edit"}), texts, [*texts, sheet])
    page.on(reload.click, partial(press, {"action": "reload"}), texts, [*texts, sheet])
    page.on(discard.click, lambda: (*fresh(), outcome()), outputs=[*texts, sheet])
    page.on(page.opened, fresh_unless_edited, texts, texts)


def _is_edited(before: str | None, after: str | None) -> bool:
    return (before or "").strip() != (after or "").strip()  # gr.Code strips what it is given


def _change_asked_for(deck: Deck, click: Mapping[str, str]) -> Proposal:
    if click["action"] == "revert":
        return lambda current: current.without_change(tuple(json.loads(click["path"])))
    if (part := forms.parts(deck.settings).get(click["part"])) is None:
        raise SettingsError(f"{click['part']} has been removed meanwhile.")
    if click["action"] == "remove":
        return lambda current: current.without_entry(part.path)
    return lambda current: current.with_changes(forms.changes_in(current, part, click))


def _form(deck: Deck, title: str | None) -> str:
    if (part := forms.parts(deck.settings).get(title or "")) is None:
        return ""
    configuration = deck.configuration
    groups: dict[str, list[forms.Input]] = {"": []}
    inputs = forms.inputs(configuration, part, deck.supervisor.masked)
    for one in inputs:
        if one.widget != "fixed" or one.origin != "default":  # the table below lists what only the file could set
            groups.setdefault(one.group, []).append(one)
    # A new version clears what was typed: after a change to this part, to a key, or for a new entry to the list.
    entries = list(forms.parts(deck.settings)) if part.is_new else []
    version = hash(repr((title, inputs, entries, [id(key) for key in configuration.keys.values()])))
    return render("settings_form.html", part=part, groups=groups, version=version, changed=OVERLAY)


def _changes(deck: Deck) -> str:
    configuration = deck.configuration
    rows = differences(replace(configuration, overlay={}, keys={}), configuration, deck.supervisor.masked)
    return render("settings_changes.html", rows=rows[:MAX_ROWS], last=deck.last_change, label=label)


def _build_table(deck: Deck, page: Page) -> None:
    with gr.Row(equal_height=True):
        find = gr.Textbox(label="Find a setting", placeholder="A key or a variable", max_length=200, scale=3)
        with_defaults = gr.Checkbox(False, label="Show defaults too")

    def table(text: str | None, defaults: bool) -> str:
        configuration, needle, rows = deck.configuration, (text or "").casefold(), []
        for path, value in configuration.values_in_force(deck.supervisor.masked):
            key, origin = ".".join(path), configuration.origin(path)
            variable = _VARIABLE_OF.get(key, "")
            if needle in f"{key} {variable} {origin}".casefold() and (needle or defaults or origin != "default"):
                rows.append({"key": key, "variable": variable, "value": as_words(value), "origin": origin})
        return render("settings.html", rows=rows[:MAX_ROWS], more=max(0, len(rows) - MAX_ROWS))

    page.live(table, [page.board()], [find, with_defaults])
    page.refresh_on(find.change, with_defaults.input)
