import errno
import itertools
import json
import random
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from stacks.backups.archive import BackupError
from stacks.backups.archives import UnknownBackup

from stacks.backups import archive
from stacks.backups.restoring import Restorer
from supervisor.spec import Component, Launch
from tests.stacks.minecraft.rig import read_zip, tree, write, write_zip

pytestmark = pytest.mark.slow

BOT = Component("scout", "bots", Launch((sys.executable, "-c", "import signal; signal.pause()")), needs=("minecraft",))


def play_on(rig):
    write(rig.world, {"region/r.0.0.mca": "second", "region/r.1.0.mca": "second"})
    write(rig.folder, {"world_nether/DIM-1/r.mca": "second"})
    write(rig.context.bot_memory, {"scout/memory.json": "second", "newcomer/memory.json": "second"})


def state(rig):
    return tree(rig.folder), tree(rig.context.bot_memory), sorted(rig.context.data.glob(".*"))


def wipe(rig):
    for folder in (rig.folder, rig.context.bot_memory):
        shutil.rmtree(folder)
    rig.context.overlay_file.unlink(missing_ok=True)


def damage(backup):
    backup.path.write_bytes(backup.path.read_bytes().replace(b"K\xcb,*.\x01", b"K\xcb,*/\x01"))  # "first", deflated


def test_a_restore_brings_back_world_and_memory_changes_no_setting_and_can_be_undone(stopped):
    stopped.context.overlay_file.write_text("a: 1")
    first, backup = state(stopped), stopped.back_up()
    play_on(stopped)
    stopped.context.overlay_file.write_text("a: 2")
    second = state(stopped)

    stopped.restore(backup)
    assert (state(stopped), stopped.context.overlay_file.read_text()) == (first, "a: 2")
    assert stopped.status.state == "stopped"
    newest, safety, _ = stopped.backups.listing()
    assert (newest.manifest.reason, safety.manifest.reason) == ("restored", "safety")

    stopped.restore(safety)
    assert state(stopped) == second


def test_what_was_running_is_stopped_and_started_again(rig):
    server = rig.start(others=[BOT]).status.pid
    bot = rig.wait("running", name="scout").pid
    backup = rig.back_up()
    rig.type("test-build regret")
    rig.restore(backup)
    assert rig.wait("running", server).last_failure is None
    rig.wait("running", bot, name="scout")
    assert (rig.world / "blocks.txt").read_text() == ""
    assert read_zip(rig.backups.listing()[1].path)["world/blocks.txt"] == b"regret\n"


def test_a_world_on_another_disk_stays_there(stopped, tmp_path):
    stopped.world.rename(tmp_path / "disk")
    stopped.world.symlink_to(tmp_path / "disk")
    backup = stopped.back_up()
    play_on(stopped)
    stopped.restore(backup)
    assert stopped.world.is_symlink()
    assert tree(tmp_path / "disk")["region/r.0.0.mca"] == b"first"


@pytest.mark.parametrize(("owner", "step"), [(shutil, "copyfileobj"), (Path, "rename")])
def test_a_full_disk_at_any_point_loses_neither_world_nor_backup(stopped, monkeypatch, owner, step):
    first, backup = state(stopped), stopped.back_up()
    play_on(stopped)
    second, real = state(stopped), getattr(owner, step)
    for failing in itertools.count():
        calls = itertools.count()

        def fill_up(*arguments, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "injected")
            return real(*arguments)

        monkeypatch.setattr(owner, step, fill_up)
        error = stopped.backups.restore(backup.id).exception(60)
        assert state(stopped) == (second if error else first)
        assert backup in stopped.backups.listing()
        if next(calls) <= failing:
            break
        assert not error or "disk is full" in str(error)
        play_on(stopped)
    assert failing > 5


def rewritten(backup, extra):
    write_zip(backup.path, {**read_zip(backup.path), **extra})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda backup: rewritten(backup, {"world/../../escaped": "x"}), "outside its folder"),
        (lambda backup: rewritten(backup, {f"{backup.path.parent}/escaped": "x"}), "outside its folder"),
        (lambda backup: rewritten(backup, {"world/big": bytes(2_000_000)}), "raise backups.max_size_gb"),
        (lambda backup: rewritten(backup, {"overlay.yaml/inner": "x"}), "no settings file"),
        (lambda backup: rewritten(backup, {"world_nether": "x"}), "no folder"),
        (lambda backup: rewritten(backup, {archive.MANIFEST: json.dumps({"format": 2})}), "Upgrade Craftdeck"),
        (damage, "damaged"),
    ],
)
def test_a_bad_archive_is_refused_before_the_server_is_touched(stopped, tmp_path, spoil, message):
    backup = stopped.configure(run=False, backups={"max_size_gb": 0.001}).back_up()
    spoil(backup)
    before = state(stopped)
    with pytest.raises(BackupError, match=message):
        stopped.restore(backup)
    assert state(stopped) == before
    assert list(backup.path.parent.iterdir()) == [backup.path]
    assert not list(tmp_path.rglob("escaped"))


