"""Lets one panel at a time write to a store.

A panel takes a term, and writes an empty object, a beat, every few seconds. The highest term holds the lease. No clock
is compared with another: a holder is dead once we have watched its beats stand still for long enough.
This module has no threads, and takes its clock from the store, so a model test can drive it.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from storage.errors import Missing, StoreError, Taken
from storage.store import Store

FOLDER = "craftdeck/lease"
BEAT_SECONDS = 8.0
FRESH_SECONDS = 30.0  # how long a beat entitles its writer to act
_NAME = re.compile(r"(\d{1,12})(?:\.([\w-]{1,100})\.(\d{1,12})(\.end)?)?")


class Beat(NamedTuple):
    """Ordered so that the greatest is the holder's last. One with no holder is the claim of a term."""

    term: int
    holder: str = ""
    number: int = 0
    ended: bool = False

    @property
    def name(self) -> str:
        beat = f".{self.holder}.{self.number}{'.end' if self.ended else ''}" if self.holder else ""
        return f"{self.term}{beat}"


class Move(Enum):
    RENEW = auto()
    CLAIM = auto()
    WAIT = auto()


def beats_in(names: Iterable[str]) -> list[Beat]:
    found = filter(None, map(_NAME.fullmatch, names))
    return [Beat(int(each[1]), each[2] or "", int(each[3] or 0), bool(each[4])) for each in found]


def decide(top: Beat | None, me: str, *, still_for: float, lag: float, gone: bool) -> Move:
    """`top` has been the greatest beat for `still_for` seconds. `gone` says that its holder has finished for sure."""
    if top and top.holder == me and not top.ended:
        return Move.RENEW
    return Move.CLAIM if not top or gone or still_for > FRESH_SECONDS + lag else Move.WAIT


class Lease:
    """`has_died` tells whether a holder is known to be dead, as a process of this machine can be."""

    def __init__(self, store: Store, me: str, has_died: Callable[[str], bool] = lambda _: False) -> None:
        self.waiting = False  # whether another panel was writing, at the last look
        self.looked = False  # whether the last look succeeded
        self._store, self._me, self._has_died = store, me, has_died
        self._lag = 0.0
        self._mine: Beat | None = None
        self._top: Beat | None = None
        self._top_since = 0.0
        self._span: tuple[float, float] | None = None  # when our unbroken run of beats began, and its last beat

    @property
    def tenure(self) -> float | None:
        """None unless we hold the lease. While it stays the same, no other panel can have pruned."""
        span = self._span
        return span[0] if span and self._store.clock() - span[1] < FRESH_SECONDS else None

    @property
    def settled(self) -> bool:
        """Whether we have held it for so long that all which earlier holders stored is listed by now."""
        since = self.tenure
        return since is not None and self._store.clock() - since > 2 * (FRESH_SECONDS + self._lag)

    def step(self) -> None:
        """Look at the beats, and renew, claim or wait. Raises StoreError."""
        began, self._lag = self._store.clock(), self._store.lag()
        try:
            beats = beats_in(self._store.list(FOLDER))
        except StoreError:
            self.looked = False
            raise
        top = max([*beats, *filter(None, [self._mine])], default=None)
        if top != self._top:
            self._top, self._top_since = top, self._store.clock()
        gone = top is not None and (self._has_died(top.holder) or (top.ended and self._has_arrived(top)))
        move = decide(top, self._me, still_for=began - self._top_since, lag=self._lag, gone=gone)
        if move is not Move.RENEW:
            self._span = None
        self.waiting, self.looked = move is Move.WAIT, True
        if move is Move.RENEW and top:
            self._beat(top._replace(number=top.number + 1), began, beats)
        elif move is Move.CLAIM:
            self._claim(top.term + 1 if top else 1, began, beats)

    def release(self, last_written: Iterable[str]) -> None:
        """The next holder waits until it can see `last_written`, so that it does not begin from something older."""
        mine, held, self._span = self._mine, self.tenure is not None, None
        if mine and held:
            self._mine = mine._replace(ended=True)
            self._store.write(f"{FOLDER}/{self._mine.name}", json.dumps(list(last_written)).encode())

    def _claim(self, term: int, began: float, older: list[Beat]) -> None:
        if self._store.has_conditional_writes:
            try:
                self._store.write(f"{FOLDER}/{Beat(term).name}", b"", exclusive=True)
            except Taken:
                self.waiting = True
                return
        self._beat(Beat(term, self._me), began, older)

    def _beat(self, beat: Beat, began: float, older: list[Beat]) -> None:
        self._mine = beat
        self._store.write(f"{FOLDER}/{beat.name}", b"")
        since = self.tenure
        self._span = (began if since is None else since, began)
        # The last few stay, since a mount may pass on a deletion sooner than a later write.
        for old in sorted(set(older) - {Beat(beat.term)})[: -2 - int(self._lag / BEAT_SECONDS)][:4]:
            with contextlib.suppress(StoreError):
                self._store.delete(f"{FOLDER}/{old.name}")

    def _has_arrived(self, end: Beat) -> bool:
        try:
            paths = [path.rpartition("/") for path in json.loads(self._store.read(f"{FOLDER}/{end.name}"))]
        except (Missing, ValueError, TypeError, AttributeError):
            return False
        listings = {folder: self._store.list(folder) for folder in {folder for folder, _, _ in paths}}
        return all(name in listings[folder] for folder, _, name in paths)
