"""A real panel on a data folder and on archives that the released commits made, asked as its scripts ask."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from panel.api import backup_commands
from tests.support.game import SKY, blocks_at
from tests.support.panel import Panel
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parent / "36f061f"
MARKER = (2, SKY, 5)  # gold in the manual archive; iron in the data folder and in the archive from its shutdown
MANUAL, SHUTDOWN = sorted((RELEASED / "data" / "backups").glob("*.zip"))
CONFIG = (RELEASED / "craftdeck.yaml").read_text()
PASSWORD = {"PANEL_PASSWORD": "released-password"}


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    panel = Panel(tmp_path_factory.mktemp("released"), CONFIG, env=PASSWORD)
    shutil.copytree(RELEASED / "data", panel.data)
    with panel:
        panel.wait_for_state("scout", "running", timeout=300)
        yield panel


def finish(panel, accepted):
    assert accepted.status_code == 202, accepted.text
    path = f"/backups/jobs/{accepted.json()['job']}"
    wait_for(lambda: panel.get(path).json()["state"] != "running", 120)
    job = panel.get(path).json()
    assert job["state"] == "done", job
    return job


def has(value, field):
    for key in field.split("."):
        try:
            value = value[int(key) if isinstance(value, list) else key]
        except LookupError:
            return False
    return True


def assert_all_came_back(panel):
    assert blocks_at(panel, [MARKER]) == ["iron_block"]
    player = panel.status("scout")["player"]
    assert player["goal"] == "8 torch"
    assert "wooden_pickaxe" in player["inventory"]
    assert player["unique_items"] >= 5
    server = panel.data / "servers" / "sandbox"
    assert [entry["name"] for entry in json.loads((server / "banned-players.json").read_text())] == ["Griefer"]
    assert "Kept since the first release" in (server / "server.properties").read_text()
    with zipfile.ZipFile(io.BytesIO(panel.get("/history/support.zip").content)) as bundle:
        assert 'banned_addresses: ["203.0.113.7"]' in bundle.read("craftdeck-support/settings.txt").decode()


def test_the_data_folder_opens_whole(panel):
    assert_all_came_back(panel)
    assert panel.status("idle")["wanted"] is False
    assert "Changed the block" in panel.log("minecraft", 1000)
    stored = [json.loads(line) for line in (RELEASED / "data" / "logs" / "events.jsonl").read_text().splitlines()]
    served = panel.get("/events").json()["events"]
    assert [(one["id"], one["text"]) for one in served[: len(stored)]] == [(one["id"], one["text"]) for one in stored]
    assert {MANUAL.stem, SHUTDOWN.stem} <= {backup["id"] for backup in panel.get("/backups").json()}


def test_every_route_answers_with_its_fields(panel):
    accepted = panel.post("/backups")
    finish(panel, accepted)
    for path, *fields in map(str.split, (RELEASED / "route_fields.txt").read_text().splitlines()):
        answer = panel.get(path.replace("<job>", accepted.json()["job"])).json()
        assert [field for field in fields if not has(answer, field)] == [], path
    assert 'craftdeck_component_up{component="minecraft"} 1.0' in panel.get("/metrics").text


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        *(("POST", f"/idle/{action}", None, 202) for action in ("start", "restart", "kill", "stop")),
        *(("POST", f"/stacks/services/{action}", None, 202) for action in ("start", "restart", "stop")),
        ("POST", "/minecraft/console", {"line": "list"}, 202),
        ("GET", "/minecraft/log.txt", None, 200),
        ("HEAD", "/health", None, 200),
        ("GET", "/health?ready=1", None, 503),
        ("POST", "/v1/chat/completions", {}, 400),
        ("POST", "/v1/responses", {}, 400),
        ("POST", "/v1/embeddings", {}, 400),
        ("PUT", "/routes/lent", {}, 400),
    ],
)
def test_a_request_keeps_its_status(panel, method, path, body, status):
    answer = panel.request(method, path, json=body)
    assert answer.status_code == status, answer.text


def test_an_archive_downloads_imports_restores_and_deletes(panel):
    assert panel.get(f"/backups/{MANUAL.stem}/download").content == MANUAL.read_bytes()
    imported = finish(panel, panel.post("/backups/import", data=MANUAL.read_bytes()))["backup"]["id"]
    assert panel.request("DELETE", f"/backups/{imported}").status_code == 204
    for archive, block in ((MANUAL, "gold_block"), (SHUTDOWN, "iron_block")):
        finish(panel, panel.post(f"/backups/{archive.stem}/restore"))
        panel.wait_for_state("scout", "running")
        assert blocks_at(panel, [MARKER]) == [block]


def test_a_wiped_disk_comes_back_from_the_released_archives_alone(tmp_path, start_panel):
    shutil.copytree(MANUAL.parent, tmp_path / "bucket")
    panel = start_panel(CONFIG, env={**PASSWORD, "BACKUP_DIR": tmp_path / "bucket"})
    panel.wait_for_state("scout", "running", timeout=300)
    wait_for(lambda: panel.status("scout")["player"]["goal"], what="the goal in the archive's settings")
    assert_all_came_back(panel)


SECOND = Path(__file__).parent / "c8cfcb0"
BLOCKS = {"manual.zip": "gold_block", "import.zip": "gold_block", "checkpoint-8": "diamond_block"}


def stored_ids(flavour):
    """What c8cfcb0 listed. The Paper world's checkpoints are the first three."""
    archives = [path.name for path in (SECOND / "store").glob(f"*-{flavour}-*.zip")]
    records = [path.name for path in (SECOND / "store/craftdeck/checkpoints").iterdir()]
    ours = [name for name in records if (int(name.split("-")[1]) <= 3) == (flavour == "paper")]
    return [name.removesuffix(".zip").removesuffix(".json.gz") for name in (*archives, *ours)]


