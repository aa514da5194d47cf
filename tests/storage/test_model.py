"""Drives the real store, lease, lineage, retention and checkpoints through random faults.

Only the bucket, the clock and the game are made up. A world is a list of moves, so a restored one shows what was lost.
"""

import contextlib
import random
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from stacks.backups import retention
from stacks.backups.backup import whole
from storage import checkpoints, lease, lineage, packs
from storage.capture import Found, Source
from storage.checkpoints import Checkpoint, Checkpoints
from storage.errors import BackupError, Damaged
from storage.folder import Entry
from storage.lease import Lease
from storage.lineage import Stamp
from storage.store import MOUNT_LAG_SECONDS, Store

FAULTS = 15_000
FAULTS_IN_A_RUN = 40
NO_JOURNAL = Path("/dev/null/journal")  # no pack here is full, so none is noted


@pytest.fixture(autouse=True)
def small_scale(monkeypatch):
    monkeypatch.setattr(checkpoints, "ORPHAN_SECONDS", 0)  # so that the lease alone must protect a pack
    monkeypatch.setattr(packs, "READERS", 1 << 30)  # so that a seed always gives the same run
    monkeypatch.setattr(packs, "PAUSES", (0, 0, 0))


class Killed(BaseException):
    pass


class Bucket:
    """What one panel writes or deletes, the others may see only later, and in any order."""

    def __init__(self, model, lag):
        self.model, self.lag = model, lag
        self.stored = 0  # counts the changes to checkpoints and packs
        self.changes = {}  # path -> [(when the others see it, panel, content or None)]

    def seen_by(self, panel, path):
        seen = [
            data
            for when, by, data in self.changes.get(path, ())
            if by is panel or panel is None or when <= self.model.now
        ]
        return seen[-1] if seen else None

    def change(self, panel, path, data):
        delay = self.model.chance.uniform(0, self.lag) if self.lag and self.model.chance.random() < 0.3 else 0
        self.stored += lease.FOLDER not in path
        self.changes.setdefault(path, []).append((self.model.now + delay, panel, data))

    def forget_the_deleted(self):
        self.changes = {
            path: changes
            for path, changes in self.changes.items()
            if changes[-1][2] is not None or changes[-1][0] > self.model.now
        }


class View:
    """The bucket as a store sees it. With no panel, it shows all and never fails."""

    def __init__(self, bucket, panel=None):
        self.bucket, self.panel = bucket, panel

    def ls(self, folder, **_):
        self.disturb()
        paths = [path for path in self.bucket.changes if path.startswith(folder)]
        found = ((path, self.bucket.seen_by(self.panel, path)) for path in paths)
        return {path.rpartition("/")[2]: Entry(len(data)) for path, data in found if data is not None}

    def cat_file(self, path, start=None, end=None):
        self.disturb()
        if (data := self.bucket.seen_by(self.panel, path)) is None or self.lies("false 404", path):
            raise FileNotFoundError(path)
        return self.flipped(data[start:end]) if self.lies("bit flipped on the way back", path) else data[start:end]

    def pipe_file(self, path, data, mode):
        self.disturb(lambda part: self.bucket.change(self.panel, path, data[: int(len(data) * part)]))
        if mode == "create" and self.bucket.seen_by(None, path) is not None:
            raise FileExistsError(path)
        is_flipped = self.lies("bit flipped on the way there", path)
        self.bucket.change(self.panel, path, self.flipped(data) if is_flipped else data)

    def lies(self, fault, path):
        model = self.bucket.model
        lies = self.panel and not model.calm and lease.FOLDER not in path and model.chance.random() < 0.03
        model.faults[fault] += bool(lies)
        return lies

    def flipped(self, data):
        at = self.bucket.model.chance.randrange(len(data) or 1)
        return data and data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]

    def rm_files(self, paths):
        for path in paths:
            self.disturb(lambda part, path=path: self.bucket.change(self.panel, path, None))
            self.bucket.change(self.panel, path, None)

    def disturb(self, do_partly=lambda part: None):
        if self.panel:
            self.bucket.model.disturb(self.panel, do_partly)


class Disk:
    def __init__(self):
        self.moves = None  # None: there is no world
        self.position = Stamp()
        self.health = "untried"


