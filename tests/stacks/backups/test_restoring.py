import errno
import itertools
import json
import random
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from stacks.backups import salvage, settings_files, swap, zips
from stacks.backups.backup import UnknownBackup
from stacks.minecraft import admission, players
from storage.errors import BackupError
from supervisor.spec import Component, Launch
from tests.stacks.backups.conftest import stored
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


def as_archive(rig, **changes):
    """The only backup is then a zip file, as earlier releases stored them."""
    backup, folder = rig.back_up(), rig.context.data / "backups"
    data = b"".join(backup.download())
    rig.backups.verify().result(60)
    rig.backups.vault.position.update(stamp=None)  # so that no plain zip follows
    shutil.rmtree(folder)
    write(folder, {"old.zip": data})
    if changes:
        write_zip(folder / "old.zip", {**read_zip(folder / "old.zip"), **changes})
    return folder / "old.zip"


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


def test_a_restore_leaves_the_schematics_and_an_old_backup_brings_those_that_are_missing(stopped):
    as_archive(stopped, **{"bots/_schematics/hut.json": "old", "bots/_schematics/wall.json": "old"})
    write(stopped.context.bot_memory, {"_schematics/hut.json": "new", "_schematics/tower.json": "new"})
    stopped.backups.restore("old").result(60)
    assert tree(stopped.context.bot_memory / "_schematics") == {"hut.json": b"new", "tower.json": b"new"}
    wipe(stopped)
    shutil.rmtree(stopped.context.data / "backups/craftdeck")
    assert tree(stopped.start().context.bot_memory / "_schematics").keys() == {"hut.json", "wall.json"}


def test_no_link_leads_a_restore_out_of_the_server_s_folder(stopped, tmp_path):
    write(stopped.folder, {"plugins/Shop/config.yml": "then"})
    backup = stopped.back_up()
    shutil.rmtree(stopped.folder / "plugins/Shop")
    (stopped.folder / "plugins/Shop").symlink_to(stopped.context.data / "state")
    with pytest.raises(BackupError, match="is a link"):
        stopped.backups.restore(backup.id, whole=True).result(60)
    assert not (stopped.context.data / "state/config.yml").exists()


def test_a_plain_import_has_no_settings_to_restore(stopped, tmp_path):
    stopped.context.overlay_file.write_text("format: 1\nchanges: {a: 1}")
    backup = stopped.backups.import_world(write_zip(tmp_path / "a.zip", {"level.dat": "a"}), "a.zip").result(60)
    assert settings_files.changes(backup, stopped.stack.folder, stopped.context.overlay_file) == {}


def test_restored_lists_do_not_let_in_the_name_of_a_bot_that_has_been_removed(stopped):
    folder = stopped.stack.folder
    admission.admit_bots(folder, ["Gone", "stays"], None)
    players.allow_offline(folder.path, ["Alex"])
    backup = stopped.back_up()
    admission.admit_bots(folder, ["stays"], None)
    players.strike(folder.path, "allowed", ["Alex"])
    [restored] = settings_files.changes(backup, folder, stopped.context.overlay_file).values()
    assert sorted(map(players.name_of, players.parse_list(restored))) == ["Alex", "stays"]


def test_what_was_running_is_stopped_and_started_again(rig):
    server = rig.start(others=[BOT]).status.pid
    bot = rig.wait("running", name="scout").pid
    backup = rig.back_up()
    rig.type("test-build regret")
    rig.restore(backup)
    assert rig.wait("running", server).last_failure is None
    rig.wait("running", bot, name="scout")
    assert (rig.world / "blocks.txt").read_text() == ""
    assert stored(rig.backups.listing()[1])["world/blocks.txt"] == b"regret\n"


def test_a_world_on_another_disk_stays_there(stopped, tmp_path):
    stopped.world.rename(tmp_path / "disk")
    stopped.world.symlink_to(tmp_path / "disk")
    backup = stopped.back_up()
    play_on(stopped)
    stopped.restore(backup)
    assert stopped.world.is_symlink()
    assert tree(tmp_path / "disk")["region/r.0.0.mca"] == b"first"


