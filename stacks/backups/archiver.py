"""Take, prune and import the archives of one server folder. Every method blocks until it is done."""

import contextlib
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from common.units import MB
from stacks.backups import archive, archives, checkpointer, importing, saving, snapshot
from stacks.backups.archive import Manifest, NoRoom, Reason
from stacks.backups.archives import Backup
from stacks.backups.catalog import CheckpointBackup
from stacks.backups.target import Target
from stacks.minecraft import world
from stacks.minecraft.watcher import ServerWatcher
from storage import retention
from storage.errors import BackupError, StoreError, StoreFull

_STORE_SPARE_BYTES = 256 << 10  # so that choices and the lease still fit


def back_up(target: Target, reason: Reason) -> Backup:
    """Whether the server is running or not."""
    target.catalog.scan()  # also shows that the archive has somewhere to go
    if _has_room_to_stage(target):
        with _scratch(target) as copy:
            with target.live.at_rest(target.folder, target.progress) as running:
                manifest = _copy(target, copy, reason, running)
            backup = _store(target, _pack(target, copy, manifest), manifest)
    else:
        backup = _through_checkpoint(target, checkpointer.take(target, reason))
    prune(target, backup)
    return backup


def back_up_stopped(target: Target, reason: Reason, *, must: bool = False) -> Backup:
    """For callers who know that the server is down. With `must`, it stays on this disk if the store refuses it."""
    try:
        target.catalog.scan()
        refusal = None
    except StoreError as error:
        if not must:
            raise
        refusal = error
    if not _has_room_to_stage(target):
        return _through_checkpoint(target, checkpointer.take(target, reason, stopped=True))
    with _scratch(target) as copy:
        with target.live.world_lock:
            manifest = _copy(target, copy, reason, None)
        packed = _pack(target, copy, manifest)
        try:
            if refusal:
                raise refusal
            return _store(target, packed, manifest)
        except (StoreError, NoRoom) as error:
            if not must:
                raise
            spare = target.catalog.spare
            target.record(f"The store refused the {reason} copy, so it is kept in {spare.folder}. {error}", alert=True)
            spare.scan()
            return spare.add(packed, manifest)


def prune(target: Target, newest: Backup) -> None:
    settings, position = target.settings, target.position.state.stamp
    if not position or not target.may_prune:
        return
    own = archives.of_world(target.catalog.archives.backups(), newest.manifest.world_id)
    for old in retention.expired(own, position, lambda some: archives.kept(some, settings.keep, settings.keep_daily)):
        try:
            target.catalog.archives.remove(old)
        except StoreError as error:
            target.record(f"The old backup {old.id} stays. {error}")
            return


def make_room(target: Target, lacking: float) -> bool:
    """Delete the oldest routine archives, if that frees enough. The newest, and the newest known good, stay."""
    position = target.position.state.stamp
    if not position or not target.may_prune or target.position.health() != "good":
        return False
    own = archives.of_world(target.catalog.archives.backups(), world.identify(target.folder.world))
    spare = [
        each for each in retention.expired(own, position, lambda _: ()) if each.manifest.reason in archives.ROUTINE
    ]
    if sum(each.size for each in spare) < lacking:
        return False
    while lacking > 0:
        target.catalog.archives.remove(oldest := spare.pop())
        target.record(f"Deleted the old backup {oldest.id} to make room.")
        lacking -= oldest.size
    return True


def import_world(target: Target, path: Path, name: str | None = None) -> Backup:
    """`name` is that of the file as the operator had it."""
    target.catalog.scan()
    with _scratch(target) as copy:
        target.progress("Reading the archive")
        theirs = importing.unpack(path, copy, target.max_bytes)
        manifest = Manifest(
            world_id=theirs.world_id if theirs else uuid.uuid4().hex,
            flavour=target.folder.flavour,
            version=world.version_of(copy / "world") or (theirs.version if theirs else None),
            created=target.catalog.archives.next_time(),
            reason="import",
            files=archive.count_files(copy),
            stamp=target.stamp_outside_the_lineage(),
            health="untried",
            label=name and name[:300],
            world_name=(world.name_of(copy / "world") or "")[:300] or None,
        )
        return _store(target, _pack(target, copy, manifest), manifest)


