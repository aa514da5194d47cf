"""A store that rots, loses objects, or lies for a moment."""

import shutil
import time
import zipfile

import pytest

from stacks.backups import anvil, extracting, routine
from storage import checkpoints, packs
from storage.errors import BackupError, Missing
from storage.lease import Lease
from storage.store import Store
from tests.stacks.backups.conftest import flip, flip_in, stored
from tests.stacks.minecraft.rig import tree, write
from tests.support import regions
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

REGION = "world/region/r.0.0.mca"


def chunks_of(data):
    return anvil.read_chunks(lambda spans: [data[start:end] for start, end in spans], len(data), range(anvil.CHUNKS))


@pytest.fixture
def played(container, monkeypatch):
    """Two backups that share a pack. No plain zip stands behind them."""
    monkeypatch.setattr("stacks.backups.vault.Vault.due_for_a_plain_zip", lambda _: None)
    rig = container(checkpoint_every=0).with_world()
    rig.first, rig.first_world = rig.back_up(), tree(rig.world)
    rig.second = rig.change(0).back_up()
    return rig


@pytest.mark.parametrize("how", ["a flipped bit", "cut short", "deleted"])
def test_any_one_damaged_object_is_found_and_mended(container, bucket, tmp_path, how):
    rig = container(checkpoint_every=0).with_world(chunks=5)
    write(rig.folder, {"plugins/Shop/config.yml": "price: 3"})
    rig.back_up()
    for number in range(6):  # each round begins with what the last one mended
        newest = rig.change(number).back_up()
        plain = wait_for(lambda then=newest: [each for each in rig.everything("plain") if each.stamp == then.stamp])[0]
        objects = [newest.checkpoint.path, f"{plain.id}.zip", *(f"{packs.FOLDER}/{name}" for name in newest.objects)]
        path = bucket / objects[number % len(objects)]
        rig.backups.verify().result(60)  # so that the zip is whole and closed
        if how == "deleted":
            path.unlink()
        elif how == "cut short":
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        else:
            flip(path, path.stat().st_size * 2 // 3)
        mended = rig.backups.verify().result(60)
        assert sum(mended.read_back())
        _, losses = extracting.extract(str(bucket), tmp_path / f"out{number}", mended.id)
        assert (losses, tree(tmp_path / f"out{number}/world")) == ([], tree(rig.world))
        assert (tmp_path / f"out{number}/plugins/Shop/config.yml").read_text() == "price: 3"
        if path.suffix == ".zip":
            rig.change(0).back_up()
            wait_for(lambda: all(zipfile.is_zipfile(each) for each in bucket.glob("*.zip")))


def test_a_flipped_bit_in_a_shared_pack_is_found_unasked_and_a_wipe_loses_nothing(
    played, container, bucket, monkeypatch
):
    flip_in(bucket, played.second, REGION, 20)
    monkeypatch.setattr(routine, "VERIFY_SECONDS", 0.5)
    wait_for(lambda: "It is stored again from this disk" in played.events())
    world = tree(played.change(1).until_safe().world)
    played.die()
    new = container().healed()
    assert (tree(new.world), new.texts()) == (world, [])


def test_a_restore_and_its_undo_work_in_spite_of_a_flipped_bit(played, bucket):
    flip_in(bucket, played.second, REGION, 20)
    before = tree(played.change(1).world)
    played.restore(played.first)
    assert tree(played.world) == played.first_world
    played.restore(played.everything("safety")[0])
    assert tree(played.world) == before


def test_a_backup_that_cannot_be_mended_is_refused(played, bucket):
    flip_in(bucket, played.first, REGION, 1)
    regions.write_region(played.chance, played.region, 3)  # so that the disk has that chunk no longer
    before = tree(played.world)
    with pytest.raises(BackupError, match="cannot be read whole"):
        played.restore(played.first)
    assert (tree(played.world), list(played.folder.glob(".*.incoming"))) == (before, [])


@pytest.mark.parametrize(("piece", "fate"), [(-1, "x 0, z 0 in world/region is from the backup"), (20, "is lost")])
def test_healing_loses_one_chunk_says_which_and_keeps_what_it_passed_over(played, container, bucket, piece, fate):
    flip_in(bucket, played.second, REGION, piece)
    now, then = chunks_of(played.region.read_bytes()), chunks_of(played.first_world["region/r.0.0.mca"])
    played.die()
    new = container(keep=1, keep_daily=0).healed()
    healed = chunks_of((new.world / "region/r.0.0.mca").read_bytes())
    [slot] = [slot for slot in now if now[slot] != healed[slot]]
    assert healed[slot] == (then[slot] if piece == -1 else b"")
    assert fate in new.says(f"the chunk at x {16 * slot}, z 0")
    new.until_safe().die()
    again = container(keep=1, keep_daily=0).healed()
    again.notice("Play on").action()
    newest = [again.back_up() for _ in range(3)][-1]
    assert ([each.id for each in again.backups.listing()], again.texts()) == ([newest.id, played.second.id], [])


def test_healing_needs_no_one_pack_for_the_list_of_files(played, container, bucket):
    piece = next(packs.pieces_in(played.second.checkpoint.index))
    flip(bucket / packs.FOLDER / packs.pack_name(piece.pack), piece.offset + 5)
    world = tree(played.world)
    played.die()
    assert tree(container().healed().world) == world


def test_a_damaged_record_is_named_and_kept(played, container, bucket, monkeypatch):
    monkeypatch.setattr(Lease, "settled", True)
    played.die()
    flip(bucket / played.second.checkpoint.path, 100)
    new = container().healed()
    assert tree(new.world) == played.first_world
    assert played.second.id in new.says("any later play is lost")
    new.backups.verify().result(60)
    new.back_up()
    assert (bucket / played.second.checkpoint.path).exists()


@pytest.mark.parametrize("folder", [packs.FOLDER, checkpoints.FOLDER, "craftdeck/"])
def test_a_second_of_404s_while_healing_loses_nothing(played, container, monkeypatch, folder):
    world, read, began = tree(played.world), Store.read, []
    played.die()
    monkeypatch.setattr(packs, "PAUSES", (0.2, 0.5, 1.0))

    def lying(store, name, *span):
        if name.startswith(folder) and name.startswith((packs.FOLDER, checkpoints.FOLDER)):
            began.append(time.monotonic())
            if began[-1] - began[0] < 1:
                raise Missing("404")
        return read(store, name, *span)

    monkeypatch.setattr(Store, "read", lying)
    new = container().healed()
    assert (tree(new.world), new.texts()) == (world, [])


def test_a_store_that_finds_nothing_for_long_blocks_the_start_and_loses_nothing(played, container, monkeypatch):
    world, read, is_lying = tree(played.world), Store.read, []
    played.die()

    def lying(store, name, *span):
        if is_lying or name.startswith(packs.FOLDER):
            is_lying.append(True)
            raise Missing("404")
        return read(store, name, *span)

    new = container().configure(run=False)
    with monkeypatch.context() as patch:
        patch.setattr(Store, "read", lying)
        with pytest.raises(BackupError, match="404"):
            new.healed()
    assert tree(new.healed().world) == world


def test_what_the_store_does_not_give_back_is_no_backup(played, bucket, monkeypatch):
    write_object = Store.write
    monkeypatch.setattr(Store, "write", lambda store, name, data, **more: write_object(store, name, data[1:], **more))
    with pytest.raises(BackupError, match="did not give back"):
        played.change(5).back_up()
    assert played.backups.listing() == [played.second, played.first]


def test_a_store_that_is_emptied_is_filled_again(played, container, bucket):
    played.backups.verify().result(60)
    # On the backups' thread, so that no backup builds on a pack that is about to go.
    played.backups._worker.submit(lambda: shutil.rmtree(bucket / packs.FOLDER)).result(60)
    mended = wait_for(lambda: played.everything("automatic"))[0]
    assert stored(mended)[REGION] == played.region.read_bytes()


def test_with_every_pack_gone_the_plain_zip_brings_the_world_back(container, bucket):
    rig = container(checkpoint_every=0).with_world()
    rig.back_up()
    wait_for(lambda: rig.everything("plain"))
    world = tree(rig.world)
    rig.backups.verify().result(60)
    rig.die()
    shutil.rmtree(bucket / packs.FOLDER)
    assert tree(container().healed().world) == world


@pytest.mark.parametrize("asked", [True, False])
def test_a_last_backup_that_vanishes_is_stored_again_though_an_older_one_is_whole(played, bucket, tmp_path, asked):
    played.backups.verify().result(60)
    (bucket / played.second.checkpoint.path).unlink()
    if asked:
        again = played.backups.verify().result(60)
    else:
        played.backups._worker.submit(played.backups.vault.prune).result(60)
        again = wait_for(lambda: [each for each in played.everything() if each.id != played.first.id])[0]
    _, losses = extracting.extract(str(bucket), tmp_path / "out", again.id)
    assert (losses, tree(tmp_path / "out/world")) == ([], tree(played.world))
