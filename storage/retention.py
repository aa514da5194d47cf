"""Decides which backups may be deleted. Pure policy."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from common.units import DAY, HOUR
from storage.lineage import Stamp, Stamped, newest_first

KEEP_NEWEST = 10

_S = TypeVar("_S", bound=Stamped)


def expired(backups: Iterable[_S], position: Stamp, select: Callable[[Sequence[_S]], Iterable[_S]]) -> list[_S]:
    """`backups` are of one world. `select` is given some of them, newest first, and picks those to keep.

    It picks among the known good too, so only a known good backup can push out another. What the world at `position`
    does not follow belongs to another lineage, and stays.
    """
    ours = newest_first(backup for backup in backups if position.follows(backup.stamp))
    good = [backup for backup in ours if backup.health == "good"]
    kept = {id(backup) for backup in (*ours[:1], *good[:1], *select(ours), *select(good))}
    return [backup for backup in ours if id(backup) not in kept]


def thinned(backups: Sequence[_S], days: int) -> list[_S]:
    """The newest few, and one for each 10 minutes of 2 hours, each hour of a day, and each of `days` days.

    Age is counted in time played, so that a wrong clock or a month's pause prunes nothing.
    """
    kept = list(backups[:KEEP_NEWEST])
    for width, count in ((600, 12), (HOUR, 24), (DAY, days)):
        first_of_each = {backup.stamp.played // width: backup for backup in backups}
        kept += list(first_of_each.values())[:count]
    return kept
