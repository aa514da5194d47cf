"""The checkpoint engine on real region files."""

import io
import os
import random
import zlib
from datetime import UTC, datetime
from types import SimpleNamespace

import nbtlib
import pytest

from stacks.backups import anvil, retention
from storage import checkpoints, index, packs
from storage.capture import Found, Item, Source
from storage.checkpoints import Checkpoint, Checkpoints
from storage.errors import BackupError, Damaged, NoAnswer, StoreError
from storage.lineage import Stamp, heads
from storage.store import Store
from tests.support import regions


class Folder:
    def __init__(self, tmp_path):
        self.path, self.chance, self.stamp, self.last = tmp_path / "world", random.Random(0), Stamp(), None
        self.region = self.path / "r.0.0.mca"
        self.guard = SimpleNamespace(tenure=0, settled=True)
        self.engine = Checkpoints(Store(tmp_path / "store"), self.guard, tmp_path / "journal")
        self.source = Source(self.listing, tmp_path, anvil.cut, lambda name: name.endswith(".mca"))
        regions.write_region(self.chance, self.region, 200)

    def listing(self):
        return {path.name: Found.at(str(path), path.stat()) for path in self.path.iterdir()}

    def change(self, *slots):
        regions.change_chunks(self.chance, self.region, slots)

    def take(self, meanwhile=lambda: None):
        with self.engine.draft(self.source, self.last) as draft:
            meanwhile()
            draft.capture.finish()
            if any(draft.capture.changes()):
                self.stamp = self.stamp.next("test", 60)
                outline = Checkpoint(stamp=self.stamp, health="good", created=datetime.now(UTC))
                self.last = self.engine.commit(draft, outline)
        return self.last

    def restarted(self):
        fresh = Checkpoints(Store(self.engine.store.location), self.guard, self.path.with_name("journal"))
        fresh.records.scan()
        return fresh

    def prune(self, keep=None):
        listed = self.engine.survey()
        for old in self.engine.known[keep:] if keep else ():
            self.engine.delete(old)
        self.engine.sweep(listed, 0)

    def stored(self):
        fresh = self.restarted()
        newest = fresh.known[0]
        return {name: b"".join(content) for name, content in fresh.read(newest, fresh.files(newest))}

    def on_disk(self):
        return {path.name: path.read_bytes() for path in self.path.iterdir()}

    def packs(self):
        return self.engine.store.list(packs.FOLDER)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_the_made_up_chunks_are_valid_nbt(folder):
    data = folder.region.read_bytes()
    at = (int.from_bytes(data[4 * 33 : 4 * 34]) >> 8) * regions.SECTOR
    chunk = nbtlib.File.parse(io.BytesIO(zlib.decompress(data[at + 5 : at + 4 + int.from_bytes(data[at : at + 4])])))
    assert (chunk["xPos"], chunk["zPos"], len(chunk["sections"][0]["block_states"]["data"])) == (1, 1, 256)


@pytest.mark.parametrize("when", ["before", "during the pause", "after a restart"])
def test_only_changed_chunks_are_stored_and_all_comes_back(folder, when):
    first = folder.take()
    if when != "during the pause":
        folder.change(3, 150)
    if when == "after a restart":
        folder.engine = folder.restarted()
    second = folder.take(lambda: when == "during the pause" and folder.change(3, 150))
    assert 4096 < second.added < 0.03 * first.added
    assert folder.stored() == folder.on_disk()
    assert folder.take() is second


@pytest.mark.slow
def test_any_mix_of_writes_comes_back_byte_for_byte(folder):
    chance = random.Random(1)

    def meddle():
        name, size = chance.choice(["a", "b.mca", "caf\udce9"]), chance.choice([0, 1, 9000, 200_000])
        match chance.randrange(5):
            case 0 | 1:
                folder.change(*(chance.randrange(3) for _ in range(chance.randrange(1, 4))))  # within one second
            case 2:
                (folder.path / name).write_bytes(chance.choice([bytes(size), chance.randbytes(size)]))
            case 3:
                (folder.path / name).unlink(missing_ok=True)

    for _ in range(60):
        meddle()
        folder.take(meddle)
        assert folder.stored() == folder.on_disk()


def test_a_chunk_that_changes_without_its_header_is_caught(folder):
    def overwrite():
        with folder.region.open("r+b") as file:
            file.seek(100_000)
            file.write(os.urandom(8))

    folder.take()
    folder.take(overwrite)
    assert folder.stored() == folder.on_disk()
    folder.take(lambda: (overwrite(), folder.change(199)))
    folder.take()
    assert folder.stored() == folder.on_disk()


@pytest.mark.slow
def test_a_long_life_leaves_few_packs_and_little_waste(folder):
    for number in range(150):
        folder.change(number)
        folder.take()
        folder.prune(keep=1)
    assert len(folder.packs()) < 40
    assert sum(entry.size for entry in folder.packs().values()) < 2 * folder.region.stat().st_size
    assert folder.stored() == folder.on_disk()


