"""Incremental copies of a set of files. A checkpoint is a small record, written after the packs that it names."""

import bisect
import contextlib
import gzip
import itertools
import json
import math
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from pydantic import AwareDatetime, BaseModel, ConfigDict
from xxhash import xxh3_128_digest as digest_of

from common.units import MB
from storage import index, packs
from storage.capture import Capture, Item, Source, usage_of
from storage.errors import BackupError, Damaged, StoreError
from storage.folder import Entry
from storage.lineage import Health, Stamp, newest_first
from storage.listing import Listing
from storage.packs import Hole, Packer, Piece, Reader, pack_name, pieces_in
from storage.store import Store

FOLDER = "craftdeck/checkpoints"
FORMAT = 2
SUFFIX = ".json.gz"
ORPHAN_SECONDS = 1800.0  # how long a pack that no record names is kept, in case its record is yet to arrive
_MAX_RECORD_BYTES = 64 * MB
_REPACK_BYTES = 8 * MB  # the most that one checkpoint stores afresh, to let go of packs
_SMALL_PACKS = 32
_DONORS = 4  # how many other checkpoints are searched for a piece that is damaged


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
    spare_index: bytes = b""  # the same pieces in other packs, since each is the only way to many files
    index_ends: list[str] = []  # the last name in each of those pieces
    packs: dict[str, int] = {}  # the size of each pack that it needs

    @property
    def id(self) -> str:
        return f"checkpoint-{self.stamp.number}-{self.stamp.writer}"

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.id}{SUFFIX}"


class Guard(Protocol):
    """The lease."""

    @property
    def tenure(self) -> float | None: ...

    @property
    def settled(self) -> bool: ...


@dataclass
class Unwritten:
    capture: Capture
    packer: Packer
    tenure: float
    parent: Checkpoint | None  # None if there is none to build on
    retired: set[int]
    recorded: bool = False  # whether its record may have reached the store


