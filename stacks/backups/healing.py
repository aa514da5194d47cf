"""Bring back the best backup when the disk has no world."""

import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from stacks.backups import importing, restoring, salvage, swap, zips
from stacks.backups.backup import Backup
from stacks.backups.keeper import Keeper
from stacks.backups.layout import BOTS, MAIN, SERVER_FILES
from stacks.backups.restoring import Unpacking
from stacks.minecraft import world
from storage import checkpoints, lineage
from storage.errors import BackupError, Damaged, NoAnswer, StoreError
from storage.lineage import Stamp

RETRY_PAUSES = (1.0, 2.0, 4.0)


@dataclass
class _Found:
    backup: Backup | None = None
    losses: list[str] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)  # why, by id


def may_be_later(unreadable: Mapping[str, object], flavour: str, chosen: Backup | None) -> dict[str, str]:
    """The objects that cannot be read and may hold later play than `chosen`, with why, by their ids."""
    found = {}
    for path, why in unreadable.items():
        name = path.rpartition("/")[2].removesuffix(checkpoints.SUFFIX)
        if ours := zips.OUR_NAME.fullmatch(name):
            later = ours["flavour"] == flavour and (not chosen or name > zips.file_name(chosen.manifest))
        else:
            number = next(filter(str.isdecimal, name.split("-")[1:2]), None)
            later = not chosen or not chosen.manifest.stamp or not number or int(number) > chosen.stamp.number
        if later:
            found[name.removesuffix(".zip")] = str(why)
    return found


def prepare_world(keeper: Keeper) -> Backup | None:
    """Before a start with no world. Returns the backup that it brought back.

    It unpacks while it waits for the last panel's lease, and begins again if that panel stored more meanwhile.
    """
    storage, journal = keeper.context.storage, restoring.journal_of(keeper.work)
    while True:
        with swap.staging(journal) as stage:
            if keeper.folder.has_world() and not keeper.position.was_deleted():
                return None
            is_final, found, facts = storage.readable, None, None
            try:
                facts = None if is_final else _facts(keeper)
                found = _stage(keeper, stage)
            except BackupError:
                if is_final:
                    raise
            if not is_final:
                if not _await_store(keeper):
                    found = _Found()
                    stage.clear()
                elif not found or _facts(keeper) != facts:
                    continue
            assert found
            _set_aside(keeper, stage)
            stage.commit()
            _settle(keeper, found)
            return found.backup


def _facts(keeper: Keeper) -> object:
    """All that decides which backup is brought back, and where to."""
    _scan(keeper)
    folder, known = keeper.folder, [each.id for each in keeper.catalog.known()]
    there = [path.exists() for path in (keeper.context.overlay_file, *(folder.path / name for name in SERVER_FILES))]
    return folder.world, folder.new_world_allowed(), keeper.position.abandoned(), known, there


def _await_store(keeper: Keeper) -> bool:
    """False if it cannot be read, and the operator has chosen not to wait for it."""
    storage = keeper.context.storage
    while not storage.readable:
        if (problem := storage.unreadable) and not storage.waiting:
            if keeper.folder.new_world_allowed():
                return False
            raise StoreError(problem)
        keeper.progress(next(iter(storage.problems()), "Waiting for this panel's turn at the store"))
        time.sleep(0.05)
    return True


