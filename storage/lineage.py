"""Orders backups by what each one follows, since clocks can be wrong. Pure policy.

A stamp is a vector clock: for each panel that has written, the number of the last backup that this one comes after.
So two backups can be compared even when all between them have been pruned.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, Protocol, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from common.units import DAY

UNSTAMPED = "clock"  # stands for the writer of archives from before stamps, whose number is their time in milliseconds
_MAX_WRITERS = 500

# good: a server had loaded this world, and reported no damage. untried: none had loaded it yet.
# damaged: a server reported damage, and ran on. broken: a server reported damage, and could not load it.
Health = Literal["good", "untried", "damaged", "broken"]


class Stamp(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    writer: str = ""
    number: int = 0
    after: dict[str, int] = Field({}, max_length=_MAX_WRITERS + 1)
    born: float = 0  # when the first world of this lineage was made
    played: float = 0  # seconds that a server has run in this lineage

    @classmethod
    def from_time(cls, seconds: float) -> Self:
        number = round(seconds * 1000)
        return cls(writer=UNSTAMPED, number=number, after={UNSTAMPED: number}, born=seconds)

    @property
    def order(self) -> tuple[bool, int]:
        """Greater than that of every stamp that it follows."""
        return self.writer != UNSTAMPED, self.number

    def follows(self, other: "Stamp") -> bool:
        """True for itself too."""
        forgotten = min(self.after.values()) if len(self.after) >= _MAX_WRITERS else 0
        return other.number <= self.after.get(other.writer, forgotten)

    def next(self, writer: str, played: float, known: Iterable["Stamp"] = ()) -> Self:
        """The stamp of the next backup, after `played` more seconds. It is numbered above all that are `known`."""
        stamps: list[Stamp] = [self, *known]
        numbers = [number for each in stamps for who, number in each.after.items() if who != UNSTAMPED]
        number = max(numbers, default=0) + 1
        after = _newest({**self.after, writer: number})
        return type(self)(writer=writer, number=number, after=after, born=self.born, played=self.played + played)

    def superseding(self, others: Iterable["Stamp"]) -> Self:
        """This stamp, made to follow `others` too."""
        after, born, played = dict(self.after), self.born, self.played
        for other in others:
            after |= {who: number for who, number in other.after.items() if number > after.get(who, 0)}
            born, played = min(filter(None, (born, other.born)), default=0), max(played, other.played)
        return self.model_copy(update={"after": _newest(after), "born": born, "played": played})


def _newest(after: dict[str, int]) -> dict[str, int]:
    return dict(sorted(after.items(), key=lambda item: item[1])[-_MAX_WRITERS:])


class Stamped(Protocol):
    @property
    def stamp(self) -> Stamp: ...

    @property
    def health(self) -> Health: ...


_S = TypeVar("_S", bound=Stamped)


def newest_first(backups: Iterable[_S]) -> list[_S]:
    return sorted(backups, key=lambda backup: backup.stamp.order, reverse=True)


def heads(backups: Iterable[_S]) -> list[_S]:
    """Those that no other follows, newest first. More than one means that the lineage has forked."""
    found: list[_S] = []
    for backup in newest_first(backups):
        if not any(head.stamp.follows(backup.stamp) for head in found):
            found.append(backup)
    return found


def rivals(position: Stamp, backups: Iterable[_S]) -> list[_S]:
    """The heads of the lineages that the world at `position` does not follow."""
    return heads(backup for backup in backups if not position.follows(backup.stamp))


def is_established(stamp: Stamp) -> bool:
    return stamp.played >= DAY


def best_first(backups: Sequence[_S]) -> list[_S]:
    """The order in which to try them on a wiped disk.

    Of unrelated lineages the first born wins, since the other began on a store that only seemed empty. That no longer
    holds once the other has been played for a day. A world that a server could not load comes last.
    """
    preferred = sorted(heads(backups), key=lambda head: (not is_established(head.stamp), head.stamp.born))

    def rank(backup: _S) -> tuple[bool, int]:
        lineage = next((at for at, head in enumerate(preferred) if head.stamp.follows(backup.stamp)), len(preferred))
        return backup.health == "broken", lineage

    return sorted(newest_first(backups), key=rank)