class Panel:
    def __init__(self, model, disk):
        self.model, self.disk, self.busy = model, disk, False
        self.writer = f"w{model.next_number()}"
        self.clock_error = model.chance.choice([0, 0, 0, -1e7, 1e7, -3600, 3600])
        model.faults["wrong clock"] += bool(self.clock_error)
        self.store = model.store(View(model.bucket, self))
        self.lease = Lease(self.store, self.writer)
        self.engine = Checkpoints(self.store, self.lease, NO_JOURNAL)
        self.last = []

    def live_on(self):
        self.lease.step()
        if self.disk.moves is None:
            return None if self.lease.waiting else self.heal()
        self.disk.moves = [*self.disk.moves, self.model.next_number()]  # a server with a world runs, lease or not
        if self.disk.health == "untried":
            self.disk.health = "good"
        return self.checkpoint() if self.lease.tenure is not None and self.model.chance.random() < 0.3 else None

    def heal(self):
        self.engine.records.scan()
        if self.is_in_doubt():
            return
        for checkpoint in lineage.best_first(self.engine.known):
            try:
                self.disk.moves = moves_in(self.engine, checkpoint)
            except Damaged:
                self.model.passed_over(checkpoint)
                continue
            self.disk.position, self.disk.health = checkpoint.stamp, checkpoint.health
            return
        if not self.engine.known:
            self.disk.moves, self.disk.position = [], Stamp(born=self.model.now + self.clock_error)

    def is_in_doubt(self):
        return any(not isinstance(why, Damaged) for why in self.engine.records.unreadable.values())

    def verify(self):
        """As the daily reading does, and the backup that follows it."""
        for checkpoint in [each for each in self.engine.known if self.disk.position.follows(each.stamp)][:1]:
            with contextlib.suppress(Damaged):
                sum(self.engine.read_back(checkpoint))
        self.checkpoint()

    def checkpoint(self):
        self.engine.survey()
        disk, known = self.disk, self.engine.known
        parent = next((each for each in known if disk.position.follows(each.stamp)), None)
        files = {str(at): repr(disk.moves[at : at + 25]).encode() for at in range(0, len(disk.moves), 25)}
        source = Source(lambda: {name: Found(data, data, len(data)) for name, data in files.items()}, Path())
        with self.engine.draft(source, parent) as draft:
            draft.capture.finish()
            played = self.model.chance.choice([60, 60, 600, 5000])
            disk.position = disk.position.next(self.writer, played, (each.stamp for each in known))
            created = datetime.fromtimestamp(self.model.now + self.clock_error, UTC)
            taken = self.engine.commit(draft, Checkpoint(stamp=disk.position, health=disk.health, created=created))
        self.last = [taken.path]
        self.model.acknowledge(taken, disk.moves)
        tenure, listed = self.lease.tenure, self.engine.survey()
        if tenure is not None and not self.is_in_doubt():
            for is_whole in (True, False):
                found = [each for each in self.engine.known if is_whole != bool(self.engine.lost_packs(each))]
                for old in retention.expired(found, disk.position, lambda some: some[:2]):
                    self.engine.delete(old)
            self.engine.sweep(listed, tenure)


def moves_in(engine, checkpoint):
    files = engine.files(checkpoint)
    parts = {int(name): b"".join(whole(name, content)) for name, content in engine.read(checkpoint, files)}
    return [int(move) for _, part in sorted(parts.items()) for move in part.strip(b"[]").split(b",")]


