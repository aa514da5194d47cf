"""Take, restore, import and delete backups. Those that return a future go on in the background."""

from concurrent.futures import Future
from functools import partial
from pathlib import Path

from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from panel.settings.overlay import parse_overlay
from stacks.backups import importing, settings_files
from stacks.backups.archives import Backup
from stacks.backups.catalog import CheckpointBackup
from stacks.minecraft.live import SERVER


@action(Role.OPERATOR, reads=True, tool="backups")
def show(deck: Deck, caller: Caller) -> list[Backup]:
    """The backups, newest first."""
    return deck.stacks.minecraft.backups.listing()


@action(Role.OPERATOR, tool="back_up")
def back_up(deck: Deck, caller: Caller, *, click: bool = False) -> Future[Backup]:
    """Take a backup now."""
    job = deck.stacks.minecraft.backups.back_up(click=click)
    _record(deck, caller, "Asked for a backup.")
    return job


@action(Role.OPERATOR)
def checkpoint(deck: Deck, caller: Caller) -> Future[CheckpointBackup]:
    """Take a checkpoint now."""
    job = deck.stacks.minecraft.backups.checkpoint()
    _record(deck, caller, "Asked for a checkpoint.")
    return job


@action(Role.OWNER, destroys=True, tool="restore")
def restore(deck: Deck, caller: Caller, backup_id: str, *, whole: bool = False) -> Future[Backup]:
    """Go back to a backup, after a safety copy. With `whole`, its plugins and mods come back too."""
    job = deck.stacks.minecraft.backups.restore(backup_id, whole=whole)
    _record(deck, caller, f"Asked to restore {backup_id}{', with its plugins and mods' if whole else ''}.")
    return job


@action(Role.OWNER, reads=True)
def compare_settings(deck: Deck, caller: Caller, backup_id: str) -> str:
    """What `restore_settings` would change, as a unified diff."""
    return deck.supervisor.masked(settings_files.difference(_changed_settings(deck, backup_id)[1]))


@action(Role.OWNER, destroys=True)
def restore_settings(deck: Deck, caller: Caller, backup_id: str) -> Future[Backup]:
    """Bring back the settings that a backup holds."""
    backup, changed = _changed_settings(deck, backup_id)
    adopt = None
    if (overlay := changed.pop(deck.context.overlay_file, None)) is not None:
        changes = parse_overlay(overlay, deck.context.overlay_file)
        deck.plan(deck.configuration.with_overlay(changes))
        adopt = partial(deck.replace_overlay, changes, actor=caller.name)
    job = deck.stacks.minecraft.backups.restore_settings(backup, changed, adopt)
    _record(deck, caller, f"Asked to restore the settings of {backup_id}.")
    return job


@action(Role.OWNER, destroys=True)
def start_new_world(deck: Deck, caller: Caller) -> Future[None]:
    """Replace the world with a new one, after a safety copy."""
    job = deck.stacks.minecraft.backups.start_new_world()
    _record(deck, caller, "Asked for a new world.")
    return job


@action(Role.OWNER, destroys=True)
def import_world(deck: Deck, caller: Caller, upload: Path, name: str | None = None) -> Future[Backup]:
    """Add an uploaded zip of a world to the backups, under `name`."""
    try:
        importing.require_archive(upload)
        job = deck.stacks.minecraft.backups.import_world(upload, name)
    except BaseException:
        upload.unlink(missing_ok=True)
        raise
    _record(deck, caller, "Uploaded a world.")
    return job


@action(Role.OWNER, destroys=True)
def delete(deck: Deck, caller: Caller, backup_id: str) -> None:
    """Delete a backup for good."""
    deck.stacks.minecraft.backups.delete(backup_id, caller.name)


def _changed_settings(deck: Deck, backup_id: str) -> tuple[Backup, dict[Path, bytes]]:
    target = deck.stacks.minecraft.backups.target
    backup = target.catalog.find(backup_id)
    return backup, settings_files.changes(backup, target.folder, deck.context.overlay_file)


def _record(deck: Deck, caller: Caller, text: str) -> None:
    deck.supervisor.record(SERVER, text, actor=caller.name)
