"""The operator's main jobs, in Chromium."""

import functools
import os
import signal
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.panel.services import MARKUP, SERVICES
from tests.support.browser import await_refreshes, card, chromium_path, log_in, open_tab, select_tab

pytestmark = pytest.mark.slow


def write_in_editor(page, old, new):
    editor = page.locator(".cm-content")
    expect(editor).to_contain_text("follower")
    text = "\n".join(editor.locator(".cm-line").all_text_contents())
    assert old in text
    editor.click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text.replace(old, new, 1))
    page.get_by_role("button", name="Check and apply").click()


def test_overview_says_what_is_down_why_and_what_to_press(page, guarded):
    open_tab(page, guarded)
    page.get_by_role("button", name="Stop echo").click()
    expect(card(page, "follower")).to_contain_text("Waiting for echo, which is stopped")
    page.get_by_role("button", name="Start all of services", exact=True).click()
    expect(card(page, "follower")).to_have_attribute("data-state", "running")
    expect(page.locator(".deck-notices")).to_contain_text("no-such-program was not found. Install it")
    expect(page.get_by_role("log", name="Supervisor log")).to_contain_text("Stopped by the operator")

    pid = guarded.status("echo")["pid"]
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("button", name="Kill echo").click()
    await_refreshes(page)
    assert guarded.status("echo")["pid"] == pid
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Kill echo").click()
    expect(card(page, "echo")).to_contain_text("Killed by the operator")


def test_logs_are_followed_searched_downloaded_and_shown_as_text(page, guarded):
    open_tab(page, guarded, "Logs and probes")
    log = page.get_by_label("Log of echo")
    for line in ("haystack", MARKUP):
        guarded.post("/echo/console", json={"line": line})
        expect(log).to_contain_text(line)
    page.get_by_label("Search").fill("onerror")
    expect(log).not_to_contain_text("haystack")
    assert (page.evaluate("window.broken"), log.locator("img, b").count()) == (None, 0)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the log of echo").click()
    assert "heard haystack" in download.value.path().read_text()


def test_the_probe_gives_its_verdict_beside_the_history(page, guarded):
    open_tab(page, guarded, "Logs and probes")
    page.get_by_label("Component", exact=True).click()
    page.get_by_role("option", name="follower").click()
    expect(page.get_by_label("Log of follower")).to_be_visible()
    pid = guarded.status("follower")["pid"]
    os.kill(pid, signal.SIGSTOP)
    page.get_by_role("button", name="Probe", exact=True).click()
    expect(page.locator(".deck-probe")).to_contain_text("follower is frozen")
    expect(page.locator(".deck-probe")).to_contain_text(str(pid))
    os.kill(pid, signal.SIGCONT)
    select_tab(page, "History")
    page.get_by_label("24 hours").check()
    expect(page.locator(".deck-timeline .deck-running").last).to_be_attached()
    expect(page.get_by_role("img", name="Memory over time").locator("polyline").last).to_be_attached()


def test_the_editor_refuses_mistakes_and_restarts_only_what_changed(page, guarded):
    echo, follower = guarded.status("echo")["pid"], guarded.status("follower")["pid"]
    open_tab(page, guarded, "Settings")
    for section in ("As YAML", "Every value"):
        page.get_by_role("button", name=section).click()
    outcome = page.locator(".deck-outcome")
    for line, message in [
        ("autostrat: no", "Did you mean autostart?"),
        ("setup: [touch, x]", "only in the file on disk"),
        ("needs: [follower]", "cycle"),
    ]:
        write_in_editor(page, "  echo:\n", f"  echo:\n    {line}\n")
        expect(outcome).to_contain_text(message)
        page.get_by_role("button", name="Discard my edits").click()
        expect(page.locator(".cm-content")).not_to_contain_text(line)
    assert guarded.status("follower")["pid"] == follower

    write_in_editor(page, "  follower:\n", "  follower:\n    stop: {timeout: 7}\n")
    expect(outcome).to_contain_text("Restarts follower.")
    assert guarded.status("follower")["pid"] == follower
    page.get_by_role("button", name="Apply", exact=True).click()
    expect(outcome).to_contain_text("Applied")
    guarded.wait_for_state("follower", "running", other_than_pid=follower)
    assert guarded.status("echo")["pid"] == echo
    expect(page.get_by_role("row", name="follower.stop.timeout")).to_contain_text("changed in the panel")
    expect(page.get_by_role("row", name="panel.password")).to_have_text("panel.password ********PANEL_PASSWORD")
    assert "api-key-1" not in page.content()


def test_scrolling_and_typing_survive_refreshes_and_unchanged_outputs_are_skipped(page, guarded):
    open_tab(page, guarded, "Settings")
    page.get_by_role("button", name="Every value").click()
    page.get_by_label("Find a setting").fill("r")
    table = page.locator(".deck-settings")
    expect(table.get_by_role("row").nth(40)).to_be_attached()
    table.evaluate("table => { table.scrollTop = 300 }")
    await_refreshes(page)
    assert not any("deck-table" in answer.text() for answer in await_refreshes(page))
    assert (table.evaluate("table => table.scrollTop"), page.get_by_label("Find a setting").input_value()) == (300, "r")

    select_tab(page, "Overview")
    events = page.get_by_role("log", name="Supervisor log")
    for _ in range(5):
        guarded.post("/echo/restart")
        guarded.wait_for_state("follower", "running")
    expect(events.locator("> div").nth(30)).to_be_attached()
    events.evaluate("log => { log.scrollTop = 100 }")
    guarded.post("/broken/start")
    expect(events.locator("> div").first).to_contain_text("no-such-program")
    assert events.evaluate("log => log.scrollTop") >= 100


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_nothing_overflows_a_phone(browser, guarded, scheme):
    with browser.new_context(viewport={"width": 360, "height": 740}, color_scheme=scheme) as context:
        page = open_tab(context.new_page(), guarded)
        expect(card(page, "echo")).to_contain_text("running")
        for button in page.locator(".deck-card button").all():
            box = button.bounding_box()
            assert (box["x"] + box["width"] <= 360, min(box["width"], box["height"]) >= 44) == (True, True)
        page.once("dialog", lambda dialog: dialog.dismiss())
        with page.expect_event("dialog"):
            page.get_by_role("button", name="Stop all of services").click()
        await_refreshes(page, 2)
        assert guarded.status("echo")["wanted"]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_in_a_frame_without_cookies_the_login_offers_a_direct_link(browser, start_panel, tmp_path):
    guarded = start_panel(SERVICES, env={"PANEL_PASSWORD": "the owner's", "CRAFTDECK_ALLOWED_HOSTS": "localhost"})
    (tmp_path / "index.html").write_text(f'<iframe src="{guarded.url}" width="900" height="700"></iframe>')
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as site,
        browser.browser_type.launch(
            executable_path=chromium_path(), args=["--test-third-party-cookie-phaseout"]
        ) as strict,
    ):
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page = strict.new_page()
        page.goto(f"http://localhost:{site.server_port}/")
        frame = page.frame_locator("iframe")
        with page.expect_event("framenavigated"):
            log_in(frame, guarded)
        with page.context.expect_page() as opened:
            frame.get_by_role("link", name="open the panel directly").click()
        log_in(opened.value, guarded)
        expect(card(opened.value, "echo")).to_be_visible()
        site.shutdown()
