"""Wiped disks, overlapping containers and late buckets, with the stand-in server."""

import json
import shutil
import threading
from datetime import UTC, datetime

import nbtlib
import pytest

from stacks.backups import archive, checkpointer
from storage import packs
from storage.errors import StoreError
from storage.lease import Lease
from storage.store import Store
from tests.stacks.minecraft.rig import read_zip, tree, write, write_zip
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

DAMAGE = "Couldn't load chunk [3, 4]"
SERVER_FILES = {
    "plugins/Shop.jar": b"code",
    "plugins/Shop/config.yml": b"password: hunter2",
    "mods/a.jar": b"mod",
    "creative/level.dat": b"a further world",
    "creative/region/r.0.0.mca": b"far",
}


def rewrite_manifest(backup, **changes):
    files = read_zip(backup.path)
    files[archive.MANIFEST] = json.dumps(json.loads(files[archive.MANIFEST]) | changes)
    write_zip(backup.path, files)


@pytest.mark.parametrize("newest", ["checkpoint", "archive"])
def test_the_whole_server_comes_back(container, newest):
    old = container().start().build("tower")
    write(old.folder, {**SERVER_FILES, "logs/latest.log": "noise", "ops.json": '["Alex"]'})
    write(old.context.bot_memory, {"scout/memory.json": "tower"})
    old.stack.folder.edit_properties({"pvp": "false"})
    old.until_safe()
    if newest == "archive":
        old.configure(backups={"checkpoint_every": 0}).back_up()
    old.die()

    new = container().start()
    assert new.built() == ["tower"]
    assert SERVER_FILES.items() <= tree(new.folder).items()
    assert tree(new.context.bot_memory) == {"scout/memory.json": b"tower"}
    assert (new.stack.folder.properties()["pvp"], (new.folder / "ops.json").read_text()) == ("false", '["Alex"]')
    assert not (new.folder / "logs").exists()
    assert new.until_safe().texts() == []
    assert new.backups.safety().text.startswith("Safe as of")


def test_a_download_is_an_ordinary_backup_without_credentials(container, tmp_path):
    rig = container(checkpoint_every=0).start().build("tower")
    write(rig.folder, {**SERVER_FILES, "server.properties": "rcon.password=hunter2\npvp=false"})
    (tmp_path / "download.zip").write_bytes(b"".join(checkpointer.as_zip(rig.backups.checkpoint().result(60))[1]))
    files = read_zip(tmp_path / "download.zip")
    assert (files["world/blocks.txt"], files["worlds/creative/region/r.0.0.mca"]) == (b"tower\n", b"far")
    assert not any(b"hunter2" in content for content in files.values())
    imported = rig.backups.import_world(tmp_path / "download.zip", "My world.zip").result(60)
    assert (read_zip(imported.path)["world/blocks.txt"], imported.as_json()["label"]) == (b"tower\n", "My world.zip")


def test_going_back_to_a_checkpoint_lasts_and_changes_no_setting(container):
    rig = container().start().build("tower")
    write(rig.folder, {"creative/level.dat": "first"})
    before = rig.backups.checkpoint("Before Shop").result(60)
    write(rig.build("regret").folder, {**SERVER_FILES, "banned-ips.json": '["10.0.0.1"]'})
    rig.restore(before)
    assert rig.wait("running") and rig.built() == ["tower"]
    assert (tree(rig.folder / "creative"), (rig.folder / "mods").exists()) == ({"level.dat": b"first"}, True)
    rig.backups.restore(before.id, whole=True).result(60)
    assert not (rig.folder / "plugins").exists()
    rig.die()
    new = container().start()
    assert (new.built(), (new.folder / "banned-ips.json").read_text()) == (["tower"], '["10.0.0.1"]')
    new.restore([each for each in new.backups.checkpoints() if each.manifest.reason == "safety"][-1])
    assert new.wait("running") and new.built() == ["tower", "regret"]