def test_no_pack_is_freed_while_the_lease_is_young(folder):
    folder.take()
    folder.change(*range(200))
    folder.take()
    before, folder.guard.settled = folder.packs().keys(), False
    folder.prune(keep=1)
    assert folder.packs().keys() == before


@pytest.mark.parametrize("meanwhile", ["nothing", "a pack is lost"])
def test_an_interrupted_checkpoint_goes_on_from_the_packs_that_it_stored(folder, monkeypatch, meanwhile):
    def failing_at_last(store, name, data):
        if len(folder.packs()) == 4:
            raise StoreError("The connection was reset.")
        write(store, name, data)

    write = Store.write
    monkeypatch.setattr(packs, "PACK_BYTES", 200_000)
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(Store, "write", failing_at_last)
        folder.take()
    if meanwhile == "a pack is lost":
        folder.engine.store.delete(f"{packs.FOLDER}/{min(folder.packs())}")
    earlier, folder.engine = folder.packs().keys(), folder.restarted()
    assert len(earlier) >= 3 and earlier <= folder.take().packs.keys() == folder.packs().keys()
    assert folder.stored() == folder.on_disk()


def test_a_part_of_the_list_and_of_a_file_is_read_alone(folder, monkeypatch):
    for number in range(300):
        (folder.path / f"{number}.txt").write_text(str(number))
    checkpoint, read, sizes = folder.take(), Store.read, []
    monkeypatch.setattr(Store, "read", lambda *given: (sizes.append(len(data := read(*given))), data)[1])
    assert sorted(folder.engine.files(checkpoint, "29")) == ["29.txt", *(f"29{digit}.txt" for digit in range(10))]
    [item] = folder.engine.files(checkpoint, "r.").values()
    spans, data = [(0, 10), (8000, 30_000), (item.size - 1, item.size)], folder.region.read_bytes()
    assert folder.engine.spans(checkpoint, item, spans) == [data[start:end] for start, end in spans]
    assert sum(sizes) < checkpoint.added / 20


def test_packs_that_arrive_before_their_records_are_kept_for_a_while(folder):
    store, now = folder.engine.store, [0.0]
    store.clock = lambda: now[0]
    store.write(f"{packs.FOLDER}/early", b"of a bucket that is being copied here")
    for now[0] in (0, 2 * checkpoints.ORPHAN_SECONDS):
        folder.prune()
    folder.take()
    for _ in range(2):
        assert "early" in folder.packs()
        folder.prune()
        now[0] += checkpoints.ORPHAN_SECONDS + 1
    assert "early" not in folder.packs()


def test_a_record_that_hangs_hides_no_other_for_long(folder, monkeypatch):
    for slot in range(3):
        folder.change(slot)
        folder.take()
    hanging, read, tried = folder.engine.known[-1].path, Store.read, []

    def hang(store, name):
        tried.append(name)
        if name == hanging:
            raise NoAnswer(name)
        return read(store, name)

    monkeypatch.setattr(packs, "READERS", 100)  # so few are then read one after the other
    monkeypatch.setattr(Store, "read", hang)
    fresh = folder.restarted()
    assert (fresh.known, tried) == ([], [hanging])
    fresh.records.scan()
    assert (len(fresh.known), len(fresh.records.unreadable)) == (2, 1)


def test_a_checkpoint_whose_lease_lapsed_leaves_nothing(folder):
    with pytest.raises(BackupError, match="lapsed"):
        folder.take(lambda: setattr(folder.guard, "tenure", 1))
    assert (folder.restarted().known, folder.packs()) == ([], {})


@pytest.mark.parametrize("name", ["../outside", "/outside", "world/../../outside", "world//a", ""])
def test_a_name_that_leaves_its_folder_is_refused(name):
    with pytest.raises(Damaged):
        list(index.decode(next(index.encode({name: Item(b"")}))[1]))


def test_a_month_of_checkpoints_thins_out_with_age():
    kept, stamp = [], Stamp()
    for _ in range(31 * 24 * 12):
        stamp = stamp.next("test", 300)
        kept.append(SimpleNamespace(stamp=stamp, health="good"))
        if len(kept) > 80:
            gone = retention.expired(kept, stamp, lambda some: retention.thinned(some, days=7))
            kept = [each for each in kept if not any(each is old for old in gone)]
    hours = sorted((stamp.played - each.stamp.played) / 3600 for each in retention.thinned(kept[::-1], days=7))
    assert all(any(start <= age < end for age in hours) for start, end in [(0, 0.1), (1, 1.2), (20, 21.1), (120, 145)])
    assert (len(set(hours)) < 50, hours[-1] < 7 * 24) == (True, True)


def test_a_lineage_of_many_restarts_stays_one():
    backups, stamp = [], Stamp()
    for number in range(600):
        stamp = stamp.next(f"run{number}", 1)
        backups.append(SimpleNamespace(stamp=stamp, health="good"))
    assert (heads(backups), len(stamp.after)) == ([backups[-1]], 500)
