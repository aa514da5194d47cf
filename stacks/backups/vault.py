"""Takes, reads back and prunes the backups of one server's folder. It runs on the backups' thread, and blocks."""

import contextlib
import math
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from common.units import DAY, MB
from stacks.backups import layout, retention, zips
from stacks.backups.backup import Backup, Manifest, Reason
from stacks.backups.catalog import Catalog, CheckpointBackup, Shelf
from stacks.backups.layout import nearest_existing
from stacks.backups.position import Position
from stacks.backups.retention import Room
from stacks.backups.saving import Saver
from stacks.backups.server import Busy, Server
from stacks.context import Context
from stacks.minecraft import world
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.live import SERVER
from stacks.minecraft.settings import BackupSettings, MinecraftSettings
from storage import checkpoints, lineage, packs
from storage.checkpoints import Checkpoint, Unwritten
from storage.errors import BackupError, Damaged, StoreFull

LEASE_WAIT_SECONDS = 30.0
PLAIN_ZIP_AGE = timedelta(days=1)
CLOCK_TICK_SECONDS = 0.05  # the times of files come from a coarser clock
_THINNED_A_NOTE = 50  # automatic backups whose deletion is logged in one line
_MAY_USE_THE_RESERVE = ("safety", "upgrade", "restored")


@dataclass(frozen=True)
class Vault:
    """`progress` shows what is being done, and raises if that is no longer wanted."""

    context: Context
    server: Server
    minecraft: MinecraftSettings
    settings: BackupSettings
    catalog: Catalog
    position: Position
    saver: Saver
    progress: Callable[[str], None]
    thinned: list[str] = field(default_factory=list)  # deletions that are not logged yet

    @property
    def folder(self) -> ServerFolder:
        return self.position.folder

    @property
    def work(self) -> Path:
        return self.context.workdir(SERVER)

    def layout(self, main: Path) -> layout.Layout:
        context, store = self.context, self.catalog.main.store
        private = [context.data, context.cache, *[Path(store.location)] * (not store.protocol and not store.lag())]
        return layout.Layout(self.folder.path, main, context.data, private)

    def has_world(self) -> bool:
        return world.exists(self.position.world)

    def lineage(self) -> list[Backup]:
        return self.catalog.lineage(self.folder.flavour)

    def followed(self) -> list[Backup]:
        """The past of the world on this disk, newest first."""
        stamp = self.position.state.stamp
        return [each for each in self.lineage() if stamp and stamp.follows(each.stamp)]

    def rivals(self) -> list[Backup]:
        """The newest backup of each lineage that the world on this disk does not follow."""
        backups = self.lineage()  # first, since the position only moves forward
        stamp = self.position.state.stamp
        return lineage.rivals(stamp, backups) if stamp else []

    def not_abandoned(self) -> list[Backup]:
        """The lineage, without the worlds that the operator has left for a new one."""
        abandoned = self.position.abandoned()
        return [each for each in self.lineage() if not (abandoned and abandoned.follows(each.stamp))]

    def record(self, text: str, *, alert: bool = False) -> None:
        self.context.supervisor.record(SERVER, text, alert=alert)

    def await_lease(self) -> None:
        """A panel that has only just started is about to get it."""
        storage, deadline = self.context.storage, time.monotonic() + LEASE_WAIT_SECONDS
        while storage.tenure is None and not storage.problems() and time.monotonic() < deadline:
            self.progress("Waiting for this panel's turn at the store")
            time.sleep(0.05)

    def take(
        self, reason: Reason, label: str | None = None, *, held: bool = False, shelf: Shelf | None = None
    ) -> Backup:
        """`held` says that the server is down and stays so. Otherwise this raises Busy unless it is up or down.

        An automatic backup of a world that has not changed stores nothing, and is the last one.
        """
        while True:
            try:
                return self._take(reason, label, held, shelf or self.catalog.main)
            except StoreFull as error:
                if shelf or not self.prune(getattr(error, "lacking", packs.PACK_BYTES)):
                    raise

    def _take(self, reason: Reason, label: str | None, held: bool, shelf: Shelf) -> Backup:
        self.await_lease()
        position, running = self.position, self.position.running

        def require_rest() -> None:
            if not held and (not self.server.is_at_rest() or position.running is not running):
                raise Busy

        require_rest()
        if reason != "safety" and position.was_deleted():
            raise BackupError("The world's folder was deleted. Restart the server, and the newest backup comes back.")
        if not running and not self.has_world():
            raise BackupError("There is no world yet. Start the server once.")
        if shelf.surveyed_in != shelf.guard.tenure or reason not in ("automatic", "safety", "restored"):
            shelf.survey()
        main, parent = position.world, self.newest(shelf)
        secrets = self.context.supervisor.secrets()
        source = self.layout(main).source(self.work / "staging", secrets, needs_level=reason != "safety")
        room = math.inf if reason in _MAY_USE_THE_RESERVE else self.room().free
        with shelf.engine.draft(source, parent.checkpoint if parent else None, room) as draft:
            require_rest()
            idle = bool(running and reason == "automatic" and self.saver.is_idle(running))
            version = (running and running.version) or world.version_of(main) or self.folder.pinned_version()
            health, unrecorded = position.health(), position.state.unrecorded  # before the marker is touched
            world_id = world.identify(main, version)
            with self.saver.paused(running) if running and not idle else contextlib.nullcontext():
                draft.capture.finish()
            require_rest()
            manifest = Manifest(
                world_id=world_id,
                flavour=self.folder.flavour,
                version=version,
                created=datetime.now(UTC),
                reason=reason,
                health=position.health() if running else health,
                label=label and label[:300],
                folder=main.name,
                ticks=world.ticks_of(main),
                **position.state.model_dump(include={"damage", "loss", "spared"}),
            )
            if parent and draft.parent and reason == "automatic" and not unrecorded:
                changed = any(not (idle and layout.is_restless(name)) for name in draft.capture.changes())
                news = manifest.health not in (parent.health, "untried")
                news |= bool(draft.capture.left_out) != bool(parent.manifest.left_out)
                if not (changed or news or shelf.engine.lost_packs(parent.checkpoint)):
                    return parent
            stamp = position.advance(self.catalog.known(), self._forebears(manifest))
            backup = self.commit(shelf, draft, manifest.model_copy(update={"stamp": stamp}))
        position.update(parent=backup.id, unrecorded=position.state.unrecorded and not unrecorded)
        if shelf is self.catalog.main and not draft.parent:  # all of it is new, so all has been read back
            position.update(verified_at=time.time())
        return backup

    def commit(self, shelf: Shelf, draft: Unwritten, manifest: Manifest) -> Backup:
        assert manifest.stamp
        about = manifest.model_dump(mode="json", exclude={"stamp", "health", "created"}, exclude_defaults=True)
        about["files"] = sum(not name.endswith("/") for name in draft.capture.items)
        outline = Checkpoint(stamp=manifest.stamp, health=manifest.health, created=manifest.created, about=about)
        checkpoint = shelf.engine.commit(draft, outline)
        if shelf is self.catalog.main:
            self.context.storage.last_written["checkpoint"] = checkpoint.path
        return next(each for each in shelf.checkpoints() if each.id == checkpoint.id)

    def newest(self, shelf: Shelf) -> CheckpointBackup | None:
        """The checkpoint that the world on this disk is closest to."""
        followed = set(self.followed())
        ours = [each for each in shelf.checkpoints() if each in followed]
        return next((each for each in ours if each.id == self.position.state.parent), next(iter(ours), None))

    def has_lost_its_backup(self) -> bool:
        """Whether the last backup of the world on this disk was missing at the last scan."""
        parent = self.position.state.parent
        return bool(parent) and all(each.id != parent for each in self.catalog.known())

    def has_changed_since(self, moment: float) -> bool:
        """Whether a file has been written or removed since then, and the last backup does not have that."""
        try:
            there, newest = self.layout(self.position.world), self.newest(self.catalog.main)
            stored, now = self.catalog.main.engine.base(newest.checkpoint if newest else None), there.listing()
            written = (now[name] for name in now if name not in stored or stored[name].status != now[name].status)
            paths = [Path(found.source) for found in written if isinstance(found.source, str)]
            paths += filter(None, map(there.place, stored.keys() - now.keys()))
            # A removal shows in the time of the nearest folder that is left.
            return any(nearest_existing(path).stat().st_ctime > moment - CLOCK_TICK_SECONDS for path in paths)
        except (BackupError, OSError, ValueError):  # the backup will say what is wrong
            return True

    def _forebears(self, manifest: Manifest) -> list[Backup]:
        """What a world with no stamp is taken to follow: all, unless the game's clock shows it to be an old copy."""
        backups = self.lineage()
        if next((each.manifest.ticks for each in backups if each.manifest.ticks), 0) > manifest.ticks:
            return [each for each in backups if not each.manifest.stamp]
        return backups

    def read_back(self, backup: Backup) -> Iterator[int]:
        """If it is damaged, the next backup stores those parts again from the disk. Raises Damaged then."""
        with self.catalog.using(backup):
            try:
                yield from backup.read_back()
            except Damaged:
                self.position.update(unrecorded=True)
                raise

    def take_whole(self, take: Callable[[], Backup]) -> Backup:
        """Take a backup, read all of it back, and if it builds on a damaged part, do both again."""
        for is_last_try in (False, True):
            with contextlib.suppress(*[] if is_last_try else [Damaged]):
                for _ in self.read_back(backup := take()):
                    self.progress("Reading the backup back")
                break
        return backup

    def prune(self, lacking: float = 0) -> bool:
        """Delete what retention lets go of, and what must make way for `lacking` bytes. True if room was freed.

        Nothing is deleted while anything is in doubt, or on the strength of a copy that has not been read of late.
        """
        main, state = self.catalog.main, self.position.state
        stored = {shelf: shelf.survey() for shelf in self.catalog.shelves()}
        newest = self.newest(main)
        if self.has_lost_its_backup() or (newest and main.engine.lost_packs(newest.checkpoint)):
            self.position.update(unrecorded=True)
            return False
        in_doubt = self.context.retention_doubt() or main.doubt()
        if main.surveyed_in is None or in_doubt or not newest or time.time() - state.verified_at > 2 * DAY:
            return False
        wanted = partial(retention.wanted, keep=self.settings.keep, keep_daily=self.settings.keep_daily)
        for shelf in stored:
            self._delete(self._expired(shelf, wanted), "")
        if main.guard.settled:  # else no room would be freed yet
            needed = max(retention.size_of(main.backups()) - self.room().share, 0)
            expendable = self._expired(main, retention.too_young)
            making_way = partial(retention.making_way, main.backups(), expendable)
            self._delete(making_way(max(needed, lacking)) or making_way(min(needed, lacking)), " to make room")
        for name, why in main.engine.records.unreadable.items():
            if name.removesuffix(checkpoints.SUFFIX) not in state.spared:
                main.engine.records.delete(name)
                self.record(f"Deleted {name}. {why}")
        free = main.store.free_bytes() if lacking else 0
        for shelf, listed in stored.items():
            shelf.engine.sweep(listed, shelf.surveyed_in)
        return bool(lacking) and main.store.free_bytes() > free

    def _expired(self, shelf: Shelf, select: Callable[..., list[Backup]]) -> list[Backup]:
        state, played = self.position.state, set(self.lineage())
        # Those that lack a part are counted apart, so that they push out none that is whole.
        groups, incomplete = defaultdict[object, list[Backup]](list), shelf.incomplete()
        for backup in (each for each in shelf.backups() if each in played):
            groups[backup.manifest.world_id, backup.id in incomplete].append(backup)
        spared, select = {*state.spared, *self.catalog.in_use, state.parent}, partial(select, now=datetime.now(UTC))
        expired = (retention.expired(group, state.stamp or lineage.Stamp(), select) for group in groups.values())
        return [old for some in expired for old in some if old.id not in spared]

    def _delete(self, backups: list[Backup], why: str) -> None:
        for backup in backups:
            self.catalog.delete(backup)
            if backup.reason == "automatic":
                self.thinned.append(backup.id)
            else:
                self.record(f"Deleted {backup.title} ({backup.id}){why or ', which is past its time'}.")
        if len(self.thinned) >= (1 if backups and why else _THINNED_A_NOTE):
            self.record(f"Deleted {len(self.thinned)} automatic backups{why}, from {self.thinned[0]} on.")
            self.thinned.clear()

    def room(self) -> Room:
        store, newest = self.catalog.main.store, self.newest(self.catalog.main)
        if store.protocol or store.lag():
            return Room.of(store.free_bytes(), None, 0)
        disk = nearest_existing(self.folder.path)
        shared = Path(store.location).stat().st_dev == disk.stat().st_dev
        return Room.of(store.free_bytes(), shutil.disk_usage(disk).total * shared, newest.size if newest else 0)

    def due_for_a_plain_zip(self) -> Backup | None:
        """The store keeps one that needs no Craftdeck to read: each day's, and that of each backup taken by hand."""
        stored = set(self.catalog.main.backups())
        ours = [each for each in self.followed() if each in stored]
        last = next((each for each in ours if each.reason == "plain"), None)
        since = [each for each in ours if not last or not last.stamp.follows(each.stamp)]
        newer = [each for each in since if each.health == "good" or each.reason == "manual"]
        is_old = not last or abs(datetime.now(UTC) - last.created) > PLAIN_ZIP_AGE
        return next((each for each in newer if is_old or each.reason == "manual"), None)

    def write_plain_zip(self, source: Backup) -> Generator[int, None, None]:
        """If there is room. Yields the bytes of each step."""
        shelf, room = self.catalog.main, self.room()
        for name, why in shelf.zips.unreadable.items():  # of a panel that was killed while writing one
            if isinstance(why, Damaged) and name.endswith("-plain.zip") and name[:-4] not in self.position.state.spared:
                shelf.zips.delete(name)
        if 2 * source.size + MB > min(room.free, room.share - retention.size_of(shelf.backups())):
            return
        manifest = source.manifest.model_copy(update={"reason": "plain"})
        name = zips.file_name(manifest)
        with self.catalog.using(source), shelf.store.writer(name) as write:
            yield from map(write, zips.zipped(source, manifest))
        try:
            shelf.zips.scan(again=name)
            if not (written := shelf.zips.found.get(name)):
                raise Damaged(f"{shelf.store.location} did not give back the zip file that was written to it.")
            yield from written.read_back()
        except BaseException:
            shelf.zips.delete(name)
            raise
