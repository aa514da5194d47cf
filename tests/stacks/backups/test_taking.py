import contextlib
import errno
import json
import os
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from stacks.backups import saving
from storage.capture import Capture
from storage.errors import BackupError
from storage.folder import Folder
from storage.service import Storage
from tests.stacks.backups.conftest import stored
from tests.stacks.minecraft.mirror import NEWEST
from tests.stacks.minecraft.rig import Rig, write
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


def test_it_holds_the_whole_server_and_none_of_the_panel_s_secrets(rig, tmp_path):
    rig.start().type("test-build tower")
    for secret in ("hunter2", "hf_a_token_of_the_panel_s_own"):
        rig.supervisor.mask(secret)
    properties = "#rcon.password=old\nrcon.password=new\nmanagement-server-secret=new\nenable-rcon=true\npvp=false"
    write(rig.folder, {"server.properties": properties, ".env": "ANY=thing", "world_nether/DIM-1/r.mca": "hot"})
    write(rig.folder, {"start.sh": "PANEL_PASSWORD=hunter2\nup hf_a_token_of_the_panel_s_own\necho hunter2\n"})
    write(rig.folder, {"plugins/Shop/a.yml": "price: 3", "creative/level.dat": "far", "logs/latest.log": "noise"})
    write(rig.world, {"odd name é.tmp": "kept", "datapacks/.hidden": "kept"})
    write(tmp_path, {"data/bots/scout/memory.json": "{}", "data/overlay.yaml": "a: 1", "data/work/x/token": "theirs"})
    write(tmp_path, {"other disk/r.mca": "far", "data/bots/_schematics/hut.json": "state"})
    for link, target in {
        rig.context.bot_memory / "scout/link": "data/work/x/token",
        rig.world / "file": "data/work/x/token",
        rig.world / "folder": "data/work",
        rig.world / "above": ".",
        rig.world / "DIM1": "other disk",
        rig.world / "loop": rig.world,
    }.items():
        link.symlink_to(tmp_path / target)
    (rig.world / "empty").mkdir()

    backup = rig.back_up()

    files = stored(backup)
    assert (backup.manifest.flavour, backup.manifest.version) == ("jar", NEWEST)
    assert backup.manifest.world_id == json.loads(files.pop("world/craftdeck-world.json"))["id"]
    assert files.pop("world/level.dat") and files.pop("files/.craftdeck-plugins.json")
    assert files == {
        "bots/scout/memory.json": b"{}",
        "files/plugins/Shop/a.yml": b"price: 3",
        "files/start.sh": b"PANEL_PASSWORD=\nup \necho hunter2\n",
        "overlay.yaml": b"a: 1",
        "server/server.properties": b"pvp=false\n",
        "world/DIM1/r.mca": b"far",
        "world/blocks.txt": b"tower\n",
        "world/datapacks/.hidden": b"kept",
        "world/empty/": b"",
        "world/odd name é.tmp": b"kept",
        "world_nether/DIM-1/r.mca": b"hot",
        "worlds/creative/level.dat": b"far",
    }
    assert rig.saving_was_on()


def test_it_waits_for_the_save_and_not_for_chat_about_one(rig):
    watcher = rig.start().stack.live.watcher
    write(rig.folder, {"hold-save": ""})
    rig.type("test-build tower")
    backup = rig.backups.back_up()
    wait_for(lambda: watcher.is_saving)
    watcher.line("[12:00:00 INFO]: [Not Secure] <Eve> Saved the game")
    assert watcher.is_saving
    assert (backup.done(), rig.backups.listing()) == (False, [])
    (rig.folder / "hold-save").unlink()
    assert stored(backup.result(60))["world/blocks.txt"] == b"tower\n"


def test_an_idle_server_is_not_flushed_and_stores_nothing_and_no_backup_shows_in_its_log(container, monkeypatch):
    rig, asked, ask = container().start().until_safe().until_safe(), [], saving._ask
    before = rig.everything("automatic")
    monkeypatch.setattr(saving, "_ask", lambda session, line, *more: (asked.append(line), ask(session, line, *more))[1])
    write(rig.world, {"dimensions/minecraft/overworld/data/paper/level_overrides.dat": "the time"})
    assert (rig.until_safe().until_safe().everything("automatic"), asked) == (before, [])
    assert stored(rig.build("tower").until_safe().everything("automatic")[0])["world/blocks.txt"] == b"tower\n"
    assert ("save-all flush" in asked, "the game" in rig.log(), "saving" in rig.log()) == (True, False, False)