@pytest.mark.parametrize(("owner", "step"), [(salvage, "write_file"), (swap, "save_json"), (Path, "rename")])
def test_a_full_disk_at_any_point_loses_neither_world_nor_backup(stopped, monkeypatch, owner, step):
    first, backup = state(stopped), stopped.back_up()
    play_on(stopped)
    second, real = state(stopped), getattr(owner, step)
    for failing in itertools.count():
        calls = itertools.count()

        def fill_up(*arguments, calls=calls, failing=failing, **options):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "injected")
            return real(*arguments, **options)

        monkeypatch.setattr(owner, step, fill_up)
        error = stopped.backups.restore(backup.id).exception(60)
        assert state(stopped) == (second if error else first)
        assert backup in stopped.backups.listing()
        if next(calls) <= failing:
            break
        assert not error or "disk is full" in str(error)
        play_on(stopped)
    assert failing > 1


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"world/../../escaped": "x"}, "outside its folder"),
        ({"/escaped": "x"}, "outside its folder"),
        ({zips.MANIFEST: json.dumps({"format": 2})}, "Upgrade Craftdeck"),
    ],
)
def test_a_bad_archive_is_refused_before_the_server_is_touched(stopped, tmp_path, extra, message):
    as_archive(stopped, **extra)
    before = state(stopped)
    with pytest.raises(BackupError, match=message):
        stopped.backups.restore("old").result(60)
    assert (state(stopped), list(tmp_path.rglob("escaped"))) == (before, [])


def test_any_damage_to_an_archive_is_harmless_or_a_clear_refusal(stopped):
    path, chance, refused = as_archive(stopped), random.Random(0), 0
    whole, files = path.read_bytes(), stored(stopped.backups.find("old"))
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(damaged)
        try:
            stopped.backups.vault.catalog.main.zips.scan(again=path.name)
            assert stored(stopped.backups.find("old")) == files
        except BackupError:
            refused += 1
    assert refused > 60


def test_another_flavour_a_newer_version_and_an_unknown_id_are_refused(stopped, tmp_path):
    backup = stopped.back_up()
    with pytest.raises(UnknownBackup):
        stopped.backups.restore(f"../backups/{backup.id}")
    with pytest.raises(BackupError, match="Choose the version"):
        stopped.configure(run=False, version="1.20.4").restore(backup)
    with pytest.raises(BackupError, match="Choose the flavour jar"):
        stopped.configure(run=False, flavour="paper").restore(backup)


def test_a_wiped_disk_heals_from_the_newest_backup_and_not_from_an_import(stopped, tmp_path):
    stopped.back_up()
    play_on(stopped)
    write(stopped.folder, {"server.properties": "online-mode=false\npvp=false\n", "ops.json": "[]"})
    stopped.context.overlay_file.write_text("a: 1")
    stopped.back_up()
    stopped.backups.import_world(write_zip(tmp_path / "other.zip", {"level.dat": "never restored"}), "a").result(60)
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


@pytest.mark.parametrize("trouble", ["no zip", "a file"])
def test_with_no_good_backup_the_operator_decides(stopped, trouble):
    path = as_archive(stopped)
    if trouble == "a file":
        shutil.rmtree(path := path.parent)
    path.write_text("no zip")
    wipe(stopped)
    assert "backups" in stopped.configure().wait("blocked").detail
    assert not stopped.world.exists()
    stopped.notice("Start a new world").action()
    stopped.wait("running")
    assert path.exists()
    assert not stopped.stack.folder.new_world_allowed()


def test_other_flavours_and_other_people_s_zip_files_are_no_obstacle(stopped):
    stopped.back_up()
    write(stopped.context.data / "backups", {"20260101-000000-000-jar-00000000-manual.zip": "not this flavour's"})
    zipfile.ZipFile(stopped.context.data / "backups/photos.zip", "w").close()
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
