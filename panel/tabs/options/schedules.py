"""The Options tab's schedules."""

import re
from collections.abc import Mapping
from typing import Any

import gradio as gr

from common.errors import Invalid
from panel.actions import settings
from panel.deck import Deck
from panel.tabs.options.review import ReviewBoard
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.minecraft.settings import SCHEDULE_NAME, Schedule
from stacks.minecraft.timing import cron_in_words, interval_seconds


def build(deck: Deck, page: Page) -> None:
    scheduler = deck.stacks.minecraft.scheduler

    def read() -> str:
        schedules = deck.settings.schedules.items()
        rows = [(name, each, _in_words(each), scheduler.next_run(name)) for name, each in schedules]
        return render("server_schedules.html", rows=rows)

    def click(button: Mapping[str, str]) -> None:
        if button["name"] not in deck.settings.schedules:
            raise Invalid("That schedule has been removed.")
        if button["action"] == "remove":
            settings.change(deck, page.caller, f"schedules.{button['name']}", None)
        else:
            settings.change(deck, page.caller, f"schedules.{button['name']}.enabled", button["action"] == "resume")

    page.live(read, [page.board(click, elem_id="server-schedules")])
    with gr.Row():
        name = gr.Textbox(label="Schedule name", placeholder="nightly", max_lines=1, max_length=40)
        action = gr.Dropdown(["backup", "restart", "command"], label="Action", filterable=False)
        when = gr.Textbox(label="Interval or cron", placeholder="6h, or 0 4 * * 0", max_lines=1, max_length=200)
        zone = gr.Textbox("UTC", label="Time zone of cron", max_lines=1, max_length=64)
        countdown = gr.Textbox("60s", label="Countdown of a restart", max_lines=1, max_length=40, visible=False)
        line = gr.Textbox(
            label="Line of a command", placeholder="say Hello", max_lines=1, max_length=1000, visible=False
        )
    button = gr.Button("Save schedule")
    reviews = ReviewBoard(deck, page, "server-schedule-review", closes=[name])

    def fields_of(chosen: str) -> tuple[Any, Any]:
        return gr.update(visible=chosen == "restart"), gr.update(visible=chosen == "command")

    page.on(action.change, fields_of, [action], [countdown, line])
    page.in_browser_on_load("() => Intl.DateTimeFormat().resolvedOptions().timeZone", zone)

    def save(title: str | None, *typed: str | None) -> tuple[Any, str]:
        if not re.fullmatch(SCHEDULE_NAME, title := (title or "").strip()):
            raise Invalid("Give the schedule a name of letters, digits, - and _, such as nightly-restart.")
        changes = {f"schedules.{title}": _schedule(*((text or "").strip() for text in typed))}
        if title in deck.settings.schedules:
            return gr.skip(), reviews.show(changes, f"There is a schedule named {title} already. This replaces it.")
        settings.change_many(deck, page.caller, changes)
        return "", ""

    page.on(button.click, save, [name, action, when, zone, countdown, line], [name, reviews.board])


def _in_words(schedule: Schedule) -> str:
    return f"{cron_in_words(schedule.cron)} ({schedule.timezone})" if schedule.cron else f"Every {schedule.every}"


def _schedule(action: str, when: str, zone: str, countdown: str, line: str) -> dict[str, object]:
    schedule: dict[str, object] = {"action": action}
    if when.startswith("@") or "*" in when or len(when.split()) == 5:
        schedule |= {"cron": when, "timezone": zone or "UTC"}
    else:
        schedule["every"] = _with_unit(when.lower().removeprefix("every "), "interval")
    if action == "restart":
        seconds = 0 if countdown in ("", "0", "0s") else interval_seconds(_with_unit(countdown, "countdown"))
        schedule["countdown"] = round(seconds)
    if action == "command":
        if not line:
            raise Invalid("Give the command's line.")
        schedule["line"] = line
    return schedule


def _with_unit(text: str, what: str) -> str:
    """The YAML file reads a bare number as seconds, which is rarely what somebody means here."""
    if re.fullmatch(r"[\d.,]+", text):
        raise Invalid(f"Give the {what} a unit: {text}s for seconds, {text}m for minutes or {text}h for hours.")
    return text
