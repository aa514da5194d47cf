"""The backup routes and commands, the server's tabs, and a wiped disk, on a real panel."""

import contextlib
import io
import json
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml
from playwright.sync_api import expect

from common.files import files_under
from tests.stacks.minecraft.conftest import QUICK_JAVA
from tests.stacks.minecraft.mirror import Mirror
from tests.stacks.minecraft.rig import level_dat, write, write_zip
from tests.support.browser import open_tab, select_tab
from tests.support.panel import ROOT, Panel
from tests.support.sandbox import Client
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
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


@pytest.fixture
def mirror():
    with contextlib.closing(Mirror()) as mirror:
        mirror.serve_releases()
        yield mirror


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
    refused = panel.post("/backups/import", data=b"text")
    assert (refused.ok, "no zip archive" in refused.json()["detail"]) == (False, True)
    assert panel.post("/backups/import", files={"file": b"PK"}).status_code == 415
    for body in (bytes(54_000_000), iter([bytes(1_000_000)] * 54)):
        assert panel.post("/backups/import", data=body).status_code == 413
    assert "the upload" not in {file.name for file in files_under(panel.data)}


def test_commands(panel):
    taken = craftdeck(panel).stdout.strip()
    assert re.match(rf"{taken} +[1-9][\d.]* (Bytes|kB) ", craftdeck(panel, "list").stdout)
    assert craftdeck(panel, "download", taken, "mine.zip").returncode == 0
    assert "File exists" in craftdeck(panel, "download", taken, "mine.zip").stderr
    imported = json.loads(craftdeck(panel, "--json", "import", "mine.zip").stdout)
    assert craftdeck(panel, "restore", imported["id"]).stdout.strip() == imported["id"]
    failed, refused = craftdeck(panel, "import", "craftdeck.yaml"), craftdeck(panel, "restore", "none")
    assert (failed.returncode, refused.returncode) == (2, 2)
    assert "no zip archive" in failed.stderr


def test_console_and_players_in_a_browser(panel, page):
    open_tab(page, panel, "Console").on("dialog", lambda dialog: dialog.accept())
    console, people = page.locator("#server-console"), page.locator("#server-players")
    page.get_by_label("Console command").fill(f"/say {MARKUP}")
    page.get_by_label("Console command").press("Enter")
    expect(console).to_contain_text(f"[Server] {MARKUP}")

    with Client(panel.game_port, "Alex") as alex:
        people.get_by_role("button", name="Op Alex").click()
        people.get_by_role("button", name="Remove operator Alex").click()
        expect(people.get_by_role("button", name="Op Alex", exact=True)).to_be_visible()
        people.get_by_role("button", name="Ban Alex").click()
        alex.wait_for_event("end")  # a client that is still writing may never read the reason
    people.get_by_role("button", name="Pardon Alex").click()
    expect(people).not_to_contain_text("Alex")

    def apply(name):
        page.get_by_label("Player or address").fill(name)
        page.get_by_role("button", name="Apply", exact=True).click()

    apply("@a")
    expect(page.get_by_text("is no player's name")).to_be_visible()
    apply("Sam")
    expect(people.get_by_role("button", name="Disallow Sam")).to_be_visible()
    page.get_by_label("Console command").fill("whitelist on")
    page.get_by_label("Console command").press("Enter")
    expect(people).to_contain_text("The allowlist is on")
    with Client(panel.game_port, "Sam"), Client(panel.game_port, "Eve", spawn=False) as eve:
        eve.wait_for_event("kicked")
    people.get_by_role("button", name="Allow Eve", exact=True).click()
    expect(people.get_by_role("button", name="Disallow Eve")).to_be_visible()
    people.get_by_role("button", name="Turn it off").click()
    expect(people).to_contain_text("The allowlist is off")

    page.get_by_label("What to do").click()
    page.get_by_role("option", name="Ban this address").click()
    apply("203.0.113.7")
    people.get_by_role("button", name="Pardon 203.0.113.7").click()
    expect(people).not_to_contain_text("203.0.113.7")

    page.get_by_label("Console command").fill("stop")
    page.get_by_label("Console command").press("Enter")
    page.locator("#server-state").get_by_role("button", name="Start").click()
    expect(page.locator("#server-state")).to_contain_text("running")


