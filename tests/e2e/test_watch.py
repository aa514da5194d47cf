"""The watch page in Chromium, with the real bot in the sandbox. Colours are read from the canvas."""

import contextlib
import gzip
import json
import os
import re
import signal

import psutil
import pytest
from playwright.sync_api import expect

from common.files import write_atomically
from panel.api.watch import MAX_VIEWERS
from tests.support.browser import open_tab
from tests.support.game import command
from tests.support.panel import Panel
from tests.support.sandbox import Client
from tests.support.waiting import wait_for
from tests.support.watching import MAGENTA, STAGE, pixels, put_on_stage, set_marker, wait_for_marker

pytestmark = pytest.mark.slow

PASSWORD = "the_owners_password"
VISITOR = {"headers": {}}


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    env = {"MINECRAFT_SEED": 1, "PANEL_PASSWORD": PASSWORD, "PANEL_WATCH": 1}
    with Panel(tmp_path_factory.mktemp("panel"), env=env) as panel:
        put_on_stage(panel)
        yield panel


@pytest.fixture
def page(browser):
    """A small one, since the CPU draws it."""
    with browser.new_context(viewport={"width": 400, "height": 600}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


@contextlib.contextmanager
def feed(panel):
    with panel.get("/watch/feed/scout", stream=True, **VISITOR) as answer:
        answer.raise_for_status()
        yield (json.loads(line.removeprefix(b"data: ")) for line in answer.iter_lines(None) if line)


def state(panel):
    return panel.get("/watch/state", **VISITOR).json()


def restart(panel, name):
    pid = panel.status(name)["pid"]
    os.killpg(pid, signal.SIGKILL)
    panel.wait_for_state(name, "running", other_than_pid=pid)


def test_a_visitor_sees_the_game_first_and_can_log_in(panel, page):
    asked, errors = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(panel.url)
    expect(page.locator("#labels").get_by_text("scout")).to_be_visible()
    expect(page.locator("#health")).to_have_js_property("value", 20)
    assert (page.url, errors) == (f"{panel.url}/watch", [])
    assert all(url.startswith(panel.url) for url in asked)
    page.get_by_role("link", name="Log in").click()
    expect(page.get_by_label("password")).to_be_visible()


def test_blocks_come_and_go_in_both_cameras_and_after_each_restart(panel, page):
    def restart_panel():
        panel.stop()
        expect(page.locator("#notice")).to_contain_text("does not answer")
        panel.start()

    def see_a_change():
        for block, shown in (("magenta_wool", True), ("air", False)):
            set_marker(panel, block)
            wait_for_marker(page, shown)

    page.goto(f"{panel.url}/watch")
    page.get_by_role("button", name="Its eyes").click()
    see_a_change()
    page.get_by_role("button", name="Follow").click()
    for fault in (lambda: restart(panel, "scout"), lambda: restart(panel, "minecraft"), restart_panel):
        fault()
        put_on_stage(panel)
        see_a_change()
    expect(page.locator("#notice")).to_be_empty()


def test_night_falls_and_a_player_is_named(panel, page):
    bright = "Math.max(r, g, b) > 170"
    page.goto(f"{panel.url}/watch")
    command(panel, "time set noon", "Set the time")
    wait_for(lambda: pixels(page, "view", bright) > 0.3, 60)
    command(panel, "time set midnight", "Set the time")
    wait_for(lambda: pixels(page, "view", bright) < 0.05, 60)
    command(panel, "time set noon", "Set the time")
    with Client(panel.game_port, "Alex"):
        command(panel, "tp Alex scout", "Teleported")
        expect(page.locator("#labels").get_by_text("Alex")).to_be_visible()
    expect(page.locator("#labels").get_by_text("Alex")).to_have_count(0)


def test_without_webgl_the_map_is_shown_and_it_outlives_the_bot(panel, page):
    x, y, z = STAGE
    command(panel, f"fill {x + 4} {y} {z} {x + 12} {y} {z + 8} magenta_wool", "Successfully")
    page.add_init_script("""
        const getContext = HTMLCanvasElement.prototype.getContext
        HTMLCanvasElement.prototype.getContext = function (kind) {
          return kind === '2d' ? getContext.call(this, kind) : null
        }
    """)
    page.goto(f"{panel.url}/watch")
    wait_for(lambda: page.locator("#map").is_visible() and pixels(page, "map", MAGENTA) > 0.003, 90)
    panel.post("/scout/stop").raise_for_status()
    panel.wait_for_state("scout", "stopped")
    page.reload()
    expect(page.locator("#notice")).to_contain_text("scout is not in the game just now")
    wait_for(lambda: page.locator("#map").is_visible() and pixels(page, "map", MAGENTA) > 0.003, 60)

    panel.post("/scout/start").raise_for_status()
    command(panel, f"fill {x + 4} {y} {z} {x + 12} {y} {z + 8} air", "Successfully")
    put_on_stage(panel)
    command(panel, "kill scout", "Killed")
    wait_for(lambda: panel.get("/watch/map/scout/marks", **VISITOR).json()["deaths"] == [[x + 1, z + 1]], 60)
    put_on_stage(panel)


def test_a_bot_in_the_nether_is_shown_on_a_map_of_the_nether(panel, page):
    """The sandbox has no Nether, so the page is told that the bot is there."""
    tile = {"format": 1, "palette": ["", "magenta_wool"], "blocks": [1] * 128**2, "heights": [64] * 128**2}
    for corner in ("0_0", "0_-1", "-1_0", "-1_-1"):
        file = panel.data / "bots" / "scout" / "map" / f"the_nether.{corner}.json.gz"
        write_atomically(file, gzip.compress(json.dumps(tile).encode()))
    state = panel.get("/watch/state", **VISITOR).json()
    state["bots"][0] |= {"dimension": "the_nether", "position": {"x": 0, "y": 64, "z": 0}}
    page.route("**/watch/state", lambda route: route.fulfill(json=state))
    page.route("**/watch/feed/*", lambda route: route.abort())
    page.goto(f"{panel.url}/watch")
    page.locator("[data-camera=map]").click()
    wait_for(lambda: pixels(page, "map", MAGENTA) > 0.5, 60)
    state["bots"][0]["dimension"] = "overworld"
    wait_for(lambda: pixels(page, "map", MAGENTA) < 0.1, 60)


def test_an_area_is_picked_by_taps_or_a_drag(panel, page):
    page.goto(f"{panel.url}/watch?embed&pick")
    wait_for(lambda: page.locator("#map").is_visible() and pixels(page, "map", "r + g + b > 60") > 0.1, 60)
    page.evaluate("addEventListener('message', ({ data }) => (window.area = data.area))")

    def picked(chunks):
        def size():
            x1, z1, x2, z2 = page.evaluate("window.area") or [0] * 4
            return (x2 - x1 + 1) / 16, (z2 - z1 + 1) / 16

        wait_for(lambda: size() == chunks)

    page.mouse.click(200, 300)
    picked((1, 1))
    x1, z1, x2, z2 = page.evaluate("window.area")
    assert (x1 <= STAGE[0] <= x2, z1 <= STAGE[2] <= z2) == (True, True)
    page.mouse.click(200 + 96, 300)
    picked((3, 1))
    page.mouse.down()
    page.mouse.move(200 + 48, 300 - 144, steps=3)
    page.mouse.up()
    picked((2, 4))


def test_the_page_turns_to_a_bot_that_plays_and_keeps_it_in_the_address(panel, page):
    panel.post("/api/settings/change", json={"key": "bots.second", "value": {"kind": "player"}}).raise_for_status()
    panel.wait_for_state("second", "running")
    panel.post("/scout/stop").raise_for_status()
    panel.wait_for_state("scout", "stopped")
    page.goto(f"{panel.url}/watch")
    expect(page).to_have_url(re.compile(r"bot=second"))
    expect(page.locator("#labels").get_by_text("second")).to_be_visible()
    panel.post("/api/settings/change", json={"key": "bots.second", "value": None}).raise_for_status()
    panel.post("/scout/start").raise_for_status()
    put_on_stage(panel)


def test_a_visitor_gets_no_control_secret_address_path_or_chat(panel):
    with feed(panel) as patches, Client(panel.game_port, "Alex") as alex:
        alex.chat("a private word")
        wait_for(lambda: "a private word" in panel.log("minecraft"))
        panel.post("/scout/console", json={"line": f"remember {PASSWORD}"}).raise_for_status()
        command(panel, "tp Alex scout", "Teleported")
        seen = []
        while "Alex" not in json.dumps(seen[-1:]):
            seen.append(next(patches))
    shown = json.dumps([seen, state(panel)])
    for private in (PASSWORD, str(panel.folder), "127.0.0.1", f":{panel.game_port}", "a private word"):
        assert private not in shown
    for path in ("/status", "/scout/log", "/config"):
        assert panel.get(path, **VISITOR).status_code == 401
    assert panel.post("/scout/stop", **VISITOR).status_code == 401
    for path in ("static/story.py", "map/scout/..%2Fprogress", "map/nobody", "feed/minecraft"):
        assert panel.get(f"/watch/{path}", **VISITOR).status_code in (401, 404)


def test_viewers_share_one_connection_to_the_bot_up_to_a_limit(panel):
    def connections():
        [body] = psutil.Process(panel.status("scout")["pid"]).children()
        return sum(one.laddr.endswith("feed.sock") for one in body.net_connections("unix")) - 1  # one is listening

    wait_for(lambda: state(panel)["viewers"] == connections() == 0)
    with contextlib.ExitStack() as stack:
        viewers = [stack.enter_context(feed(panel)) for _ in range(MAX_VIEWERS)]
        assert any("self" in patch for patch in viewers[-1])
        refused = panel.get("/watch/feed/scout", **VISITOR)
        assert (refused.status_code, connections()) == (503, 1)
        assert "come back soon" in refused.json()["detail"]
    wait_for(lambda: state(panel)["viewers"] == connections() == 0)


def test_by_default_it_needs_a_login_and_chat_is_text_when_turned_on(panel, page):
    panel.stop()
    panel.env |= {"PANEL_WATCH": "0", "PANEL_WATCH_CHAT": "1"}
    panel.start().wait_for_state("scout", "running")
    for path in ("", "/state", "/feed/scout", "/map/scout", "/map/scout/marks", "/static/main.js"):
        assert panel.get(f"/watch{path}", **VISITOR).status_code == 401

    page.set_viewport_size({"width": 900, "height": 700})
    view = open_tab(page, panel, "Bots").locator("iframe.bot-view")
    view.scroll_into_view_if_needed()
    expect(view.content_frame.locator("#labels").get_by_text("scout")).to_be_visible()

    page.goto(f"{panel.url}/watch")
    with Client(panel.game_port, "Eve") as eve:
        eve.chat("/msg scout a whispered word")
        eve.wait_for_event("message", "scout whispers to you")
        eve.chat("<img src=x id=injected>")
        expect(page.locator("#chat")).to_contain_text("Eve <img src=x id=injected>")
    expect(page.locator("#chat li")).to_have_count(1)
    expect(page.locator("#injected")).to_have_count(0)
