"""The page changes nothing by itself: with the actions taken away, pressing every button leaves all as it was."""

import contextlib
import re
from collections import defaultdict
from html.parser import HTMLParser

import gradio as gr
import pytest

from common.errors import Refused
from common.files import files_under
from panel import web
from panel.actions import accounts, all_actions
from panel.callers import ADMIN
from panel.tabs import layout
from panel.tabs.page import Page
from tests.support.deck import Host
from tests.support.panel import ROOT

pytestmark = pytest.mark.slow

IDLE = {"autostart": False}
CONFIG = {
    "minecraft": IDLE,
    "relays": {"relay": IDLE},
    "bots": {"scout": IDLE},
    "services": {"map": {"command": ["sleep", "600"], **IDLE}},
    "schedules": {"nightly": {"every": "24h", "action": "restart"}},
}
BUSY = re.compile("^logs/|history|lease|visits|choices")  # written all the time
TEMPLATES = "".join(file.read_text() for file in (ROOT / "panel" / "tabs").rglob("*.html"))


class Buttons(HTMLParser):
    """What each button reports. Those that only another state would show are taken from the templates."""

    def __init__(self):
        super().__init__()
        self.clicks = [{"action": name} for name in set(re.findall(r'data-action="([\w-]+)"', TEMPLATES))]

    def handle_starttag(self, tag, attributes):
        click = {key.removeprefix("data-"): value for key, value in attributes if key.startswith("data-")}
        if tag == "button" and "action" in click and click not in self.clicks:
            self.clicks.append(click)


def offline(*_, **__):
    raise OSError("This test has no network.")


def press_everything(deck, monkeypatch):
    """The actions that were asked for, and the commands and files that were touched without one."""
    handlers, views, asked, commands = [], [], set(), []
    on, live = Page.on, Page.live

    def record_on(page, listeners, act, inputs=(), outputs=(), **options):
        handlers.append((act, inputs, options.get("with_click")))
        on(page, listeners, act, inputs, outputs, **options)

    def record_live(page, read, outputs, inputs=(), **options):
        views.append((read, inputs))
        live(page, read, outputs, inputs, **options)

    def refusing(action):
        def refuse(*_, **__):
            asked.add(f"{action.area}.{action.name}")
            raise Refused("Taken away.")

        return refuse

    def files():
        found = {str(file.relative_to(deck.context.data)): file for file in files_under(deck.context.data)}
        return {name: file.read_bytes() for name, file in found.items() if not BUSY.search(name)}

    monkeypatch.setattr(Page, "on", record_on)
    monkeypatch.setattr(Page, "live", record_live)
    monkeypatch.setattr(Page, "caller", ADMIN)
    monkeypatch.setattr("socket.getaddrinfo", offline)  # some buttons search the Hub or ask a provider
    web.build_page(deck)
    for action in all_actions():
        if not action.reads:
            monkeypatch.setattr(action, "function", refusing(action))
    for name in ("start", "stop", "restart", "kill", "retry", "console", "apply"):
        monkeypatch.setattr(deck.supervisor, name, lambda *arguments, name=name: commands.append((name, *arguments)))
    before, buttons = files(), Buttons()
    for read, inputs in views:
        shown = read(*(field.value for field in inputs))
        buttons.feed(
            "".join(part for part in (shown if isinstance(shown, tuple) else [shown]) if isinstance(part, str))
        )
    for act, inputs, with_click in handlers:
        typed = [field.value or "scout" for field in inputs]
        for click in [[defaultdict(lambda: "scout", one)] for one in buttons.clicks] if with_click else [[]]:
            with contextlib.suppress(Exception):  # most clicks are another board's
                act(*click, *typed)
    after = files()
    return asked, commands, {name for name in before | after if before.get(name) != after.get(name)}


@pytest.fixture
def deck(tmp_path):
    with Host(tmp_path, CONFIG, PANEL_PASSWORD="a long password", PANEL_INSTALLS=1) as host:
        accounts.add_token(host.start(), ADMIN, "scout", "viewer")
        yield host.deck


def test_no_button_changes_anything_but_through_an_action(deck, monkeypatch):
    asked, commands, changed = press_everything(deck, monkeypatch)
    assert (commands, changed) == ([], set())
    assert asked >= {"components.control", "backups.back_up", "accounts.remove", "bots.set_goal", "plugins.remove"}


def test_a_button_that_does_is_found(deck, monkeypatch):
    def rogue(deck, page):
        page.on(gr.Button().click, lambda: deck.supervisor.start("map"))
        page.on(gr.Button().click, lambda: deck.access.accounts.remove("scout"))

    monkeypatch.setattr(layout, "TABS", {"Overview": rogue})
    assert press_everything(deck, monkeypatch)[1:] == ([("start", "map")], {"state/accounts.json"})
