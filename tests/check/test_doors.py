"""The check from the page and the command line, through a kill, and on fresh servers from the download sites."""

import functools
import io
import re
import zipfile

import pytest
from playwright.sync_api import expect

from stacks.minecraft.live import CHECK_PLAYER
from tests.check.command import craftdeck
from tests.stacks.minecraft import mirror as sites
from tests.support.browser import open_tab
from tests.support.node_packages import lend_packages
from tests.support.panel import ROOT, Panel
from tests.support.waiting import is_alive, wait_for

pytestmark = pytest.mark.slow
PLAYABLE = "1.21.4"  # the newest that flying-squid serves


def test_a_killed_check_leaves_nothing_and_the_first_step_runs_one_to_its_end(start_panel, page):
    panel = start_panel({"bots": {}})
    panel.wait_for_state("minecraft", "running")
    panel.post("/minecraft/console", json={"line": "whitelist on"})
    wait_for(lambda: "now turned on" in panel.log("minecraft"))
    panel.post("/api/check/run", json={})
    wait_for(lambda: CHECK_PLAYER in panel.status("minecraft")["players"], 180)
    children = panel.descendants()
    panel.kill()
    wait_for(lambda: not any(is_alive(child.pid) for child in children), 120)
    panel.start()
    wait_for(lambda: CHECK_PLAYER not in (panel.data / "servers/sandbox/whitelist.json").read_text())
    assert not (panel.data / "work/.check").exists()

    open_tab(page, panel)
    page.get_by_role("region", name="First steps").get_by_role("button", name="Check now").click()
    result = page.get_by_role("region", name="Check this deployment")
    expect(result).to_contain_text("Passed on", timeout=300_000)
    expect(result.locator(".deck-badge")).to_have_text(["passed"] * 4 + ["skipped"] * 2)
    assert panel.post("/api/overview/first_steps", json={}).json()["result"]["check"]
    bundle = zipfile.ZipFile(io.BytesIO(panel.get("/history/support.zip").content))
    assert re.search(r"sandbox 1\.18\.2(.|\n)*passed  restore", bundle.read("craftdeck-support/check.txt").decode())
    assert "The check passed" in panel.get("/history/events.txt").text


def test_the_one_command_checks_each_downloaded_server(tmp_path, monkeypatch):
    game = ROOT / "tests/e2e/paper_game.js"
    # These jars name a file of this checkout, so they must stay out of the cache that outlasts the tests.
    packages = lend_packages(tmp_path / "cache")
    monkeypatch.setattr(sites, "VERSIONS", {PLAYABLE: 17})
    monkeypatch.setattr(sites, "NEWEST", PLAYABLE)
    monkeypatch.setattr(sites, "stand_in_jar", functools.partial(sites.stand_in_jar, game=game))
    mirror = sites.Mirror()
    try:
        mirror.serve_releases()
        mirror.serve_paper({PLAYABLE: 17}, game=game)
        # The stand-in's game is a script, which a confined server may read because its command names it.
        env = {"NODE_PATH": str(packages), "ALLOWLIST": "off"}
        needs = {"java_arguments": [f"-Dgame={game}"], "env": env}
        config = {"minecraft": {"sources": mirror.sources, **needs}}
        panel = Panel(tmp_path, config, env={"CRAFTDECK_CACHE": tmp_path / "cache"})
        assert "--accept-eula" in craftdeck(panel, "check", "--fresh", "paper").stderr
        assert mirror.requests == []
        done = craftdeck(panel, "check", "--accept-eula", "--fresh=paper", "--fresh=vanilla", "--fresh=fabric")
    finally:
        mirror.close()
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"(?m)^passed +(\w+)", done.stdout) == ["server", "player", "backup", "restore"] * 3
    assert re.findall(rf"Craftdeck \S+, (\w+) {PLAYABLE}", done.stdout) == ["paper", "vanilla", "fabric"]
    assert not panel.data.exists()
