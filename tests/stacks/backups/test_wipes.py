"""Wiped disks, overlapping containers and late buckets, with the stand-in server."""

import shutil
from datetime import UTC, datetime

import nbtlib
import pytest

from stacks.backups import zips
from tests.stacks.backups.conftest import stored
from tests.stacks.minecraft.rig import read_zip, tree, write
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

SERVER_FILES = {
    "plugins/Shop.jar": b"code",
    "plugins/Shop/config.yml": b"password: hunter2",
    "mods/a.jar": b"mod",
    "creative/level.dat": b"a further world",
    "creative/region/r.0.0.mca": b"far",
}


def download(backup, path):
    path.write_bytes(b"".join(backup.download()))
    return path


def test_the_whole_server_comes_back(container):
    old = container().start().build("tower")
    write(old.folder, {**SERVER_FILES, "logs/latest.log": "noise", "ops.json": '["Alex"]'})
    write(old.context.bot_memory, {"scout/memory.json": "tower"})
    old.stack.folder.edit_properties({"pvp": "false"})
    old.until_safe().die()

    new = container().start()
    assert new.built() == ["tower"]
    assert SERVER_FILES.items() <= tree(new.folder).items()
    assert tree(new.context.bot_memory) == {"scout/memory.json": b"tower"}
    assert (new.stack.folder.properties()["pvp"], (new.folder / "ops.json").read_text()) == ("false", '["Alex"]')
    assert not (new.folder / "logs").exists()
    assert new.until_safe().texts() == []
    assert new.backups.safety().text.startswith("Safe as of")


def test_a_download_has_no_credentials_and_brings_all_its_worlds_elsewhere(container, tmp_path):
    rig = container(checkpoint_every=0).start().build("tower")
    write(rig.folder, {**SERVER_FILES, "server.properties": "rcon.password=hunter2\npvp=false", "ops.json": "[]"})
    rig.context.overlay_file.write_text("format: 1\nchanges: {}\n")
    files = read_zip(download(rig.back_up(), tmp_path / "download.zip"))
    assert not any(b"hunter2" in content for content in files.values())
    new = container(tmp_path / "other").configure(run=False)
    imported = new.backups.import_world(tmp_path / "download.zip", "My world.zip").result(60)
    assert (stored(imported)["server/ops.json"], imported.as_json()["label"]) == (b"[]", "My world.zip")
    assert (new.start().built(), (new.folder / "creative/region/r.0.0.mca").read_text()) == (["tower"], "far")
    assert not new.context.overlay_file.exists()


def test_going_back_to_a_checkpoint_lasts_and_changes_no_setting(container):
    rig = container().start().build("tower")
    write(rig.folder, {"creative/level.dat": "first"})
    before = rig.back_up()
    write(rig.build("regret").folder, {**SERVER_FILES, "banned-ips.json": '["10.0.0.1"]'})
    rig.restore(before)
    assert rig.wait("running") and rig.built() == ["tower"]
    assert (tree(rig.folder / "creative"), (rig.folder / "mods").exists()) == ({"level.dat": b"first"}, True)
    rig.backups.restore(before.id, whole=True).result(60)
    assert tree(rig.folder / "plugins") == tree(rig.folder / "mods") == {}
    rig.die()
    new = container().start()
    assert (new.built(), (new.folder / "banned-ips.json").read_text()) == (["tower"], '["10.0.0.1"]')
    new.restore(new.everything("safety")[-1])
    assert new.wait("running") and new.built() == ["tower", "regret"]


@pytest.mark.parametrize("wiped_again", [False, True])
def test_a_bucket_that_arrives_late_brings_the_played_world_back(container, bucket, tmp_path, wiped_again):
    old = container(tmp_path / "real").start().build("tower")
    write(old.folder, {"plugins/Shop.jar": "code"})
    old.until_safe().close()
    new = container().start().build("blank").until_safe()
    assert new.built() == ["blank"]
    if wiped_again:
        new.die()
    shutil.copytree(tmp_path / "real", bucket, dirs_exist_ok=True)
    if wiped_again:
        new = container().start()
    else:
        wait_for(lambda: "The played one is back" in new.events(), 60, new.events)
    assert new.wait("running") and new.built() == ["tower"]
    assert (new.folder / "plugins/Shop.jar").exists()
    new.until_safe().die()
    assert container().start().built() == ["tower"]


def test_a_missing_bucket_blocks_the_start_until_it_is_there(container, bucket, tmp_path):
    container().start().build("tower").close()
    new = container(tmp_path / "mount" / "bucket").configure()
    assert "that it is mounted" in new.wait("blocked").detail
    (tmp_path / "arriving").mkdir()
    bucket.rename(tmp_path / "arriving" / "bucket")
    (tmp_path / "arriving").rename(tmp_path / "mount")
    assert new.wait("running") and new.built() == ["tower"]


def test_a_new_container_waits_for_the_old_one_s_last_play(container):
    old = container(checkpoint_every=600).start().until_safe()
    new = container().configure()
    wait_for(lambda: "Another panel is using" in new.status.detail or "turn at the store" in new.status.detail)
    assert (new.folder / ".world.incoming/level.dat").exists()  # so that little is left to do after a kill
    old.build("last").close()
    assert new.wait("running") and new.built() == ["last"]


