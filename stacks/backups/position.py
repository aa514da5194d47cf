"""Where the world on this disk stands in its lineage, and whether a backup of it would be known good."""

import contextlib
import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from common.files import load_json, save_json
from stacks.backups.archives import Backup
from stacks.minecraft import world
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.watcher import ServerWatcher
from storage.lineage import Health, Stamp

_FORMAT = 1


class _State(BaseModel):
    stamp: Stamp | None = None  # None for a world that has never been backed up with one
    provisional: bool = False  # the world was made because the store seemed empty
    unrecorded: bool = False  # the stamp has changed in a way that the store does not show yet
    damage: str | None = None  # what a server reported; it stays until a restore, or until the operator accepts it
    loads: bool = True  # whether a server has loaded the world in spite of that
    deleted: str | None = None  # the world's folder, if it was deleted while the server ran


class Position:
    """Of one flavour's world. It is kept on the disk, so it is wiped along with that world."""

    def __init__(self, live: LiveServer, folder: ServerFolder) -> None:
        self.folder = folder
        self._live = live
        self._file = live.context.data / "state" / f"world-{folder.flavour}.json"
        # One of the operator's choices: the lineage that they left for a new world.
        self.abandoned_file = live.context.data / "state" / f"abandoned-{folder.flavour}.json"
        self._lock = threading.RLock()
        self._played = 0.0  # seconds since the last stamp
        self._ticked = time.monotonic()
        self._marked: Path | None = None  # the world that had its marker when the server last started
        try:
            self.state = _State.model_validate(load_json(self._file, _FORMAT))
        except ValidationError:
            self.state = _State()

    def advance(self, known: Iterable[Backup], lineage: Iterable[Backup]) -> Stamp:
        """The stamp for a backup of the world as it is now. It is saved first, in case we are killed after storing."""
        with self._lock:
            start = self.state.stamp or Stamp(born=time.time()).superseding(each.stamp for each in lineage)
            stamp = start.next(self._live.context.storage.writer, self._played, (each.stamp for each in known))
            self._played = 0
            self.update(stamp=stamp)
            return stamp

    def supersede(self, stamps: Iterable[Stamp]) -> None:
        with self._lock:
            stamp = (self.state.stamp or Stamp(born=time.time())).superseding(stamps)
            self.update(stamp=stamp, provisional=False, unrecorded=True)

    def restored(self, backup: Backup) -> None:
        if backup.manifest.reason != "import":
            self.supersede([backup.stamp])
        self._note_damage()  # so that what the last server said is not held against this world
        self._marked = None
        damage, loads = backup.manifest.damage, backup.health != "broken"
        self.update(damage=damage, loads=loads, deleted=None, provisional=False, unrecorded=True)

    def abandon(self, lineage: Iterable[Backup]) -> None:
        """The operator wants a new world, so no backup up to here may come back by itself."""
        self.supersede([*filter(None, [self.abandoned()]), *(each.stamp for each in lineage)])
        self._note_damage()
        self.update(damage=None, loads=True, deleted=None)
        with contextlib.suppress(OSError):  # the new world's first backup says the same
            save_json(self.abandoned_file, _FORMAT, {"stamp": self.state.model_dump()["stamp"]})

    def abandoned(self) -> Stamp | None:
        try:
            return _State.model_validate(load_json(self.abandoned_file, _FORMAT)).stamp
        except ValidationError:
            return None

    def starting(self) -> None:
        """The marker gives a new world its id, and shows later whether the folder was deleted under the server."""
        self._marked = None
        with contextlib.suppress(OSError):  # the disk is full, which the server will say too
            world.identify(self.folder.world)
            self._marked = self.folder.world
        self.update(deleted=None)

    def observe(self) -> None:
        """Call this every second or so."""
        with self._lock:
            now, watcher = time.monotonic(), self._watcher()
            if watcher and watcher.alive and watcher.ready:
                self._played += now - self._ticked
            self._ticked = now
        if watcher and watcher.alive and watcher.ready and self.folder.world == self._marked:
            self.folder.world_created()  # a late store may bring back the wish for a new world, long after it was met
        self._note_damage()
        self.was_deleted()

    def was_deleted(self) -> bool:
        """A server that outlives its world's folder saves a stub there, which must not pass for the world."""
        marked, folder = self._marked, self.folder.world
        if (folder / world.MARKER_FILE).exists() or self.folder.new_world_allowed():
            return False
        watcher = self._watcher()
        if marked == folder and watcher and (watcher.alive or _untouched_since(folder, watcher.ended_at)):
            self.update(deleted=str(folder))
        return self.state.deleted == str(folder)

    def health(self) -> Health:
        self._note_damage()
        if self.was_deleted() or (self.state.damage and not self.state.loads):
            return "broken"
        if self.state.damage:
            return "damaged"
        watcher = self._watcher()
        loaded = watcher and watcher.ready and (watcher.alive or _untouched_since(self.folder.world, watcher.ended_at))
        return "good" if watcher and loaded and not watcher.save_failure else "untried"

    def update(self, **changes: object) -> None:
        with self._lock:
            before, self.state = self.state, self.state.model_copy(update=changes)
            if self.state != before:
                with contextlib.suppress(OSError):  # backups must go on when this disk is full
                    save_json(self._file, _FORMAT, self.state.model_dump())

    def _watcher(self) -> ServerWatcher | None:
        watcher = self._live.watcher
        return watcher if watcher and watcher.folder == self.folder else None

    def _note_damage(self) -> None:
        with self._lock:
            if not (watcher := self._watcher()):
                return
            reported, watcher.damage = watcher.damage, None
            if reported and not self.state.damage:
                self._live.context.supervisor.record(SERVER, f"The world is damaged: {reported[:300]}", alert=True)
            if reported:
                self.update(damage=self.state.damage or reported[:300], loads=watcher.ready)
            elif watcher.alive and watcher.ready:
                self.update(loads=True)


def _untouched_since(folder: Path, when: float | None) -> bool:
    try:
        paths = [Path(root, name) for root, _, files in os.walk(folder) for name in (".", *files)]
        return when is not None and all(path.stat().st_ctime <= when for path in paths)
    except OSError:
        return False
