"""The store and the lease on a folder and on an S3 server, and with calls that hang or fail halfway."""

import threading

import pytest

from stacks.minecraft.settings import BackupSettings
from storage import lease
from storage.errors import Missing, NoAnswer, StoreError, Taken
from storage.lease import Lease
from storage.store import Store


def test_objects(location):
    store, other = Store(location), Store(location)
    assert store.list("a") == {}
    store.write("a/one", b"0123456789", exclusive=True)
    if store.has_conditional_writes:
        with pytest.raises(Taken):
            other.write("a/one", b"", exclusive=True)
    with store.writer("a/large") as write:
        write(bytes(9 << 20))
    with pytest.raises(ZeroDivisionError), store.writer("a/halfway") as write:
        write(bytes(9 << 20))
        write(1 / 0)
    assert {name: entry.size for name, entry in other.list("a").items()} == {"one": 10, "large": 9 << 20}
    assert (other.read("a/one", 2, 5), other.read("a/one", 20, 30), other.list()) == (b"234", b"", {})
    assert other.read("a/large") == bytes(9 << 20)
    store.write("ab/beside", b"")
    assert (len(other.list("a")), other.read("ab/beside")) == (2, b"")
    store.delete("a/one")
    store.delete("a/one")
    with pytest.raises(Missing):
        other.read("a/one")
    with pytest.raises(StoreError, match="BACKUP_DIR"):
        Store(location.replace("bucket-", "no-bucket-").replace("/store", "/not mounted/store")).list()


def test_of_two_that_claim_at_once_one_wins_and_a_dead_one_is_waited_out(location):
    now, stores = [0.0], [Store(location), Store(location)]
    for store in stores:
        store.clock = lambda: now[0]
    first, second = Lease(stores[0], "first"), Lease(stores[1], "second")
    listing = stores[1].list
    stores[1].list = lambda folder: (listing(folder), first.step())[0]
    second.step()
    stores[1].list = listing
    if not stores[0].has_conditional_writes:  # then both have won, until their next look
        first.step()
        first, second = second, first
    assert (first.tenure, second.tenure, second.waiting) == (0, None, True)
    for now[0] in (1, lease.FRESH_SECONDS):
        second.step()
        assert second.waiting
    now[0] += 2
    second.step()
    first.step()
    assert (first.tenure, first.waiting, second.tenure) == (None, True, now[0])


def test_a_holder_that_answers_keeps_the_lease_and_leaves_few_objects(location):
    now, stores = [0.0], [Store(location), Store(location)]
    for store in stores:
        store.clock = lambda: now[0]
    holder, other = Lease(stores[0], "holder"), Lease(stores[1], "other")
    for _ in range(8):
        holder.step()
        other.step()
        assert (holder.tenure, other.tenure, other.waiting) == (0, None, True)
        now[0] += lease.BEAT_SECONDS
    assert (other.is_contested, len(stores[0].list(lease.FOLDER)) <= 7) == (True, True)


def test_a_released_lease_is_taken_only_once_the_last_write_is_listed(tmp_path):
    old, new = Lease(Store(tmp_path), "old"), Lease(Store(tmp_path), "new")
    old.step()
    old.release(["late.zip"])
    new.step()
    assert new.waiting
    (tmp_path / "late.zip").touch()
    new.step()
    assert new.tenure is not None


def test_a_call_that_hangs_ends_at_its_deadline(tmp_path):
    answer = threading.Event()
    store = Store(tmp_path)
    store._backend.cat_file = lambda *_, **__: answer.wait()
    store.deadline = 0.05
    with pytest.raises(NoAnswer, match=f"{tmp_path}: it does not answer"):
        store.read("a")
    answer.set()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("S3://bucket/a/b/ ", "s3://bucket/a/b"),
        ("hf://buckets/me/worlds", "hf://buckets/me/worlds"),
        ("hf://datasets/me/worlds", None),
        ("s3://key:secret@bucket/a", None),
        ("https://huggingface.co/buckets/me/worlds", None),
    ],
)
def test_addresses(typed, meant):
    if meant:
        assert (BackupSettings(folder=typed).folder, BackupSettings(folder=typed).checkpoint_seconds) == (meant, 60)
    else:
        with pytest.raises(ValueError, match="write a folder"):
            BackupSettings(folder=typed)
