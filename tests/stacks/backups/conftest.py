import os
import random
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from stacks import lasting
from stacks.backups import healing, routine, worker
from storage import packs, service
from storage.service import Storage
from supervisor.core import Supervisor
from tests.stacks.minecraft.conftest import QUICK_JAVA, mirror, rig, sandbox_rig, stopped  # noqa: F401
from tests.stacks.minecraft.mirror import NEWEST, stand_in_jar
from tests.stacks.minecraft.rig import Rig, level_dat, write
from tests.support import regions
from tests.support.waiting import wait_for


def stored(backup):
    return backup.contents(backup.files())


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def flip_in(bucket, backup, name, piece=0):
    """One bit of one piece of a file, in the pack that holds it."""
    found = list(packs.pieces_in(backup.files()[name].table))[piece]
    flip(bucket / packs.FOLDER / packs.pack_name(found.pack), found.offset + found.stored // 2)


class Container(Rig):
    """A disk of its own, with the stand-in server, and a store that it may share with others."""

    def __init__(self, context, data, store, backups, **minecraft):
        supervisor = Supervisor(data, os.environ)
        self.storage = Storage(store, data, lasting.TABLE, lambda text, alert: supervisor.record("supervisor", text))
        self.storage.start()
        self.settings = {"folder": store, "checkpoint_every": 0.1, **backups}
        self.closed = False
        super().__init__(replace(context, supervisor=supervisor, data=data, storage=self.storage), **minecraft)

    def configure(self, *, backups=None, **options):
        return super().configure(backups=self.settings | (backups or {}), **options)

    def with_world(self, chunks=40):
        """Of two regions, on a server that stays down."""
        self.configure(run=False)
        self.chance, self.region = random.Random(0), self.world / "region" / "r.0.0.mca"
        write(self.world, {"level.dat": level_dat(NEWEST)})
        for name in ("r.0.0.mca", "r.-1.0.mca"):
            regions.write_region(self.chance, self.region.with_name(name), chunks)
        return self

    def change(self, *slots):
        regions.change_chunks(self.chance, self.region, slots)
        return self

    def healed(self):
        """As before a start, which does not follow."""
        self.configure(run=False).backups.prepare_start(SimpleNamespace(progress=lambda _: None))
        return self

    def build(self, what):
        self.ask(f"test-build {what}", f"Built {what}")
        return self

    def built(self):
        self.ask("save-all", "Saved the game")
        return (self.world / "blocks.txt").read_text().split()

    def until_safe(self):
        """Waits for a backup that began after now."""
        self.backups._routine.changed_at = time.monotonic()
        wait_for(lambda: self.backups.safety().is_safe, 60, lambda: (self.texts(), self.events()))
        return self

    def everything(self, reason=None):
        return [each for each in self.backups.listing(automatic=True) if reason in (None, each.reason)]

    def texts(self):
        return [*(notice.text for notice in self.stack.notices()), *self.storage.problems()]

    def says(self, text):
        return wait_for(lambda: next((each for each in self.texts() if text in each), None), 60, self.texts)

    def events(self):
        return "\n".join(event.text for event in self.supervisor.events.after())

    def die(self):
        """No more of the world reaches the store, as after SIGKILL, but the next container need not wait for it."""
        self.backups._worker.close()
        self.storage.close()
        self.backups._vault = None
        self.close()

    def close(self):
        if not self.closed:
            self.closed = True
            super().close()
            self.storage.close()
            self.supervisor.close()


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(packs, "PAUSES", (0,))
    monkeypatch.setattr(healing, "RETRY_PAUSES", (0,))


@pytest.fixture
def bucket(tmp_path):
    return tmp_path / "bucket"


@pytest.fixture
def container(context, tmp_path, bucket, monkeypatch):
    """Each call gives a new container with a wiped disk. All intervals are short."""
    for module, names in {
        service: ("BEAT_SECONDS", "_POLL_SECONDS", "_WAITING_POLL_SECONDS"),
        routine: ("RETRY_SECONDS", "LOOKING_SECONDS"),
        worker: ("TICK_SECONDS",),
    }.items():
        for name in names:
            monkeypatch.setattr(module, name, 0.1)
    write(tmp_path, {"own.jar": stand_in_jar("jar", NEWEST)})
    opened = []

    def open_one(store=bucket, **backups):
        server = {"flavour": "jar", "jar": tmp_path / "own.jar", "eula": True, **QUICK_JAVA}
        opened.append(Container(context, tmp_path / f"disk{len(opened)}", store, backups, **server))
        return opened[-1]

    yield open_one
    for each in opened:
        each.close()
