"""Take, check, restore, import and delete backups. Those that return a future go on in the background."""

from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from common.errors import Invalid, Question
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from panel.settings.overlay import parse_overlay
from stacks.backups import importing, parts, risks, settings_files
from stacks.backups.areas import Area, dimension_named
from stacks.backups.backup import Backup
from stacks.backups.paths import ServerPath
from stacks.backups.players import Player
from stacks.bots.kind import game_name
from stacks.minecraft.live import SERVER

AROUND = 24  # blocks on each side of a player

_T = TypeVar("_T")


@action(Role.OPERATOR, reads=True, tool="backups")
def show(deck: Deck, caller: Caller, *, automatic: bool = False) -> list[Backup]:
    """The backups, newest first. With `automatic`, also those that the panel takes each minute, and its plain zips."""
    return deck.stacks.minecraft.backups.listing(automatic=automatic)


@action(Role.OPERATOR, tool="back_up")
def back_up(deck: Deck, caller: Caller, *, click: bool = False) -> Future[Backup]:
    """Take a backup of the whole server now. With `click`, a second call within 2 s takes no second one."""
    return _begun(deck, caller, deck.stacks.minecraft.backups.back_up(click=click), "Asked for a backup.")


@action(Role.OPERATOR)
def checkpoint(deck: Deck, caller: Caller) -> Future[Backup]:
    """The same as `back_up`, since every backup is a checkpoint."""
    return back_up(deck, caller)


@action(Role.OPERATOR)
def verify(deck: Deck, caller: Caller) -> Future[Backup]:
    """Read the newest backup back from the store, and store again from the disk what is missing or damaged."""
    return _begun(deck, caller, deck.stacks.minecraft.backups.verify(), "Asked to read the newest backup back.")


@action(Role.OWNER, destroys=True, tool="restore")
def restore(
    deck: Deck, caller: Caller, backup_id: str, *, whole: bool = False, confirmed: bool = False
) -> Future[Backup]:
    """Put back the worlds and the bots' memory of a backup, after a safety copy. Players are disconnected.

    With `whole`, its plugins and mods come back too.
    """
    server = deck.stacks.minecraft
    backup = server.backups.find(backup_id)
    theirs, fixed = backup.manifest.online_mode, deck.settings.minecraft.online_mode
    is_kept = theirs is None or theirs == server.online_mode() or (theirs and fixed is None) or server.flavour.built_in
    if not is_kept and not confirmed:
        then, now = ("checked", "does not") if theirs else ("did not check", "does")
        raise Question(
            f"That world's server {then} players' accounts, and this one {now}, so each player would be somebody new, "
            "with an empty inventory. To keep them, first change “Online mode” on the Settings tab. Restore it anyway?"
        )
    job = server.backups.restore(backup_id, whole=whole, may_run=deck.settings.panel.installs)
    return _begun(deck, caller, job, f"Asked to restore {backup.title}{', with its plugins and mods' * whole}.")


@action(Role.OWNER, reads=True)
def find_moments(
    deck: Deck,
    caller: Caller,
    *,
    area: str = "",
    dimension: str = "",
    around: str = "",
    player: str = "",
    path: str = "",
    backup_id: str = "",
) -> Future[dict[str, Any]]:
    """List the backups in which one part changed, newest first, with how each differs from today.

    Name the part as for `restore_part`, or as the area `around` a player or a bot. `backup_id` compares only that one.
    """
    backups = deck.stacks.minecraft.backups
    named = {"area": area, "dimension": dimension, "player": player, "path": path}
    vault, part = backups.vault, _part(deck, **(named | {"player": player or around}))
    if chosen := [backups.find(backup_id)] if backup_id else []:
        parts.require_same_world(vault, chosen[0])

    def find(today: Backup) -> dict[str, Any]:
        wanted, asked = part, named
        if around and not player and isinstance(part, Player):
            x, z, where = part.whereabouts(today)
            asked = {"area": f"{x - AROUND:.0f},{z - AROUND:.0f},{x + AROUND:.0f},{z + AROUND:.0f}", "dimension": where}
            wanted = _part(deck, **asked)
        found = parts.moments(wanted, today, chosen or parts.past(vault))
        corners = wanted.corners if isinstance(wanted, Area) else None
        return {"title": wanted.title, "part": asked, "corners": corners, "chosen": bool(chosen), "moments": found}

    return backups.compare(find)