def test_an_idle_world_stores_nothing(container, bucket):
    rig = container().start().until_safe()
    before = tree(bucket / "craftdeck/packs").keys(), tree(bucket / "craftdeck/checkpoints").keys()
    rig.until_safe().until_safe()
    assert (tree(bucket / "craftdeck/packs").keys(), tree(bucket / "craftdeck/checkpoints").keys()) == before
    assert "the game" not in rig.log()  # neither Saving nor Saved


def test_checkpoints_are_thinned_and_their_packs_freed(container, bucket, monkeypatch):
    monkeypatch.setattr(Lease, "settled", True)
    rig = container().start()
    for number in range(14):
        rig.build(f"wall{number}").until_safe()
    kept = rig.until_safe().backups.checkpoints()
    assert len(kept) == 11  # the newest ten, and the first of its ten minutes
    assert set(tree(bucket / packs.FOLDER)) == {name for each in kept for name in each.checkpoint.packs}


@pytest.mark.parametrize("wiped_again", [False, True])
def test_a_bucket_that_arrives_late_brings_the_played_world_back(container, bucket, tmp_path, wiped_again):
    container(tmp_path / "real").start().build("tower").until_safe().close()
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
    old = container(checkpoint_every=600).start()
    new = container().configure()
    wait_for(lambda: "Another panel is using" in new.status.detail)
    old.build("last").close()
    assert new.wait("running") and new.built() == ["last"]


def test_two_lineages_are_both_kept_and_the_operator_chooses(container):
    container().start().build("shared").close()
    old = container(at_shutdown=True).start().until_safe()
    old.storage._closed.set()  # it loses touch with the store, and its lease ends
    for thread in old.storage._threads:
        thread.join()
    old.storage._lease.release([])
    new = container().start().build("new").until_safe()
    old.build("old").close()
    [theirs] = new.backups.listing()
    assert theirs.id in new.says("play that this world lacks")
    new.notice("Keep this world").action()
    assert new.until_safe().texts() == []
    new.die()
    assert container().start().built() == ["shared", "new"]
    assert read_zip(theirs.path)["world/blocks.txt"] == b"shared\nold\n"


def test_after_damage_the_good_backups_stay_even_through_a_wipe(container):
    settings = {"keep": 1, "keep_daily": 0}
    old = container(**settings).start()
    good = old.back_up()
    old.type(f"test-log {DAMAGE}")
    assert "The world is damaged" in old.says(DAMAGE)
    old.build("after").until_safe().die()
    new = container(**settings).start()
    assert new.built() == ["after"]
    damaged = [new.back_up() for _ in range(3)]
    assert ([each.id for each in new.backups.listing()], damaged[0].health) == ([damaged[-1].id, good.id], "damaged")
    new.notice("Accept the damage").action()
    assert [new.back_up()] == new.backups.listing()


def test_a_world_that_no_server_has_loaded_pushes_out_nothing(container):
    rig = container(keep=1, keep_daily=0, checkpoint_every=0).start()
    rig.supervisor.stop("minecraft")
    rig.wait("stopped")
    good = rig.back_up()
    write(rig.world, {"region/r.0.0.mca": "spoilt by hand"})
    untried = [rig.back_up() for _ in range(2)]
    assert (rig.backups.listing(), good.health, untried[0].health) == ([untried[1], good], "good", "untried")


@pytest.mark.parametrize("stamp", [{}, {"stamp": None}], ids=["of this release", "of the first release"])
def test_an_archive_dated_in_the_future_is_ordered_by_what_it_follows(container, stamp):
    old = container(checkpoint_every=0).start()
    rewrite_manifest(old.back_up(), created=datetime(2099, 1, 1, tzinfo=UTC).isoformat(), **stamp)
    newest = old.build("tower").back_up()
    assert old.backups.listing()[0].id == newest.id
    old.die()
    new = container().start()
    assert (new.built(), new.texts()) == (["tower"], [])


