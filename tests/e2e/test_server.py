"""The backup routes and commands, the Server tab, and a wiped disk, on a real panel."""

import io
import json
import shutil
import subprocess
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from tests.stacks.minecraft.rig import level_dat, write, write_zip
from tests.support.browser import open_tab
from tests.support.panel import ROOT, Panel
from tests.support.sandbox import Client
from tests.support.waiting import wait_for

CONFIG = {"bots": {}, "backups": {"max_size_gb": 0.05}}
MARKUP = "<img src=x onerror=document.title='broken'>"


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    env = {"PANEL_PASSWORD": "open sesame", "BACKUP_DIR": folder / "bucket", "MINECRAFT_SEED": 1}
    with Panel(folder, CONFIG, env=env) as panel:
        yield panel


@pytest.fixture(autouse=True)
def running(panel):
    panel.wait_for_state("relay", "running")
    panel.wait_for_state("minecraft", "running")


def world(panel):
    return panel.data / "servers/sandbox/world"


def craftdeck(panel, *arguments):
    command = [sys.executable, ROOT / "app.py", "backup", *arguments]
    return subprocess.run(command, cwd=panel.folder, env=panel.env, capture_output=True, text=True)


def outcome(panel, response):
    assert response.status_code == 202, response.text
    path = f"/backups/jobs/{response.json()['job']}"
    return wait_for(lambda: (job := panel.get(path).json())["state"] != "running" and job, 120)


def test_routes(panel):
    write(world(panel), {"note.txt": "then"})
    backup = outcome(panel, panel.post("/backups"))["backup"]
    assert panel.get("/backups").json()[0] == backup
    download = f"/backups/{backup['id']}/download"
    assert zipfile.ZipFile(io.BytesIO(panel.get(download).content)).read("world/note.txt") == b"then"
    assert panel.get(download, headers={}).status_code == 401

    write(world(panel), {"note.txt": "now"})
    assert outcome(panel, panel.post(f"/backups/{backup['id']}/restore"))["state"] == "done"
    assert (world(panel) / "note.txt").read_text() == "then"

    assert panel.request("DELETE", f"/backups/{backup['id']}").status_code == 204
    for path in (download, "/backups/..%2Fcraftdeck.yaml/download", "/backups/jobs/none"):
        assert panel.get(path).status_code == 404
    assert panel.post(f"/backups/{backup['id']}/restore").status_code == 404


def test_bad_uploads_are_refused_and_leave_nothing(panel):
    assert "no zip archive" in outcome(panel, panel.post("/backups/import", data=b"text"))["detail"]
    assert panel.post("/backups/import", files={"file": b"PK"}).status_code == 415
    for body in (bytes(51_000_000), iter([bytes(1_000_000)] * 51)):
        assert panel.post("/backups/import", data=body).status_code == 413
    assert not list(panel.data.rglob("*.upload"))


def test_commands(panel):
    taken = craftdeck(panel).stdout.strip()
    assert craftdeck(panel, "list").stdout.startswith(taken)
    assert craftdeck(panel, "download", taken, "mine.zip").returncode == 0
    assert "File exists" in craftdeck(panel, "download", taken, "mine.zip").stderr
    imported = json.loads(craftdeck(panel, "--json", "import", "mine.zip").stdout)
    assert craftdeck(panel, "restore", imported["id"]).stdout.strip() == imported["id"]
    failed, refused = craftdeck(panel, "import", "craftdeck.yaml"), craftdeck(panel, "restore", "none")
    assert (failed.returncode, refused.returncode) == (1, 2)
    assert "no zip archive" in failed.stderr


def test_console_and_players_in_a_browser(panel, page):
    open_tab(page, panel, "Server").on("dialog", lambda dialog: dialog.accept())
    console, people = page.locator("#server-console"), page.locator("#server-players")
    page.get_by_label("Console command").fill(f"/say {MARKUP}")
    page.get_by_label("Console command").press("Enter")
    expect(console).to_contain_text(f"[Server] {MARKUP}")

    with Client(panel.game_port, "Alex") as alex:
        people.get_by_role("button", name="Op Alex").click()
        people.get_by_role("button", name="Remove operator Alex").click()
        expect(people.get_by_role("button", name="Op Alex", exact=True)).to_be_visible()
        people.get_by_role("button", name="Ban Alex").click()
        alex.wait_for_event("kicked")
    people.get_by_role("button", name="Pardon Alex").click()
    expect(people).not_to_contain_text("Alex")

    def apply(name):
        page.get_by_label("Player or address").fill(name)
        page.get_by_role("button", name="Apply", exact=True).click()

    apply("@a")
    expect(page.get_by_text("is no player's name")).to_be_visible()
    apply("Sam")
    expect(people.get_by_role("button", name="Disallow Sam")).to_be_visible()
    people.get_by_role("button", name="Turn it on").click()
    expect(people).to_contain_text("The allowlist is on")
    with Client(panel.game_port, "Sam"), Client(panel.game_port, "Eve", spawn=False) as eve:
        eve.wait_for_event("kicked")
    people.get_by_role("button", name="Turn it off").click()
    expect(people).to_contain_text("The allowlist is off")

    page.get_by_label("What to do").click()
    page.get_by_role("option", name="Ban this address").click()
    apply("203.0.113.7")
    people.get_by_role("button", name="Pardon 203.0.113.7").click()
    expect(people).not_to_contain_text("203.0.113.7")


