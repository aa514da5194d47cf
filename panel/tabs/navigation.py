"""Tabs, which may stand in groups, and how one of them is opened or known to be open."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import gradio as gr


@dataclass(frozen=True)
class _Step:
    """A tab or a group, in its bar."""

    bar: gr.Tabs
    tab: gr.Tab


class Navigation:
    def __init__(self) -> None:
        self.bars: list[gr.Tabs] = []
        self._routes: dict[str, list[_Step]] = {}  # by title: the tab, after its group if it has one
        self._open_bars: list[gr.Tabs] = []
        self._steps: list[_Step] = []

    @contextlib.contextmanager
    def bar(self) -> Iterator[None]:
        with gr.Tabs(elem_classes="deck-inner-tabs" if self._steps else "deck-tabs") as bar:
            self.bars.append(bar)
            self._open_bars.append(bar)
            yield
        self._open_bars.pop()

    @contextlib.contextmanager
    def tab(self, title: str) -> Iterator[gr.Tab]:
        with gr.Tab(title, id=title, elem_id=f"tab-{len(self._routes)}") as tab:
            self._steps.append(_Step(self._open_bars[-1], tab))
            self._routes[title] = list(self._steps)
            yield tab
        self._steps.pop()

    @contextlib.contextmanager
    def group(self, title: str) -> Iterator[None]:
        with self.tab(title), self.bar():
            yield

    @property
    def tabs(self) -> list[gr.Tab]:
        """The groups too."""
        return [route[-1].tab for route in self._routes.values()]

    def openings(self) -> list[Callable[..., Any]]:
        """The events that may bring the tab that is being built into view."""
        return [step.tab.select for step in self._steps]

    def opener(self) -> str:
        """A script that gives, for a tab's title, what to send to `bars`. An unknown title changes nothing."""
        routes = {
            title: [next((step.tab.id for step in steps if step.bar is bar), None) for bar in self.bars]
            for title, steps in self._routes.items()
        }
        choices = f"{json.dumps(routes)}[title] ?? Array({len(self.bars)}).fill()"
        return f"title => ({choices}).map((selected) => ({{__type__: 'update', ...(selected && {{selected}})}}))"


def run_while_shown(tabs: list[gr.Tab]) -> str:
    """A script that gives the state of each tab's timer. It looks, since events come in no certain order."""
    ids = json.dumps([tab.elem_id for tab in tabs])
    return f"() => {ids}.map((id) => ({{__type__: 'update', active: !!document.getElementById(id)?.offsetParent}}))"
