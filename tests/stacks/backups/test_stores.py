"""Stores and disks that are full, read-only, slow or remote, and servers that will not hold still."""

import contextlib
import errno
import os
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stacks.backups import risks, snapshot
from storage import store
from storage.errors import BackupError
from storage.store import Store
from tests.stacks.minecraft.rig import read_zip, tree, write
from tests.support.hub_bucket import hub_bucket
from tests.support.s3 import s3_bucket
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


def refuse_writes(monkeypatch, bucket, number):
    prepare = Store._prepare

    def refusing(self, name):
        if self.location == str(bucket):
            raise OSError(number, os.strerror(number))
        return prepare(self, name)

    monkeypatch.setattr(Store, "_prepare", refusing)


@pytest.mark.parametrize("open_bucket", [s3_bucket, hub_bucket])
def test_everything_works_on_a_bucket(container, monkeypatch, open_bucket):
    with open_bucket(monkeypatch) as bucket:
        old = container(bucket).start().build("tower")
        archive = old.back_up()
        old.stack.folder.edit_properties({"pvp": "false"})
        old.build("wall").until_safe().die()
        new = container(bucket).start()
        assert (new.built(), new.stack.folder.properties()["pvp"]) == (["tower", "wall"], "false")
        new.restore(archive)
        assert new.wait("running") and new.built() == ["tower"]
        new.backups.delete(archive.id)
        assert [each.manifest.reason for each in new.backups.listing()] == ["restored", "safety"]
        new.close()


def test_a_store_that_hangs_is_named_and_holds_up_neither_a_restart_nor_the_shutdown(container, bucket, monkeypatch):
    monkeypatch.setattr(risks, "GRACE_SECONDS", 0)
    rig, answer = container(at_shutdown=True).start().until_safe(), threading.Event()
    rig.storage.store.deadline = 0.3
    monkeypatch.setattr(store._Folder, "ls", lambda *_, **__: answer.wait())
    try:
        rig.says(f"of play. Cannot list the backups in {bucket}: it does not answer")
        assert rig.backups.safety().overdue
        pid = rig.status.pid
        rig.type("test-die oops")
        rig.wait("running", pid)
        with pytest.raises(BackupError, match=r"does not answer|slow to list"):  # the latter behind another scan
            rig.backups.listing()
        rig.storage.store.deadline = 600
        rig.close()
    finally:
        answer.set()


def test_one_unreadable_entry_hides_no_other(stopped):
    backup = stopped.back_up()
    folder = backup.path.parent
    os.mkfifo(folder / "pipe.zip")
    (folder / "loop.zip").symlink_to("loop.zip")
    (folder / "nowhere.zip").symlink_to("gone")
    (folder / "folder.zip").mkdir()
    found, unreadable = stopped.backups.target.catalog.archives.scan()
    assert (found, {bad.path.stem for bad in unreadable}) == ([backup], {"pipe", "loop", "nowhere"})


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
def test_a_restore_works_when_the_store_takes_nothing(container, bucket, monkeypatch, number):
    rig = container().start().build("tower")
    checkpoint = rig.backups.checkpoint().result(60)
    refuse_writes(monkeypatch, bucket, number)
    rig.build("regret").restore(checkpoint)
    assert rig.wait("running") and rig.built() == ["tower"]
    [safety] = rig.backups.listing()
    assert not safety.path.is_relative_to(bucket)
    rig.restore(safety)
    assert rig.wait("running") and rig.built() == ["tower", "regret"]


def test_a_small_store_makes_room_safely_or_names_the_fix(container, bucket, monkeypatch):
    rig = container(checkpoint_every=0).start()
    write(rig.world, {"region/r.0.0.mca": os.urandom(500_000)})
    by_hand, capacity = rig.back_up(), 2_000_000
    monkeypatch.setattr(Store, "free_bytes", lambda _: capacity - sum(map(len, tree(bucket).values())))
    routine = []
    for _ in range(4):
        routine.append(rig.back_up("scheduled"))
    assert rig.backups.listing() == [routine[3], routine[2], by_hand]
    capacity = 1_000_000
    with pytest.raises(BackupError, match="give BACKUP_DIR more room"):
        rig.back_up("scheduled")
    assert len(rig.backups.listing()) == 3


