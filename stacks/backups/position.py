"""Where the world on this disk stands in its lineage, and whether a backup of it would be known good."""

import contextlib
import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from common.files import load_json, save_json
from stacks.backups.backup import MAX_SPARED, Backup
from stacks.backups.server import Server
from stacks.minecraft import world
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.watcher import ServerWatcher
from storage.lineage import Health, Stamp

_FORMAT = 1
_MAX_REPORTS = 1000


class _State(BaseModel):
    stamp: Stamp | None = None  # None for a world that has never been backed up with one
    parent: str | None = None  # the backup that it is closest to
    provisional: bool = False  # the world was made because the store seemed empty
    unrecorded: bool = False  # something has changed that no file shows, and the store does not know yet
    verified_at: float = 0  # when all of the newest backup was last read
    damage: str | None = None  # what a server reported; it stays until a restore, or until the operator accepts it
    reports: list[str] = []  # each place of that damage, as far as this disk has heard
    loads: bool = True  # whether a server has loaded the world in spite of that
    deleted: str | None = None  # the world's folder, if it was deleted while the server ran
    loss: str | None = None
    spared: list[str] = []


class Position:
    """Of one flavour's world. It is kept on the disk, so it is wiped along with that world."""

    def __init__(self, server: Server, folder: ServerFolder, data: Path, writer: str) -> None:
        self.folder = folder
        self._server, self._writer = server, writer
        self._file = data / "state" / f"world-{folder.flavour}.json"
        # One of the operator's choices: the lineage that they left for a new world.
        self._abandoned_file = data / "state" / f"abandoned-{folder.flavour}.json"
        self._lock = threading.RLock()  # the server's start, and the buttons of notices, come on other threads
        self._seen: ServerWatcher | None = None
        self._seen_seconds, self._seen_reports = 0.0, 0
        self._played = 0.0  # seconds since the last stamp
        self._marked: Path | None = None  # the world that had its marker when the server last started
        self.state = _load(self._file)

    @property
    def session(self) -> ServerWatcher | None:
        session = self._server.watcher
        return session if session and session.folder == self.folder else None

    @property
    def running(self) -> ServerWatcher | None:
        return session if (session := self.session) and session.alive else None

    @property
    def world(self) -> Path:
        """The one that is being played, or was last. Another level-name counts only once that world is there."""
        session = self.session
        return session.world if session and (session.alive or not self.folder.has_world()) else self.folder.world

    def advance(self, known: Iterable[Backup], forebears: Iterable[Backup]) -> Stamp:
        """The stamp for a backup of the world as it is now. It is saved first, in case we are killed after storing."""
        with self._lock:
            start = self.state.stamp or Stamp(born=time.time()).superseding(each.stamp for each in forebears)
            stamp = start.next(self._writer, self._played, (each.stamp for each in known))
            self._played = 0
            self.update(stamp=stamp)
            return stamp

    def supersede(self, stamps: Iterable[Stamp]) -> None:
        with self._lock:
            stamp = (self.state.stamp or Stamp(born=time.time())).superseding(stamps)
            self.update(stamp=stamp, provisional=False, unrecorded=True)

    def replaced(self, backup: Backup | None, loss: str | None = None, spared: Iterable[str] = ()) -> None:
        """The world is now that backup's, or with None a new one."""
        with self._lock:
            self.observe()  # so that what the last server said is not held against this world
            self.supersede([backup.stamp] if backup and backup.reason != "import" else [])
            self._marked = None
            self.update(
                parent=backup and backup.id,
                damage=backup and backup.manifest.damage,
                loads=not backup or backup.health != "broken",
                reports=[],
                deleted=None,
                loss=loss,
                spared=list(dict.fromkeys([*spared, *self.state.spared]))[:MAX_SPARED],
            )

    def abandon(self, lineage: Iterable[Backup]) -> None:
        """The operator wants a new world, so no backup up to here may come back by itself."""
        self.supersede([*filter(None, [self.abandoned()]), *(each.stamp for each in lineage)])
        self.replaced(None)
        with contextlib.suppress(OSError):  # the new world's first backup says the same
            save_json(self._abandoned_file, _FORMAT, self.state.model_dump(include={"stamp"}))

    def abandoned(self) -> Stamp | None:
        return _load(self._abandoned_file).stamp

    def starting(self) -> None:
        """The marker gives a new world its id, and shows later whether the folder was deleted under the server."""
        with self._lock:
            self.observe()
            self._marked = None
            with contextlib.suppress(OSError):  # the disk is full, which the server will say too
                world.identify(self.folder.world)
                self._marked = self.folder.world
            self.update(deleted=None)

    def observe(self) -> None:
        """Take in what the server has done and said since the last call."""
        with self._lock:
            if not (session := self.session):
                return
            if session is not self._seen:
                self._seen, self._seen_seconds, self._seen_reports = session, 0, 0
            seconds, reports = session.ran_seconds, session.damage_reports
            self._played += seconds - self._seen_seconds
            if new := reports[self._seen_reports :]:
                known = self.state.reports if self.state.damage else []
                texts = list(dict.fromkeys([*known, *(each.text for each in new)]))[:_MAX_REPORTS]
                self.update(damage=self.state.damage or new[0].text, reports=texts, loads=session.ready)
            elif session.alive and session.ready:
                self.update(loads=True)
            self._seen_seconds, self._seen_reports = seconds, len(reports)
            # A server that outlives its world's folder saves a stub there, which must not pass for the world.
            if self._marked == session.world:
                is_stub = not (session.world / world.MARKER_FILE).exists() and _is_its_own(session)
                self.update(deleted=str(session.world) if is_stub else None)

    def was_deleted(self) -> bool:
        self.observe()
        deleted = self.state.deleted
        return deleted == str(self.world) and not (self.world / world.MARKER_FILE).exists()

    def health(self) -> Health:
        if self.was_deleted() or (self.state.damage and not self.state.loads):
            return "broken"
        if self.state.damage:
            return "damaged"
        session = self.session
        loaded = session and session.ready and session.world == self.world and _is_its_own(session)
        return "good" if session and loaded and not session.save_failure else "untried"

    def update(self, **changes: object) -> None:
        with self._lock:
            before, self.state = self.state, self.state.model_copy(update=changes)
            if self.state != before:
                with contextlib.suppress(OSError):  # backups must go on when this disk is full
                    save_json(self._file, _FORMAT, self.state.model_dump())


def _load(file: Path) -> _State:
    try:
        return _State.model_validate(load_json(file, _FORMAT))
    except ValidationError:
        return _State()


def _is_its_own(session: ServerWatcher) -> bool:
    """Whether nobody has touched its world since it ended."""
    try:
        paths = (Path(root, name) for root, _, files in os.walk(session.world) for name in (".", *files))
        return session.alive or all(path.stat().st_ctime <= (session.ended_at or 0) for path in paths)
    except OSError:
        return False