def taken_by_hand(panel):
    backups = panel.get("/backups").json()
    return {each["id"] for each in backups if each["reason"] == "manual" and each["id"].startswith("checkpoint-")}


def test_backups_in_a_browser(panel, page, tmp_path):
    write(world(panel), {"note.txt": "browser"})
    open_tab(page, panel, "Backups")
    status, rows = page.locator("#backup-controls [role=status]"), page.locator("#backup-list tbody tr")
    newest = rows.filter(has_text="Taken by hand").first
    earlier = taken_by_hand(panel)
    page.get_by_role("button", name="Back up now").click()
    [taken] = wait_for(lambda: taken_by_hand(panel) - earlier)
    expect(status).to_contain_text("Backed up")
    expect(newest.get_by_role("link", name="Download")).to_have_attribute("href", re.compile(taken))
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
    newest = rows.filter(has_text="1.21.4")
    expect(newest).to_contain_text("Imported mine.zip")
    page.once("dialog", lambda dialog: dialog.accept())
    newest.get_by_role("button", name="Restore").click()
    expect(page.get_by_text("this server runs 1.18.2")).to_be_visible()


def test_schedules_and_properties_in_a_browser(panel, page):
    file = panel.data / "servers/sandbox/server.properties"
    file.write_text(before := file.read_text() + "# mine\nrcon.password=hunter2\n")
    open_tab(page, panel, "Options").on("dialog", lambda dialog: dialog.accept())
    schedules = page.locator("#server-schedules")
    page.get_by_label("Schedule name").fill("weekly")
    page.get_by_label("Interval or cron").fill("0 4 * * 9")
    page.get_by_role("button", name="Save schedule").click()
    expect(page.get_by_text("is no weekday")).to_be_visible()
    page.get_by_label("Interval or cron").fill("0 4 * * 0")
    page.get_by_role("button", name="Save schedule").click()
    weekly = schedules.locator(".files-row", has_text="weekly")
    expect(weekly).to_contain_text("Sun")

    page.get_by_label("Schedule name").fill("weekly")
    page.get_by_label("Action", exact=True).click()
    page.get_by_role("option", name="restart").click()
    page.get_by_label("Countdown of a restart").fill("5m")
    page.get_by_label("Interval or cron").fill("6")
    page.get_by_role("button", name="Save schedule").click()
    expect(page.get_by_text("Give the interval a unit")).to_be_visible()
    page.get_by_label("Interval or cron").fill("6h")
    page.get_by_role("button", name="Save schedule").click()
    question = page.get_by_role("alertdialog")
    expect(question).to_contain_text("There is a schedule named weekly already")
    expect(weekly).to_contain_text("Sun")
    question.get_by_role("button", name="Apply").click()
    expect(weekly).to_contain_text("countdown of 300 s")
    weekly.get_by_role("button", name="Pause").click()
    expect(weekly).to_contain_text("paused")
    weekly.get_by_role("button", name="Remove").click()
    expect(weekly).to_have_count(0)

    def save(key, value):
        page.get_by_label("Property", exact=True).fill(key)
        with page.expect_response(lambda answer: '"info"' in answer.text() if "/run/" in answer.url else False):
            page.get_by_role("option", name=key, exact=True).click()
        page.get_by_label("New value").fill(value)
        page.get_by_role("button", name="Save property").click()

    table = page.locator("#server-properties")
    save("motd", r"<b>🔥\n\u00A7a")
    expect(table).to_contain_text(r"<b>🔥\n§a")
    assert file.read_text() == before + "motd=<b>\\ud83d\\udd25\\n\\u00a7a\n"
    assert "hunter2" not in page.content()
    save("max-players", "ten")
    expect(page.get_by_text("max-players takes a whole number")).to_be_visible()
    save("difficulty", "Hard")
    expect(table.get_by_role("row", name="difficulty")).to_contain_text("hard")

    def type_key(key):
        page.get_by_label("Property", exact=True).fill(key)
        page.get_by_label("Property", exact=True).press("Enter")

    type_key("motd")
    expect(page.get_by_label("New value")).to_have_value(r"<b>🔥\n§a")
    type_key("rcon.password")
    expect(page.get_by_text("Leave this empty to keep it")).to_be_visible()
    page.get_by_label("New value").fill("second")
    for _ in range(2):
        with page.expect_response(lambda answer: '"info"' in answer.text() if "/run/" in answer.url else False):
            page.get_by_role("button", name="Save property").click()
        expect(page.get_by_label("New value")).to_have_value("")
    assert "rcon.password=second" in file.read_text()
    table.get_by_role("button", name="Delete motd").click()
    expect(table).not_to_contain_text("motd")

    pid, restart = panel.status("minecraft")["pid"], page.locator("#server-restart")
    expect(restart).to_contain_text("your change of difficulty, rcon.password")
    restart.get_by_role("button").click()
    panel.wait_for_state("minecraft", "running", other_than_pid=pid)
    expect(restart).not_to_contain_text("your change")


