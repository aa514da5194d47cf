"""A night with a visitor, a reached goal, a death, a crash and a wipe, and the report that greets the operator."""

import contextlib
import os
import re
import signal
import time

import pytest
from playwright.sync_api import expect

from common.files import save_json
from tests.brain.provider import USAGE, Provider
from tests.support.browser import open_tab, select_tab
from tests.support.game import command
from tests.support.sandbox import Client
from tests.support.waiting import wait_for
from tests.support.wiping import kill_and_wipe, until_safe

pytestmark = pytest.mark.slow


def events(panel, kind):
    return panel.get("/history/events", params={"kind": kind}).json()["events"]


def test_the_report_names_each_thing_once_and_its_figures_equal_the_records(start_panel, page, tmp_path):
    with contextlib.closing(Provider("remote")) as provider:
        # The bot has no brain, so that the operator's requests are all that is spent.
        route = {"url": provider.url, "model": "remote-large", "input_price": 1000, "output_price": 2000}
        config = {"brain": {"remote": route, "budgets": {"scout": 0}}}
        env = {"BACKUP_DIR": tmp_path / "bucket", "MINECRAFT_SEED": 1, "CHECKPOINT_EVERY": 2}
        evening = time.time()
        save_json(tmp_path / "panel/data/state/visits.json", 1, {"visits": {"admin": [0, 0, evening - 3600]}})
        panel = start_panel(config, folder=tmp_path / "panel", env=env)
        panel.wait_for_state("scout", "running", 300)
        for _ in range(3):
            panel.post(
                "/v1/chat/completions", json={"messages": [{"role": "user", "content": "Hi"}]}
            ).raise_for_status()
    with Client(panel.game_port, "Olga"):
        panel.post("/api/bots/set_goal", json={"name": "scout", "goal": "1 dirt"}).raise_for_status()
        wait_for(lambda: events(panel, "goal"), 180, lambda: panel.log("scout"))
    wait_for(lambda: events(panel, "leave"))
    command(panel, "kill scout", "scout")
    wait_for(lambda: events(panel, "death"))
    os.kill(pid := panel.status("relay")["pid"], signal.SIGKILL)
    panel.wait_for_state("relay", "running", other_than_pid=pid)
    metrics = panel.get("/metrics").text
    for component, kind in (("scout", "goal"), ("scout", "death"), ("minecraft", "join"), ("minecraft", "leave")):
        assert f'craftdeck_game_events_total{{component="{component}",kind="{kind}"}} 1.0' in metrics
    until_safe(panel)
    kill_and_wipe(panel)
    panel.start().wait_for_state("minecraft", "running")

    report = panel.get("/history/report", params={"since": evening}).json()
    assert [(one["component"], one["kind"]) for one in report["outages"]] == [("supervisor", "gap"), ("relay", "crash")]
    incidents = panel.get("/history/incidents").json()["incidents"]
    assert [(one["id"], one["ended"]) for one in report["outages"]] == [(one["id"], one["ended"]) for one in incidents]
    for name, kind in (("goals", "goal"), ("deaths", "death")):
        (record,), (reported,) = events(panel, kind), report[name]
        assert (reported["id"], reported["text"], reported["who"]) == (record["id"], record["text"], "scout")
    assert re.search(r"-?\d+, -?\d+, -?\d+", report["deaths"][0]["text"])
    (player,), (joined,), (left,) = report["players"], events(panel, "join"), events(panel, "leave")
    assert (player["name"], player["seconds"]) == ("Olga", pytest.approx(left["time"] - joined["time"], abs=0.01))
    assert report["spent"] == {"tokens": 3 * USAGE["total_tokens"], "cost": pytest.approx(0.039)}
    later = panel.get("/history/report", params={"since": report["until"]}).json()
    assert (later["spent"]["tokens"], later["deaths"], later["players"]) == (0, [], [])

    shown = open_tab(page, panel).get_by_role("region", name="Since you left")
    for words in (
        "Everything was down",
        "relay was down",
        "Olga played",
        "1 dirt",
        "Died",
        "30 tokens ($0.04)",
        "World:",
    ):
        expect(shown.get_by_role("listitem").filter(has_text=words)).to_have_count(1)
    shown.get_by_role("link", name="relay was down").click()
    expect(page.locator(f"#incident-{incidents[1]['id']} dl")).to_be_visible()
    select_tab(page, "Overview")
    shown.get_by_role("link", name="Died").click()
    expect(page.get_by_role("log", name="Events found").locator("> div").first).to_contain_text("Died")
    select_tab(page, "Overview")
    shown.get_by_role("button", name="Dismiss").click()
    expect(shown).to_have_count(0)
