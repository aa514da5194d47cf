"""Incremental copies of a set of files. A checkpoint is a small record, written after the packs that it names."""

import contextlib
import gzip
import itertools
import json
import math
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import AwareDatetime, BaseModel, ConfigDict
from xxhash import xxh3_128_digest as digest_of

from common.units import MB
from storage import index, packs
from storage.capture import Capture, Item, Source, usage_of
from storage.errors import BackupError, Damaged, Missing, NoAnswer, StoreError
from storage.lineage import Health, Stamp, newest_first
from storage.packs import BadPack, Packer, pack_name
from storage.store import Entry, Store

FOLDER = "craftdeck/checkpoints"
FORMAT = 1
PREFIX = "checkpoint-"
ORPHAN_SECONDS = 1800.0  # how long a pack that no record names is kept, in case its record is yet to arrive
_SUFFIX = ".json.gz"
_MAX_RECORD_BYTES = 64 * MB
_REPACK_BYTES = 8 * MB  # the most that one checkpoint stores afresh, to let go of packs
_SMALL_PACKS = 32


class Checkpoint(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    format: int = FORMAT
    stamp: Stamp
    health: Health
    created: AwareDatetime
    about: dict[str, Any] = {}  # the caller's own
    size: int = 0  # of its files
    added: int = 0  # bytes that it added to the store
    left_out: list[str] = []
    index: bytes = b""  # the rows of the pieces of its list of files
    packs: dict[str, int] = {}  # the size of each pack that it needs

    @property
    def id(self) -> str:
        return f"{PREFIX}{self.stamp.number}-{self.stamp.writer}"

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.id}{_SUFFIX}"


class Guard(Protocol):
    """The lease."""

    @property
    def tenure(self) -> float | None: ...

    @property
    def settled(self) -> bool: ...


@dataclass
class Draft:
    capture: Capture
    packer: Packer
    tenure: float
    sizes: dict[str, int]  # of the packs that it may build on
    index_rows: dict[bytes, bytes]
    parent_is_whole: bool
    recorded: bool = False  # whether its record may have reached the store

    @property
    def is_needed(self) -> bool:
        return not self.parent_is_whole or self.capture.changed