def test_two_lineages_are_both_kept_and_the_operator_chooses(container, bucket, tmp_path):
    container().start().build("shared").close()
    old = container(shutil.copytree(bucket, tmp_path / "copy")).start()
    new = container().start().build("new").until_safe()
    theirs = old.build("old").back_up()
    old.close()
    for folder in ("packs", "checkpoints"):
        shutil.copytree(tmp_path / "copy/craftdeck" / folder, bucket / "craftdeck" / folder, dirs_exist_ok=True)
    assert theirs.title in new.says("play that this world lacks")
    new.notice("Keep this world").action()
    assert new.until_safe().texts() == []
    new.die()
    last = container().start()
    assert last.built() == ["shared", "new"]
    assert stored(last.backups.find(theirs.id))["world/blocks.txt"] == b"shared\nold\n"


def test_an_archive_of_the_first_release_that_is_dated_in_the_future_wins_nothing(container, bucket):
    old = container(checkpoint_every=0).start()
    first = old.back_up()
    manifest = first.manifest.model_copy(update={"created": datetime(2099, 1, 1, tzinfo=UTC), "stamp": None})
    (bucket / zips.file_name(manifest)).write_bytes(b"".join(zips.zipped(first, manifest)))
    assert old.build("tower").back_up() == old.backups.listing()[0]
    old.die()
    new = container().start()
    assert (new.built(), new.texts()) == (["tower"], [])


@pytest.mark.parametrize("started", [False, True])
def test_a_new_world_outlives_a_wipe(container, started):
    old = container().start().build("tower")
    write(old.folder, {"plugins/Shop.jar": "code"})
    old.until_safe().configure(backups={"checkpoint_every": 0})
    if not started:
        old.supervisor.stop("minecraft")
    old.backups.start_new_world().result(60)
    old.wait("running" if started else "stopped")
    old.die()
    new = container().start()
    assert (new.built(), (new.folder / "plugins/Shop.jar").exists()) == ([], True)
    new.build("hut").until_safe().die()
    assert container().start().built() == ["hut"]


def test_a_late_bucket_brings_back_neither_an_abandoned_world_nor_the_wish_for_another(container, bucket, tmp_path):
    old = container(tmp_path / "real").start().build("tower").until_safe()
    old.supervisor.stop("minecraft")
    old.backups.start_new_world().result(60)
    old.close()
    new = container().start().build("hut").until_safe()
    shutil.copytree(tmp_path / "real", bucket, dirs_exist_ok=True)
    wait_for(lambda: new.backups.vault.position.abandoned())
    wait_for(lambda: not new.stack.folder.new_world_allowed())
    assert (new.until_safe().until_safe().built(), new.texts()) == (["hut"], [])
    new.die()
    assert container().start().built() == ["hut"]


@pytest.mark.parametrize(("ticks", "is_old_copy"), [(100, True), (9000, False)])
def test_an_old_copy_of_the_world_on_a_wiped_disk_buries_no_play(container, ticks, is_old_copy):
    def with_world(ticks):
        rig = container(checkpoint_every=0).configure(run=False)
        rig.world.mkdir(parents=True)
        nbtlib.File({"Data": nbtlib.Compound(Time=nbtlib.Long(ticks))}, gzipped=True).save(rig.world / "level.dat")
        return rig, rig.back_up()

    old, played = with_world(9000)
    old.die()
    new, _ = with_world(ticks)
    assert [each.id for each in new.backups.vault.rivals()] == [played.id] * is_old_copy


def test_a_world_deleted_under_the_server_is_healed_at_the_restart(container):
    rig = container().start().build("tower").until_safe()
    rig.world.rename(rig.folder.with_name("gone"))
    rig.world.mkdir()  # as a real server does at its next save
    rig.says("folder was deleted")
    pid = rig.status.pid
    rig.supervisor.restart("minecraft")
    rig.wait("running", pid)
    assert rig.built() == ["tower"]
    assert rig.until_safe().texts() == []


def test_a_restore_onto_a_wiped_disk_brings_the_plugins_and_leaves_no_rival(container):
    old = container(checkpoint_every=0).with_world()
    write(old.folder, {"plugins/Shop.jar": "code"})
    chosen, _ = old.back_up(), old.change(0).back_up()
    old.die()
    new = container().configure(run=False)
    new.restore(chosen)
    assert ((new.folder / "plugins/Shop.jar").read_text(), new.until_safe().texts()) == ("code", [])


def test_a_world_put_there_by_hand_is_left_alone(container):
    rig = container().start().build("tower").until_safe()
    rig.supervisor.stop("minecraft")
    rig.wait("stopped")
    shutil.rmtree(rig.world)
    write(rig.world, {"level.dat": "theirs", "blocks.txt": "castle\n"})
    rig.supervisor.start("minecraft")
    assert rig.wait("running") and rig.built() == ["castle"]
