"""Take, restore and import backups of one server folder. Every method blocks until it is done."""

import contextlib
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from common.errors import InstallFailed
from stacks.minecraft import releases, world
from stacks.minecraft.backups import archive, importing, saving, snapshot
from stacks.minecraft.backups.archive import BackupError, BadArchive, Manifest, Reason
from stacks.minecraft.backups.restoring import Restorer
from stacks.minecraft.backups.store import Backup, Store, expired, file_name
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.sandbox import SANDBOX_VERSION
from stacks.minecraft.settings import BackupSettings, MinecraftSettings
from stacks.minecraft.watcher import ServerWatcher


@dataclass(frozen=True)
class Keeper:
    live: LiveServer
    server: MinecraftSettings
    settings: BackupSettings
    folder: ServerFolder
    store: Store
    progress: Callable[[str], None] = lambda _: None

    @property
    def max_bytes(self) -> float:
        return self.settings.max_size_gb * 1e9

    @property
    def restorer(self) -> Restorer:
        return Restorer(self.live.context)

    def back_up(self, reason: Reason) -> Backup:
        """Whether the server is running or not."""
        with self._scratch() as copy:
            with self.live.at_rest(self.folder, self.progress) as running:
                manifest = self._copy(copy, reason, running)
            backup = self._pack(copy, manifest)
        self.prune(backup)
        return backup

    def back_up_stopped(self, reason: Reason) -> Backup:
        """For callers who know that the server is down. Prunes nothing."""
        with self.live.world_lock, self._scratch() as copy:
            return self._pack(copy, self._copy(copy, reason, None))

    def prune(self, newest: Backup) -> None:
        for old in expired(
            self.store.backups(), newest.manifest.world_id, self.settings.keep, self.settings.keep_daily
        ):
            if old.path != newest.path:
                try:
                    self.store.remove(old)
                except OSError as error:
                    self._record(f"Cannot delete the old backup {old.id}: {error.strerror}.")

    def require_fit(self, backup: Backup) -> None:
        flavour, saved = backup.manifest.flavour, backup.manifest.version
        if flavour != self.folder.flavour and backup.manifest.reason != "import":
            raise BackupError(
                f"That backup is of the {flavour} world. Set MINECRAFT_FLAVOUR to {flavour}, "
                f"or download it and import it to move that world to {self.folder.flavour}."
            )
        sandbox = self.folder.flavour == "sandbox"
        fixed = SANDBOX_VERSION if sandbox else self.server.version
        with contextlib.suppress(InstallFailed):  # with no network to compare snapshots, the start will tell
            if (
                saved
                and fixed
                and (saved != fixed if sandbox else releases.is_older(fixed, saved, self.server.sources))
            ):
                fix = "Set MINECRAFT_FLAVOUR to vanilla or paper" if sandbox else f"Set MINECRAFT_VERSION to {saved}"
                raise BackupError(f"That world is from {saved}, and this server runs {fixed}. {fix} first.")

    def restore(self, backup: Backup) -> None:
        self.progress(f"Checking {backup.id}")
        self.restorer.check(backup, self.folder, self.max_bytes)
        with self._server_held("A backup is being restored."):
            self.progress(f"Unpacking {backup.id}")
            self.restorer.restore(backup, self.folder, self.max_bytes)
            self._make_newest(backup)

    def start_new_world(self) -> None:
        with self._server_held("A new world is being started."):
            self.restorer.erase(self.folder)

    def import_world(self, path: Path) -> Backup:
        with self._scratch() as copy:
            self.progress("Reading the archive")
            theirs = importing.unpack(path, copy, self.max_bytes)
            manifest = Manifest(
                world_id=theirs.world_id if theirs else uuid.uuid4().hex,
                flavour=self.folder.flavour,
                version=world.version_of(copy / "world") or (theirs.version if theirs else None),
                created=self.store.next_time(),
                reason="import",
            )
            return self._pack(copy, manifest)

    def upload_path(self, size: int) -> Path:
        """Where to receive an archive of `size` bytes for import. A killed panel's is cleared at the next start."""
        if size > self.max_bytes:
            raise archive.TooLarge(size, self.max_bytes)
        self._staging.mkdir(parents=True, exist_ok=True)
        archive.require_space(self._staging, size)
        return self._staging / f"{uuid.uuid4().hex}.upload"

    def heal(self, progress: Callable[[str], None]) -> Backup | None:
        """Bring back the newest good archive of this flavour. None if there has never been one."""
        backups, unreadable = self.store.scan()
        problems = [f"{bad.path.name}: {bad.problem}" for bad in unreadable if bad.may_be_of(self.folder.flavour)]
        for problem in problems:
            self._record(f"Passed over {problem}", alert=True)
        ours = [backup for backup in backups if backup.manifest.flavour == self.folder.flavour]
        # An import that nobody has restored is not the world that was being played, if there was one.
        played = [backup for backup in ours if backup.manifest.reason != "import"]
        for backup in played if played or problems else ours:
            progress(f"Restoring {backup.id}")
            try:
                if backup.manifest.reason == "import":
                    self.require_fit(backup)
                self.restorer.heal(backup, self.folder, self.max_bytes)
            except BadArchive as error:
                problems.append(f"{backup.path.name}: {error}")
                self._record(f"Passed over {problems[-1]}", alert=True)
            else:
                return backup
        if problems:
            raise BackupError(f"No archive in {self.store.folder} is whole. {problems[0]} Put a good one there.")
        return None

    def remove_leftovers(self) -> None:
        """Of a panel that was killed. Only before this one has begun anything."""
        for packed in self._staging.glob("*/*.zip"):
            self.store.discard_partial(packed)
        shutil.rmtree(self._staging, ignore_errors=True)

    @property
    def _staging(self) -> Path:
        return self.live.context.workdir(SERVER) / "staging"

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        self._staging.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._staging) as scratch:
            yield Path(scratch) / "copy"

    @contextlib.contextmanager
    def _server_held(self, why: str) -> Iterator[None]:
        """Stop the server and the bots, and take the safety copy."""
        self.progress("Stopping the server")
        with self.live.stopped(why):
            if self.folder.has_world():
                self._record(f"Took the safety copy {self.back_up_stopped('safety').id}.")
            yield

    def _make_newest(self, restored: Backup) -> None:
        """Otherwise a wiped disk would heal from the safety copy, and undo the restore."""
        try:
            self.back_up_stopped("restored")
        except (BackupError, OSError) as error:
            self._record(f"{restored.id} is restored, but could not be backed up again: {error}", alert=True)

    def _copy(self, copy: Path, reason: Reason, running: ServerWatcher | None) -> Manifest:
        if not self.folder.has_world() and not running:
            raise BackupError("There is no world yet. Start the server once.")
        created = self.store.next_time()  # also shows that the archive has somewhere to go
        archive.require_space(copy, snapshot.space_needed(self.folder, self.live.context))
        self.progress("Copying the world")
        with saving.paused(running.run) if running else contextlib.nullcontext():
            version = (running and running.version) or self.folder.world_version()
            world_id = world.identify(self.folder.world, version)
            snapshot.take(self.folder, self.live.context, copy)
        level = copy / "world" / world.LEVEL_FILE
        # Backups of a broken world would in time push out the good ones.
        if reason != "safety" and not (level.is_file() and level.stat().st_size):
            raise BackupError(f"The world has no {world.LEVEL_FILE}, or an empty one. Restore a backup.")
        return Manifest(world_id=world_id, flavour=self.folder.flavour, version=version, created=created, reason=reason)

    def _pack(self, copy: Path, manifest: Manifest) -> Backup:
        manifest = manifest.model_copy(update={"files": archive.count_files(copy)})
        packed = copy.with_name(file_name(manifest))
        self.progress("Packing the archive")
        # Nobody waits for a scheduled backup, until the panel is told to stop.
        archive.pack(copy, manifest, packed, lambda: manifest.reason != "scheduled" or self.live.closing.is_set())
        self.progress("Verifying the archive")
        return self.store.add(packed, manifest)

    def _record(self, text: str, *, alert: bool = False) -> None:
        self.live.context.supervisor.record(SERVER, text, alert=alert)