def test_any_damage_to_an_archive_is_harmless_or_a_clear_refusal(stopped):
    backup, target, chance = stopped.back_up(), stopped.backups.target, random.Random(0)
    whole, files, refused = backup.path.read_bytes(), read_zip(backup.path), 0
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice([0, 255, chance.randrange(256)])
        backup.path.write_bytes(damaged)
        assert any(target.catalog.archives.scan())
        try:
            Restorer(stopped.context).check(backup, target.folder, target.max_bytes)
        except BackupError:
            refused += 1
        else:
            assert read_zip(backup.path) == files
    assert refused > 150


def test_another_flavour_a_newer_version_and_an_unknown_id_are_refused(stopped, tmp_path):
    backup = stopped.back_up()
    with pytest.raises(UnknownBackup):
        stopped.backups.restore(f"../backups/{backup.id}")
    with pytest.raises(BackupError, match="Set MINECRAFT_VERSION to 1"):
        stopped.configure(run=False, version="1.20.4").restore(backup)
    with pytest.raises(BackupError, match="Set MINECRAFT_FLAVOUR to jar"):
        stopped.configure(run=False, flavour="paper").restore(backup)


def test_a_wiped_disk_heals_from_the_newest_good_archive(stopped, tmp_path):
    stopped.back_up()
    play_on(stopped)
    write(stopped.folder, {"server.properties": "online-mode=false\npvp=false\n", "ops.json": "[]"})
    stopped.context.overlay_file.write_text("a: 1")
    stopped.back_up()
    write(stopped.world, {"region/r.0.0.mca": "third"})
    damage(stopped.back_up())
    torn = stopped.back_up().path
    torn.write_bytes(torn.read_bytes()[:-100])
    stopped.backups.import_world(write_zip(tmp_path / "other.zip", {"level.dat": "never restored"})).result(60)
    wipe(stopped)

    stopped.start()
    assert tree(stopped.world)["region/r.0.0.mca"] == tree(stopped.context.bot_memory)["scout/memory.json"] == b"second"
    assert (stopped.stack.folder.properties()["pvp"], stopped.context.overlay_file.read_text()) == ("false", "a: 1")
    assert stopped.stack.folder.properties()["online-mode"] == "false"
    assert stopped.loads.wait(30)


def test_healing_keeps_settings_and_memory_that_are_there(stopped):
    stopped.context.overlay_file.write_text("a: 1")
    stopped.back_up()
    play_on(stopped)
    stopped.context.overlay_file.write_text("a: 2")
    shutil.rmtree(stopped.world)
    stopped.start()
    assert stopped.context.overlay_file.read_text() == "a: 2"
    assert tree(stopped.context.bot_memory) == {"scout/memory.json": b"first"}
    assert tree(stopped.context.workdir("minecraft") / "before-healing")["bots/scout/memory.json"] == b"second"


def test_a_world_without_its_level_file_is_not_overwritten(stopped):
    stopped.back_up()
    play_on(stopped)
    (stopped.world / "level.dat").unlink()
    assert tree(stopped.start().world)["region/r.0.0.mca"] == b"second"


@pytest.mark.parametrize("trouble", ["damaged", "no zip", "not mounted", "a file"])
def test_with_no_good_archive_the_operator_decides(stopped, tmp_path, trouble):
    backup = stopped.back_up()
    damage(backup) if trouble == "damaged" else backup.path.write_text("no zip")
    folder = {"not mounted": tmp_path / "bucket" / "backups", "a file": backup.path}.get(trouble, backup.path.parent)
    wipe(stopped)
    stopped.configure(backups={"folder": folder})
    assert str(folder) in stopped.wait("blocked").detail
    assert not stopped.world.exists()
    stopped.notice("Start a new world").action()
    stopped.wait("running")
    assert backup.path.exists()
    assert not stopped.stack.folder.new_world_allowed()


def test_other_flavours_and_other_people_s_zip_files_are_no_obstacle(stopped):
    backup = stopped.back_up()
    backup.path.write_text("damaged, but not this flavour's")
    zipfile.ZipFile(backup.path.with_name("photos.zip"), "w").close()
    stopped.start(flavour="sandbox")
    assert stopped.stack.notices() == []


@pytest.mark.parametrize("how", ["button", "level-name"])
def test_a_new_world_on_purpose_is_not_healed_away(stopped, how):
    stopped.back_up()
    if how == "button":
        stopped.backups.start_new_world().result(60)
    else:
        stopped.stack.folder.edit_properties({"level-name": "season 2"})
    assert set(tree(stopped.start().world)) == {"level.dat", "blocks.txt"}
