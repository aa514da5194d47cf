"""Stores and disks that are full, read-only, slow or remote."""

import errno
import os
import tempfile
import threading
import time
from collections import Counter

import pytest

from stacks.backups import risks
from storage import packs, store
from storage.errors import BackupError
from storage.store import Store
from tests.stacks.minecraft.rig import tree, write
from tests.support.hub_bucket import hub_bucket
from tests.support.minio import Minio
from tests.support.s3 import Front, s3_bucket, use
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("open_bucket", [s3_bucket, hub_bucket])
def test_everything_works_on_a_bucket(container, monkeypatch, open_bucket):
    with open_bucket(monkeypatch) as bucket:
        old = container(bucket).start().build("tower")
        backup = old.back_up()
        wait_for(lambda: old.everything("plain"))
        old.stack.folder.edit_properties({"pvp": "false"})
        old.build("wall").until_safe().die()
        new = container(bucket).start()
        assert (new.built(), new.stack.folder.properties()["pvp"]) == (["tower", "wall"], "false")
        new.restore(backup)
        assert new.wait("running") and new.built() == ["tower"]
        new.backups.delete(backup.id)
        assert [each.reason for each in new.backups.listing()] == ["restored", "safety"]
        new.close()


def test_a_backup_costs_a_bucket_three_writes_and_no_listing_and_an_idle_world_nothing(container, monkeypatch):
    def counted(method):
        def call(self, *given, **options):
            if given and threading.current_thread().name == "backups":  # deleting nothing sends no request
                calls.update([method.__name__])
            return method(self, *given, **options)

        return call

    with s3_bucket(monkeypatch) as bucket:
        rig, calls = container(bucket).with_world().until_safe().until_safe(), Counter()
        for method in (Store.list, Store.write, Store.delete):
            monkeypatch.setattr(Store, method.__name__, counted(method))
        assert not (rig.until_safe().until_safe() and calls)
        rig.backups.vault.position.update(verified_at=time.time())
        rig.configure(run=False, backups={"checkpoint_every": 0}).until_safe().change(1).until_safe()
        assert calls == {"write": 3}
        rig.close()


def test_a_bucket_that_answers_404_to_everything_for_a_second_costs_a_wiped_disk_nothing(container, monkeypatch):
    def lying(request):
        if "/packs/" in request.path:
            began.append(time.monotonic())
        return (404, b"<Error><Code>NoSuchKey</Code></Error>") if began and time.monotonic() - began[0] < 1 else None

    with tempfile.TemporaryDirectory() as folder, Minio(folder) as minio, Front(minio) as front:
        use(monkeypatch, front.variables)
        monkeypatch.setattr(packs, "PAUSES", (0.2, 0.5, 1.0))
        old, began = container(bucket := f"s3://{minio.new_bucket()}").with_world().until_safe(), []
        world = tree(old.change(1).until_safe().world)
        old.die()
        front.fault = lying
        new = container(bucket).healed()
        assert (tree(new.world), len(began) > 1, new.backups.vault.position.state.loss) == (world, True, None)
        new.close()


def test_a_store_that_hangs_is_named_and_holds_up_neither_a_restart_nor_the_shutdown(container, bucket, monkeypatch):
    monkeypatch.setattr(risks, "GRACE_SECONDS", 0)
    rig, answer = container(at_shutdown=True).start().until_safe(), threading.Event()
    rig.storage.store.deadline = 0.3
    for method in ("ls", "pipe_file"):
        monkeypatch.setattr(store.Folder, method, lambda *_, **__: answer.wait())
    try:
        assert "it does not answer" in rig.build("tower").says(str(bucket))
        rig.says("A wipe of the disk would now lose")
        assert rig.backups.safety().text.startswith("Not safe")
        pid = rig.status.pid
        rig.type("test-die oops")
        rig.wait("running", pid)
        with pytest.raises(BackupError, match="does not answer"):
            rig.backups.listing()
        rig.storage.store.deadline = 600
        rig.close()
    finally:
        answer.set()


def test_one_unreadable_entry_hides_no_other(stopped):
    backup, folder = stopped.back_up(), stopped.context.data / "backups"
    os.mkfifo(folder / "pipe.zip")
    (folder / "loop.zip").symlink_to("loop.zip")
    (folder / "nowhere.zip").symlink_to("gone")
    (folder / "folder.zip").mkdir()
    assert stopped.backups.listing() == [backup]
    assert {"pipe.zip", "loop.zip", "nowhere.zip"} <= stopped.backups.vault.catalog.main.unreadable().keys()


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
def test_a_restore_and_its_undo_work_when_the_store_takes_nothing(container, bucket, monkeypatch, number):
    def refusing(self, path, *given, **options):
        if path.startswith(str(bucket)):
            raise OSError(number, os.strerror(number))
        return pipe_file(self, path, *given, **options)

    rig, pipe_file = container().with_world(), store.Folder.pipe_file
    backup, then = rig.back_up(), tree(rig.world)
    monkeypatch.setattr(store.Folder, "pipe_file", refusing)
    now = tree(rig.change(1).world)
    rig.restore(backup)
    assert (tree(rig.world), "so it stays on this disk" in rig.events()) == (then, True)
    rig.restore(rig.everything("safety")[0])
    assert tree(rig.world) == now


def test_a_save_that_fails_is_a_warning_before_and_after_the_restart(container):
    rig = container(checkpoint_every=0).start()
    rig.type("test-fail-write")
    assert "before you restart" in rig.says("The world is not saved")
    wait_for(lambda: "The world is not saved" in rig.events())
    assert rig.backups.vault.position.health() == "untried"  # so that files cut short push out no good backup
    pid = rig.status.pid
    rig.supervisor.restart("minecraft")
    rig.wait("running", pid)
    rig.says("its last play is lost")


def test_a_damaged_state_file_is_a_notice(container):
    rig = container().configure(run=False)
    write(rig.context.data, {"state/world-paper.json": "{torn"})
    rig.configure(run=False, flavour="paper")
    rig.says("state/world-paper.json")
    rig.notice("Dismiss").action()
    assert rig.texts() == []