class Model:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.now, self.number, self.faults = 2e9, 0, Counter()
        self.bucket = Bucket(self, self.chance.choice([0, MOUNT_LAG_SECONDS]))
        self.judge = Checkpoints(self.store(View(self.bucket)), None, NO_JOURNAL)
        self.panels = [Panel(self, Disk())]
        self.heads = {"any": [], "good": []}  # acknowledged checkpoints that no later one of that kind follows
        self.acknowledged = self.calm = self.checked = 0

    def store(self, view):
        store = Store("mount://bucket" if self.bucket.lag else "s3://bucket")
        store._backend, store._in_time = view, lambda work, _: work()  # with no threads
        store.clock, store.lag = lambda: self.now, lambda: self.bucket.lag
        return store

    def next_number(self):
        self.number += 1
        return self.number

    def disturb(self, panel, do_partly):
        """Called before each call to the bucket."""
        if self.calm or self.chance.random() > 0.05:
            return
        fault = self.chance.choice(["kill", "failure", "failure halfway", "lost answer", "pause"])
        self.faults[fault] += 1
        if fault == "pause":  # for so long that another panel may take over meanwhile
            if len(self.panels) < 2:
                self.panels.append(Panel(self, Disk()))
            self.calm += 1
            self.pass_time(self.chance.choice([2, 6, 15, 15, 40]))
            self.calm -= 1
            return
        if fault != "failure":
            do_partly(1 if fault == "lost answer" else self.chance.choice([0, 0.5, 1]))
        raise Killed if fault == "kill" else OSError(fault)

    def pass_time(self, beats):
        for _ in range(beats):
            self.now += lease.BEAT_SECONDS
            for panel in self.chance.sample(self.panels, len(self.panels)):
                if not panel.busy and panel in self.panels:
                    self.run(panel, panel.live_on)

    def run(self, panel, work):
        panel.busy = True
        try:
            work()
        except BackupError:
            pass
        except Killed:
            self.replace(panel)
        panel.busy = False

    def replace(self, panel):
        wiped = self.chance.random() < 0.7
        self.faults["wipe"] += wiped
        self.panels.remove(panel)
        if not self.panels or not wiped:
            self.panels.append(Panel(self, Disk() if wiped else panel.disk))

    def befall(self):
        panel = self.chance.choice(self.panels)
        fault = self.chance.choice(["second panel", "stop", "damage", "rot", None, None])
        if fault == "second panel" and len(self.panels) < 2:
            self.panels.append(Panel(self, Disk()))
        elif fault == "stop":
            self.run(panel, lambda: panel.lease.release(panel.last))
            if panel in self.panels:
                self.replace(panel)
        elif fault == "damage" and panel.disk.moves:
            panel.disk.health = "untried" if panel.disk.health == "damaged" else "damaged"
        elif fault != "rot" or not self.rot(panel):
            return
        self.faults[fault] += 1

    def rot(self, panel):
        """One object of the only panel's newest checkpoint is damaged or lost, and it reads that back in time."""
        newest = panel.engine.known[:1]
        heads = [[each.stamp for each, _ in some] for some in self.heads.values()]
        is_alone = all(len(some) == 1 and panel.disk.position.follows(some[0]) for some in heads)
        is_its_own = panel.last and [each.path for each in newest] == panel.last
        if panel.lease.tenure is None or panel.disk.health != "good" or not is_alone or not is_its_own:
            return False
        name = self.chance.choice([newest[0].path, *(f"{packs.FOLDER}/{name}" for name in sorted(newest[0].packs))])
        view = View(self.bucket)
        if (data := self.bucket.seen_by(None, f"bucket/{name}")) is None:
            return False
        self.bucket.changes[f"bucket/{name}"] = [(0, None, self.chance.choice([view.flipped(data), None]))]
        self.calm += 1
        panel.verify()
        self.calm -= 1
        self.check()
        return True

    def passed_over(self, checkpoint):
        """A store that shows all at once gives no reason to pass over one that is whole."""
        if not self.bucket.lag:
            with pytest.raises(BackupError):
                moves_in(self.judge, checkpoint)

    def acknowledge(self, checkpoint, moves):
        self.acknowledged += 1
        for kind in ("any", "good") if checkpoint.health == "good" else ("any",):
            older = [each for each in self.heads[kind] if not checkpoint.stamp.follows(each[0].stamp)]
            self.heads[kind] = [*older, (checkpoint, moves)]

    def check(self):
        """Each acknowledged checkpoint is still there, or one that holds all its moves; likewise among the good."""
        self.judge.records.scan()
        stored, self.checked = self.judge.known, self.bucket.stored
        for kind, heads in self.heads.items():
            for at, (acknowledged, moves) in enumerate(heads):
                heirs = [
                    each for each in stored if each.stamp.follows(acknowledged.stamp) and kind in ("any", each.health)
                ]
                assert any(self.holds(heir, moves) for heir in heirs), (kind, at, acknowledged.id)
            del heads[:-4]  # forks that nobody takes up again would only slow the test

    def holds(self, checkpoint, moves):
        try:
            return moves_in(self.judge, checkpoint)[: len(moves)] == moves
        except Damaged:
            return False

    def play(self):
        while self.faults.total() < FAULTS_IN_A_RUN:
            self.befall()
            self.pass_time(self.chance.choice([1, 2, 5]))
            if self.chance.random() < 0.1:  # long enough without a fault for pruning to begin
                self.calm += 1
                self.pass_time(26)
                self.calm -= 1
            self.bucket.forget_the_deleted()
            if self.bucket.stored != self.checked:
                self.check()

    def settle(self):
        """Once the faults end, one panel holds the lease, stores again, and leaves no pack that nothing needs."""
        self.calm, before = 1, self.acknowledged
        self.pass_time(60)
        assert sum(panel.lease.tenure is not None for panel in self.panels) == 1
        assert self.acknowledged > before
        self.check()
        needed = {name for each in self.judge.known for name in each.packs}
        assert self.judge.store.list(packs.FOLDER).keys() <= needed
        assert len(self.judge.known) < self.acknowledged


@pytest.mark.slow
def test_no_fault_loses_an_acknowledged_checkpoint_or_the_newest_known_good():
    faults = Counter()
    for seed in range(FAULTS // FAULTS_IN_A_RUN):
        model = Model(seed)
        model.play()
        if seed % 10 == 0:
            model.settle()
        faults += model.faults
    assert faults.total() >= FAULTS
    assert min(faults.values()) > 100, faults


@pytest.mark.parametrize(
    ("owner", "name", "careless"),
    [
        (Checkpoints, "_require_tenure", lambda *_: None),
        (packs, "write_and_read_back", lambda store, name, data: store.write(name, data)),
        (Checkpoints, "read_back", lambda *_: ()),
        (retention, "expired", lambda found, position, _: [each for each in found if position.follows(each.stamp)][2:]),
        (retention, "expired", lambda found, *_: [each for each in found if each.health == "good"][2:]),
    ],
    ids=[
        "ignoring the lease",
        "not reading what it wrote",
        "not verifying",
        "forgetting the known good",
        "forgetting the lineage",
    ],
)
def test_the_model_notices_a_careless_policy(monkeypatch, owner, name, careless):
    monkeypatch.setattr(owner, name, careless)
    with pytest.raises(AssertionError, match="checkpoint-"):
        for seed in range(FAULTS // FAULTS_IN_A_RUN):
            Model(seed).play()