class Checkpoints:
    """Any thread may scan and read. The rest is for one thread. `journal` is a folder on this disk."""

    def __init__(self, store: Store, guard: Guard, journal: Path) -> None:
        self.store = store
        self.records = Listing(store, FOLDER, SUFFIX, self._read_record)
        self._guard, self._journal = guard, journal
        self._base: tuple[str, dict[str, Item]] | None = None
        self._bad: set[int] = set()  # packs that have failed a reading
        self._unlisted: set[str] = set()  # packs that were not listed with their full size
        self._unneeded_since: dict[str, float] = {}  # of packs

    @property
    def known(self) -> list[Checkpoint]:
        """As of the last scan, newest first."""
        return newest_first(self.records.found.values())

    def lost_packs(self, checkpoint: Checkpoint) -> set[str]:
        """As far as we know. A checkpoint that builds on this one stores their pieces afresh."""
        return checkpoint.packs.keys() & {*self._unlisted, *map(pack_name, self._bad.copy())}

    def files(self, checkpoint: Checkpoint, under: str = "") -> dict[str, Item]:
        """Those whose names begin with `under`. Raises Damaged or StoreError."""
        reader, ends = self._reader(checkpoint), checkpoint.index_ends
        part = slice(bisect.bisect_left(ends, under), bisect.bisect(ends, f"{under}\U0010ffff") + 1 if ends else None)
        pieces, spares = (list(pieces_in(table))[part] for table in (checkpoint.index, checkpoint.spare_index))
        found: dict[str, Item] = {}
        for at, content in enumerate(reader.fetch(pieces)):
            whole = next(reader.fetch(spares[at : at + 1]), content) if isinstance(content, Hole) else content
            if isinstance(whole, Hole):
                raise Damaged("Its list of files is missing or damaged.")
            found |= {name: item for name, item in index.decode(whole) if name.startswith(under)}
        return found

    def read(self, checkpoint: Checkpoint, files: Mapping[str, Item]) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Each of `files` with its content, which must be used up before the next, and may have Holes."""
        content = self._fetch(checkpoint, (piece for item in files.values() for piece in pieces_in(item.table)))
        for name, item in files.items():
            yield name, itertools.islice(content, len(item.table) // packs.ROW.size)

    def spans(self, checkpoint: Checkpoint, item: Item, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        """Parts of a file, each by its start and end, or a Hole. Only the pieces that they touch are read."""
        pieces = list(pieces_in(item.table))
        starts = [0, *itertools.accumulate(piece.size for piece in pieces)]
        touched = [(bisect.bisect(starts, start) - 1, bisect.bisect_left(starts, end)) for start, end in spans]
        content = self._fetch(checkpoint, (piece for first, last in touched for piece in pieces[first:last]))
        found = []
        for (start, end), (first, last) in zip(spans, touched, strict=True):
            parts = list(itertools.islice(content, len(pieces[first:last])))
            whole = end <= starts[-1] and not any(isinstance(part, Hole) for part in parts)
            found.append(b"".join(parts)[start - starts[first] : end - starts[first]] if whole else Hole())
        return found

    def read_back(self, checkpoint: Checkpoint) -> Iterator[int]:
        """Reads all that it needs, and yields the bytes of each step. Then `lost_packs` has what failed."""
        self.records.scan(again=f"{checkpoint.id}{SUFFIX}")
        if checkpoint not in self.known:
            raise Damaged("Its record is missing or damaged.")
        tables = [checkpoint.index, checkpoint.spare_index, *(item.table for item in self.files(checkpoint).values())]
        yield from map(len, self._reader(checkpoint).fetch(pieces_in(Item(b"".join(tables)).in_stored_order())))

    def base(self, parent: Checkpoint | None) -> dict[str, Item]:
        """The files to build on. Those that this panel has read have their status."""
        if parent and self._base and self._base[0] == parent.id:
            return self._base[1]
        try:
            return self.files(parent) if parent else {}
        except Damaged:
            return {}

    @contextlib.contextmanager
    def draft(self, source: Source, parent: Checkpoint | None, room: float = math.inf) -> Iterator[Unwritten]:
        """Reads the files, and stores what `parent` lacks. The body calls `capture.finish`, and perhaps `commit`."""
        if (tenure := self._guard.tenure) is None:
            raise BackupError(f"This panel does not hold the lease on {self.store.location}, so it cannot write there.")
        base, retired = self.base(parent), set()
        if parent and base:
            usage = usage_of([*base.values(), Item(parent.index), Item(parent.spare_index)])
            retired = {int(name, 16) for name in self.lost_packs(parent)} | _worth_repacking(usage, parent.packs)
        # A panel that has stored something since may also have deleted the journal's packs.
        journal = self._journal / next((each.id for each in self.known), "first")
        packer = Packer(self.store, room, journal)
        if journal.exists() and (self._guard.settled or not self.store.lag()):
            packer.resume(self._stored_packs())
        draft = Unwritten(Capture(source, base, retired, packer), packer, tenure, parent if base else None, retired)
        try:
            draft.capture.begin()
            yield draft
            shutil.rmtree(self._journal, ignore_errors=True)
            if not draft.recorded and draft.parent:
                self._base = draft.parent.id, draft.capture.unchanged_base()
        finally:
            if not draft.recorded:
                with contextlib.suppress(StoreError):  # else pruning finds them
                    self._delete_packs(map(pack_name, packer.sizes.keys() - packer.journaled))

    def commit(self, draft: Unwritten, outline: Checkpoint) -> Checkpoint:
        """Once this has returned, all that is new in it has been read back, and no other panel has pruned it."""
        items, parent = draft.capture.items, draft.parent or outline
        pieces = {name: (piece, digest_of(piece)) for name, piece in index.encode(items)}
        copies = []
        for table in (parent.index, parent.spare_index):
            known = {row[:16]: row for row in Item(table).rows(draft.retired)}
            rows = [known.get(key) or draft.packer.add(piece, key, compress=True) for piece, key in pieces.values()]
            copies.append(Item(b"".join(rows)))
            draft.packer.flush()
        if draft.packer.room < 0:
            raise packs.NoRoom(self.store.location, -draft.packer.room)
        sizes = parent.packs | {pack_name(pack): size for pack, size in draft.packer.sizes.items()}
        checkpoint = outline.model_copy(
            update={
                "size": sum(item.size for item in items.values()),
                "added": sum(draft.packer.sizes.values()),
                "left_out": sorted(map(_printable, draft.capture.left_out))[:20],
                "index": copies[0].table,
                "spare_index": copies[1].table,
                "index_ends": list(pieces) if all(name == _printable(name) for name in pieces) else [],
                "packs": {name: sizes[name] for name in map(pack_name, usage_of([*items.values(), *copies]))},
            }
        )
        self._require_tenure(draft.tenure)
        draft.recorded = True
        packs.write_and_read_back(self.store, checkpoint.path, gzip.compress(checkpoint.model_dump_json().encode(), 1))
        self._require_tenure(draft.tenure)
        self._base = checkpoint.id, items
        self.records.put(f"{checkpoint.id}{SUFFIX}", checkpoint)
        return checkpoint

    def delete(self, checkpoint: Checkpoint) -> None:
        """The room that it alone took is freed by the next `sweep`."""
        self.records.delete(f"{checkpoint.id}{SUFFIX}")
        self._unneeded_since |= dict.fromkeys(checkpoint.packs, -math.inf)

    def survey(self) -> Collection[str]:
        """Scan the records, and see whether their packs are there. Returns the packs, for `sweep`."""
        stored = self._stored_packs()  # first, so that it holds no pack of a later writer
        self.records.scan()
        self._unlisted = {name for each in self.known for name, size in each.packs.items() if stored.get(name) != size}
        return stored

    def sweep(self, stored: Collection[str], tenure: float | None) -> None:
        """Delete the packs that no record names. `tenure` is from before the survey, and no record is in doubt."""
        if not self._guard.settled or not self.known:
            return
        now, unneeded = self.store.clock(), set(stored).difference(*(each.packs for each in self.known))
        self._unneeded_since = {name: self._unneeded_since.get(name, now) for name in sorted(unneeded)}
        self._require_tenure(tenure)
        self._delete_packs(name for name, since in self._unneeded_since.items() if now - since > ORPHAN_SECONDS)

    def _delete_packs(self, names: Iterable[str]) -> None:
        self.store.delete(*(f"{packs.FOLDER}/{name}" for name in names))

    def _stored_packs(self) -> dict[str, int]:
        return {name: entry.size for name, entry in self.store.list(packs.FOLDER).items()}

    def _require_tenure(self, tenure: float | None) -> None:
        if self._guard.tenure != tenure:
            raise BackupError(f"The lease on {self.store.location} lapsed meanwhile. It is tried again.")

    def _reader(self, checkpoint: Checkpoint) -> Reader:
        return Reader(self.store, checkpoint.path, self._bad)

    def _fetch(self, checkpoint: Checkpoint, pieces: Iterable[Piece]) -> Iterator[bytes]:
        """A damaged piece is taken from another checkpoint that has the same bytes in another pack."""
        reader, donors = self._reader(checkpoint), dict[int, dict[bytes, Piece]]()
        wanted, asked = itertools.tee(pieces)
        for piece, content in zip(wanted, reader.fetch(asked), strict=True):
            if isinstance(content, Hole) and piece.pack not in donors:
                donors[piece.pack] = self._copies_of(checkpoint, piece.pack)
            twin = donors[piece.pack].get(piece.digest) if isinstance(content, Hole) else None
            yield next(reader.fetch([twin])) if twin else content

    def _copies_of(self, checkpoint: Checkpoint, pack: int) -> dict[bytes, Piece]:
        """Of the pieces that it has in `pack`, from the nearest checkpoints that do without that pack."""
        needed = {piece.digest for piece in self._pieces(checkpoint) if piece.pack == pack}
        others = [each for each in self.known if pack_name(pack) not in each.packs]
        others.sort(key=lambda each: abs(each.stamp.number - checkpoint.stamp.number))
        return {piece.digest: piece for each in others[:_DONORS] for piece in self._pieces(each) if piece[0] in needed}

    def _pieces(self, checkpoint: Checkpoint) -> Iterator[Piece]:
        with contextlib.suppress(Damaged):
            for item in self.files(checkpoint).values():
                yield from pieces_in(item.table)

    def _read_record(self, name: str, _: Entry) -> Checkpoint:
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
        with contextlib.suppress(zlib.error):
            data = inflater.decompress(self.store.read(f"{FOLDER}/{name}"), _MAX_RECORD_BYTES)
        if not inflater.eof:
            raise Damaged("Its record is damaged, or was never finished.")
        try:
            if json.loads(data)["format"] > FORMAT:
                raise BackupError("It is from a later release. Upgrade Craftdeck.")
            return Checkpoint.model_validate_json(data)
        except (ValueError, KeyError, TypeError) as error:
            raise BackupError("It is no record of a checkpoint. Delete it.") from error


def _printable(name: str) -> str:
    """JSON cannot hold a name that is not UTF-8."""
    return name.encode(errors="replace").decode()


def _worth_repacking(usage: Mapping[int, int], sizes: Mapping[str, int]) -> set[int]:
    """Packs that are mostly dead, and small ones once there are many. Else a month would leave one for each minute."""
    small = [pack for pack, live in usage.items() if live < MB]
    sparse = [pack for pack, live in usage.items() if sizes[pack_name(pack)] > max(2 * live, MB)]
    candidates = sorted({*sparse, *(small if len(small) > _SMALL_PACKS else ())}, key=usage.__getitem__)
    totals = itertools.accumulate(usage[pack] for pack in candidates)
    return {pack for pack, total in zip(candidates, totals, strict=True) if total <= _REPACK_BYTES}
