"""Restore one part: the form that names it, and the moments at which it changed."""

import json
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import gradio as gr

from panel.actions import backups as actions
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.backups.areas import DIMENSIONS
from stacks.backups.backup import Backup
from storage.errors import explain

# The map is a page of its own. It tells of the area that is picked on it, and is told which chunks differ.
_MAP_LINK = """
const map = () => document.getElementById('part-map')?.contentWindow;
addEventListener('message', ({origin, source, data}) => {
  if (origin !== location.origin || source !== map() || !data.area) return;
  const {area, dimension, around} = document.getElementById('part-form').elements;
  [area.value, dimension.value, around.value] = [data.area.join(', '), '', ''];
});
addEventListener('click', ({target}) => {
  if (!target.dataset?.onMap) return;
  map()?.postMessage(JSON.parse(target.dataset.onMap), location.origin);
  document.getElementById('part-map')?.scrollIntoView({block: 'nearest'});
});
"""


@dataclass
class _Search:
    found: Future[dict[str, Any]]
    restore: Future[Backup] | None = None
    before: frozenset[str] = frozenset()  # the backups that there were when it was asked for


class Finder:
    """A board that lists the moments of one part, each with a button that restores it."""

    def __init__(self, deck: Deck, page: Page, elem_id: str) -> None:
        self._deck, self._page = deck, page
        self._searches: dict[str, _Search] = {}  # by who asked
        page.live(self._read, [page.board(self._click, elem_id=elem_id)])

    def find(self, **part: str) -> None:
        self.close()
        self._searches[self._page.caller.name] = _Search(actions.find_moments(self._deck, self._page.caller, **part))

    def close(self) -> None:
        self._searches.pop(self._page.caller.name, None)

    def _read(self) -> str:
        if not (search := self._searches.get(self._page.caller.name)):
            return ""
        job = search.restore or search.found
        failure = job.exception() if job.done() else None
        copies = (each.id for each in self._known() if each.reason == "safety" and each.id not in search.before)
        return render(
            "backup_moments.html",
            is_working=not job.done(),
            activity=self._deck.stacks.minecraft.backups.activity,
            failure=isinstance(failure, Exception) and explain(failure),
            found=search.found.result() if job.done() and not failure else None,
            restored=search.restore and job.done() and not failure and search.restore.result(),
            undo=next(copies, None),
        )

    def _click(self, button: Mapping[str, str]) -> None:
        if button["action"] != "restore-part":
            self.close()
        elif search := self._searches.get(self._page.caller.name):
            before, part = frozenset(each.id for each in self._known()), json.loads(button["part"])
            search.restore = actions.restore_part(self._deck, self._page.caller, button["id"], **part)
            search.before = before

    def _known(self) -> list[Backup]:
        backups = self._deck.stacks.minecraft.backups
        return backups.vault.followed() if backups.available else []


def build(deck: Deck, page: Page) -> None:
    backups = deck.stacks.minecraft.backups
    kinds: dict[str, str] = {}  # of the part, by who is choosing
    offered: dict[str, list[Backup]] = {}  # as when the form was opened, so that it holds still

    def read() -> str:
        if not backups.available:
            return ""
        name = page.caller.name
        return render(
            "backup_part_form.html",
            kind=kinds.get(name),
            backups=offered.get(name, ()),
            dimensions=DIMENSIONS,
            has_map=bool(deck.settings.bots),
        )

    def click(button: Mapping[str, str]) -> None:
        if button["action"] == "find-moments":
            names = ("area", "dimension", "around", "player", "path", "backup_id")
            part = {name: button.get(name, "") for name in names}
            finder.find(**part | ({"area": "", "dimension": ""} if part["around"].strip() else {}))
        else:
            finder.close()
            kinds[page.caller.name] = "" if kinds.get(page.caller.name) == button["kind"] else button["kind"]
            offered[page.caller.name] = [each for each in backups.vault.followed() if each.reason != "plain"]

    page.live(read, [page.board(click, elem_id="backup-part")])
    finder = Finder(deck, page, "backup-moments")
    gr.HTML(js_on_load=_MAP_LINK, padding=False, elem_classes="backup-script")
