"""A wipe, a failing store or a full one, in the middle of something else."""

import contextlib
import os
import shutil
import sqlite3
import threading
from types import SimpleNamespace

import pytest

from stacks.backups import layout, restoring, risks
from storage import checkpoints, databases, packs, state
from storage.errors import BackupError, StoreError
from storage.lease import Lease
from storage.store import Store
from tests.stacks.minecraft.mirror import NEWEST
from tests.stacks.minecraft.rig import level_dat, tree, write, write_zip
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_plain_zip(monkeypatch):
    monkeypatch.setattr("stacks.backups.vault.Vault.due_for_a_plain_zip", lambda _: None)


@pytest.mark.parametrize("how", ["undo", "level-name"])
def test_a_wish_for_a_new_world_that_was_taken_back_does_not_outlive_a_wipe(container, how):
    old = container().with_world().until_safe()
    world = tree(old.world)
    if how == "undo":
        old.backups.start_new_world().result(60)
        old.restore(old.everything("safety")[0])
    else:
        old.stack.edit_properties({"level-name": "typo"})
        old.stack.edit_properties({"level-name": "world"})
    old.until_safe().die()
    assert sorted(tree(container().healed().world)) == sorted(world)


def test_a_failed_read_leaves_no_half_of_a_further_world(container, monkeypatch):
    def failing(self, checkpoint, pieces):
        for number, piece in enumerate(fetch(self, checkpoint, pieces)):
            if number == 10:
                raise StoreError("503")
            yield piece

    def sizes(rig):
        return {name: len(content) for name, content in tree(rig.folder / "world").items()}

    old, fetch = container().with_world().until_safe(), checkpoints.Checkpoints._fetch
    old.stack.edit_properties({"level-name": "season2"})
    old.storage.flush()
    old.die()
    new = container().configure(run=False)
    wait_for(lambda: new.storage.readable)
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(checkpoints.Checkpoints, "_fetch", failing)
        new.healed()
    assert sizes(new.healed()) == sizes(old)


@pytest.mark.parametrize("how", ["new world", "import"])
def test_another_world_on_a_wiped_disk_keeps_the_plugins_data_and_further_worlds(container, how, tmp_path):
    old = container().with_world()
    write(old.folder, {"plugins/Shop/data.yml": "money: 5", "creative/level.dat": "x"})
    old.until_safe().die()
    new = container().configure(run=False)
    wait_for(lambda: new.storage.tenure is not None)
    if how == "import":
        upload = write_zip(tmp_path / "w.zip", {"w/level.dat": level_dat(NEWEST)})
        new.restore(new.backups.import_world(upload, "w.zip").result(60))
    else:
        new.backups.start_new_world().result(60)
    folder = new.healed().folder
    assert [(folder / name).read_text() for name in ("plugins/Shop/data.yml", "creative/level.dat")] == [
        "money: 5",
        "x",
    ]


def test_nothing_makes_way_for_a_backup_that_can_never_fit(container, bucket, monkeypatch):
    def free_bytes(_):
        return 3_000_000 - sum(pack.stat().st_size for pack in (bucket / packs.FOLDER).glob("*"))

    monkeypatch.setattr(Lease, "settled", True)
    monkeypatch.setattr(packs, "PACK_BYTES", 200_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=0))
    monkeypatch.setattr(Store, "free_bytes", free_bytes)
    rig = container(checkpoint_every=0).with_world(chunks=1)
    for _ in range(5):
        write(rig.world, {"a.bin": os.urandom(500_000)})
        rig.back_up()
    write(rig.folder, {"plugins/huge.bin": os.urandom(10_000_000)})
    with pytest.raises(BackupError):
        rig.back_up()
    assert len(rig.backups.listing()) == 5


def test_a_database_that_cannot_be_copied_is_named_and_is_not_safe(container, monkeypatch):
    rig = container().with_world()
    (rig.folder / "plugins").mkdir()
    with contextlib.closing(sqlite3.connect(rig.folder / "plugins/eco.db")) as database:
        database.executescript("pragma journal_mode=wal; create table t(x)")
        rig.until_safe().until_safe()
        monkeypatch.setattr(databases, "copy", lambda *_: False)  # as with no room, or a writer that keeps its lock
        database.executescript("insert into t values (1)")
        rig.says("eco.db")
        assert rig.backups.safety().troubled


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        (b'{"minecraft:crafted":{"minecraft:compass":1},"minecraft:mined":{"minecraft:stone":9}}', None),
        (b"password: minecraft\nmotd: minecraft", b"password: \nmotd: minecraft"),
        (b'{"apiKey": "minecraft"}', b'{"apiKey": ""}'),
    ],
)
def test_a_short_secret_is_blanked_only_as_the_value_of_a_key(text, stored):
    assert layout.without([b"minecraft"], text) == (stored or text)


def test_state_that_the_store_cuts_short_is_not_called_stored(container, monkeypatch):
    def cutting(store, name, data, **options):
        return write_whole(store, name, data[:-30] if "choices" in name else data, **options)

    old, write_whole = container().with_world().until_safe(), Store.write
    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", cutting)
        write(old.context.data, {"state/accounts.json": '{"format": 1}'})
        with pytest.raises(BackupError):
            old.storage.flush()
        assert not old.backups.safety().is_safe
    old.storage.flush()
    old.die()
    assert (container().context.data / "state/accounts.json").exists()


def test_state_that_arrives_during_the_healing_wins_over_the_backups_older_copy(container, monkeypatch):
    def late(self):
        if not unpacking.is_set():
            raise StoreError("503")
        fetch(self)

    def writing(*arguments):
        unpacking.set()
        wait_for(lambda: new.storage.readable and not new.storage.unreadable)
        return unpack(*arguments)

    fetch, unpack, unpacking = state.State.fetch, restoring.write, threading.Event()
    old = container(checkpoint_every=600).with_world()
    write(old.folder, {"banned-players.json": "[]"})
    old.until_safe()
    write(old.folder, {"banned-players.json": '["Griefer"]'})
    wait_for(lambda: old.backups.safety().is_safe)
    old.die()
    monkeypatch.setattr(state.State, "fetch", late)
    new = container(checkpoint_every=600).configure(run=False)
    monkeypatch.setattr(restoring, "write", writing)
    assert (new.healed().until_safe().folder / "banned-players.json").read_text() == '["Griefer"]'


def test_a_backup_that_was_passed_over_keeps_its_packs(container, bucket, monkeypatch):
    def short(store, name, *arguments):
        return read(store, name, *arguments)[: 50 if name == second.checkpoint.path else None]

    monkeypatch.setattr(Lease, "settled", True)
    old, read = container(checkpoint_every=0).with_world(), Store.read
    old.back_up()
    second = old.change(0).back_up()
    old.die()
    with monkeypatch.context() as patch:
        patch.setattr(Store, "read", short)
        new = container().healed()
    monkeypatch.setattr(checkpoints, "ORPHAN_SECONDS", 0)
    new.back_up()
    new.back_up()
    assert [name for name in second.objects if not (bucket / packs.FOLDER / name).exists()] == []


def test_a_store_that_is_a_link_into_the_data_folder_does_not_last(container, tmp_path):
    (tmp_path / "disk0/store").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "disk0/store")
    assert not risks.is_lasting(container(tmp_path / "link").with_world().backups.vault)