def test_backups_in_a_browser(panel, page, tmp_path):
    write(world(panel), {"note.txt": "browser"})
    open_tab(page, panel, "Server")
    status, newest = page.locator("#backup-controls [role=status]"), page.locator("#backup-list tbody tr").first
    page.get_by_role("button", name="Back up now").click()
    expect(status).to_contain_text("Backed up as")
    expect(newest).to_contain_text("manual")
    with page.expect_download() as download:
        newest.get_by_role("link", name="Download").click()
    assert zipfile.ZipFile(download.value.path()).read("world/note.txt") == b"browser"

    write(world(panel), {"note.txt": "later"})
    count = len(panel.get("/backups").json())
    page.once("dialog", lambda dialog: dialog.dismiss())
    newest.get_by_role("button", name="Restore").click()
    page.once("dialog", lambda dialog: dialog.accept())
    newest.get_by_role("button", name="Restore").click()
    expect(status).to_contain_text("Restored")
    assert (world(panel) / "note.txt").read_text() == "browser"
    assert len(panel.get("/backups").json()) == count + 2  # one restore: a safety copy, and the restored world

    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Import a zipped world").click()
    chooser.value.set_files(write_zip(tmp_path / "mine.zip", {"My World/level.dat": level_dat("1.21.4")}))
    expect(newest).to_contain_text("1.21.4")
    page.once("dialog", lambda dialog: dialog.accept())
    newest.get_by_role("button", name="Restore").click()
    expect(page.get_by_text("this server runs 1.18.2")).to_be_visible()


def test_schedules_and_properties_in_a_browser(panel, page):
    file = panel.data / "servers/sandbox/server.properties"
    file.write_text(before := file.read_text() + "# mine\nrcon.password=hunter2\n")
    open_tab(page, panel, "Server").on("dialog", lambda dialog: dialog.accept())
    schedules = page.locator("#server-schedules")
    page.get_by_label("Schedule name").fill("weekly")
    page.get_by_label("Interval or cron").fill("0 4 * * 9")
    page.get_by_role("button", name="Save schedule").click()
    expect(page.get_by_text("is no weekday")).to_be_visible()
    page.get_by_label("Interval or cron").fill("0 4 * * 0")
    page.get_by_role("button", name="Save schedule").click()
    weekly = schedules.get_by_role("row", name="weekly")
    expect(weekly).to_contain_text("Sun")
    weekly.get_by_role("button", name="Pause").click()
    expect(weekly).to_contain_text("paused")
    weekly.get_by_role("button", name="Remove").click()
    expect(weekly).to_have_count(0)
    expect(schedules).to_contain_text("every 1h")

    page.get_by_label("Property", exact=True).click()
    page.get_by_role("option", name="motd").click()
    page.get_by_label("New value").fill("<b>🔥")
    page.get_by_role("button", name="Save property").click()
    expect(page.locator("#server-properties")).to_contain_text("<b>🔥")
    assert file.read_text() == before + "motd=<b>\\ud83d\\udd25\n"
    assert "hunter2" not in page.content()


def test_the_world_and_the_panel_s_changes_outlive_a_wiped_disk(panel):
    panel.post("/minecraft/console", json={"line": "setblock 0 200 0 gold_block"})
    wait_for(lambda: "Changed the block" in panel.log("minecraft"))
    write(panel.data, {"overlay.yaml": "format: 1\nchanges: {relays: {relay: null}}\n"})
    assert panel.stop() == 0
    shutil.rmtree(panel.data)

    panel.start().wait_for_state("minecraft", "running")
    panel.post("/minecraft/console", json={"line": "setblock 0 200 0 gold_block"})
    wait_for(lambda: "Could not set the block" in panel.log("minecraft"), what=lambda: panel.log("minecraft"))
    wait_for(lambda: "relay" not in panel.get("/status").json()["components"])