def _stage(keeper: Keeper, stage: swap.Stage) -> _Found:
    folder, found = keeper.folder, _Found()
    keeper.progress("Looking for a backup")
    if folder.new_world_allowed():
        if not keeper.position.state.stamp:  # the disk has been wiped since the operator asked for that
            try:
                _scan(keeper)
            except StoreError:  # it is down, and the operator would not wait
                return found
            restoring.fill_in(keeper, stage, lineage.best_first(keeper.lineage()), has_main=False)
        return found
    _scan(keeper)
    unreadable = keeper.catalog.main.unreadable()
    abandoned, played = keeper.position.abandoned(), keeper.not_abandoned()
    imports = [each for each in keeper.catalog.known() if each.manifest.flavour == folder.flavour]
    # An import that nobody has restored is not the world that was played, if there may have been one.
    was_played = played or abandoned or may_be_later(unreadable, folder.flavour, None)
    for backup in lineage.best_first(played) if was_played else imports:
        try:
            _stage_backup(keeper, stage, backup, found)
            break
        except Damaged as error:
            found.passed_over[backup.id] = str(error)
            stage.clear()
    found.passed_over |= may_be_later(unreadable, folder.flavour, found.backup)
    if not found.backup and found.passed_over and (played or not abandoned):
        name, why = next(iter(found.passed_over.items()))
        location = keeper.catalog.main.store.location
        raise BackupError(f"No backup in {location} is whole. {name}: {why} Put a good one there.")
    if not found.backup and abandoned:
        restoring.fill_in(keeper, stage, lineage.best_first(keeper.lineage()), has_main=False)
    return found


def _scan(keeper: Keeper) -> None:
    """One bad moment of the store must not bring back an older world."""
    for pause in (*RETRY_PAUSES, None):
        try:
            keeper.catalog.scan()
            errors = [why for why in keeper.catalog.main.unreadable().values() if isinstance(why, StoreError)]
            if not errors or (pause is None and keeper.lineage() and not any(isinstance(e, NoAnswer) for e in errors)):
                return
            raise max(errors, key=lambda error: isinstance(error, NoAnswer))
        except StoreError as error:
            if pause is None or isinstance(error, NoAnswer):
                raise
            keeper.progress(str(error))
            time.sleep(pause)


def _stage_backup(keeper: Keeper, stage: swap.Stage, backup: Backup, found: _Found) -> None:
    unpacking = Unpacking(keeper, backup, stage)
    olders = keeper.catalog.before(backup)
    main = keeper.layout(keeper.folder.world)
    ours = {main.place(name) for name in MAIN}
    units = {unit for unit in unpacking.worlds() if unit.startswith(BOTS) or unpacking.layout.place(unit) in ours}
    if backup.reason == "import":  # it brings no settings
        restoring.require_fit(keeper, backup)
        importing.require_only_data(unpacking.files)
        unpacking.put(unpacking.worlds(), olders=())
        unpacking.keep_online_mode()
    else:
        unpacking.put(units | unpacking.missing(unpacking.files), olders=olders)
    found.backup, found.losses = backup, unpacking.losses
    if not backup.has_plugins:
        found.losses += restoring.fill_in(keeper, stage, olders, has_main=True)


def _set_aside(keeper: Keeper, stage: swap.Stage) -> None:
    """With no world there can be no safety copy, so keep what is left of one, and the bots' memory."""
    for target in filter(world.exists, stage.targets):
        name = f"{BOTS}/{target.name}" if target.parent == keeper.context.bot_memory else target.name
        shutil.rmtree(kept := keeper.work / "before-healing" / name, ignore_errors=True)
        shutil.copytree(target, kept, symlinks=True)


def _settle(keeper: Keeper, found: _Found) -> None:
    position, backup = keeper.position, found.backup
    if keeper.folder.new_world_allowed():
        position.abandon(keeper.lineage())
    elif backup:
        news = [salvage.describe(backup, found.losses)]
        if found.passed_over:
            name, why = next(iter(found.passed_over.items()))
            news.append(
                f"The world is from {backup.title}, and any later play is lost. {len(found.passed_over)} later "
                f"backups cannot be used, and are kept. Of {name[:100]}: {why[:300]}"
            )
        loss = " ".join(filter(None, news))
        spared = [*[backup.id] * bool(found.losses), *found.passed_over, *backup.manifest.spared]
        position.replaced(backup, loss or backup.manifest.loss, spared)
        position.supersede(each.stamp for each in keeper.lineage() if each.id in found.passed_over)
        position.update(unrecorded=bool(loss), verified_at=0 if loss else time.time())
        keeper.record(f"There was no world, so {backup.title} was restored ({backup.id}).")
    elif abandoned := position.abandoned():
        position.supersede([abandoned])
    elif not position.state.stamp:
        position.update(stamp=Stamp(born=time.time()), provisional=True)
