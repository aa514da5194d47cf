"""Every backup that the panel can reach: in the store, and on this disk the safety copies that the store refused."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from pydantic import ValidationError

from stacks.backups import zips
from stacks.backups.backup import Backup, File, Manifest, UnknownBackup
from storage import checkpoints
from storage.capture import Item
from storage.checkpoints import Checkpoint, Checkpoints, Guard
from storage.errors import BackupError, Damaged
from storage.listing import Listing
from storage.service import Storage
from storage.store import Store


class CheckpointBackup(Backup):
    def __init__(self, engine: Checkpoints, checkpoint: Checkpoint) -> None:
        about = checkpoint.about | checkpoint.model_dump(include={"stamp", "health", "created", "left_out"})
        if checkpoint.format == 1 and about.get("reason") == "scheduled":  # as the timer's were called then
            about["reason"] = "automatic"
        super().__init__(checkpoint.id, Manifest(**about), checkpoint.size, checkpoint.added, checkpoint.packs)
        self.checkpoint, self._engine = checkpoint, engine
        self.has_plugins = self.reason != "import"

    def files(self, under: str = "") -> Mapping[str, File]:
        return self._engine.files(self.checkpoint, under)

    def read(self, files: Mapping[str, File]) -> Iterator[tuple[str, Iterator[bytes]]]:
        return self._engine.read(self.checkpoint, cast(Mapping[str, Item], files))

    def spans(self, name: str, file: File, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        return self._engine.spans(self.checkpoint, cast(Item, file), spans)

    def read_back(self) -> Iterator[int]:
        yield from self._engine.read_back(self.checkpoint)
        if lost := self._engine.lost_packs(self.checkpoint):
            raise Damaged(f"{len(lost)} of its {len(self.objects)} parts in the store were missing or damaged.")

    def download(self) -> Iterable[bytes]:
        return zips.zipped(self, self.manifest)


class Shelf:
    """The backups in one store. Only `scan`, `survey` and `delete` wait for it."""

    def __init__(self, store: Store, guard: Guard, journal: Path) -> None:
        self.store, self.guard = store, guard
        self.engine = Checkpoints(store, guard, journal)
        self.zips = Listing(store, "", ".zip", partial(zips.ZipBackup.at, store))
        self.surveyed_in: float | None = None  # the tenure of the lease
        self._wrapped: dict[str, CheckpointBackup] = {}

    def scan(self) -> None:
        self.engine.records.scan()
        self.zips.scan()

    def survey(self) -> Collection[str]:
        """Scan it, and see whether the packs are there too. Returns those."""
        tenure, stored = self.guard.tenure, self.engine.survey()
        self.zips.scan()
        self.surveyed_in = tenure
        return stored

    def checkpoints(self) -> list[CheckpointBackup]:
        wrapped = {}
        for each in self.engine.known:
            with contextlib.suppress(ValidationError):  # it is not of a world
                wrapped[each.id] = self._wrapped.get(each.id) or CheckpointBackup(self.engine, each)
        self._wrapped = wrapped
        return list(wrapped.values())

    def backups(self) -> list[Backup]:
        return _newest_first([*self.checkpoints(), *self.zips.found.values()])

    def unreadable(self) -> dict[str, BackupError]:
        """By their names in the store."""
        records = {f"{checkpoints.FOLDER}/{name}": why for name, why in self.engine.records.unreadable.items()}
        return records | self.zips.unreadable

    def doubt(self) -> str | None:
        """A record that may yet be read may need any pack."""
        unsure = ((name, why) for name, why in self.engine.records.unreadable.items() if not isinstance(why, Damaged))
        return next((f"{name} cannot be read. {why}" for name, why in unsure), None)

    def incomplete(self) -> list[str]:
        return [each.id for each in self.engine.known if self.engine.lost_packs(each)]

    def delete(self, backup: Backup) -> None:
        if isinstance(backup, CheckpointBackup):
            self.engine.delete(backup.checkpoint)
        else:
            self.zips.delete(f"{backup.id}.zip")


class Catalog:
    def __init__(self, store: Store, guard: Guard, work: Path) -> None:
        self.main = Shelf(store, guard, work / "unfinished")
        self.spare = Shelf(Store(work / "safety-copies", create_parents=True), Storage(), work / "unfinished-copy")
        self.in_use: list[str] = []  # ids that are not pruned

    def shelves(self) -> list[Shelf]:
        return [self.spare, self.main] if Path(self.spare.store.location).is_dir() else [self.main]

    def scan(self) -> None:
        for shelf in self.shelves():
            shelf.scan()

    def known(self) -> list[Backup]:
        """Newest first, as of the last scan."""
        return _newest_first([*self.main.backups(), *self.spare.backups()])

    def lineage(self, flavour: str) -> list[Backup]:
        """The backups of the worlds that were played. An import is none until it has been restored."""
        ours = [each for each in self.known() if each.manifest.flavour == flavour and each.reason != "import"]
        stamped = [each for each in ours if each.manifest.stamp]
        worlds = {each.manifest.world_id for each in stamped}
        # An old archive that somebody has put back is its world's past, and no lineage of its own.
        return [
            each
            for each in ours
            if each.manifest.stamp or each.manifest.world_id not in worlds or stamped[0].stamp.follows(each.stamp)
        ]

    def before(self, backup: Backup) -> list[Backup]:
        """Its world's past, newest first."""
        past = (each for each in self.lineage(backup.manifest.flavour) if backup.stamp.follows(each.stamp))
        return [each for each in past if each is not backup and each.manifest.world_id == backup.manifest.world_id]

    def find(self, backup_id: str) -> Backup:
        """Asks the store only about an id that it does not know."""
        if all(each.id != backup_id for each in self.known()):
            self.scan()
        if found := next((each for each in self.known() if each.id == backup_id), None):
            return found
        raise self.main.unreadable().get(f"{backup_id}.zip") or UnknownBackup(f"There is no backup {backup_id[:99]!r}.")

    def delete(self, backup: Backup) -> None:
        (self.spare if backup in self.spare.backups() else self.main).delete(backup)

    @contextlib.contextmanager
    def using(self, backup: Backup) -> Iterator[None]:
        self.in_use.append(backup.id)
        try:
            yield
        finally:
            self.in_use.remove(backup.id)


def _newest_first(backups: Iterable[Backup]) -> list[Backup]:
    """A plain zip has the stamp of the checkpoint that it was made from, and stays behind that."""
    return sorted(backups, key=lambda backup: (backup.stamp.order, backup.created), reverse=True)
