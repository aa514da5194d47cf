import builtins
import errno
import json
import os
import shutil
import signal
import threading
import zipfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from stacks.backups.archive import BackupError, Manifest
from stacks.backups.archives import Backup

from stacks.backups import archive, archives, saving, snapshot
from tests.stacks.minecraft.mirror import NEWEST
from tests.stacks.minecraft.rig import Rig, read_zip, write
from tests.support.waiting import wait_for


def fail_with(number):
    def fail(*_, **__):
        raise OSError(number, "injected")

    return fail


def leftovers(rig):
    return list((rig.context.workdir("minecraft") / "staging").iterdir())


@pytest.mark.slow
def test_it_holds_the_world_the_memory_and_the_overlay_and_no_credentials(rig, tmp_path):
    rig.start().type("test-build tower")
    secrets = (
        "#rcon.password=hunter2\nrcon.password=hunter2\nmanagement-server-secret=hunter2\nenable-rcon=true\npvp=false"
    )
    write(rig.folder, {"server.properties": secrets, "plugins/a.yml": "hunter2", "world_nether/DIM-1/r.mca": "hot"})
    write(rig.world, {"odd name é.tmp": "kept", "datapacks/.hidden": "kept"})
    write(tmp_path, {"data/bots/scout/memory.json": "{}", "data/overlay.yaml": "a: 1", "data/work/x/token": "hunter2"})
    (rig.context.bot_memory / "scout" / "link").symlink_to(tmp_path / "data/work/x/token")
    write(tmp_path, {"other disk/r.mca": "far"})
    (rig.world / "DIM1").symlink_to(tmp_path / "other disk")
    (rig.world / "loop").symlink_to(rig.world)
    (rig.world / "empty").mkdir()

    files = read_zip(rig.back_up().path)

    manifest = json.loads(files.pop("craftdeck-backup.json"))
    assert (manifest["format"], manifest["flavour"], manifest["version"]) == (1, "jar", NEWEST)
    assert manifest["world_id"] == json.loads(files.pop("world/craftdeck-world.json"))["id"]
    assert files.pop("world/level.dat")
    assert files == {
        "bots/scout/memory.json": b"{}",
        "overlay.yaml": b"a: 1",
        "server/server.properties": b"pvp=false\n",
        "world/DIM1/r.mca": b"far",
        "world/blocks.txt": b"tower\n",
        "world/datapacks/.hidden": b"kept",
        "world/empty/": b"",
        "world/odd name é.tmp": b"kept",
        "world_nether/DIM-1/r.mca": b"hot",
    }
    assert rig.saving_was_on()
    assert leftovers(rig) == []


@pytest.mark.slow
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
    assert read_zip(backup.result(60).path)["world/blocks.txt"] == b"tower\n"


@pytest.mark.slow
def test_files_that_change_during_the_copy_are_read_again(stopped, monkeypatch):
    world, copy = stopped.world, shutil.copyfile
    write(world, {"a.tmp": "", "b.tmp": ""})

    def meddle(source, target):
        copy(source, target)
        if source.suffix == ".tmp":  # one is copied already, and the other only listed
            (world / "a.tmp").unlink()
            (world / "b.tmp").unlink()
        elif source.name == "level.dat" and source.read_bytes() != b"second":
            write(world, {"level.dat_new": "second"})
            (world / "level.dat_new").replace(source)
        elif source.suffix == ".mca" and source.read_bytes() == b"first":
            source.write_text("second")

    monkeypatch.setattr(shutil, "copyfile", meddle)
    files = read_zip(stopped.back_up().path)
    assert files["world/level.dat"] == files["world/region/r.0.0.mca"] == b"second"
    assert not [name for name in files if name.endswith((".tmp", "_new"))]