def upload_path(target: Target, size: int) -> Path:
    """Where to receive an archive of `size` bytes for import. A killed panel's is cleared at the next start."""
    if size > target.max_bytes:
        raise archive.TooLarge(size, target.max_bytes)
    target.staging.mkdir(parents=True, exist_ok=True)
    archive.require_space(target.staging, size)
    return target.staging / f"{uuid.uuid4().hex}.upload"


def clear_staging(target: Target) -> dict[Path, int]:
    """Of a killed panel, before this one has begun anything. Returns the archives that it may have been uploading."""
    packed = {path: path.stat().st_size for path in target.staging.glob("*/*.zip")}
    shutil.rmtree(target.staging, ignore_errors=True)
    return packed


def _has_room_to_stage(target: Target) -> bool:
    """Raises NoRoom if the store lies on the same full disk."""
    try:
        archive.require_space(target.staging, snapshot.space_needed(target.folder, target.live.context))
    except NoRoom as error:
        if target.catalog.archives.configured:
            return False
        if not make_room(target, error.lacking):
            raise
    return True


def _through_checkpoint(target: Target, checkpoint: CheckpointBackup) -> Backup:
    """A checkpoint needs no room on this disk, and neither does zipping it from the store to the store."""
    target.progress("Packing the archive")
    _require_room(target, checkpoint.size)
    stamped = checkpoint.manifest.model_copy(update={"stamp": target.next_stamp()})
    manifest, parts = checkpointer.as_zip(checkpoint, stamped)
    return _noted(target, target.catalog.archives.write(manifest, lambda file: file.writelines(parts)))


@contextlib.contextmanager
def _scratch(target: Target) -> Iterator[Path]:
    target.staging.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.staging) as scratch:
        yield Path(scratch) / "copy"


def _copy(target: Target, copy: Path, reason: Reason, running: ServerWatcher | None) -> Manifest:
    target.require_world(reason, running)
    target.progress("Copying the world")
    with saving.paused(running.run) if running else contextlib.nullcontext():
        manifest = target.describe(reason, running)
        left_out = snapshot.take(target.folder, target.live.context, copy)
    level = copy / "world" / world.LEVEL_FILE
    # Backups of a broken world would in time push out the good ones.
    if reason != "safety" and not (level.is_file() and level.stat().st_size):
        raise BackupError(f"The world has no {world.LEVEL_FILE}, or an empty one. Restore a backup.")
    more = {"files": archive.count_files(copy), "left_out": left_out[:20], "stamp": target.next_stamp()}
    return manifest.model_copy(update=more)


def _pack(target: Target, copy: Path, manifest: Manifest) -> Path:
    packed = copy.with_name(archives.file_name(manifest))
    target.progress("Packing the archive")
    # Nobody waits for a scheduled backup, until the panel is told to stop.
    archive.pack(copy, manifest, packed, lambda: manifest.reason != "scheduled" or target.live.closing.is_set())
    target.progress("Verifying the archive")
    return packed


def _store(target: Target, packed: Path, manifest: Manifest) -> Backup:
    stored, size = target.catalog.archives, packed.stat().st_size
    if stored.configured:
        _require_room(target, size)
    try:
        return _noted(target, stored.add(packed, manifest))
    except StoreFull:  # a quota, which the store's stated size does not show
        if not make_room(target, size):
            raise
    return _noted(target, stored.add(packed, manifest))


def _require_room(target: Target, size: int) -> None:
    store = target.catalog.archives.store
    lacking = size + _STORE_SPARE_BYTES - store.free_bytes()
    if lacking > 0 and not make_room(target, lacking):
        raise NoRoom(
            f"{store.location} lacks {lacking / MB:,.1f} MB for this backup, and no older one can safely make way. "
            "Delete some on the Backups tab, or give BACKUP_DIR more room.",
            lacking,
        )


def _noted(target: Target, backup: Backup) -> Backup:
    target.live.context.storage.last_written["archive"] = backup.path.name
    return backup
