"""The operator's choices through wipes, overlapping panels and buckets that arrive late."""

import shutil
import time

import pytest

from storage import choices, service
from storage.service import Storage
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name in ("BEAT_SECONDS", "_POLL_SECONDS", "_WAITING_POLL_SECONDS"):
        monkeypatch.setattr(service, name, 0.02)


@pytest.fixture
def bucket(tmp_path):
    return tmp_path / "bucket"


@pytest.fixture
def open_disk(tmp_path, bucket):
    opened = []

    def open_disk(name, location=bucket, **options):
        storage = Storage(location, tmp_path / name)
        opened.append(storage)
        storage.told = []
        storage.start()
        storage.keep(tmp_path / name / "overlay.yaml", lambda: storage.told.append(1), **options)
        storage.keep(tmp_path / name / "accounts")
        return storage, tmp_path / name

    yield open_disk
    for storage in opened:
        storage.close()


def choose(storage, file, text):
    """Waits until the store has it."""
    wait_for(lambda: storage.tenure is not None)
    before = storage._choices.last_written
    file.unlink() if text is None else choices.write_atomically(file, text.encode())
    wait_for(lambda: storage._choices.last_written != before)


def holds(file, text):
    wait_for(lambda: file.exists() and file.read_text() == text)


def test_files_and_folders_are_back_before_they_are_read(open_disk):
    old, disk = open_disk("old")
    for name, text in {"overlay.yaml": "paper", "accounts/a": "a", "accounts/b": "b"}.items():
        choose(old, disk / name, text)
    choose(old, disk / "accounts/b", None)
    old.close()
    _, disk = open_disk("wiped")
    assert (disk / "overlay.yaml").read_text() == "paper"
    assert [path.name for path in (disk / "accounts").iterdir()] == ["a"]


def test_a_new_panel_waits_and_then_gets_the_old_one_s_last_choice(open_disk):
    old, old_disk = open_disk("old")
    choose(old, old_disk / "overlay.yaml", "first")
    new, new_disk = open_disk("new")
    wait_for(lambda: new.waiting)
    assert not new.readable
    assert "Another panel" in new.problems()[0]
    choices.write_atomically(new_disk / "accounts/made meanwhile", b"kept")
    (old_disk / "overlay.yaml").write_text("last")
    old.close()
    wait_for(lambda: new.readable)
    assert (new_disk / "overlay.yaml").read_text() == "last"
    assert new.told
    new.close()
    assert (open_disk("third")[1] / "accounts/made meanwhile").read_text() == "kept"


def test_a_bucket_that_arrives_late_wins_and_what_it_replaces_is_kept(open_disk, bucket, tmp_path):
    old, disk = open_disk("old", tmp_path / "real")
    choose(old, disk / "overlay.yaml", "played")
    old.close()
    time.sleep(0.002)
    new, disk = open_disk("new")
    for text in ("blank", "more", "and more"):
        choose(new, disk / "overlay.yaml", text)
    shutil.copytree(tmp_path / "real", bucket, dirs_exist_ok=True)
    holds(disk / "overlay.yaml", "played")
    assert (disk / "state/replaced/overlay.yaml").read_text() == "and more"
    new.close()
    assert (open_disk("wiped")[1] / "overlay.yaml").read_text() == "played"


def test_a_disk_that_moves_to_another_store_keeps_its_own_choices(open_disk, tmp_path):
    for name, location in (("stale", "second"), ("disk", "first")):
        storage, disk = open_disk(name, tmp_path / location)
        choose(storage, disk / "overlay.yaml", name)
        storage.close()
    storage, disk = open_disk("disk", tmp_path / "second")
    wait_for(lambda: storage._choices.last_written)
    storage.close()
    assert (open_disk("wiped", tmp_path / "second")[1] / "overlay.yaml").read_text() == "disk"


@pytest.mark.parametrize("how", ["set aside as damaged", "data folder wiped"])
def test_a_file_that_is_lost_comes_back(open_disk, how):
    storage, disk = open_disk("disk")
    choose(storage, disk / "overlay.yaml", "paper")
    wait_for(lambda: "overlay.yaml" in (disk / "state/choices.json").read_text())
    if how == "data folder wiped":
        disk.rename(disk.with_name("gone"))
    else:
        (disk / "overlay.yaml").rename(disk / "overlay.yaml.damaged")
    holds(disk / "overlay.yaml", "paper")


def test_a_damaged_file_is_named_and_never_replaces_the_stored_one(open_disk):
    storage, disk = open_disk("disk", clean=lambda data: str(int(data)).encode())
    choose(storage, disk / "overlay.yaml", "1000")
    (disk / "overlay.yaml").write_text("garbage")
    assert "overlay.yaml is not being stored" in wait_for(storage.problems)[0]
    storage.close()
    assert (open_disk("wiped")[1] / "overlay.yaml").read_text() == "1000"


def test_a_torn_version_is_passed_over_and_old_ones_are_pruned(open_disk, bucket, monkeypatch):
    monkeypatch.setattr(choices, "VERSIONS_KEPT", 3)
    storage, disk = open_disk("disk")
    for number in range(5):
        choose(storage, disk / "overlay.yaml", str(number))
    storage.close()
    *older, newest = sorted((bucket / choices.FOLDER).iterdir())
    newest.write_bytes(newest.read_bytes()[:-9])
    assert len(older) == 2
    assert (open_disk("wiped")[1] / "overlay.yaml").read_text() == "3"


def test_blobs_and_folders(open_disk, tmp_path):
    storage, _ = open_disk("disk")
    (tmp_path / "program").write_bytes(b"x" * 100_000)
    storage.put_blob("hash", tmp_path / "program")
    assert storage.get_blob("hash", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == b"x" * 100_000
    storage.delete_blob("hash")
    assert not storage.get_blob("hash", tmp_path / "back")
    history = storage.folder("history")
    wait_for(lambda: history.writable)
    history.put("day", b"rows")
    assert (history.list(), history.get("day")) == (["day"], b"rows")
    assert not Storage().folder("history").writable
