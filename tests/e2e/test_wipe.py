"""A real panel is killed and wiped, and its page and routes show what came back."""

import io
import shutil
import zipfile

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.browser import open_tab, select_tab
from tests.support.waiting import wait_for
from tests.support.wiping import kill_and_wipe

pytestmark = pytest.mark.slow


def finished(panel, response):
    assert response.status_code == 202, response.text
    path = f"/backups/jobs/{response.json()['job']}"
    job = wait_for(lambda: (job := panel.get(path).json())["state"] != "running" and job)
    assert job["state"] == "done", job
    return job["backup"]


def overlay(panel):
    return yaml.safe_load((panel.data / "overlay.yaml").read_text())["changes"]


def until_safe(panel):
    wait_for(lambda: not (safety := panel.get("/status").json()["safety"])["pending"] and safety["seconds_ago"])


def test_choices_outlive_a_restore_and_a_wipe_and_can_be_restored_apart(start_panel, page, tmp_path):
    bucket = tmp_path / "bucket"
    panel = start_panel({"bots": {}}, env={"BACKUP_DIR": bucket, "CHECKPOINT_EVERY": 1})
    panel.wait_for_state("minecraft", "running")
    yesterday = finished(panel, panel.post("/backups/checkpoints"))["id"]
    open_tab(page, panel, "Backups").on("dialog", lambda dialog: dialog.accept())
    expect(page.locator("#safety")).to_contain_text("Safe as of")
    page.get_by_role("button", name="Back up now").dblclick()
    expect(page.locator("#backup-list tr", has_text="Taken by hand")).to_have_count(2)
    select_tab(page, "Options").get_by_label("Schedule name").fill("weekly")
    page.get_by_label("Interval or cron").fill("7d")
    page.get_by_role("button", name="Save schedule").click()
    wait_for(lambda: (panel.data / "overlay.yaml").exists())
    panel.post("/minecraft/console", json={"line": "ban Griefer"})
    wait_for(lambda: "Banned Griefer" in panel.log("minecraft"))
    assert len(panel.get("/backups").json()) == 2

    finished(panel, panel.post(f"/backups/{yesterday}/restore"))
    assert "weekly" in overlay(panel)["schedules"]
    panel.post("/minecraft/stop")
    panel.wait_for_state("minecraft", "stopped")
    until_safe(panel)
    page.goto("about:blank")  # or it would load itself again when the panel is back
    kill_and_wipe(panel)

    panel.start()
    assert ("weekly" in overlay(panel)["schedules"], panel.status("minecraft")["wanted"]) == (True, False)
    assert "Griefer" in (panel.data / "servers/sandbox/banned-players.json").read_text()
    panel.post("/minecraft/start")
    panel.wait_for_state("minecraft", "running")
    download = zipfile.ZipFile(io.BytesIO(panel.get(f"/backups/{yesterday}/download").content))
    assert (download.testzip(), "world/level.dat" in download.namelist()) == (None, True)

    open_tab(page, panel, "Backups")
    page.locator(f'#backup-list tr[title="{yesterday}"]').get_by_role("button", name="Settings…").click()
    expect(page.locator("#backup-controls pre")).to_contain_text("-    weekly:")
    assert "weekly" in overlay(panel)["schedules"]
    page.get_by_role("button", name="Restore these settings").click()
    wait_for(lambda: overlay(panel) == {})
    assert panel.get("/status").json()["notices"] == []

    panel.stop()
    shutil.rmtree(bucket)
    (panel.data / "overlay.yaml").write_text("format: 1\nchanges: {backups: {keep: 1000")
    assert "No backup is pruned" in panel.start().get("/status").text
