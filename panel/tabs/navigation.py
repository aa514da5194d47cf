"""Scripts that open a tab, and that tell which tabs are open."""

import json
from collections.abc import Mapping, Sequence

import gradio as gr

Route = tuple[gr.Tab, ...]  # a tab, after its group if it has one


def opener(routes: Mapping[str, Route], bars: Sequence[gr.Tabs]) -> str:
    """Gives, for a tab's title, what to send to `bars`. An unknown title changes nothing."""
    selected = {
        title: [next((tab.id for tab in route if tab.parent is bar), None) for bar in bars]
        for title, route in routes.items()
    }
    choices = f"{json.dumps(selected)}[title] ?? Array({len(bars)}).fill()"
    return f"title => ({choices}).map((selected) => ({{__type__: 'update', ...(selected && {{selected}})}}))"


def run_while_shown(tabs: list[gr.Tab]) -> str:
    """Gives the state of each tab's timer. It looks, since events come in no certain order."""
    ids = json.dumps([tab.elem_id for tab in tabs])
    return f"() => {ids}.map((id) => ({{__type__: 'update', active: !!document.getElementById(id)?.offsetParent}}))"