@pytest.mark.parametrize("disk", ["kept", "wiped"])
def test_the_second_release_s_store_opens_whole_and_every_backup_restores(tmp_path, disk):
    bucket = shutil.copytree(SECOND / "store", tmp_path / "bucket")
    panel = Panel(tmp_path / "panel", (SECOND / "craftdeck.yaml").read_text(), env={**PASSWORD, "BACKUP_DIR": bucket})
    if disk == "kept":
        record = shutil.copytree(SECOND / "data", panel.data) / "state/choices.json"
        record.write_text(record.read_text().replace("/bucket", str(bucket)))
    with panel:
        panel.wait_for_state("scout", "running", timeout=300)
        assert blocks_at(panel, [MARKER]) == ["iron_block"]
        assert (panel.status("scout")["player"]["goal"], panel.status("idle")["wanted"]) == ("8 torch", False)
        assert "second release" in (panel.data / "servers/sandbox/server.properties").read_text()
        assert all((panel.data / "bots" / name).exists() for name in ("_schematics/wall.json", "scout/map/0_0.json.gz"))
        listed = {each["id"] for path in ("/backups", "/backups/checkpoints") for each in panel.get(path).json()}
        assert listed >= {*stored_ids("sandbox"), *stored_ids("paper")}
        for name in (*stored_ids("sandbox"), *stored_ids("paper")):
            with zipfile.ZipFile(io.BytesIO(panel.get(f"/backups/{name}/download").content)) as download:
                assert (download.testzip(), "world/level.dat" in download.namelist()) == (None, True)
        panel.post("/scout/stop")
        for name in stored_ids("sandbox") if disk == "wiped" else ():
            finish(panel, panel.post(f"/backups/{name}/restore"))
            if block := next((block for part, block in BLOCKS.items() if part in f"{name}.zip"), None):
                panel.wait_for_state("minecraft", "running")
                panel.wait_for_state("relay", "running")
                assert blocks_at(panel, [MARKER]) == [block]


@pytest.mark.parametrize("name", stored_ids("paper"))
def test_the_second_release_s_paper_world_is_extracted_with_no_panel(tmp_path, name):
    result = CliRunner().invoke(backup_commands.app, ["extract", str(SECOND / "store"), str(tmp_path), "--id", name])
    assert (result.exit_code, (tmp_path / "world/level.dat").exists()) == (0, True), result.output
    if name.startswith("checkpoint-3"):
        then = SECOND / "data/servers/paper"
        for path in ("world/blocks.txt", "plugins/Shop.jar", "plugins/Shop/config.yml", "creative/region/r.0.0.mca"):
            assert (tmp_path / path).read_bytes() == (then / path).read_bytes()