def test_backups_go_on_when_level_name_is_changed_under_the_server(container):
    old = container().start()
    old.stack.edit_properties({"level-name": "season 2"})
    old.build("tower").until_safe().die()
    new = container().start()
    assert (new.built(), (new.folder / "world/blocks.txt").read_text()) == ([], "tower\n")
    assert stored(new.back_up())["worlds/world/blocks.txt"] == b"tower\n"


def test_a_full_store_resumes_saving_prunes_nothing_and_is_shown(rig, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "injected")

    good = rig.start(backups={"keep": 1, "keep_daily": 0}).back_up()
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "pipe_file", full)
        with pytest.raises(BackupError, match="disk is full"):
            rig.back_up()
    assert rig.saving_was_on()
    assert "The last backup failed. The disk is full" in rig.stack.notices()[0].text
    assert rig.backups.listing() == [good]
    assert [rig.back_up()] == rig.backups.listing()


def test_a_server_that_will_not_resume_saving_is_restarted(rig, monkeypatch):
    def finish_and_hang(capture):
        finish(capture)
        monkeypatch.undo()
        monkeypatch.setattr(saving, "REPLY_SECONDS", 0.2)
        write(rig.folder, {"hold-save": ""})
        rig.type("save-all")

    finish, pid = Capture.finish, rig.start().status.pid
    monkeypatch.setattr(Capture, "finish", finish_and_hang)
    with pytest.raises(BackupError, match="save-on"):
        rig.back_up()
    (rig.folder / "hold-save").unlink()
    assert "saving back on" in rig.wait("running", pid).last_failure.cause


def test_a_crash_during_the_save_is_diagnosed_as_what_it_is(rig):
    pid = rig.start().status.pid
    write(rig.folder, {"hold-save": ""})
    job = rig.backups.back_up()
    wait_for(lambda: rig.stack.live.watcher.is_saving)
    os.kill(pid, signal.SIGKILL)
    assert "ended before it answered" in str(job.exception())
    (rig.folder / "hold-save").unlink()
    assert "SIGKILL" in rig.wait("running", pid).last_failure.cause


def test_a_server_starts_without_waiting_for_a_backup_which_is_then_taken_again(stopped, monkeypatch):
    copying, go_on, finish = threading.Event(), threading.Event(), Capture.finish
    monkeypatch.setattr(Capture, "finish", lambda capture: (finish(capture), copying.set(), go_on.wait(60)))
    backup = stopped.backups.back_up()
    assert copying.wait(60)
    stopped.supervisor.start("minecraft")
    stopped.wait("running")
    stopped.ask("test-build tower", "Built")
    go_on.set()
    assert stored(backup.result(60))["world/blocks.txt"] == b"tower\n"


def test_a_broken_world_is_not_backed_up(stopped):
    write(stopped.world, {"level.dat": ""})
    with pytest.raises(BackupError, match="Restore a backup"):
        stopped.back_up()


def test_a_last_backup_is_taken_at_shutdown(rig):
    rig.start(backups={"at_shutdown": True}).type("test-build tower")
    rig.close()
    [backup] = rig.backups.listing()
    assert (backup.reason, stored(backup)["world/blocks.txt"]) == ("shutdown", b"tower\n")


def test_backups_are_on_with_no_store_and_no_schedule(rig):
    rig.start(backups={"checkpoint_every": None}, schedules={"say": {"action": "command", "line": "hi", "every": "1d"}})
    assert wait_for(lambda: rig.backups.listing(automatic=True))[0].reason == "automatic"
    assert rig.backups.safety().text == "Backups are on this disk only"


