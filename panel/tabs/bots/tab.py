"""The Bots tab: watch one bot play, direct it, and add or remove bots."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from panel.actions import bots as actions
from panel.actions import components, settings
from panel.callers import Caller, Role, open_to
from panel.deck import Deck
from panel.gradio_internals import event_data
from panel.settings.model import SettingsError
from panel.tabs.history.plots import plot
from panel.tabs.page import QUIET, Page
from panel.tabs.render import render
from panel.watch.colours import colour_of
from stacks.bots.player.component import Player
from stacks.bots.player.schematic_upload import MOST_BYTES
from stacks.bots.stack import KINDS, check_names
from supervisor.core import UnknownComponent

STEPS_SHOWN = 50
_RUNNER_PLOT_SECONDS = 3600


def build(deck: Deck, page: Page) -> None:
    roster = page.board(lambda click: _press(deck, page.caller, click), role=Role.OPERATOR)
    with gr.Row(equal_height=True, elem_classes="bot-directions"):
        bot = page.chooser("Bot", lambda: list(deck.settings.bots), role=Role.VIEWER)
        _directions(deck, page, bot)
    page.live(lambda name: _roster(deck, name), [roster], [bot], role=Role.VIEWER)
    page.refresh_on(roster.click(_clicked_name, outputs=bot, trigger_mode="multiple", **QUIET).then)
    with gr.Row():
        with gr.Column(scale=3, min_width=300):
            view = page.board()
        with gr.Column(scale=3, min_width=300):
            summary, inventory, charts = page.board(), page.board(), page.board()
    steps = page.board()
    page.live(lambda name: _watch(deck, name), [view, summary, inventory, charts, steps], [bot], role=Role.VIEWER)
    _schematics(deck, page)
    _adding(deck, page, bot)


def _directions(deck: Deck, page: Page, bot: gr.Dropdown) -> None:
    def box(label: str, placeholder: str, most: int, button: str) -> gr.Textbox:
        return gr.Textbox(
            label=label,
            placeholder=placeholder,
            max_length=most,
            submit_btn=button,
            max_lines=1,
            scale=2,
            min_width=280,
        )

    goal = box("Goal", "build a small house, get 8 torches", 500, "Set goal")
    order = box("Order", "follow Alex, wait, resume", 300, "Send order")

    def stored_goal(name: str | None) -> str:
        return getattr(deck.settings.bots.get(name or ""), "goal", None) or ""

    def set_goal(name: str | None, text: str) -> str:
        return actions.set_goal(deck, page.caller, name or "", text)

    def send_order(name: str | None, text: str) -> str:
        return actions.order(deck, page.caller, name or "", text)

    page.on([page.opened, bot.change], stored_goal, [bot], [goal], role=Role.VIEWER)
    page.on(goal.submit, set_goal, [bot, goal], role=Role.OPERATOR)
    page.on(order.submit, send_order, [bot, order], role=Role.OPERATOR)


def _schematics(deck: Deck, page: Page) -> None:
    def listing() -> str:
        return render("bots_schematics.html", schematics=actions.list_schematics(deck, page.caller))

    with gr.Accordion("Schematics", open=False):
        board = page.board(lambda click: actions.delete_schematic(deck, page.caller, click.get("name", "")))
        upload = page.uploader("Upload a schematic", MOST_BYTES)
    page.live(listing, [board], role=Role.VIEWER)
    page.on(
        upload.upload, lambda path: actions.add_schematic(deck, page.caller, Path(path)), [upload], role=Role.OPERATOR
    )


def _adding(deck: Deck, page: Page, bot: gr.Dropdown) -> None:
    with gr.Accordion("Add a bot", open=False):
        with gr.Row():
            name = gr.Textbox(label="Name", placeholder="miner", max_length=64)
            kind = gr.Dropdown(list(KINDS), value="player", label="Kind")
            goal = gr.Textbox(label="First goal", placeholder="optional", max_length=500)
            model = gr.Textbox(label="Model", placeholder="main", max_length=200)
            obeys = gr.Textbox(label="Obeys", placeholder="players' names, optional", max_length=4000)
        button = gr.Button("Add bot", variant="primary")

    def add(name: str, kind: str, goal: str, model: str, obeys: str) -> tuple[Any, str]:
        name = name.strip()
        if name in deck.supervisor.statuses():
            raise SettingsError(f"There is already a component named {name}. Choose another name.")
        check_names({**deck.settings.bots, name: None})
        entry = {"kind": kind, "goal": goal.strip(), "model": model.strip(), "obeys": obeys.replace(",", " ").split()}
        settings.change(deck, page.caller, f"bots.{name}", {key: value for key, value in entry.items() if value})
        return gr.update(choices=list(deck.settings.bots), value=name), ""

    page.on(button.click, add, [name, kind, goal, model, obeys], [bot, name])


def _known(deck: Deck, name: str | None) -> str:
    if name is None or name not in deck.settings.bots:
        raise UnknownComponent("Choose a bot first.")
    return name


def _press(deck: Deck, caller: Caller, click: Mapping[str, str]) -> None:
    name, action = _known(deck, click.get("name")), click.get("action")
    if action in ("start", "stop"):
        components.control(deck, caller, action, name)
    elif action == "remove":
        settings.change(deck, caller, f"bots.{name}", None)
        if name in deck.settings.bots:
            raise SettingsError(
                f"A variable such as {name.upper().replace('-', '_')}_AUTOSTART creates {name}. Unset it."
            )


@open_to(Role.VIEWER)
def _clicked_name(event: gr.EventData) -> Any:
    click = event_data(event)
    return click.get("name") if click.get("action") == "watch" else gr.skip()


def _roster(deck: Deck, watched: str | None) -> str:
    statuses = deck.supervisor.statuses()
    bots = [(statuses[name], entry.kind) for name, entry in deck.settings.bots.items() if name in statuses]
    return render("bots_roster.html", bots=bots, watched=watched)


def _watch(deck: Deck, name: str | None) -> tuple[str, ...]:
    status, bot = deck.supervisor.statuses().get(name or ""), deck.stacks.bots.bots.get(name or "")
    if status is None or bot is None:
        return ("",) * 5
    known = status.published.get("player", {})  # of a stopped bot, its last goal and inventory
    player = known if known.get("position") else None
    summary = render(
        "bots_summary.html", status=status, player=player, known=known, usage=deck.brain.usage_of(bot.name)
    )
    if not isinstance(bot, Player):
        return (
            render("bots_log.html", lines=deck.supervisor.log(bot.name, 100)),
            summary,
            "",
            _usage(deck, bot.name),
            "",
        )
    return (
        render("bots_view.html", name=bot.name),
        summary,
        render("bots_inventory.html", known=known, colour_of=colour_of)
        if known.get("inventory") or "worn" in known
        else "",
        _progress(bot.history),
        render("bots_steps.html", steps=list(bot.steps)[::-1][:STEPS_SHOWN]),
    )


def _progress(history: list[dict[str, Any]]) -> str:
    played = max(history[-1]["seconds"] if history else 0, 60)

    def line(title: str, unit: str, key: str) -> object:
        samples = [(sample["seconds"], sample[key]) for sample in history if sample[key] is not None]
        return plot(title, unit, samples, 0, played)

    plots = [line("Unique items", "", "unique_items"), line("Tokens", "", "tokens"), line("Latency", "s", "latency")]
    return render("bots_charts.html", plots=plots, seconds=played, span="of play")


def _usage(deck: Deck, name: str) -> str:
    end = time.time() // 60 * 60
    start = end - _RUNNER_PLOT_SECONDS
    tokens = deck.supervisor.history.tokens_by_minute(name, start)
    samples = [(moment, tokens.get(moment, 0)) for moment in range(int(start), int(end) + 1, 60)]
    plots = [plot("Tokens", "a minute", samples, start, end)]
    return render("bots_charts.html", plots=plots, seconds=_RUNNER_PLOT_SECONDS, span="until now")
