"""Lets one panel at a time write to a store.

A panel takes a term by writing an empty object, a beat, and the highest term holds the lease. The holder then only
lists the beats, which is one request. Another panel knocks, the holder answers with a new beat, and a holder that
leaves a knock unanswered for long enough is dead. No clock is compared with another.
This module has no threads, and takes its clock from the store, so a model test can drive it.
"""

import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from storage.errors import Missing, StoreError, Taken
from storage.store import Store

FOLDER = "craftdeck/lease"
BEAT_SECONDS = 7.5  # between the holder's looks
FRESH_SECONDS = 16.0  # how long a look entitles the holder to act
EAGER_SECONDS = 120.0  # after this, a holder that keeps answering is not about to hand over
_KNOCK = ".knock"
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


def beats_in(names: Iterable[str]) -> list[Beat]:
    found = filter(None, map(_NAME.fullmatch, names))
    return [Beat(int(each[1]), each[2] or "", int(each[3] or 0), bool(each[4])) for each in found]


class Lease:
    """`has_died` tells whether a holder is known to be dead, as a process of this machine can be."""

    def __init__(self, store: Store, me: str, has_died: Callable[[str], bool] = lambda _: False) -> None:
        self.waiting = False  # whether another panel may have been writing, at the last look
        self.looked = False  # whether the last look succeeded
        self._store, self._me, self._has_died = store, me, has_died
        self._lag = 0.0
        self._mine: Beat | None = None
        self._top: Beat | None = None
        self._top_since = 0.0
        self._knocked_at: float | None = None  # on `_top`
        self._contested_since: float | None = None
        self._span: tuple[float, float] | None = None  # when our unbroken run of looks began, and its last look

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

    @property
    def is_contested(self) -> bool:
        """Whether the holder has been seen to be alive. Waiting out a killed one is no trouble."""
        return self.waiting and self._contested_since is not None

    @property
    def is_eager(self) -> bool:
        """Whether the next look is worth making soon."""
        since = self._contested_since
        is_lasting = since is not None and self._store.clock() - since > EAGER_SECONDS
        return (self.tenure is None or not self.looked) and not is_lasting

    def step(self) -> None:
        """Look at the beats, and renew, claim or wait. Raises StoreError."""
        began, self._lag = self._store.clock(), self._store.lag()
        try:
            names = set(self._store.list(FOLDER))
        except StoreError:
            self.looked = False
            raise
        top = max([*beats_in(names), *filter(None, [self._mine])], default=None)
        if top != self._top:
            if self._top and top and top.holder != self._me and self._contested_since is None:
                self._contested_since = began
            self._top, self._top_since, self._knocked_at = top, self._store.clock(), None
        if top and top.holder == self._me and not top.ended:
            self.waiting, self.looked = False, True
            # A mount would bring a knock too late, so there every look is followed by a beat.
            if self._lag or top.name + _KNOCK in names or top.name not in names:
                self._beat(top._replace(number=top.number + 1), names)
            self._renew(began)
            return
        self._span = None
        if top and not self._is_gone(top, began):
            self._knock(top, began)
        else:
            self.waiting, self.looked, self._contested_since = False, True, None
            self._claim(top.term + 1 if top else 1, began, names)

    def release(self, last_written: Iterable[str]) -> None:
        """The next holder waits until it can see `last_written`, so that it does not begin from something older."""
        mine, held, self._span = self._mine, self.tenure is not None, None
        if mine and held:
            self._mine = mine._replace(ended=True)
            self._store.write(f"{FOLDER}/{self._mine.name}", json.dumps(list(last_written)).encode())

    def _is_gone(self, top: Beat, now: float) -> bool:
        if self._knocked_at is not None and now - self._knocked_at > FRESH_SECONDS + self._lag:
            return True
        return self._has_died(top.holder) or (top.ended and self._has_arrived(top))

    def _knock(self, top: Beat, began: float) -> None:
        try:
            if self._knocked_at is None:
                self._store.write(f"{FOLDER}/{top.name}{_KNOCK}", b"")
                self._knocked_at = self._store.clock()
        finally:
            # A store that takes no writes has no writer to wait for, and must still give the world back.
            is_patient = self._knocked_at is not None or began - self._top_since <= FRESH_SECONDS
            self.waiting, self.looked = is_patient, True

    def _claim(self, term: int, began: float, names: set[str]) -> None:
        if self._store.has_conditional_writes:
            try:
                self._store.write(f"{FOLDER}/{Beat(term).name}", b"", exclusive=True)
            except Taken:
                self.waiting = True
                return
        self._beat(Beat(term, self._me), names)
        self._renew(began)

    def _renew(self, began: float) -> None:
        since = self.tenure
        self._span = (began if since is None else since, began)

    def _beat(self, beat: Beat, names: set[str]) -> None:
        self._mine = beat
        self._store.write(f"{FOLDER}/{beat.name}", b"")
        # The last few stay, since a mount may pass on a deletion sooner than a later write.
        beats = sorted(set(beats_in(name.removesuffix(_KNOCK) for name in names)) - {Beat(beat.term)})
        older = beats[: -2 - int(self._lag / BEAT_SECONDS)][:4]
        doomed = [name for old in older for name in (old.name, old.name + _KNOCK) if name in names]
        with contextlib.suppress(StoreError):
            self._store.delete(*(f"{FOLDER}/{name}" for name in doomed))

    def _has_arrived(self, end: Beat) -> bool:
        try:
            paths = [path.rpartition("/") for path in json.loads(self._store.read(f"{FOLDER}/{end.name}"))]
        except (Missing, ValueError, TypeError, AttributeError):
            return False
        listings = {folder: self._store.list(folder) for folder in {folder for folder, _, _ in paths}}
        return all(name in listings[folder] for folder, _, name in paths)


def process_name(pid: int) -> str:
    """Names a living process so that no other, in any container or after any reboot, has that name."""
    place = Path("/proc/sys/kernel/random/boot_id").read_text() + str(Path("/proc/self/ns/pid").readlink())
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        state, fields = "Z", []
    return f"{hashlib.sha256(place.encode()).hexdigest()[:12]}-{pid}-{'dead' if state == 'Z' else fields[18]}"


def has_died(holder: str) -> bool:
    """True only for a process of this very container, which saves waiting for its lease to lapse."""
    parts = holder.split("-")
    if len(parts) != 4 or not parts[1].isdecimal():
        return False
    place, _, started = process_name(int(parts[1])).split("-")
    return place == parts[0] and started != parts[2]
