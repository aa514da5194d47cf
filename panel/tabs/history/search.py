"""The top of the History tab: one search, for incidents and for the supervisor log."""

import functools
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar, get_args
from urllib.parse import urlencode

import gradio as gr

from panel.callers import Role
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import reader_zone, render
from supervisor.events import SELF, Event, Kind, key_of
from supervisor.incidents import Incident

INCIDENTS_SHOWN = 10
EVENTS_SHOWN = 100
ALL = "(all)"

_T = TypeVar("_T")

# An alert links to #incident=ID, and the report to #event=ID too. The id becomes the search.
_FOLLOW_LINK = """() => {
  const link = new URLSearchParams(location.hash.slice(1)), id = link.get('incident') ?? link.get('event');
  if (id) history.replaceState(null, '', location.pathname + location.search);  // so that the same link works again
  return id ?? '';
}"""
# A refresh replaces the list, which must not close what the reader has opened.
_KEEP_OPEN = """
const opened = new Set();
element.addEventListener('click', (event) => {
  const details = event.target.closest('summary')?.parentElement;
  if (details) details.open ? opened.delete(details.id) : opened.add(details.id);
});
new MutationObserver(() => element.querySelectorAll('details').forEach((details) => {
  if (opened.has(details.id) && !details.open) details.open = true;
})).observe(element, {childList: true, subtree: true, attributes: true});
"""


class _Search(NamedTuple):
    find: str
    component: str
    kind: str
    since: float
    before: int | None

    @property
    def linked_id(self) -> int | None:
        return int(self.find) if self.find.isdecimal() and len(self.find) == 16 else None


def moment_of(typed: str | None) -> float | None:
    """A date and time as the page's picker gives them, in the reader's zone."""
    try:
        return max(1, datetime.fromisoformat((typed or "").strip()).replace(tzinfo=reader_zone.get()).timestamp())
    except (ValueError, OverflowError):
        return None


def until_changed(deck: Deck, draw: Callable[..., _T]) -> Callable[..., _T]:
    """The page asks each second, so what was drawn is kept until the history changes."""
    kept = functools.lru_cache(maxsize=8)(lambda _revision, _zone, *arguments: draw(*arguments))
    return lambda *arguments: kept(deck.supervisor.history.database.revision, reader_zone.get(), *arguments)


def build(deck: Deck, page: Page) -> None:
    history = deck.supervisor.history
    with gr.Row(equal_height=True):
        find = gr.Textbox(label="Search the history", placeholder="Words of a cause", max_length=1000, scale=2)
        component = page.chooser("About", lambda: [ALL, *deck.supervisor.statuses(), SELF], role=Role.VIEWER)
        since, until = (gr.DateTime(label=label, type="string", min_width=260) for label in ("From", "To"))
    page.in_browser_on_load(_FOLLOW_LINK, find, opens="History")
    filters = [find, component, since, until]
    changes = [find.change, component.input, since.change, until.change]

    def find_incidents(search: _Search, limit: int) -> list[Incident]:
        if (number := search.linked_id) and (linked := history.incident(number)):
            return [linked]
        return history.incidents(search.find, search.component, search.since, search.before, limit)

    def find_events(search: _Search, limit: int) -> list[Event]:
        if number := search.linked_id:  # that one, and what led up to it
            return history.events(before=min(number + 1, search.before or number + 1), limit=limit)
        return history.events(*search, limit)

    board = gr.HTML(js_on_load=_KEEP_OPEN, apply_default_css=False, elem_classes="deck-board")
    _paged(deck, page, "incidents", board, find_incidents, INCIDENTS_SHOWN, filters, changes)
    kind = gr.Radio([ALL, *get_args(Kind)], value=ALL, label="Kind of event")
    _paged(deck, page, "events", page.board(), find_events, EVENTS_SHOWN, [*filters, kind], [*changes, kind.input])


def _paged(
    deck: Deck,
    page: Page,
    what: str,
    board: gr.HTML,
    find: Callable[[_Search, int], Sequence[Event | Incident]],
    size: int,
    filters: Sequence[Any],
    changes: Sequence[Callable[..., Any]],
) -> None:
    with gr.Row():
        newer, older = (gr.Button(f"{label} {what}", size="sm", visible=False) for label in ("Newer", "Older"))
    trail = gr.Textbox(visible=False)  # the id before which each later page begins

    @functools.partial(until_changed, deck)
    def current(ids: str | None, *typed: str | None) -> tuple[str, int | None]:
        """The page, and where the next begins."""
        search = _read(*typed)
        if ids:
            search = search._replace(before=int(ids.split()[-1]))
        found = find(search, size + 1)
        query = {"find": search.find, "component": search.component, "kind": search.kind, "since": search.since}
        if search.linked_id and found:
            query = {"before": found[0].id + 1}
        link = urlencode({key: value for key, value in {"before": search.before, **query}.items() if value})
        html = render(
            f"history_{what}.html", found=found[:size], searching=any(search), linked=search.linked_id, query=link
        )
        return html, found[size - 1].id if len(found) > size else None

    def view(ids: str | None, *typed: str | None) -> tuple[Any, ...]:
        html, following = current(ids, *typed)
        return html, gr.update(visible=bool(ids)), gr.update(visible=bool(following))

    def forward(ids: str | None, *typed: str | None) -> str:
        return f"{ids or ''} {current(ids, *typed)[1] or ''}".strip()

    page.live(view, [board, newer, older], [trail, *filters], role=Role.VIEWER)
    page.on(older.click, forward, [trail, *filters], [trail], role=Role.VIEWER)
    page.on(newer.click, lambda ids: " ".join((ids or "").split()[:-1]), [trail], [trail], role=Role.VIEWER)
    page.on(changes, lambda: "", outputs=[trail], role=Role.VIEWER)


def _read(*typed: str | None) -> _Search:
    find, component, since, until, kind = (*("" if text in (None, ALL) else str(text) for text in typed), "")[:5]
    end = moment_of(until)
    return _Search(find.strip(), component, kind, moment_of(since) or 0, key_of(end) if end else None)
