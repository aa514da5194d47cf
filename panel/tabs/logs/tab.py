"""The Logs and probes tab: one component's output and vital signs."""

import re
from typing import Any

import gradio as gr

from panel.access.sign_in_codes import holds_code
from panel.callers import Role
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import clock, render
from supervisor.logs import time_of_line
from supervisor.probe import MAX_SECONDS, MIN_SECONDS, Probe

LINES_SHOWN = 300
_OWN_TIME = re.compile(r"^\[\d\d:\d\d:\d\d\] ")  # in the machine's zone, and with no date


def build(deck: Deck, page: Page) -> None:
    supervisor = deck.supervisor
    with gr.Row(equal_height=True):
        component = page.chooser("Component", lambda: list(supervisor.statuses()), role=Role.VIEWER)
        find = gr.Textbox(label="Search", placeholder="Text to find", max_length=1000, scale=2)
        follow = gr.Checkbox(True, label="Follow", info="Untick to hold the log still", elem_id="follow-log")

    def log(name: str | None, text: str | None, following: bool) -> Any:
        if name not in supervisor.statuses():
            return ""
        found = map(time_of_line, supervisor.log_of(name).read(LINES_SHOWN, text or "", times=True))
        lines = "\n".join(
            f"{clock(moment, '%d %b %H:%M:%S')}  {_OWN_TIME.sub('', line)}" if moment else line
            for moment, line in found
            if page.caller.role > Role.VIEWER or not holds_code(line)
        )
        return render("log.html", name=name, lines=lines, find=text) if following else gr.skip()

    page.live(log, [page.board()], [component, find, follow], role=Role.VIEWER)
    page.refresh_on(find.submit, follow.input)
    # Choosing another component, or searching, asks to see something new.
    page.on([component.input, find.change], lambda: True, outputs=[follow], role=Role.VIEWER)

    with gr.Row(elem_classes="deck-centred"):
        seconds = gr.Slider(MIN_SECONDS, MAX_SECONDS, 2, step=1, label="Seconds to sample", scale=3)
        run_probe = gr.Button("Probe", variant="primary", scale=0, min_width=96)
    probes: dict[str, tuple[Probe, int | None]] = {}  # each component's last probe, and the pid that it then had

    def probe(name: str, duration: float) -> Any:
        pid = supervisor.status(name).pid
        probes[name] = supervisor.probe(name, duration, stacks=True), pid
        return gr.skip()  # the refresh that follows shows it, in the reader's zone

    def verdict(name: str | None) -> str:
        if not name or name not in probes or not (status := supervisor.statuses().get(name)):
            return render("probe.html", probe=None)
        return render("probe.html", probe=probes[name][0], outdated=probes[name][1] != status.pid)

    result = page.board(min_height=60)
    page.on(run_probe.click, probe, [component, seconds], [result], role=Role.VIEWER, progress=True)
    page.live(verdict, [result], [component], role=Role.VIEWER)
