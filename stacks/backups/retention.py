"""Decides which backups may be deleted. Pure policy."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from common.units import DAY, HOUR, MB
from stacks.backups.backup import Backup
from storage.lineage import Stamp, newest_first

KEEP_NEWEST = 10
KEEP_PLAIN = 2
LEAST_AGE = timedelta(days=7)  # of a copy that was taken before a change
OWN_DISK_SHARE = 0.25
_LEAST_RESERVE, _MOST_RESERVE = 64 * MB, 1024 * MB  # of the world's own disk, so that it can grow
_STORE_RESERVE = MB // 4  # so that state and the lease still fit

_ROUTINE = ("scheduled", "shutdown", "restored")
_BEFORE_A_CHANGE = ("safety", "upgrade")
_FIRST_TO_MAKE_WAY = (("plain",), ("automatic", *_ROUTINE), ("manual", *_BEFORE_A_CHANGE))


def expired(backups: list[Backup], position: Stamp, select: Callable[[list[Backup]], list[Backup]]) -> list[Backup]:
    """`backups` are of one world. `select` is given some of them, newest first, and picks those to keep.

    It picks among the known good too, so only a known good backup can push out another. What the world at `position`
    does not follow belongs to another lineage, and stays.
    """
    ours = newest_first(backup for backup in backups if position.follows(backup.stamp))
    good = [backup for backup in ours if backup.health == "good"]
    kept = {id(backup) for backup in (*ours[:1], *good[:1], *select(ours), *select(good))}
    return [backup for backup in ours if id(backup) not in kept]


def wanted(backups: Sequence[Backup], keep: int, keep_daily: int, now: datetime) -> list[Backup]:
    """Each reason has a quota of its own, so that no number of backups of one pushes out those of another."""

    def taken_for(*reasons: str) -> list[Backup]:
        return [backup for backup in backups if backup.reason in reasons]

    named = taken_for(*_ROUTINE, "manual", *_BEFORE_A_CHANGE)
    last_of_day = {backup.created.astimezone(UTC).date(): backup for backup in reversed(named)}
    return [
        *thinned(taken_for("automatic"), keep_daily),
        *taken_for(*_ROUTINE)[:keep],
        *taken_for("manual")[:keep],
        *taken_for("safety")[:keep],
        *taken_for("upgrade")[:keep],
        *taken_for("plain")[:KEEP_PLAIN],
        *list(last_of_day.values())[::-1][:keep_daily],
        *too_young(backups, now),
    ]


def too_young(backups: Sequence[Backup], now: datetime) -> list[Backup]:
    return [each for each in backups if each.reason in _BEFORE_A_CHANGE and now - each.created < LEAST_AGE]


def thinned(backups: Sequence[Backup], days: int) -> list[Backup]:
    """The newest few, and one for each 10 minutes of 2 hours, each hour of a day, and each of `days` days.

    Age is counted in time played, so that a wrong clock or a month's pause prunes nothing.
    """
    kept = list(backups[:KEEP_NEWEST])
    for width, count in ((600, 12), (HOUR, 24), (DAY, days)):
        first_of_each = {backup.stamp.played // width: backup for backup in backups}
        kept += list(first_of_each.values())[:count]
    return kept


def size_of(backups: Iterable[Backup]) -> int:
    return sum({name: size for backup in backups for name, size in backup.objects.items()}.values())


def making_way(backups: Iterable[Backup], expendable: Iterable[Backup], lacking: float) -> list[Backup]:
    """The least valuable of the `expendable` that free `lacking` bytes. None, if even all of them would not."""
    users = Counter(name for backup in backups for name in backup.objects)
    oldest_first, chosen = newest_first(expendable)[::-1], list[Backup]()
    for backup in (each for reasons in _FIRST_TO_MAKE_WAY for each in oldest_first if each.reason in reasons):
        if lacking <= 0:
            break
        chosen.append(backup)
        users.subtract(backup.objects.keys())
        lacking -= sum(size for name, size in backup.objects.items() if not users[name])
    return chosen if lacking <= 0 else []


class Room(NamedTuple):
    free: float  # what may still be written
    share: float  # what all backups together should stay within

    @classmethod
    def of(cls, free: float, own_disk: int | None, server_size: int) -> "Room":
        """`own_disk` is the size of the disk, if the store shares it with the world."""
        if not own_disk:
            return cls(free - _STORE_RESERVE, float("inf"))
        reserve = min(own_disk / 5, _LEAST_RESERVE + server_size, _MOST_RESERVE)
        return cls(free - reserve, max(own_disk * OWN_DISK_SHARE, 1.5 * server_size))
