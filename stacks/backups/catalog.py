"""Every backup that the panel can reach: archives, checkpoints, and the safety copies that the store would not take."""

import contextlib
import threading
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from stacks.backups.archive import Manifest
from stacks.backups.archives import Archives, Backup, UnknownBackup, newest_first
from stacks.context import Context
from stacks.minecraft.live import SERVER
from storage import checkpoints
from storage.checkpoints import Checkpoint, Checkpoints
from storage.errors import StoreError


@dataclass(frozen=True, kw_only=True)
class CheckpointBackup(Backup):
    checkpoint: Checkpoint = field(compare=False, repr=False)
    engine: Checkpoints = field(compare=False, repr=False)


class Catalog:
    """Only `scan`, `find` and `remove` wait for the store."""

    def __init__(self, context: Context, archives: Archives) -> None:
        self.archives = archives
        self.spare = Archives(context.workdir(SERVER) / "safety-copies", configured=False)
        self.engine = Checkpoints(archives.store, context.storage)
        self.engine_lock = threading.RLock()
        self.parent: str | None = None  # the checkpoint that the world on disk is closest to, if that is known
        self._wrapped: dict[str, CheckpointBackup] = {}

    def scan(self) -> None:
        self.scan_archives()
        self.engine.scan()

    def scan_archives(self) -> list[Backup]:
        if self.spare.folder.is_dir():
            self.spare.scan()
        self.archives.scan()
        return self.known_archives()

    def known_archives(self) -> list[Backup]:
        return newest_first([*self.archives.known()[0], *self.spare.known()[0]])

    def known_checkpoints(self) -> list[CheckpointBackup]:
        wrapped = {}
        for each in self.engine.known:
            with contextlib.suppress(ValidationError):  # it is not of a world
                wrapped[each.id] = self._wrapped.get(each.id) or self.wrap(each)
        self._wrapped = wrapped
        return list(wrapped.values())

    def known(self) -> list[Backup]:
        return newest_first([*self.known_archives(), *self.known_checkpoints()])

    def lineage(self, flavour: str) -> list[Backup]:
        """The backups of the worlds that were played. An import is none until it has been restored."""
        ours = [each for each in self.known() if each.manifest.flavour == flavour and each.manifest.reason != "import"]
        stamped = {each.manifest.world_id for each in ours if each.manifest.stamp}
        followed = [each.stamp for each in ours if each.manifest.stamp][:1]
        # An old archive that somebody has put back is its world's past, and no lineage of its own.
        return [
            each
            for each in ours
            if each.manifest.stamp or each.manifest.world_id not in stamped or followed[0].follows(each.stamp)
        ]

    def find(self, backup_id: str) -> Backup:
        if self.spare.folder.is_dir():
            with contextlib.suppress(UnknownBackup, StoreError):
                return self.spare.find(backup_id)
        if backup_id.startswith(checkpoints.PREFIX):
            self.engine.scan()
            if found := next((each for each in self.known_checkpoints() if each.id == backup_id), None):
                return found
        return self.archives.find(backup_id)

    def remove(self, backup: Backup) -> None:
        if isinstance(backup, CheckpointBackup):
            self.engine.delete(backup.checkpoint)
        else:
            (self.spare if backup.store is self.spare.store else self.archives).remove(backup)

    def wrap(self, checkpoint: Checkpoint) -> CheckpointBackup:
        shared = checkpoint.model_dump(include={"stamp", "health", "created", "left_out"})
        manifest = Manifest.model_validate(checkpoint.about | shared)
        path = Path(f"{checkpoint.id}.zip")
        return CheckpointBackup(path, checkpoint.size, manifest, checkpoint=checkpoint, engine=self.engine)
