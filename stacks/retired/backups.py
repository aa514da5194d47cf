"""Old calls into `stacks.minecraft.backups`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stacks.minecraft.backups import archiver, archives, recovery
from stacks.minecraft.backups.archive import Reason
from stacks.minecraft.backups.archives import Archives, Backup
from stacks.minecraft.backups.catalog import Catalog
from stacks.minecraft.backups.jobs import Backups
from stacks.minecraft.backups.position import Position
from stacks.minecraft.backups.restoring import Restorer
from stacks.minecraft.backups.target import Target
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.live import LiveServer
from stacks.minecraft.settings import BackupSettings, MinecraftSettings


@dataclass
class Keeper:
    shared: LiveServer
    server: MinecraftSettings
    settings: BackupSettings
    folder: ServerFolder
    store: Archives

    @cached_property
    def target(self) -> Target:
        live = self.shared
        catalog, position = Catalog(live.context, self.store), Position(live, self.folder)
        progress = getattr(live, "progress", lambda _: None)
        return Target(live, self.server, self.settings, self.folder, catalog, position, progress)

    @property
    def max_bytes(self) -> float:
        return self.target.max_bytes

    @property
    def restorer(self) -> Restorer:
        return Restorer(self.shared.context)

    def back_up(self, reason: Reason) -> Backup:
        return archiver.back_up(self.target, reason)

    def back_up_stopped(self, reason: Reason) -> Backup:
        return archiver.back_up_stopped(self.target, reason)

    def prune(self, newest: Backup) -> None:
        archiver.prune(self.target, newest)

    def require_fit(self, backup: Backup) -> None:
        recovery.require_fit(self.target, backup)

    def restore(self, backup: Backup) -> None:
        recovery.restore(self.target, backup)

    def start_new_world(self) -> None:
        recovery.start_new_world(self.target)

    def import_world(self, path: Path) -> Backup:
        return archiver.import_world(self.target, path)

    def upload_path(self, size: int) -> Path:
        return archiver.upload_path(self.target, size)

    def heal(self, progress: Callable[[str], None]) -> Backup | None:
        return recovery.heal(self.target, progress)

    def remove_leftovers(self) -> None:
        for path, size in archiver.clear_staging(self.target).items():
            self.store.discard_partial(path, size)


def _keeper_of(backups: Backups) -> Keeper:
    target = backups.target
    old = Keeper(target.live, target.server, target.settings, target.folder, target.catalog.archives)
    old.target = target
    return old


keeper = property(_keeper_of)


def expired(backups: Iterable[Backup], world_id: str, keep: int, keep_daily: int) -> list[Backup]:
    own = archives.of_world(backups, world_id)
    kept = archives.kept(own, keep, keep_daily)
    return [backup for backup in own if backup not in kept]