@pytest.mark.parametrize(("name", "fails"), [("r.0.0.mca", True), ("memory.json", False)])
@pytest.mark.slow
def test_a_file_that_never_rests(stopped, monkeypatch, name, fails):
    copy = shutil.copyfile

    def append(source, target):
        copy(source, target)
        if source.name == name:
            source.write_bytes(source.read_bytes() + b"+")

    monkeypatch.setattr(shutil, "copyfile", append)
    error = stopped.backups.back_up().exception(60)
    assert ("kept changing" in str(error), len(stopped.backups.listing())) == (fails, not fails)


@pytest.mark.slow
def test_an_archive_that_does_not_verify_is_never_listed(stopped, monkeypatch):
    pack = archive.pack

    def pack_badly(copy, manifest, target, in_a_hurry):
        pack(copy, manifest, target, in_a_hurry)
        target.write_bytes(target.read_bytes().replace(b"K\xcb,*.\x01", b"K\xcb,*/\x01"))  # "first", deflated

    monkeypatch.setattr(archive, "pack", pack_badly)
    with pytest.raises(BackupError, match="damaged"):
        stopped.back_up()
    assert list(stopped.backups.target.catalog.archives.folder.iterdir()) == []


@pytest.mark.parametrize(("owner", "step"), [(shutil, "copyfile"), (zipfile.ZipFile, "write"), (archives, "_verify")])
@pytest.mark.slow
def test_a_full_disk_resumes_saving_prunes_nothing_and_is_shown(rig, monkeypatch, owner, step):
    good = rig.start(backups={"keep": 1, "keep_daily": 0}).back_up()
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, fail_with(errno.ENOSPC))
        with pytest.raises(BackupError, match="disk is full"):
            rig.back_up()
    assert rig.saving_was_on()
    assert "The last backup failed. The disk is full" in rig.stack.notices()[0].text
    assert (list(good.path.parent.iterdir()), leftovers(rig)) == ([good.path], [])
    assert [rig.back_up()] == rig.backups.listing()
    assert rig.stack.notices() == []