class Checkpoints:
    """`draft`, `commit` and `prune` are for one thread at a time."""

    def __init__(self, store: Store, guard: Guard) -> None:
        self.store = store
        self.known: list[Checkpoint] = []  # as of the last scan, newest first
        self.unreadable: dict[str, BackupError] = {}  # records that may yet be good, and why they cannot be read
        self._guard = guard
        self._records: dict[tuple[str, Entry], Checkpoint | None] = {}  # None for one that is torn
        self._base: tuple[str, dict[str, Item]] | None = None
        self._bad_packs: set[str] = set()
        self._in_use: list[Checkpoint] = []
        self._vanished = False
        self._unneeded_since: dict[str, float] = {}  # of packs
        self._scanning = threading.Lock()

    def scan(self) -> list[Checkpoint]:
        """Newest first. Raises StoreError."""
        with self._scanning:
            records, unreadable, hung = {}, {}, None
            listed = [key for key in self.store.list(FOLDER).items() if key[0].startswith(PREFIX)]
            last_tried = {name: at for at, name in enumerate(reversed(self.unreadable), 1)}
            for key in sorted(listed, key=lambda key: last_tried.get(key[0], 0)):  # one that hangs hides no other
                try:
                    if hung and not self._records.get(key):  # it would take as long to fail
                        raise hung
                    records[key] = self._records.get(key) or self._read_record(*key)
                except Missing:
                    self._vanished = True
                except BackupError as error:
                    unreadable[key[0]], hung = error, error if isinstance(error, NoAnswer) else hung
            known = newest_first(filter(None, records.values()))
            self._vanished |= bool({each.id for each in self.known} - {each.id for each in known})
            self._records, self.unreadable, self.known = records, unreadable, known
            return known

    def require_whole(self, checkpoint: Checkpoint) -> None:
        """Raises Damaged if a pack that it needs is not listed with its full size, or has failed a reading."""
        if lost := self._lost_packs(checkpoint, self.store.list(packs.FOLDER)):
            raise BadPack(int(min(lost), 16))

    @contextlib.contextmanager
    def using(self, checkpoint: Checkpoint) -> Iterator[None]:
        """It is not pruned meanwhile."""
        self._in_use.append(checkpoint)
        try:
            yield
        except BadPack as error:
            self._bad_packs.add(pack_name(error.pack))  # the next checkpoint stores its pieces afresh
            raise
        finally:
            self._in_use.remove(checkpoint)

    def files(self, checkpoint: Checkpoint) -> dict[str, Item]:
        """Raises Damaged or StoreError."""
        with self.using(checkpoint):
            pieces = packs.fetch(self.store, packs.pieces_in(checkpoint.index))
            return {name: item for piece in pieces for name, item in index.decode(piece)}

    def read(self, checkpoint: Checkpoint, files: Mapping[str, Item]) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Each of `files` with its content, which must be used up before the next. Raises Damaged or StoreError."""

        def stream() -> Iterator[bytes]:
            with self.using(checkpoint):
                tables = (packs.pieces_in(item.table) for item in files.values())
                yield from packs.fetch(self.store, itertools.chain.from_iterable(tables))

        content = stream()
        for name, item in files.items():
            yield name, itertools.islice(content, len(item.table) // packs.ROW.size)

    @contextlib.contextmanager
    def draft(self, source: Source, parent: Checkpoint | None) -> Iterator[Draft]:
        """Reads the files, and stores what `parent` lacks. The body calls `capture.finish`, and perhaps `commit`."""
        if (tenure := self._guard.tenure) is None:
            raise BackupError(f"This panel does not hold the lease on {self.store.location}, so it cannot write there.")
        base = self._files_to_build_on(parent)
        sizes = parent.packs if parent and base else {}
        lost = self._lost_packs(parent, self.store.list(packs.FOLDER)) if parent and base else set()
        listing = Item(parent.index if parent and base else b"")
        retired = {int(name, 16) for name in lost} | _worth_repacking(usage_of([*base.values(), listing]), sizes)
        packer = Packer(self.store)
        capture = Capture(source, base, retired, packer)
        rows = {row[:16]: row for row in listing.rows(retired)}
        draft = Draft(capture, packer, tenure, sizes, rows, bool(base) and not lost)
        try:
            capture.begin()
            yield draft
            if not draft.recorded and parent and base:
                self._base = parent.id, capture.unchanged_base()
        finally:
            with contextlib.suppress(StoreError):  # else pruning finds them
                for pack in () if draft.recorded else packer.sizes:
                    self.store.delete(f"{packs.FOLDER}/{pack_name(pack)}")

    def commit(self, draft: Draft, outline: Checkpoint) -> Checkpoint:
        """Once this has returned, the checkpoint is acknowledged: it is stored, and no other panel has pruned it."""
        items, rows = draft.capture.items, []
        for piece in index.encode(items):
            digest = digest_of(piece)
            rows.append(draft.index_rows.get(digest) or draft.packer.add(piece, digest, compress=True))
        draft.packer.flush()
        listing = Item(b"".join(rows))
        sizes = draft.sizes | {pack_name(pack): size for pack, size in draft.packer.sizes.items()}
        checkpoint = outline.model_copy(
            update={
                "size": sum(item.size for item in items.values()),
                "added": sum(draft.packer.sizes.values()),
                "left_out": sorted(draft.capture.left_out)[:20],
                "index": listing.table,
                "packs": {pack_name(pack): sizes[pack_name(pack)] for pack in usage_of([*items.values(), listing])},
            }
        )
        self._require_tenure(draft.tenure)
        draft.recorded = True
        self.store.write(checkpoint.path, gzip.compress(checkpoint.model_dump_json().encode(), 1))
        self._require_tenure(draft.tenure)
        self._base, self.known = (checkpoint.id, items), newest_first([checkpoint, *self.known])
        return checkpoint

    def delete(self, checkpoint: Checkpoint) -> None:
        """The room that it alone took is freed by the next pruning."""
        self.store.delete(checkpoint.path)
        self._unneeded_since = self._unneeded_since | dict.fromkeys(checkpoint.packs, -math.inf)
        self.known = [each for each in self.known if each.id != checkpoint.id]

    def prune(self, expired: Callable[[list[Checkpoint]], Iterable[Checkpoint]]) -> None:
        """Delete what `expired` picks, and the packs that nothing needs. Does nothing while anything is in doubt."""
        tenure = self._guard.tenure
        if tenure is None or not self._guard.settled:
            return
        stored = self.store.list(packs.FOLDER)  # first, so that it holds no pack of a later writer
        found = self.scan()
        vanished, self._vanished = self._vanished, False
        if self.unreadable or vanished or not found:
            return
        judged = [
            each.model_copy(update={"health": "broken"}) if self._lost_packs(each, stored) else each for each in found
        ]
        doomed = {each.id for each in expired(judged)} - {each.id for each in self._in_use}
        needed = {name for each in (*found, *self._in_use) if each.id not in doomed for name in each.packs}
        for checkpoint in found:
            if checkpoint.id in doomed:
                self._require_tenure(tenure)
                self.delete(checkpoint)
        torn = [f"{FOLDER}/{name}" for (name, _), record in self._records.items() if not record]
        now = self.store.clock()
        self._unneeded_since = {name: self._unneeded_since.get(name, now) for name in sorted(stored.keys() - needed)}
        free = [
            f"{packs.FOLDER}/{name}" for name, since in self._unneeded_since.items() if now - since > ORPHAN_SECONDS
        ]
        for path in (*torn, *free):
            self._require_tenure(tenure)
            self.store.delete(path)

    def _require_tenure(self, tenure: float) -> None:
        if self._guard.tenure != tenure:
            raise BackupError(f"The lease on {self.store.location} lapsed meanwhile. It is tried again.")

    def _lost_packs(self, checkpoint: Checkpoint, stored: Mapping[str, Entry]) -> set[str]:
        whole = {name for name, size in checkpoint.packs.items() if name in stored and stored[name].size == size}
        return checkpoint.packs.keys() - (whole - self._bad_packs)

    def _files_to_build_on(self, parent: Checkpoint | None) -> dict[str, Item]:
        if not parent:
            return {}
        if self._base and self._base[0] == parent.id:
            return self._base[1]
        try:
            return self.files(parent)
        except Damaged:
            return {}

    def _read_record(self, name: str, entry: Entry) -> Checkpoint | None:
        if entry.problem:
            raise StoreError(entry.problem)
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
        try:
            data = inflater.decompress(self.store.read(f"{FOLDER}/{name}"), _MAX_RECORD_BYTES)
        except zlib.error:
            return None
        if not inflater.eof:
            return None
        try:
            if json.loads(data)["format"] > FORMAT:
                raise BackupError("It is from a later release. Upgrade Craftdeck.")
            return Checkpoint.model_validate_json(data)
        except (ValueError, KeyError, TypeError) as error:
            raise BackupError("It is no record of a checkpoint. Delete it.") from error


def _worth_repacking(usage: Mapping[int, int], sizes: Mapping[str, int]) -> set[int]:
    """Packs that are mostly dead, and small ones once there are many. Else a month would leave one for each minute."""
    small = [pack for pack, live in usage.items() if live < MB]
    sparse = [pack for pack, live in usage.items() if sizes[pack_name(pack)] > max(2 * live, MB)]
    candidates = sorted({*sparse, *(small if len(small) > _SMALL_PACKS else ())}, key=usage.__getitem__)
    totals = itertools.accumulate(usage[pack] for pack in candidates)
    return {pack for pack, total in zip(candidates, totals, strict=True) if total <= _REPACK_BYTES}