def test_a_file_is_brought_back_from_the_files_tab(panel, page):
    panel.request("PUT", "/server/files/rules.txt", data=b"Be kind")
    assert outcome(panel, panel.post("/backups"))["state"] == "done"
    panel.request("PUT", "/server/files/rules.txt", data=b"Oops")
    open_tab(page, panel, "Files").on("dialog", lambda dialog: dialog.accept())
    page.locator('#files [data-name="rules.txt"]').get_by_role("button", name="Earlier versions").click()
    page.locator("#file-versions").get_by_role("button", name="Restore this").first.click()
    wait_for(lambda: panel.get("/server/files/rules.txt").content == b"Be kind", 120)


def test_picking_a_server_in_a_browser(start_panel, page, mirror):
    server = {"sources": mirror.sources, **QUICK_JAVA}
    panel = start_panel({"minecraft": server, "bots": {"scout": {"kind": "player"}}, "relays": {}})
    panel.wait_for_state("scout", "running")
    open_tab(page, panel, "Options")
    form, review = page.locator("#server-picker"), page.locator("#server-picker-review")

    def pick(flavour):
        page.locator("#server-flavours").get_by_role("button", name=flavour).click()
        expect(form).to_contain_text(f"{flavour}.")

    del mirror.files["/v2/versions/game"]
    pick("Fabric")
    expect(form).to_contain_text("The list of versions cannot be shown")
    pick("Paper")
    expect(form.get_by_role("option", name="26.3")).to_contain_text("not for scout")
    form.get_by_label("Version").select_option(label="1.20.4 (suits every bot and relay)")
    form.get_by_label("I accept").check()
    form.get_by_role("button", name="Use this server").click()
    expect(review).to_contain_text("Restarts minecraft, scout")
    expect(review).to_contain_text("bans, allowlist and properties come along")
    review.get_by_role("button", name="Apply").click()
    select_tab(page, "Console")
    expect(page.locator("#server-console")).to_contain_text("Starting minecraft server version 1.20.4")

    select_tab(page, "Options")
    pick("Sandbox")
    form.get_by_role("button", name="Use this server").click()
    review.get_by_role("button", name="Apply").click()
    wait_for(lambda: panel.status("minecraft").get("version") == "1.18.2", 120, lambda: panel.status("minecraft"))
    assert yaml.safe_load((panel.data / "overlay.yaml").read_text())["changes"] == {"minecraft": {"flavour": "sandbox"}}


def test_a_space_with_no_store_asks_before_it_runs_paper(start_panel, page, mirror):
    config = {"minecraft": {"sources": mirror.sources, "eula": True, "autostart": False}, "bots": {}, "relays": {}}
    env = {"SPACE_ID": "some/space", "SPACE_HOST": "some-space.hf.space", "PANEL_PASSWORD": "open sesame"}
    open_tab(page, start_panel(config | {"panel": {"host": "127.0.0.1"}}, env=env), "Options")
    form, review = page.locator("#server-picker"), page.locator("#server-picker-review")
    page.locator("#server-flavours").get_by_role("button", name="Paper").click()
    form.get_by_role("button", name="Use this server").click()
    expect(form.get_by_label("Go on without a store")).to_be_focused()
    form.get_by_label("Go on without a store").check()
    form.get_by_role("button", name="Use this server").click()
    expect(review).to_contain_text("will be lost when this Space restarts")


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
