"""The History tab: the check, incidents, the supervisor log, uptime, plots, and what to send to somebody who helps."""

import time
from datetime import UTC, datetime
from typing import Any

import gradio as gr

from common.units import DAY, HOUR
from panel.actions import alerts, check
from panel.callers import Role
from panel.deck import Deck
from panel.doctor import examine
from panel.tabs.history import search as history_search
from panel.tabs.history.plots import plot
from panel.tabs.history.search import until_changed
from panel.tabs.page import Page
from panel.tabs.render import render
from supervisor.history.database import DAYS_KEPT
from supervisor.history.queries import Queries

WINDOWS = {
    "15 minutes": 900,
    "1 hour": HOUR,
    "6 hours": 6 * HOUR,
    "24 hours": DAY,
    "7 days": 7 * DAY,
    "30 days": 30 * DAY,
    "90 days": 90 * DAY,
}
# By series: the title, the unit, and whether a point is drawn at its peak rather than at its mean.
_PLOTS = {
    "{}/cpu": ("CPU", "% of a core", False),
    "{}/memory": ("Memory", "MB", True),
    "{}/players": ("Players", "online", True),
    "{}/tick_rate": ("Tick rate", "ticks a second", False),
    "memory": ("Free memory of the machine", "MB", False),
    "disk": ("Free disk", "MB", False),
    "latency": ("The brain's latency", "s", False),
    "tokens": ("The brain's tokens", "a minute", False),
}


def build(deck: Deck, page: Page) -> None:
    history = deck.supervisor.history

    def last_check() -> str:
        return render("check.html", report=check.show(deck, page.caller), may_run=page.caller.role >= Role.OPERATOR)

    check_board = page.board(lambda _: check.run(deck, page.caller), role=Role.OPERATOR, elem_id="check")
    page.live(last_check, [check_board], role=Role.VIEWER)
    history_search.build(deck, page)
    uptime = until_changed(deck, lambda *names: uptime_figure(history, names))
    page.live(lambda: uptime(*deck.supervisor.statuses()), [page.board()], role=Role.VIEWER)

    with gr.Row(equal_height=True):
        component = page.chooser("Plots of", lambda: list(deck.supervisor.statuses()), role=Role.VIEWER)
        window = gr.Radio(list(WINDOWS), value="1 hour", label="Zoom", scale=3, min_width=320)
        ending = gr.DateTime(label="Ending at", type="string", info="Empty for now", min_width=260)

    def plots(name: str | None, span: str | None, typed: str | None) -> str:
        end = history_search.moment_of(typed) or time.time()
        return plots_of(history, name or "", end - WINDOWS.get(span or "", HOUR), end)

    page.live(until_changed(deck, plots), [page.board()], [component, window, ending], role=Role.VIEWER)
    page.refresh_on(window.input, ending.change)

    def doctor() -> str:
        findings = [(one.level, one.subject, deck.supervisor.masked(one.text)) for one in examine()]
        return render("doctor.html", findings=findings)

    test = gr.Button("Send a test alert")
    page.on(test.click, lambda: alerts.send_test(deck, page.caller), role=Role.OPERATOR)
    with gr.Column(elem_classes="for-owner"):
        run_doctor = gr.Button("Run doctor")
        report = page.board(min_height=40, value=render("doctor.html", findings=[]))
    page.on(run_doctor.click, doctor, outputs=[report], progress=True)


def plots_of(history: Queries, name: str, start: float, end: float) -> str:
    plots = []
    for series, (title, unit, at_peak) in _PLOTS.items():
        points, width = history.series(series.format(name), start, end)
        if points:
            middles = [min(end, max(start, point.time + width / 2)) for point in points]
            samples = list(zip(middles, (point.peak if at_peak else point.mean for point in points), strict=True))
            plots.append(plot(title, unit, samples, start, end, width * 1.5))

    def place(since: float, until: float) -> dict[str, float]:
        left, right = ((min(end, max(start, moment)) - start) / (end - start) * 100 for moment in (since, until))
        return {"left": round(left, 2), "width": round(right - left, 2)}

    spans = [{**span._asdict(), **place(span.start, span.end)} for span in history.timeline(name, start, end)]
    gaps = [gap for gap in history.gaps() if gap.ended and gap.started < end and gap.ended > start]
    return render(
        "history.html",
        start=start,
        end=end,
        spans=spans,
        gaps=[{"start": gap.started, "why": gap.cause, **place(gap.started, gap.ended or end)} for gap in gaps[-200:]],
        marks=[{"start": at, "why": cause, **place(at, at)} for at, cause in history.incident_marks(name, start, end)],
        plots=plots,
    )


def uptime_figure(history: Queries, names: tuple[str, ...]) -> str:
    uptime, today = history.uptime(DAYS_KEPT), time.time()
    dates = [datetime.fromtimestamp(today - ago * DAY, UTC).date().isoformat() for ago in reversed(range(DAYS_KEPT))]
    rows: list[dict[str, Any]] = []
    for name in names:
        counted = {day["day"]: day for day in uptime.get(name, []) if day["uptime_percent"] is not None}
        up = sum(day["up_seconds"] for day in counted.values())
        lost = sum(day["down_seconds"] + day["panel_down_seconds"] for day in counted.values())
        days = [{**day, "column": dates.index(date) + 1} for date, day in counted.items() if date in dates]
        rows.append({"name": name, "days": days, "percent": 100 * up / (up + lost) if up + lost else None})
    return render("history_uptime.html", rows=rows, count=DAYS_KEPT)