@pytest.mark.parametrize(
    ("folder", "in_space", "lasts"),
    [(None, True, False), ("elsewhere", True, False), ("bucket/a", True, True), ("data/mine", False, False)],
)
def test_a_store_that_would_be_wiped_too_is_not_called_safe(context, tmp_path, monkeypatch, folder, in_space, lasts):
    mounts = [type("Mount", (), {"mountpoint": path, "fstype": "fuse"}) for path in ("/", str(tmp_path / "bucket"))]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    rig = Rig(replace(context, in_space=in_space, storage=Storage(folder and tmp_path / folder))).configure(run=False)
    warned = any("lost along" in each.text or "set BACKUP_DIR" in each.text for each in rig.stack.notices())
    assert (rig.backups.safety().lasting, warned) == (lasts, not lasts)
    rig.close()


def test_a_double_click_takes_one_backup(stopped, monkeypatch):
    monkeypatch.setattr("stacks.backups.service.SAME_CLICK_SECONDS", 600)
    first = stopped.backups.back_up(click=True)
    assert stopped.backups.back_up(click=True) is first
    first.result(60)
    assert stopped.backups.back_up(click=True) is first
    assert stopped.back_up() != first.result()  # a script that has seen one end wants another


def test_a_server_with_no_save_all_is_backed_up_as_it_has_saved(rig):
    rig.start().type("test-build tower")
    rig.ask("save-all", "Saved the game")
    write(rig.folder, {"no-save-all": ""})
    assert stored(rig.back_up())["world/blocks.txt"] == b"tower\n"
    assert rig.saving_was_on()
    assert "cannot be told to save" in rig.stack.notices()[0].text


def test_a_plugin_s_folder_that_cannot_be_read_is_named_and_the_world_is_stored(stopped, monkeypatch):
    write(stopped.folder, {"plugins/Locked/config.yml": ""})

    def refusing(real):
        def call(path, *given, **options):
            if str(path).endswith("plugins/Locked"):
                raise PermissionError(errno.EACCES, "Permission denied")
            return real(path, *given, **options)

        return call

    monkeypatch.setattr(os, "scandir", refusing(os.scandir))
    monkeypatch.setattr(Path, "open", refusing(Path.open))
    backup = stopped.back_up()
    assert (backup.manifest.left_out, stored(backup)["world/region/r.0.0.mca"]) == (["files/plugins/Locked"], b"first")


@contextlib.contextmanager
def written_all_the_time(step):
    def write_on():
        while not done.wait(0.002):
            step()

    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write_on)
        try:
            yield
        finally:
            done.set()
        writer.result()


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_live_database_is_copied_consistently(stopped, tmp_path, journal):
    live = sqlite3.connect(stopped.world / "ledger.sqlite", timeout=60, check_same_thread=False)
    live.executescript(f"""
        PRAGMA journal_mode = {journal}; PRAGMA synchronous = OFF;
        CREATE TABLE account (balance, padding);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
        INSERT INTO account SELECT 0, zeroblob(100000) FROM n;""")
    transfer = """BEGIN; UPDATE account SET balance = balance + 1 WHERE rowid = 1;
        UPDATE account SET balance = balance - 1 WHERE rowid = 600; COMMIT;"""
    live.executescript(transfer)
    with contextlib.closing(live), written_all_the_time(lambda: live.executescript(transfer)):
        backup = stopped.back_up()
    files = stored(backup)
    assert ([name for name in files if "ledger" in name], backup.manifest.left_out) == (["world/ledger.sqlite"], [])
    (tmp_path / "copy").write_bytes(files["world/ledger.sqlite"])
    with contextlib.closing(sqlite3.connect(tmp_path / "copy")) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert copy.execute("SELECT sum(balance), max(balance) > 0 FROM account").fetchall() == [(0, 1)]


@pytest.mark.parametrize("name", ["data.mv.db", "region/r.0.0.mca"])
def test_a_file_that_never_rests_is_left_out_and_named_unless_it_is_the_game_s_own(stopped, monkeypatch, name):
    write(stopped.world, {name: "rows"})
    fstat = os.fstat
    monkeypatch.setattr(os, "fstat", lambda at: (os.utime(stopped.world / name, ns=(0, time.time_ns())), fstat(at))[1])
    job = stopped.backups.back_up()
    if name.endswith(".mca"):
        assert "kept changing" in str(job.exception(60))
    else:
        assert (job.result(60).manifest.left_out, f"world/{name}" in job.result().files()) == ([f"world/{name}"], False)
