"""What a backup job works on: one server folder, its settings and its store."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from common.units import GB
from stacks.backups import contents
from stacks.backups.archive import Manifest, Reason
from stacks.backups.archives import Backup
from stacks.backups.catalog import Catalog, CheckpointBackup
from stacks.backups.position import Position
from stacks.minecraft import world
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.settings import BackupSettings, MinecraftSettings
from stacks.minecraft.watcher import ServerWatcher
from storage import lineage
from storage.errors import BackupError
from storage.lineage import Stamp


@dataclass(frozen=True)
class Target:
    live: LiveServer
    server: MinecraftSettings
    settings: BackupSettings
    folder: ServerFolder
    catalog: Catalog
    position: Position
    progress: Callable[[str], None] = lambda _: None
    doubt: Callable[[], str | None] = lambda: None  # why the retention settings cannot be trusted

    @property
    def max_bytes(self) -> float:
        return self.settings.max_size_gb * GB

    @property
    def staging(self) -> Path:
        return self.live.context.workdir(SERVER) / "staging"

    @property
    def may_prune(self) -> bool:
        return self.live.context.storage.tenure is not None and not self.doubt()

    def lineage(self) -> list[Backup]:
        return self.catalog.lineage(self.folder.flavour)

    def not_abandoned(self) -> list[Backup]:
        """The lineage, without the worlds that the operator has left for a new one."""
        abandoned = self.position.abandoned()
        return [each for each in self.lineage() if not (abandoned and abandoned.follows(each.stamp))]

    def rivals(self) -> list[Backup]:
        """The newest backup of each lineage that the world on this disk does not follow."""
        backups = self.lineage()  # first, since the position only moves forward
        stamp = self.position.state.stamp
        return lineage.rivals(stamp, backups) if stamp else []

    def next_stamp(self) -> Stamp:
        return self.position.advance(self.catalog.known(), () if self.position.state.stamp else self._forebears())

    def _forebears(self) -> list[Backup]:
        """What a world with no stamp is taken to follow: all, unless the game's clock shows it to be an old copy."""
        backups = self.lineage()
        last = next((each for each in backups if isinstance(each, CheckpointBackup)), None)
        if last and last.checkpoint.about.get("ticks", 0) > contents.read_level(self.folder.world).ticks:
            return [each for each in backups if not each.manifest.stamp]
        return backups

    def stamp_outside_the_lineage(self) -> Stamp:
        known = [each.stamp for each in self.catalog.known()]
        return Stamp().next(self.live.context.storage.writer, 0, known)

    def require_world(self, reason: Reason, running: ServerWatcher | None) -> None:
        if reason != "safety" and self.position.was_deleted():
            raise BackupError("The world's folder was deleted. Restart the server, and the newest backup comes back.")
        if not self.folder.has_world() and not running:
            raise BackupError("There is no world yet. Start the server once.")

    def describe(self, reason: Reason, running: ServerWatcher | None) -> Manifest:
        """The manifest for a backup of the world as it is now, without its stamp."""
        health = self.position.health()
        version = (running and running.version) or self.folder.world_version()
        return Manifest(
            world_id=world.identify(self.folder.world, version),
            flavour=self.folder.flavour,
            version=version,
            created=self.catalog.archives.next_time(),
            reason=reason,
            health=health,
            damage=self.position.state.damage,
        )

    def record(self, text: str, *, alert: bool = False) -> None:
        self.live.context.supervisor.record(SERVER, text, alert=alert)
