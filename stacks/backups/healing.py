"""Bring back the best backup when the disk has no world."""

import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from stacks.backups import importing, restoring, salvage, swap, zips
from stacks.backups.backup import Backup
from stacks.backups.layout import BOTS, MAIN, SERVER_FILES
from stacks.backups.restoring import Unpacking
from stacks.backups.vault import Vault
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


def prepare_world(vault: Vault) -> Backup | None:
    """Before a start with no world. Returns the backup that it brought back.

    It unpacks while it waits for the last panel's lease, and begins again if that panel stored more meanwhile.
    """
    storage, journal = vault.context.storage, restoring.journal_of(vault.work)
    while True:
        with swap.staging(journal) as stage:
            if vault.folder.has_world() and not vault.position.was_deleted():
                return None
            is_final, found, facts = storage.readable, None, None
            try:
                facts = None if is_final else _facts(vault)
                found = _stage(vault, stage)
            except BackupError:
                if is_final:
                    raise
            if not is_final:
                if not _await_store(vault):
                    found = _Found()
                    stage.clear()
                elif not found or _facts(vault) != facts:
                    continue
            assert found
            _set_aside(vault, stage)
            stage.commit()
            _settle(vault, found)
            return found.backup


def _facts(vault: Vault) -> object:
    """All that decides which backup is brought back, and where to."""
    _scan(vault)
    folder, known = vault.folder, [each.id for each in vault.catalog.known()]
    there = [path.exists() for path in (vault.context.overlay_file, *(folder.path / name for name in SERVER_FILES))]
    return folder.world, folder.new_world_allowed(), vault.position.abandoned(), known, there


def _await_store(vault: Vault) -> bool:
    """False if it cannot be read, and the operator has chosen not to wait for it."""
    storage = vault.context.storage
    while not storage.readable:
        if (problem := storage.unreadable) and not storage.waiting:
            if vault.folder.new_world_allowed():
                return False
            raise StoreError(problem)
        vault.progress(next(iter(storage.problems()), "Waiting for this panel's turn at the store"))
        time.sleep(0.05)
    return True


def _stage(vault: Vault, stage: swap.Stage) -> _Found:
    folder, found = vault.folder, _Found()
    vault.progress("Looking for a backup")
    if folder.new_world_allowed():
        if not vault.position.state.stamp:  # the disk has been wiped since the operator asked for that
            try:
                _scan(vault)
            except StoreError:  # it is down, and the operator would not wait
                return found
            restoring.fill_in(vault, stage, lineage.best_first(vault.lineage()), has_main=False)
        return found
    _scan(vault)
    unreadable = vault.catalog.main.unreadable()
    abandoned, played = vault.position.abandoned(), vault.not_abandoned()
    imports = [each for each in vault.catalog.known() if each.manifest.flavour == folder.flavour]
    # An import that nobody has restored is not the world that was played, if there may have been one.
    was_played = played or abandoned or may_be_later(unreadable, folder.flavour, None)
    for backup in lineage.best_first(played) if was_played else imports:
        try:
            _stage_backup(vault, stage, backup, found)
            break
        except Damaged as error:
            found.passed_over[backup.id] = str(error)
            stage.clear()
    found.passed_over |= may_be_later(unreadable, folder.flavour, found.backup)
    if not found.backup and found.passed_over and (played or not abandoned):
        name, why = next(iter(found.passed_over.items()))
        location = vault.catalog.main.store.location
        raise BackupError(f"No backup in {location} is whole. {name}: {why} Put a good one there.")
    if not found.backup and abandoned:
        restoring.fill_in(vault, stage, lineage.best_first(vault.lineage()), has_main=False)
    return found


def _scan(vault: Vault) -> None:
    """One bad moment of the store must not bring back an older world."""
    for pause in (*RETRY_PAUSES, None):
        try:
            vault.catalog.scan()
            errors = [why for why in vault.catalog.main.unreadable().values() if isinstance(why, StoreError)]
            if not errors or (pause is None and vault.lineage() and not any(isinstance(e, NoAnswer) for e in errors)):
                return
            raise max(errors, key=lambda error: isinstance(error, NoAnswer))
        except StoreError as error:
            if pause is None or isinstance(error, NoAnswer):
                raise
            vault.progress(str(error))
            time.sleep(pause)


def _stage_backup(vault: Vault, stage: swap.Stage, backup: Backup, found: _Found) -> None:
    unpacking = Unpacking(vault, backup, stage)
    olders = vault.catalog.before(backup)
    main = vault.layout(vault.folder.world)
    ours = {main.place(name) for name in MAIN}
    units = {unit for unit in unpacking.worlds() if unit.startswith(BOTS) or unpacking.layout.place(unit) in ours}
    if backup.reason == "import":  # it brings no settings
        restoring.require_fit(vault, backup)
        importing.require_only_data(unpacking.files)
        unpacking.put(unpacking.worlds(), olders=())
        unpacking.keep_online_mode()
    else:
        unpacking.put(units | unpacking.missing(unpacking.files), olders=olders)
    found.backup, found.losses = backup, unpacking.losses
    if not backup.has_plugins:
        found.losses += restoring.fill_in(vault, stage, olders, has_main=True)


def _set_aside(vault: Vault, stage: swap.Stage) -> None:
    """With no world there can be no safety copy, so keep what is left of one, and the bots' memory."""
    for target in filter(world.exists, stage.targets):
        name = f"{BOTS}/{target.name}" if target.parent == vault.context.bot_memory else target.name
        shutil.rmtree(kept := vault.work / "before-healing" / name, ignore_errors=True)
        shutil.copytree(target, kept, symlinks=True)


def _settle(vault: Vault, found: _Found) -> None:
    position, backup = vault.position, found.backup
    if vault.folder.new_world_allowed():
        position.abandon(vault.lineage())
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
        position.supersede(each.stamp for each in vault.lineage() if each.id in found.passed_over)
        position.update(unrecorded=bool(loss), verified_at=0 if loss else time.time())
        vault.record(f"There was no world, so {backup.title} was restored ({backup.id}).")
    elif abandoned := position.abandoned():
        position.supersede([abandoned])
    elif not position.state.stamp:
        position.update(stamp=Stamp(born=time.time()), provisional=True)
