import os
from dataclasses import replace

import pytest

from stacks import lasting
from stacks.backups import monitor, recovery, risks
from storage import service
from storage.service import Storage
from supervisor.core import Supervisor
from tests.stacks.minecraft.conftest import QUICK_JAVA
from tests.stacks.minecraft.mirror import NEWEST, stand_in_jar
from tests.stacks.minecraft.rig import Rig, write
from tests.support.waiting import wait_for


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

    def build(self, what):
        self.ask(f"test-build {what}", f"Built {what}")
        return self

    def built(self):
        self.ask("save-all", "Saved the game")
        return (self.world / "blocks.txt").read_text().split()

    def until_safe(self):
        """Waits for a checkpoint that began after now."""
        for _ in range(2):
            before = self.backups.monitor.safe_at
            wait_for(lambda before=before: self.backups.monitor.safe_at != before, 60, self.texts)
        return self

    def texts(self):
        return [*(notice.text for notice in self.stack.notices()), *self.storage.problems()]

    def says(self, text):
        return wait_for(lambda: next((each for each in self.texts() if text in each), None), 60, self.texts)

    def events(self):
        return "\n".join(event.text for event in self.supervisor.events.after())

    def die(self):
        """Nothing more reaches the store, as after SIGKILL, but the next container need not wait out the lease."""
        self.stack.live.closing.set()
        self.backups.monitor.join()
        self.storage.close()
        self.backups._target = None
        self.close()

    def close(self):
        if not self.closed:
            self.closed = True
            super().close()
            self.storage.close()
            self.supervisor.close()


@pytest.fixture
def bucket(tmp_path):
    return tmp_path / "bucket"


@pytest.fixture
def container(context, tmp_path, bucket, monkeypatch):
    """Each call gives a new container with a wiped disk. All intervals are short."""
    for module, names in {
        service: ("BEAT_SECONDS", "_POLL_SECONDS", "_WAITING_POLL_SECONDS"),
        monitor: ("TICK_SECONDS", "SCAN_SECONDS", "PROVISIONAL_SCAN_SECONDS", "RETRY_SECONDS"),
        risks: ("TICK_SECONDS",),
    }.items():
        for name in names:
            monkeypatch.setattr(module, name, 0.1)
    monkeypatch.setattr(recovery, "RETRY_PAUSES", (0, 0))
    write(tmp_path, {"own.jar": stand_in_jar("jar", NEWEST)})
    opened = []

    def open_one(store=bucket, **backups):
        server = {"flavour": "jar", "jar": tmp_path / "own.jar", "eula": True, **QUICK_JAVA}
        opened.append(Container(context, tmp_path / f"disk{len(opened)}", store, backups, **server))
        return opened[-1]

    yield open_one
    for each in opened:
        each.close()
