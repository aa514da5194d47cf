"""What happened while the operator was away, read from a panel whose disk has been wiped since."""

import contextlib
import io
import os
import re
import shutil
import signal
import time
import zipfile
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from common.units import DAY
from supervisor.core import Supervisor
from tests.panel.services import ECHO, MARKUP
from tests.supervisor.children import NEVER_AGAIN, child, reach
from tests.support.browser import card, log_in, open_tab, select_tab
from tests.support.panel import NO_GAME, Panel
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

SECRET = "s3cret-token-value"
SERVICES = {
    "history": {**ECHO, "env": {"SHOP_TOKEN": SECRET}},
    "flaky": {"command": ["sh", "-c", "echo no licence; exit 3"], "autostart": False},
}


def crash_long_ago(data):
    clock = time.time
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        patch.setattr(time, "time", lambda: clock() - 40 * DAY)
        supervisor = stack.enter_context(contextlib.closing(Supervisor(data, os.environ)))
        code = "import sys; print(sys.argv[1]); print('LedgerError: the till is empty')"
        supervisor.apply([child("shop", code, MARKUP, backoff=NEVER_AGAIN)])
        reach(supervisor, "shop", "backoff")
        for number in range(150):
            supervisor.record("shop", f"Sale {number} was made.")


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    (folder / "bucket").mkdir()
    environment = {"BACKUP_DIR": folder / "bucket", "PANEL_PASSWORD": "password-1"}
    panel = Panel(folder, {**NO_GAME, "services": SERVICES}, env=environment)
    crash_long_ago(panel.data)
    with panel:
        panel.wait_for_state("history", "running")
    shutil.rmtree(panel.data)
    with panel:
        wait_for(lambda: incidents(panel, find="till"), 60)
        yield panel


def incidents(panel, **query):
    return panel.get("/history/incidents", params=query).json()["incidents"]


def test_an_old_incident_is_found_by_search_after_a_wipe_and_its_cause_is_read(browser, panel):
    (old,) = incidents(panel, component="shop")
    with browser.new_context(timezone_id="Asia/Kathmandu") as context:
        page = open_tab(context.new_page(), panel, "History")
        expect(page.locator(".history-incident").first).to_be_visible()
        page.get_by_label("Search the history").fill("Till")
        incident = page.locator(".history-incident")
        expect(incident).to_have_count(1)
        expect(incident.locator("summary")).to_contain_text("It last said “LedgerError: the till is empty”")
        there = datetime.fromtimestamp(old["started"], ZoneInfo("Asia/Kathmandu"))
        expect(incident.locator("summary")).to_contain_text(there.strftime("%d %b %H:%M:%S"))
        expect(incident.locator("pre")).to_be_visible()
        expect(incident.locator("pre")).to_contain_text(MARKUP)
        assert page.evaluate("window.broken") is None

        page.get_by_label("Search the history").fill("sale")
        events = page.get_by_role("log", name="Events found")
        expect(events.locator("> div").first).to_contain_text("Sale 149")
        page.get_by_role("button", name="Older events").click()
        expect(events.locator("> div")).to_have_count(50)
        page.get_by_role("button", name="Newer events").click()
        expect(events.locator("> div")).to_have_count(100)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download these").click()
        assert download.value.path().read_text().count("UTC shop: Sale") == 150

        expect(page.locator(".deck-timeline .history-gap").last).to_be_attached()
        page.get_by_label("90 days", exact=True).check()
        expect(page.get_by_role("img", name="Memory over time").locator("polyline").last).to_be_attached()
        page.get_by_role("button", name="Run doctor").click()
        expect(page.get_by_role("table", name="Doctor's report")).to_contain_text("a password is set")


def test_an_alert_s_link_opens_its_incident_after_the_login(page, panel):
    (old,) = incidents(panel, component="shop")
    page.set_viewport_size({"width": 390, "height": 800})  # an alert is read on a phone
    page.goto(f"{panel.url}/?login#incident={old['id']}")
    log_in(page, panel)
    expect(page.locator(f"#incident-{old['id']} pre")).to_be_visible()
    gap = incidents(panel, component="supervisor")[0]
    for _ in range(2):  # a second alert's link, and the same again
        select_tab(page, "Overview")
        page.goto(f"{page.url.partition('#')[0]}#incident={gap['id']}")
        expect(page.locator(f"#incident-{gap['id']}")).to_be_visible()
        expect(page.locator(".history-incident")).to_have_count(1)


def test_a_stopped_crash_loop_keeps_its_lines_and_an_old_probe_is_marked(page, panel):
    open_tab(page, panel)
    panel.post("/flaky/start")
    panel.wait_for_state("flaky", "backoff")
    panel.post("/flaky/stop")
    expect(card(page, "flaky")).to_have_attribute("data-state", "stopped")
    expect(card(page, "flaky").locator("pre")).to_have_text("no licence")

    select_tab(page, "Logs and probes")
    page.get_by_role("button", name="Probe", exact=True).click()
    expect(page.locator(".deck-probe")).to_contain_text("history is idle")
    os.kill(panel.status("history")["pid"], signal.SIGKILL)
    expect(page.locator(".deck-probe")).to_contain_text("out of date")


def test_the_routes_give_gaps_and_uptime_and_leave_a_component_named_history_its_own(panel):
    gaps = incidents(panel, component="supervisor")
    assert [round((gap["ended"] - gap["started"]) / DAY) for gap in gaps] == [0, 40]
    assert incidents(panel, component="supervisor", before=gaps[0]["id"]) == gaps[1:]
    assert panel.get(f"/history/incidents/{gaps[0]['id']}").json() == gaps[0]
    today = panel.get("/history/uptime").json()["components"]["history"][-1]
    assert (today["up_seconds"] > 0, today["uptime_percent"] < 100) == (True, True)
    panel.wait_for_state("history", "running")
    assert ("ready" in panel.log("history"), panel.post("/history/start").status_code) == (True, 202)
    (action,) = panel.get("/history/events", params={"kind": "action", "limit": 1}).json()["events"]
    assert (action["component"], action["actor"]) == ("history", "admin")
    for query in ("since=0001-01-01", "until=9999-12-31", "find=%22%00*", "since=1700000000&kind=note"):
        assert panel.get(f"/history/events?{query}").status_code == 200
    for query in ("since=yesterday", "limit=0", "kind=odd", f"before={10**30}"):
        assert panel.get(f"/history/events?{query}").status_code == 422
    assert panel.get("/history/incidents/1").status_code == 404
    assert panel.get("/history/incidents", headers={}).status_code == 401


def test_the_support_bundle_holds_what_a_helper_needs_and_no_secret(panel):
    panel.wait_for_state("history", "running")
    panel.post("/history/console", json={"line": f"{SECRET}, and enter the code AB12CD34"})
    wait_for(lambda: "heard" in panel.log("history"))
    with zipfile.ZipFile(io.BytesIO(panel.get("/history/support.zip").content)) as bundle:
        files = {name.removeprefix("craftdeck-support/"): bundle.read(name).decode() for name in bundle.namelist()}
    assert re.search(r"^gradio \d", files["versions.txt"], re.MULTILINE)
    assert "services.history.env.SHOP_TOKEN" in files["settings.txt"]
    assert ("till is empty" in files["incidents.json"], "password is set" in files["doctor.txt"]) == (True, True)
    assert ("heard ********" in files["logs/history.log"], "The panel started" in files["supervisor.log"]) == (
        True,
        True,
    )
    assert not [name for name, text in files.items() if SECRET in text or "password-1" in text or "AB12" in text]
