"""The default panel: the sandbox, the gate and one bot."""

import fcntl
import os
import re
import signal

import psutil
import pytest
from playwright.sync_api import expect

from tests.panel.services import MARKUP
from tests.support.browser import card, open_tab
from tests.support.game import DEFAULT_COMPONENTS, SKY, blocks_at, command, set_block, spawn_column
from tests.support.panel import NO_GAME, Panel
from tests.support.sandbox import Client
from tests.support.waiting import is_alive, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def default_panel(tmp_path_factory):
    with Panel(tmp_path_factory.mktemp("default"), env={"MINECRAFT_SEED": "1"}) as panel:
        yield panel


@pytest.fixture
def panel(default_panel):
    for name in DEFAULT_COMPONENTS:
        default_panel.wait_for_state(name, "running", timeout=300)
    return default_panel


def expect_state(page, name, state):
    expect(card(page, name)).to_have_attribute("data-state", state)


def test_the_page_shows_all_running_and_the_inventory_filling(page, panel):
    open_tab(page, panel)
    expect(page.locator(".deck-summary")).to_contain_text("3 running")
    expect(card(page, "scout")).to_contain_text(re.compile(r"\d+ \w+_(log|planks)"), timeout=180_000)


def test_the_buttons_stop_and_start_the_server(page, panel):
    open_tab(page, panel)
    gate = panel.status("relay")["pid"]
    page.get_by_role("button", name="Stop minecraft").click()
    expect_state(page, "minecraft", "stopped")
    expect_state(page, "scout", "waiting")
    page.get_by_role("button", name="Start minecraft", exact=True).click()
    expect_state(page, "scout", "running")
    assert panel.status("relay")["pid"] == gate


@pytest.mark.parametrize(("fault", "cause"), [(signal.SIGKILL, "SIGKILL"), (signal.SIGSTOP, "health check")])
def test_a_killed_or_frozen_server_comes_back_and_the_bot_with_it(page, panel, fault, cause):
    open_tab(page, panel)
    server, bot = panel.status("minecraft"), panel.status("scout")
    os.kill(server["pid"], fault)
    expect(card(page, "minecraft")).to_contain_text(cause)
    panel.wait_for_state("scout", "running", other_than_pid=bot["pid"])
    expect(page.locator(".deck-summary")).to_contain_text("3 running")
    assert panel.status("minecraft")["restarts"] == server["restarts"] + 1


def test_a_player_joins_through_the_gate_and_their_markup_stays_text(page, panel):
    open_tab(page, panel, "Logs and probes")
    with Client(panel.game_port, "Alex") as alex:
        alex.chat(MARKUP)
        expect(page.get_by_label("Log of minecraft")).to_contain_text(f"<Alex> {MARKUP}")
    assert page.evaluate("window.broken") is None


@pytest.mark.parametrize(("fault", "block"), [(signal.SIGTERM, "gold_block"), (signal.SIGKILL, "iron_block")])
def test_ending_the_panel_saves_the_world_and_leaves_no_process(panel, fault, block):
    x, z = spawn_column(panel)
    command(panel, "save-off", "saving is now disabled")  # so only the shutdown can have saved it
    set_block(panel, (x, SKY, z), block)
    processes = [process.pid for process in panel.descendants()]
    panel.process.send_signal(fault)
    assert panel.process.wait(120) == (0 if fault == signal.SIGTERM else -fault)
    wait_for(lambda: not any(map(is_alive, processes)), 0 if fault == signal.SIGTERM else 90)
    panel.start().wait_for_state("scout", "running")
    assert blocks_at(panel, [(x, SKY, z)]) == [block]


def test_sigterm_ends_the_panel_whichever_thread_the_kernel_gives_it_to(tmp_path):
    with Panel(tmp_path, NO_GAME) as panel:
        os.kill(psutil.Process(panel.process.pid).threads()[1].id, signal.SIGTERM)
        assert panel.process.wait(60) == 0


def test_stop_gets_through_with_six_tabs_open_and_a_backup_under_way(page, panel):
    tabs = [open_tab(page.context.new_page(), panel) for _ in range(5)] + [open_tab(page, panel)]
    with next(panel.data.glob("servers/**/level.dat")).with_name("slow").open("wb") as slow:
        # The backup cannot open a leased file. The kernel tells us of the attempt by a harmless signal.
        fcntl.fcntl(slow, fcntl.F_SETSIG, signal.SIGWINCH)
        fcntl.fcntl(slow, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        job = panel.post("/backups").json()["job"]
        wait_for(lambda: fcntl.fcntl(slow, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
        tabs[-1].get_by_role("button", name="Stop scout").click()
        expect_state(tabs[0], "scout", "stopped")
        assert panel.get(f"/backups/jobs/{job}").json()["state"] == "running"
    wait_for(lambda: panel.get(f"/backups/jobs/{job}").json()["state"] == "done")