def test_a_damaged_checkpoint_is_passed_over_and_its_pieces_are_stored_again(container, bucket):
    old = container(checkpoint_every=0).start().build("tower")
    first = old.backups.checkpoint().result(60)
    second = old.build("wall").backups.checkpoint().result(60)
    [pack] = second.checkpoint.packs.keys() - first.checkpoint.packs.keys()
    second.engine.require_whole(second.checkpoint)  # until the store has listed a pack, it counts as on its way
    (bucket / packs.FOLDER / pack).unlink()
    third = old.backups.checkpoint().result(60)
    [pack] = third.checkpoint.packs.keys() - first.checkpoint.packs.keys()
    assert third.engine.files(third.checkpoint)
    old.die()
    (bucket / packs.FOLDER / pack).write_bytes(bytes(third.checkpoint.packs[pack]))
    new = container().start()
    assert (new.built(), new.until_safe().texts()) == (["tower"], [])
    assert f"Passed over {third.id}" in new.events()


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
    wait_for(lambda: new.backups.target.position.abandoned())
    wait_for(lambda: not new.stack.folder.new_world_allowed())
    assert (new.until_safe().until_safe().built(), new.texts()) == (["hut"], [])
    new.die()
    assert container().start().built() == ["hut"]


def test_one_failed_read_does_not_bring_back_an_older_world(container, monkeypatch):
    old = container(checkpoint_every=0).start()
    old.back_up()
    newest = old.build("tower").backups.checkpoint().result(60).checkpoint.path
    old.die()
    read, failed = Store.read, []

    def stumble(store, name, *span):
        if name == newest and not failed:
            failed.extend({threading.current_thread().name} - {"checkpoints"})
            raise StoreError("Too many requests")
        return read(store, name, *span)

    monkeypatch.setattr(Store, "read", stumble)
    assert (container().start().built(), len(failed)) == (["tower"], 1)


def test_the_checkpoint_being_restored_is_not_pruned_meanwhile(container, monkeypatch):
    monkeypatch.setattr(Lease, "settled", True)
    rig = container(checkpoint_every=0).start().build("tower")
    chosen = rig.backups.checkpoint().result(60)
    take = checkpointer.take

    def take_and_prune(target, *given, **options):
        taken = take(target, *given, **options)
        target.catalog.engine.prune(lambda found: found[1:])
        return taken

    monkeypatch.setattr(checkpointer, "take", take_and_prune)
    rig.build("regret").restore(chosen)
    assert rig.wait("running") and rig.built() == ["tower"]


@pytest.mark.parametrize(("ticks", "is_old_copy"), [(100, True), (9000, False)])
def test_an_old_copy_of_the_world_on_a_wiped_disk_buries_no_play(container, ticks, is_old_copy):
    def with_world(ticks):
        rig = container(checkpoint_every=0).configure(run=False)
        rig.world.mkdir(parents=True)
        nbtlib.File({"Data": nbtlib.Compound(Time=nbtlib.Long(ticks))}, gzipped=True).save(rig.world / "level.dat")
        return rig, rig.backups.checkpoint().result(60)

    old, played = with_world(9000)
    old.die()
    new, _ = with_world(ticks)
    assert [each.id for each in new.backups.target.rivals()] == [played.id] * is_old_copy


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


def test_a_world_put_there_by_hand_is_left_alone(container):
    rig = container().start().build("tower").until_safe()
    rig.supervisor.stop("minecraft")
    rig.wait("stopped")
    shutil.rmtree(rig.world)
    write(rig.world, {"level.dat": "theirs", "blocks.txt": "castle\n"})
    rig.supervisor.start("minecraft")
    assert rig.wait("running") and rig.built() == ["castle"]


def test_an_import_brings_no_settings(container, tmp_path):
    old = container(tmp_path / "other").start()
    old.context.overlay_file.write_text("flavour: paper")
    download = old.back_up().path
    new = container().configure(run=False)
    new.backups.import_world(download).result(60)
    new.start()
    assert not new.context.overlay_file.exists()
