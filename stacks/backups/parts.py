"""Restore one part of the server, and find the backups in which that part changed."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

from common.errors import InstallFailed
from stacks.backups import restoring, swap
from stacks.backups.backup import Backup
from stacks.backups.vault import Vault
from stacks.minecraft import releases, world
from storage import packs
from storage.errors import BackupError, Damaged

Look = Mapping[Any, Any]  # what a part holds in one backup; equal if it has not changed


class Part(Protocol):
    @property
    def title(self) -> str: ...

    def look(self, backup: Backup) -> Look:
        """Raises Damaged."""

    def compare(self, then: Look, now: Look) -> dict[str, Any]:
        """What restoring it would change: `summary` in words, and what else the page shows."""

    def fetch(self, vault: Vault, backup: Backup, stage: swap.Stage) -> Callable[[], None]:
        """Read it while the server runs. The result stages it, once the server is down."""

    def restored(self, vault: Vault) -> None:
        """The server and the bots are still down."""


@dataclass(frozen=True)
class Moment:
    """A run of backups in which the part is the same."""

    backup: Backup  # the last of them
    since: Backup
    is_today_s: bool
    changes: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        times = {"created": self.backup.created.isoformat(), "since": self.since.created.isoformat()}
        return {"id": self.backup.id, **times, "same_as_today": self.is_today_s, **self.changes}


def moments(part: Part, today: Backup, backups: Sequence[Backup]) -> list[Moment]:
    """`backups` come newest first. One in which the part is damaged is left out."""

    def look(backup: Backup) -> Look | None:
        try:
            return part.look(backup)
        except Damaged:
            return None

    now = part.look(today)
    with ThreadPoolExecutor(packs.READERS, "moments") as pool:
        looks = [pair for pair in zip(backups, pool.map(look, backups), strict=True) if pair[1] is not None]
    runs = ((then or {}, [backup for backup, _ in run]) for then, run in itertools.groupby(looks, lambda pair: pair[1]))
    return [Moment(run[0], run[-1], then == now, part.compare(then, now)) for then, run in runs]


def past(vault: Vault) -> list[Backup]:
    """The backups of the world on this disk, newest first."""
    world_id = world.identify(vault.position.world)
    return [each for each in vault.followed() if each.manifest.world_id == world_id and each.reason != "plain"]


def require_same_world(vault: Vault, backup: Backup) -> None:
    if not vault.has_world() or vault.position.was_deleted():
        raise BackupError("There is no world on this disk. Start the server, which brings it back.")
    if backup.manifest.world_id != world.identify(main := vault.position.world):
        raise BackupError("That backup is of another world, so its parts do not fit this one. Choose another.")
    now, then = world.version_of(main), backup.manifest.version
    try:
        is_newer = bool(now and then and now != then and releases.is_older(now, then, vault.minecraft.sources))
    except InstallFailed:  # two snapshots cannot be compared with no network, and a chunk cannot be taken back
        is_newer = True
    if is_newer:
        raise BackupError(f"That backup is from Minecraft {then}, which this world's {now} may not read.")


def restore(part: Part, vault: Vault, backup: Backup) -> None:
    with restoring.changing(vault, backup, f"Before restoring {part.title}") as change:
        require_same_world(vault, backup)
        vault.progress(f"Reading {part.title}")
        with change.made(before=part.fetch(vault, backup, change.stage)):
            part.restored(vault)