def test_backups_need_no_room_on_the_server_s_disk(container, monkeypatch):
    rig = container(checkpoint_every=0).start().build("tower")
    usage = shutil.disk_usage(rig.folder)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
        patch.setattr(snapshot, "take", None)
        backup = rig.back_up()
    rig.build("regret").restore(backup)
    assert rig.wait("running") and rig.built() == ["tower"]


def test_a_save_that_fails_is_a_warning_before_and_after_the_restart(container):
    rig = container(checkpoint_every=0).start()
    rig.type("test-log Failed to save chunk 3,4")
    assert "before you restart" in rig.says("The world is not saved")
    wait_for(lambda: "The world is not saved" in rig.events())
    assert rig.backups.target.position.health() == "untried"  # so that files cut short push out no good backup
    pid = rig.status.pid
    rig.supervisor.restart("minecraft")
    rig.wait("running", pid)
    rig.says("its last play is lost")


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
    backup, files = contents_of(stopped, "checkpoint")
    assert (backup.manifest.left_out, files["world/region/r.0.0.mca"]) == (["files/plugins/Locked"], b"first")


def test_a_damaged_state_file_is_a_notice(container):
    rig = container().configure(run=False)
    write(rig.context.data, {"state/world-paper.json": "{torn"})
    rig.configure(run=False, flavour="paper")
    rig.says("state/world-paper.json")
    rig.notice("Dismiss").action()
    assert rig.texts() == []


def test_nothing_is_pruned_while_the_settings_are_in_doubt(stopped):
    stopped.configure(run=False, backups={"keep": 1, "keep_daily": 0}).doubt = "of the overlay."
    taken = [stopped.back_up() for _ in range(3)]
    assert stopped.backups.listing() == taken[::-1]
    assert stopped.stack.notices()[0].text == "No backup is pruned, because of the overlay."


def test_a_double_click_takes_one_backup(stopped, monkeypatch):
    monkeypatch.setattr("stacks.backups.jobs.SAME_CLICK_SECONDS", 600)
    first = stopped.backups.back_up(click=True)
    assert stopped.backups.back_up(click=True) is first
    first.result(60)
    assert stopped.backups.back_up(click=True) is first
    assert stopped.back_up() != first.result()  # a script that has seen one end wants another


def test_a_server_with_no_save_all_is_backed_up_as_it_has_saved(rig):
    rig.start().type("test-build tower")
    rig.ask("save-all", "Saved the game")
    write(rig.folder, {"no-save-all": ""})
    assert read_zip(rig.back_up().path)["world/blocks.txt"] == b"tower\n"
    assert rig.saving_was_on()
    assert "cannot be told to save" in rig.stack.notices()[0].text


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


def contents_of(rig, kind):
    if kind == "archive":
        backup = rig.back_up()
        return backup, read_zip(backup.path)
    backup = rig.backups.checkpoint().result(120)
    files = backup.engine.read(backup.checkpoint, backup.engine.files(backup.checkpoint))
    return backup, {name: b"".join(content) for name, content in files}


@pytest.mark.parametrize(("kind", "journal"), [("archive", "delete"), ("archive", "wal"), ("checkpoint", "wal")])
def test_a_live_database_is_copied_consistently(stopped, tmp_path, kind, journal):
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
        backup, files = contents_of(stopped, kind)
    assert ([name for name in files if "ledger" in name], backup.manifest.left_out) == (["world/ledger.sqlite"], [])
    (tmp_path / "copy").write_bytes(files["world/ledger.sqlite"])
    with contextlib.closing(sqlite3.connect(tmp_path / "copy")) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert copy.execute("SELECT sum(balance), max(balance) > 0 FROM account").fetchall() == [(0, 1)]


@pytest.mark.parametrize("kind", ["archive", "checkpoint"])
def test_another_file_that_never_rests_is_left_out_and_named(stopped, monkeypatch, kind):
    path, fstat, copy = stopped.world / "data.mv.db", os.fstat, shutil.copyfile

    def touching(real):
        return lambda *given: (os.utime(path, ns=(0, time.monotonic_ns())), real(*given))[1]

    write(stopped.world, {path.name: "rows"})
    monkeypatch.setattr(os, "fstat", touching(fstat))
    monkeypatch.setattr(shutil, "copyfile", touching(copy))
    backup, files = contents_of(stopped, kind)
    assert (backup.manifest.left_out, "world/data.mv.db" in files) == (["world/data.mv.db"], False)
    assert files["world/region/r.0.0.mca"] == b"first"