@pytest.mark.slow
def test_space_is_checked_before_saving_is_paused(rig, monkeypatch):
    rig.start()
    usage = shutil.disk_usage(rig.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(BackupError, match="MB are needed"):
        rig.back_up()
    assert "saving is now disabled" not in rig.log()


@pytest.mark.slow
def test_a_server_that_will_not_resume_saving_is_restarted(rig, monkeypatch):
    def take_and_hang(*arguments):
        take(*arguments)
        monkeypatch.setattr(saving, "REPLY_SECONDS", 0.2)
        write(rig.folder, {"hold-save": ""})
        rig.type("save-all")

    take, pid = snapshot.take, rig.start().status.pid
    monkeypatch.setattr(snapshot, "take", take_and_hang)
    with pytest.raises(BackupError, match="save-on"):
        rig.back_up()
    (rig.folder / "hold-save").unlink()
    assert "saving back on" in rig.wait("running", pid).last_failure.cause


@pytest.mark.slow
def test_a_crash_during_the_save_is_diagnosed_as_what_it_is(rig):
    pid = rig.start().status.pid
    write(rig.folder, {"hold-save": ""})
    job = rig.backups.back_up()
    wait_for(lambda: "Saving the game" in rig.context.supervisor.log("minecraft", 10))
    os.kill(pid, signal.SIGKILL)
    assert "ended before it answered" in str(job.exception())
    (rig.folder / "hold-save").unlink()
    assert "SIGKILL" in rig.wait("running", pid).last_failure.cause


@pytest.mark.slow
def test_the_server_cannot_start_under_a_copy(stopped, monkeypatch):
    copying, go_on, take = threading.Event(), threading.Event(), snapshot.take
    monkeypatch.setattr(snapshot, "take", lambda *given: (copying.set(), go_on.wait(60), take(*given))[-1])
    backup = stopped.backups.back_up()
    assert copying.wait(60)
    stopped.supervisor.start("minecraft")
    assert stopped.wait("starting").pid is None
    go_on.set()
    assert "world/blocks.txt" not in read_zip(backup.result(60).path)
    stopped.wait("running")


@pytest.mark.slow
def test_a_mount_with_no_rename_or_append(stopped, tmp_path, monkeypatch):
    bucket, modes, open_file, rename = tmp_path / "bucket", set(), builtins.open, Path.rename

    def noting_modes(path, mode="r", *rest, **options):
        modes.update([mode] if Path(str(path)).parent == bucket else [])
        return open_file(path, mode, *rest, **options)

    monkeypatch.setattr(builtins, "open", noting_modes)
    monkeypatch.setattr(Path, "rename", lambda a, b: fail_with(errno.ENOTSUP)() if b.parent == bucket else rename(a, b))
    backup = stopped.configure(run=False, backups={"folder": bucket, "checkpoint_every": 0}).back_up()
    assert (stopped.backups.listing(), modes) == ([backup], {"wb", "rb"})

    monkeypatch.setattr(os, "fsync", lambda file: os.ftruncate(file, 10) if len(list(bucket.iterdir())) > 1 else None)
    with pytest.raises(BackupError, match="damaged"):
        stopped.back_up()
    assert list(bucket.iterdir()) == [backup.path]


@pytest.mark.slow
def test_regions_are_compressed_only_when_nobody_waits(stopped):
    write(stopped.world, {"region/r.0.0.mca": bytes(100_000)})
    assert stopped.back_up("scheduled").size < 100_000 < stopped.back_up("manual").size


@pytest.mark.slow
def test_a_broken_world_is_not_backed_up(stopped):
    write(stopped.world, {"level.dat": ""})
    with pytest.raises(BackupError, match="Restore a backup"):
        stopped.back_up()


@pytest.mark.slow
def test_retention_stays_within_one_world(stopped):
    stopped.configure(run=False, backups={"keep": 2, "keep_daily": 0})
    old_world = [stopped.back_up() for _ in range(2)]
    (stopped.world / "craftdeck-world.json").unlink()
    new_world = [stopped.back_up() for _ in range(3)]
    assert stopped.backups.listing()[::-1] == old_world + new_world[1:]


def test_routine_backups_thin_out_and_never_push_out_deliberate_ones():
    def backup(hours_ago, reason):
        created = datetime(2026, 1, 10, 12, tzinfo=UTC) - timedelta(hours=hours_ago)
        manifest = Manifest(world_id="a" * 32, flavour="paper", version=None, created=created, reason=reason)
        return Backup(Path(str(hours_ago)), 1, manifest)

    backups = [*(backup(hours, "scheduled") for hours in range(100)), backup(200, "upgrade"), backup(300, "import")]
    kept = archives.kept(archives.of_world(backups, "a" * 32), keep=3, keep_daily=3)
    assert [each.id for each in backups if each in kept] == ["0", "1", "2", "13", "37", "200"]


@pytest.mark.slow
def test_the_newest_stays_first_when_the_clock_is_set_back(stopped, monkeypatch):
    class HourAgo(datetime):
        @classmethod
        def now(cls, tz):
            return datetime.now(tz) - timedelta(hours=1)

    first = stopped.back_up()
    monkeypatch.setattr(archives, "datetime", HourAgo)
    assert [stopped.back_up(), first] == stopped.backups.listing()


@pytest.mark.slow
def test_a_last_backup_is_taken_at_shutdown(rig):
    rig.start(backups={"at_shutdown": True}).type("test-build tower")
    rig.close()
    [backup] = rig.backups.listing()
    assert (backup.manifest.reason, read_zip(backup.path)["world/blocks.txt"]) == ("shutdown", b"tower\n")


@pytest.mark.parametrize(("folder", "warned"), [(None, True), ("/elsewhere/backups", True), ("/bucket/backups", False)])
def test_a_space_with_no_lasting_folder_is_warned(context, monkeypatch, folder, warned):
    mounts = [type("Mount", (), {"mountpoint": path, "fstype": "fuse"}) for path in ("/", "/bucket")]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    rig = Rig(replace(context, in_space=True)).configure(run=False, backups={"folder": folder})
    assert any("set BACKUP_DIR" in notice.text for notice in rig.stack.notices()) == warned
    rig.close()
