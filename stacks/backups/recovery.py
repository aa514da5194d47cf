"""Replace the world: by a restore, by a new one, or by the best backup when the disk has none."""

import contextlib
import time
from collections.abc import Callable, Iterator

from common.errors import InstallFailed
from stacks.backups import archiver, checkpointer
from stacks.backups.archives import Backup
from stacks.backups.catalog import CheckpointBackup
from stacks.backups.restoring import Restorer
from stacks.backups.target import Target
from stacks.minecraft import releases
from stacks.minecraft.flavours import flavour_of
from storage import lineage
from storage.errors import BackupError, Damaged, NoAnswer, StoreError
from storage.lineage import Stamp

RETRY_PAUSES = (1.0, 2.0, 4.0, 8.0)


def require_fit(target: Target, backup: Backup) -> None:
    flavour, saved = backup.manifest.flavour, backup.manifest.version
    if flavour != target.folder.flavour and backup.manifest.reason != "import":
        raise BackupError(
            f"That backup is of the {flavour} world. Set MINECRAFT_FLAVOUR to {flavour}, "
            f"or download it and import it to move that world to {target.folder.flavour}."
        )
    sandbox = flavour_of(target.folder.flavour).fixed_version
    fixed = sandbox or target.server.version
    with contextlib.suppress(InstallFailed):  # with no network to compare snapshots, the start will tell
        if saved and fixed and (saved != fixed if sandbox else releases.is_older(fixed, saved, target.server.sources)):
            fix = "Set MINECRAFT_FLAVOUR to vanilla or paper" if sandbox else f"Set MINECRAFT_VERSION to {saved}"
            raise BackupError(f"That world is from {saved}, and this server runs {fixed}. {fix} first.")


def restore(target: Target, backup: Backup, *, whole: bool = False) -> None:
    # Stopping the server makes new checkpoints, which could push out the one that was chosen.
    with backup.engine.using(backup.checkpoint) if isinstance(backup, CheckpointBackup) else contextlib.nullcontext():
        _restore(target, backup, whole)


def _restore(target: Target, backup: Backup, whole: bool) -> None:
    restorer = Restorer(target.live.context)
    target.progress(f"Checking {backup.id}")
    restorer.check(backup, target.folder, target.max_bytes)
    with _server_held(target, "A backup is being restored.", quickly=isinstance(backup, CheckpointBackup)):
        target.progress(f"Unpacking {backup.id}")
        restorer.restore(backup, target.folder, target.max_bytes, whole=whole)
        if target.position.state.provisional and (checkpoint := _best_checkpoint(target, backup)):
            restorer.fill_in(checkpoint, target.folder, worlds=True)
        _restored(target, backup)
        if whole:
            target.live.plugins_restored()
        try:  # otherwise a wiped disk would get the safety copy, and undo the restore
            if isinstance(backup, CheckpointBackup):
                checkpointer.take(target, "restored", stopped=True)
            else:
                archiver.back_up_stopped(target, "restored")
        except (BackupError, OSError) as error:
            target.record(f"{backup.id} is restored, but could not be backed up again: {error}", alert=True)


def start_new_world(target: Target) -> None:
    with _server_held(target, "A new world is being started.", quickly=False):
        Restorer(target.live.context).erase(target.folder)
        target.position.abandon(target.lineage())


def await_store(target: Target, wait: Callable[[str, float], None]) -> None:
    """With no world on the disk, wait until the last panel has stopped writing, and its settings are in force."""
    storage = target.live.context.storage
    while not storage.readable and not target.folder.has_world():
        if (problem := storage.unreadable) and not storage.waiting:
            if target.folder.new_world_allowed():
                return
            raise StoreError(problem)
        wait(next(iter(storage.problems()), "Reading the store."), 0.05)


def prepare_world(target: Target, progress: Callable[[str], None]) -> Backup | None:
    """Before each start. Returns the backup that it brought back, if the disk had no world."""
    position, healed = target.position, None
    if target.folder.new_world_allowed():
        if not target.folder.has_world():
            with contextlib.suppress(BackupError):  # the operator has chosen not to wait for the store
                if not position.state.stamp:  # the disk has been wiped since
                    target.catalog.scan()
                    _fill_in(target, None, progress)
            position.abandon(target.lineage())
    elif not target.folder.has_world() or position.was_deleted():
        healed = heal(target, progress)
    position.starting()
    return healed


