"""The Logs and probes tab: one component's output, history and vital signs."""

import time
from typing import Any

import gradio as gr

from panel.deck import Deck
from panel.tabs.history import WINDOWS, plot, timeline
from panel.tabs.page import Page
from panel.tabs.render import render
from supervisor.probe import MAX_SECONDS, MIN_SECONDS

LINES_SHOWN = 300
_HISTORY_STEP_SECONDS = 5  # the plots move this often


def build(deck: Deck, page: Page) -> None:
    supervisor = deck.supervisor
    with gr.Row(equal_height=True):
        component = page.chooser("Component", lambda: list(supervisor.statuses()))
        find = gr.Textbox(label="Search", placeholder="Text to find, in the stored log too", max_length=1000, scale=2)
        follow = gr.Checkbox(True, label="Follow", info="Untick to hold the log still", scale=0)

    def log(name: str | None, text: str | None, following: bool) -> Any:
        if name not in supervisor.statuses():
            return ""
        lines = supervisor.log(name, LINES_SHOWN, text or "")
        return render("log.html", name=name, lines=lines, find=text) if following else gr.skip()

    page.live(log, [page.board()], [component, find, follow])
    page.refresh_on(find.submit, follow.input)
    # Choosing another component, or searching, asks to see something new.
    page.on([component.input, find.input], lambda: True, outputs=[follow])

    with gr.Row(equal_height=True):
        seconds = gr.Slider(MIN_SECONDS, MAX_SECONDS, 2, step=1, label="Seconds to sample", scale=3)
        run_probe = gr.Button("Probe", variant="primary")
    verdict = page.board(min_height=60, value=render("probe.html", probe=None))

    def probe(name: str, duration: float) -> str:
        return render("probe.html", probe=supervisor.probe(name, duration))

    page.on(run_probe.click, probe, [component, seconds], [verdict], progress=True)

    window = gr.Radio(list(WINDOWS), value=next(iter(WINDOWS)), label="History")

    def history(name: str | None, span: str) -> str:
        if name not in supervisor.statuses():
            return ""
        end = (time.time() // _HISTORY_STEP_SECONDS + 1) * _HISTORY_STEP_SECONDS
        start = end - WINDOWS[span]
        usage = [point for point in supervisor.usage.history(name) if point.time >= start]
        return render(
            "history.html",
            start=start,
            end=end,
            spans=timeline(supervisor.events.after(), name, start, end),
            plots=[
                plot("CPU", "% of a core", [(point.time, point.cpu_percent) for point in usage], start, end),
                plot("Memory", "MB", [(point.time, point.memory_mb) for point in usage], start, end),
            ],
        )

    page.live(history, [page.board()], [component, window])
    page.refresh_on(window.input)
