"""Bring back the chunks that the server has reported as damaged, from the newest good backup that has them whole."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

from common.errors import Invalid
from stacks.backups import areas, parts, restoring
from stacks.backups.areas import Area
from stacks.backups.backup import Backup
from stacks.backups.vault import Vault
from stacks.minecraft.console import Damage
from storage.errors import BackupError, Damaged


def reported(vault: Vault) -> list[Damage]:
    """Of the damage that has been neither mended nor accepted."""
    state = vault.position.state
    return [Damage.of(text) for text in state.reports or [state.damage]] if state.damage else []


def mend(vault: Vault) -> Backup:
    reports = reported(vault)
    with restoring.changing(vault, None, "Before mending damaged chunks") as change:
        past = parts.past(vault)
        wanted = list(_areas(vault, [report for report in reports if report.chunk], past))
        if not wanted:
            raise BackupError("The server has reported no damaged chunk.")
        good = (each for each in past if each.health == "good" and all(_is_whole(area, each) for area in wanted))
        if not (backup := next(good, None)):
            raise BackupError("No good backup has those chunks whole. Restore their area from a backup, or accept it.")
        parts.require_same_world(vault, backup)
        steps = [area.fetch(vault, backup, change.stage) for area in wanted]
        with change.made(before=lambda: [step() for step in steps]):
            vault.position.observe()
            mended = {report.place for report in reports if report.chunk}
            left = [report.text for report in reported(vault) if report.place not in mended]
            vault.position.update(damage=next(iter(left), None), reports=left, loads=True)
    return backup


def _areas(vault: Vault, reports: list[Damage], past: list[Backup]) -> Iterator[Area]:
    """Vanilla names no dimension. Then it is each in which that chunk cannot be read, or else the overworld."""
    chunks = defaultdict[str, set[areas.Position]](set)
    for report in reports:
        assert report.chunk
        with contextlib.suppress(Invalid):  # a dimension that is gone
            suspects = [Area(name, [report.chunk], "") for name in areas.DIMENSIONS] * (not report.dimension)
            broken = [area.dimension for area in suspects if past and not _is_whole(area, past[0], or_absent=True)]
            for name in broken or [areas.dimension_named(vault, report.dimension or "")]:
                chunks[name].add(report.chunk)
    return (Area(name, positions, "damaged chunks") for name, positions in chunks.items())


def _is_whole(area: Area, backup: Backup, *, or_absent: bool = False) -> bool:
    try:
        return all(blocks is not None if or_absent else blocks for blocks in area.look(backup).values())
    except Damaged:
        return False
