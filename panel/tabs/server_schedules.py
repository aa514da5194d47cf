"""The Server tab's schedules."""

from collections.abc import Mapping

import gradio as gr

from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render


def build(deck: Deck, page: Page) -> None:
    scheduler = deck.stacks.minecraft.scheduler

    def read() -> str:
        rows = [(name, schedule, scheduler.next_run(name)) for name, schedule in deck.settings.schedules.items()]
        return render("server_schedules.html", rows=rows)

    def click(button: Mapping[str, str]) -> None:
        if button["name"] not in deck.settings.schedules:
            raise ValueError("That schedule has been removed.")
        if button["action"] == "remove":
            deck.change(f"schedules.{button['name']}", None)
        else:
            deck.change(f"schedules.{button['name']}.enabled", button["action"] == "resume")

    page.live(read, [page.board(click, refusals=(ValueError,), elem_id="server-schedules")])
    with gr.Row():
        name = gr.Textbox(label="Schedule name", placeholder="nightly", max_lines=1, max_length=40)
        action = gr.Dropdown(["backup", "restart", "command"], label="Action", filterable=False)
        when = gr.Textbox(label="Interval or cron", placeholder="6h, or 0 4 * * 0", max_lines=1, max_length=200)
        zone = gr.Textbox("UTC", label="Time zone of cron", max_lines=1, max_length=64)
        line = gr.Textbox(label="Line for the command action", placeholder="say Hello", max_lines=1, max_length=1000)

    def save(*typed: str | None) -> str:
        title, chosen, timing, timezone, command = ((text or "").strip() for text in typed)
        if not title or "." in title:
            raise ValueError("Give the schedule a name of letters, digits, - and _.")
        is_cron = timing.startswith("@") or "*" in timing or len(timing.split()) == 5
        schedule = {"cron": timing, "timezone": timezone or "UTC"} if is_cron else {"every": timing}
        if chosen == "command":
            schedule["line"] = command
        deck.change(f"schedules.{title}", {"action": chosen, **schedule})
        return ""

    page.on(gr.Button("Save schedule").click, save, [name, action, when, zone, line], [name], refusals=(ValueError,))
