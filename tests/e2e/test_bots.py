"""The Bots tab in Chromium, on a panel with the sandbox and a real local model."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_tab
from tests.support.models import chat_model, embedding_model
from tests.support.panel import Panel
from tests.support.sandbox import Client
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

GOAL = re.compile(r"^\s*Goal")  # Gradio puts the box's button inside its label


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    env = {"MINECRAFT_SEED": 1, "MINECRAFT_SERVER_ONLY": 0, "MODEL_PATH": chat_model(), "EMBED_PATH": embedding_model()}
    with Panel(tmp_path_factory.mktemp("panel"), env=env | {"CPU_THREADS": 1}) as panel:
        panel.wait_for_state("scout", "running", timeout=600)
        yield panel


def player(panel, name="scout"):
    return panel.status(name)["player"]


def test_the_bots_goal_comes_from_the_local_model(panel):
    def chosen_goal():
        status = player(panel)
        return status["goal"] if status["aim_source"] == "brain" else None

    goal = wait_for(chosen_goal, 300, lambda: panel.log("scout", 40))
    wait_for(lambda: re.search(rf"\[brain\] {goal}: .* \| choose an aim \| accepted", panel.log("scout", 500)))
    assert player(panel)["brain_tokens"] > 100
    assert player(panel)["refused_choices"] == 0


def test_watching_and_directing_a_bot(panel, page):
    pid = panel.status("scout")["pid"]
    open_tab(page, panel, "Bots")
    expect(page.get_by_title("scout, live")).to_be_visible()
    expect(page.get_by_role("img", name="Unique items over time")).to_be_visible()

    page.get_by_label(GOAL).fill("2 dirt")
    page.get_by_role("button", name="Set goal").click()
    expect(page.get_by_text("scout has a new goal.")).to_be_visible()
    expect(page.locator(".bot-summary")).to_contain_text("2 dirt (reached)", timeout=180_000)
    expect(page.locator(".bot-inventory")).to_contain_text("dirt")
    expect(page.locator(".bot-steps")).to_contain_text("the operator's goal")

    page.get_by_role("button", name="Set goal").click()
    expect(page.get_by_text("scout starts that goal again.")).to_be_visible()

    page.get_by_label("Order").fill("get 8 tourches")
    page.get_by_role("button", name="Send order").click()
    expect(page.locator(".deck-toast .deck-notice")).to_contain_text("Did you mean torches?")
    refusal = panel.post("/scout/console", json={"line": "get elytra"})
    assert (refusal.status_code, "cannot go to the End" in refusal.text) == (409, True)

    page.get_by_label("Order").fill("wait")
    page.get_by_role("button", name="Send order").click()
    expect(page.locator(".bot-summary")).to_contain_text("waiting")
    assert panel.status("scout")["pid"] == pid

    with Client(panel.game_port, "Eve") as eve:
        eve.chat("scout <img src=x id=injected>")
        expect(page.locator(".bot-steps")).to_contain_text("Eve: <img src=x id=injected>")
    expect(page.locator("#injected")).to_have_count(0)

    page.set_viewport_size({"width": 390, "height": 800})
    for part in (".bot-roster", ".bot-steps"):
        wait_for(lambda part=part: page.locator(part).evaluate("part => part.scrollWidth") <= 390)


def test_adding_and_removing_a_bot(panel, page):
    open_tab(page, panel, "Bots")
    page.get_by_role("button", name="Add a bot").click()
    page.get_by_label("Name", exact=True).fill("a name that is far too long")
    page.get_by_role("button", name="Add bot").click()
    expect(page.get_by_text("Use up to 16 letters")).to_be_visible()

    page.get_by_label("Name", exact=True).fill("miner")
    page.get_by_label("First goal").fill("64 cobblestone")
    page.get_by_role("button", name="Add bot").click()
    expect(page.get_by_title("miner, live")).to_be_visible()
    expect(page.get_by_label(GOAL)).to_have_value("64 cobblestone")
    assert player(panel, "miner")["goal"] == "64 cobblestone"
    assert panel.status("scout")["state"] == "running"

    page.get_by_role("button", name="Watch scout").click()
    expect(page.get_by_title("scout, live")).to_be_visible()

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove miner").click()
    expect(page.locator(".bot-roster")).not_to_contain_text("miner")
    assert "miner" not in panel.get("/status").json()["components"]