@action(Role.OWNER, destroys=True)
def restore_part(
    deck: Deck, caller: Caller, backup_id: str, *, area: str = "", dimension: str = "", player: str = "", path: str = ""
) -> Future[Backup]:
    """Put back one part of a backup and nothing else, after a safety copy. Players are disconnected.

    Name an `area` as x1,z1,x2,z2 in blocks, with its `dimension` unless that is the overworld, or a `player`, or the
    `path` of a file or folder of the server. To undo it, restore the same part from its safety copy.
    """
    job = deck.stacks.minecraft.backups.restore_part(backup_id, part := _part(deck, area, dimension, player, path))
    return _begun(deck, caller, job, f"Asked to restore {part.title}.")


@action(Role.OWNER, destroys=True)
def mend(deck: Deck, caller: Caller) -> Future[Backup]:
    """Bring back the chunks that the server has reported as damaged, from the newest good backup."""
    return _begun(deck, caller, deck.stacks.minecraft.backups.mend(), "Asked to mend the damaged chunks.")


@action(Role.OWNER, reads=True)
def compare_settings(deck: Deck, caller: Caller, backup_id: str) -> str:
    """What `restore_settings` would change, as a unified diff."""
    return deck.supervisor.masked(settings_files.difference(_changed_settings(deck, backup_id)[1]))


@action(Role.OWNER, destroys=True)
def restore_settings(deck: Deck, caller: Caller, backup_id: str) -> Future[Backup]:
    """Bring back the settings, properties and lists of players that a backup holds."""
    backup, changed = _changed_settings(deck, backup_id)
    adopt = None
    if (overlay := changed.pop(deck.context.overlay_file, None)) is not None:
        changes = parse_overlay(overlay, deck.context.overlay_file)
        deck.plan(deck.configuration.with_overlay(changes))
        adopt = partial(deck.replace_overlay, changes, actor=caller.name)
    job = deck.stacks.minecraft.backups.restore_settings(backup, changed, adopt)
    return _begun(deck, caller, job, f"Asked to restore the settings of {backup.title}.")


@action(Role.OWNER, destroys=True)
def start_new_world(deck: Deck, caller: Caller) -> Future[None]:
    """Replace the world with a new one, and clear the bots' memory, after a safety copy."""
    return _begun(deck, caller, deck.stacks.minecraft.backups.start_new_world(), "Asked for a new world.")


@action(Role.OWNER)
def import_world(
    deck: Deck, caller: Caller, upload: Path, name: str | None = None, *, confirmed: bool = False
) -> Future[Backup]:
    """Add an uploaded zip or tar file of a world to the backups, under `name`. Nothing changes until it is restored."""
    backups = deck.stacks.minecraft.backups
    importing.require_archive(upload)
    if deck.context.in_space and not risks.is_lasting(backups.vault) and not confirmed:
        raise Question(
            "This Space has no lasting store, so the imported world, and all that is played in it, is lost at the next "
            "restart. Attach a bucket and set BACKUP_DIR first. Import it anyway?"
        )
    job = backups.import_world(upload, name or upload.name, may_run=deck.settings.panel.installs)
    job.add_done_callback(lambda _: upload.unlink(missing_ok=True))
    return _begun(deck, caller, job, "Uploaded a world.")


@action(Role.OWNER, destroys=True)
def delete(deck: Deck, caller: Caller, backup_id: str) -> None:
    """Delete a backup for good."""
    deck.stacks.minecraft.backups.delete(backup_id, caller.name)


def _part(deck: Deck, area: str = "", dimension: str = "", player: str = "", path: str = "") -> parts.Part:
    server, vault = deck.stacks.minecraft, deck.stacks.minecraft.backups.vault
    if sum(bool(each.strip()) for each in (area, player, path)) != 1 or (dimension and not area):
        raise Invalid("Name one part: an area, a player, or a file or folder. A dimension goes only with an area.")
    if area.strip():
        return Area.parse(area, dimension_named(vault, dimension))
    if name := player.strip():
        name = game_name(name) if name in deck.settings.bots else name
        return Player.named(vault, name, online=server.online_mode())
    return ServerPath.of(vault, path, may_run=deck.settings.panel.installs, locked=server.plugins.paths())


def _changed_settings(deck: Deck, backup_id: str) -> tuple[Backup, dict[Path, bytes]]:
    server = deck.stacks.minecraft
    backup = server.backups.find(backup_id)
    return backup, settings_files.changes(backup, server.folder, deck.context.overlay_file)


def _begun(deck: Deck, caller: Caller, job: Future[_T], event: str) -> Future[_T]:
    deck.supervisor.record(SERVER, event, actor=caller.name)
    return job