def heal(target: Target, progress: Callable[[str], None]) -> Backup | None:
    """Bring back the best backup of this flavour. None if there is none that the operator has not left behind."""
    catalog, position = target.catalog, target.position
    progress("Looking for a backup")
    problems = _scan_patiently(target)
    for problem in problems:
        target.record(f"Passed over {problem}", alert=True)
    abandoned, played = position.abandoned(), target.not_abandoned()
    # An import that nobody has restored is not the world that was being played, if there was one.
    imports = [each for each in catalog.known() if each.manifest.flavour == target.folder.flavour]
    failed: list[Backup] = []
    for backup in lineage.best_first(played) if played or problems or abandoned else imports:
        try:
            _heal_from(target, backup, progress)
        except Damaged as error:
            failed.append(backup)
            problems.append(f"{backup.id}: {error}")
            target.record(f"Passed over {problems[-1]}", alert=len(failed) == 1)
        else:
            if not catalog.archives.store.lag():  # on a mount, their missing parts may yet arrive
                position.supersede(each.stamp for each in failed)
            position.update(unrecorded=bool(failed))
            return backup
    if problems and (played or not abandoned):
        location = catalog.archives.store.location
        raise BackupError(f"No backup in {location} is whole. {problems[0]} Put a good one there.")
    if abandoned:
        _fill_in(target, None, progress)
        position.supersede([abandoned])
    elif not position.state.stamp:
        position.update(stamp=Stamp(born=time.time()), provisional=True)
    return None


def _scan_patiently(target: Target) -> list[str]:
    """Returns why backups cannot be read. One bad moment of the store must not bring back an older world."""
    catalog = target.catalog
    for pause in (0, *RETRY_PAUSES):
        target.live.closing.wait(pause)
        catalog.scan()
        archives = [bad for bad in catalog.archives.known()[1] if bad.may_be_of(target.folder.flavour)]
        records = catalog.engine.unreadable
        errors = [
            each for each in (*(bad.error for bad in archives), *records.values()) if isinstance(each, StoreError)
        ]
        if hung := next((error for error in errors if isinstance(error, NoAnswer)), None):
            raise hung
        if not errors:
            break
    if errors and not target.lineage():  # then the start is tried again by itself
        raise errors[0]
    return [*(f"{bad.path.name}: {bad.problem}" for bad in archives), *(f"{name}: {records[name]}" for name in records)]


def _heal_from(target: Target, backup: Backup, progress: Callable[[str], None]) -> None:
    if backup.manifest.reason == "import":
        require_fit(target, backup)
    elif isinstance(backup, CheckpointBackup):
        backup.engine.require_whole(backup.checkpoint)
    _fill_in(target, backup, progress)
    progress(f"Restoring {backup.id}")
    Restorer(target.live.context).heal(backup, target.folder, target.max_bytes)
    _restored(target, backup)


def _fill_in(target: Target, backup: Backup | None, progress: Callable[[str], None]) -> None:
    """Before the world, since once there is a world nothing more is brought back."""
    if checkpoint := _best_checkpoint(target, backup):
        progress(f"Restoring the server's files from {checkpoint.id}")
        try:
            Restorer(target.live.context).fill_in(checkpoint, target.folder, worlds=checkpoint != backup)
        except Damaged as error:
            if checkpoint == backup:
                raise
            target.record(f"Plugins and mods could not be brought back from {checkpoint.id}. {error}", alert=True)


def _best_checkpoint(target: Target, backup: Backup | None) -> CheckpointBackup | None:
    """An archive has no plugins, so they come from the last checkpoint before it."""
    if isinstance(backup, CheckpointBackup):
        return backup
    for each in lineage.best_first(target.lineage()):
        if isinstance(each, CheckpointBackup) and (not backup or backup.stamp.follows(each.stamp)):
            with contextlib.suppress(Damaged):
                each.engine.require_whole(each.checkpoint)
                return each
    return None


def _restored(target: Target, backup: Backup) -> None:
    target.position.restored(backup)
    target.catalog.parent = backup.id


@contextlib.contextmanager
def _server_held(target: Target, why: str, *, quickly: bool) -> Iterator[None]:
    """Stop the server and the bots, and take the safety copy, which `quickly` lets be a checkpoint."""
    target.progress("Stopping the server")
    with target.live.stopped(why):
        if target.folder.has_world():
            copy: Backup | None = None
            if quickly:
                with contextlib.suppress(BackupError):
                    copy = checkpointer.take(target, "safety", stopped=True)
            copy = copy or archiver.back_up_stopped(target, "safety", must=True)
            target.record(f"Took the safety copy {copy.id}.")
        else:
            with contextlib.suppress(StoreError):
                target.catalog.scan()
        yield
