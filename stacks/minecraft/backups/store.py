"""The folder of archives. It may be a bucket mount, so a file is written once, front to back."""

import contextlib
import math
import os
import re
import shutil
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from stacks.minecraft.backups import archive
from stacks.minecraft.backups.archive import BackupError, BadArchive, Manifest

_OUR_NAME = re.compile(r"\d{8}-\d{6}-\d{3}-(?P<flavour>[a-z]+)-[0-9a-f]{8}-[a-z]+")
_ROUTINE = ("scheduled", "shutdown", "restored")
_CLOCK_SLIP = timedelta(days=2)
_TICK = timedelta(milliseconds=1)


class UnknownBackup(BackupError):
    """No archive has that id."""


@dataclass(frozen=True)
class Backup:
    path: Path
    size: int
    manifest: Manifest

    @property
    def id(self) -> str:
        return self.path.stem

    def as_json(self) -> dict[str, Any]:
        return {"id": self.id, "size": self.size, **self.manifest.model_dump(mode="json", exclude={"format"})}


@dataclass(frozen=True)
class Unreadable:
    path: Path
    problem: str

    def may_be_of(self, flavour: str) -> bool:
        named = _OUR_NAME.fullmatch(self.path.stem)
        return not named or named["flavour"] == flavour


def file_name(manifest: Manifest) -> str:
    when = manifest.created
    stamp = f"{when:%Y%m%d-%H%M%S}-{when.microsecond // 1000:03}"
    return f"{stamp}-{manifest.flavour}-{manifest.world_id[:8]}-{manifest.reason}.zip"


def expired(backups: Iterable[Backup], world_id: str, keep: int, keep_daily: int) -> list[Backup]:
    """What retention lets go of, given newest first.

    Routine backups are counted apart, so that they never push out one taken by hand or before a change.
    """
    own = [backup for backup in backups if backup.manifest.world_id == world_id and backup.manifest.reason != "import"]
    routine = [backup for backup in own if backup.manifest.reason in _ROUTINE]
    deliberate = [backup for backup in own if backup.manifest.reason not in _ROUTINE]
    last_of_day = {backup.manifest.created.astimezone(UTC).date(): backup for backup in reversed(own)}
    daily = [last_of_day[day] for day in sorted(last_of_day, reverse=True)[:keep_daily]]
    kept = {backup.path for backup in routine[:keep] + deliberate[:keep] + daily}
    return [backup for backup in own if backup.path not in kept]


class Store:
    def __init__(self, folder: Path, *, configured: bool) -> None:
        self.folder = folder
        self.configured = configured
        self._read: dict[tuple[Path, int, int], Backup | Unreadable | None] = {}
        self._read_at = -math.inf
        self._arriving: set[Path] = set()
        self._reading = threading.Lock()

    def scan(self, max_age: float = 0) -> tuple[list[Backup], list[Unreadable]]:
        """Backups come newest first. With `max_age`, what others changed in the last so many seconds may be missed."""
        if time.monotonic() - self._read_at >= max_age:
            with self._reading:
                self._refresh()
        found = list(self._read.values())
        backups = [each for each in found if isinstance(each, Backup)]
        backups.sort(key=lambda backup: (backup.manifest.created, backup.id), reverse=True)
        return backups, [each for each in found if isinstance(each, Unreadable)]

    def _refresh(self) -> None:
        known, read = self._read, {}
        self._read_at = -math.inf
        try:
            # A missing parent most likely means that the bucket is not mounted.
            self.folder.mkdir(parents=not self.configured, exist_ok=True)
            for path in self.folder.iterdir():
                if path.suffix == ".zip" and not path.name.startswith(".") and path not in self._arriving:
                    with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                        status = path.stat()
                        key = (path, status.st_size, status.st_mtime_ns)
                        read[key] = known[key] if key in known else _inspect(path, status.st_size)
        except OSError as error:
            raise BackupError(
                f"Cannot read the backups in {self.folder}: {error.strerror}. Check BACKUP_DIR, and that it is mounted."
            ) from error
        self._read, self._read_at = read, time.monotonic()

    def backups(self) -> list[Backup]:
        return self.scan()[0]

    def find(self, backup_id: str) -> Backup:
        backups, unreadable = self.scan()
        for backup in backups:
            if backup.id == backup_id:
                return backup
        for damaged in unreadable:
            if damaged.path.stem == backup_id:
                raise BadArchive(damaged.problem)
        raise UnknownBackup(f"There is no backup {backup_id[:100]!r}.")

    def next_time(self) -> datetime:
        """Now, or just after the newest backup if the clock has been set back, so that the newest sorts first."""
        now = datetime.now(UTC)
        times = [backup.manifest.created for backup in self.backups()]
        return max([now, *(then + _TICK for then in times if then - now < _CLOCK_SLIP)]).astimezone(UTC)

    def add(self, packed: Path, manifest: Manifest) -> Backup:
        """Verify an archive and move it in. It is listed only once that is done."""
        _verify(packed, manifest)
        backup = Backup(self.folder / packed.name, packed.stat().st_size, manifest)
        self._arriving.add(backup.path)
        try:
            packed.rename(backup.path)
        except OSError:  # another disk, or a mount with no rename
            self._upload(packed, backup)
        finally:
            self._arriving.discard(backup.path)
            self._changed()
        return backup

    def remove(self, backup: Backup) -> None:
        backup.path.unlink(missing_ok=True)
        self._changed()

    def _changed(self) -> None:
        with self._reading:
            self._read_at = -math.inf

    def discard_partial(self, packed: Path) -> None:
        """`packed` was left behind by a panel that was killed, perhaps in the middle of uploading it."""
        with contextlib.suppress(OSError):
            if (self.folder / packed.name).stat().st_size < packed.stat().st_size:
                (self.folder / packed.name).unlink()

    def _upload(self, packed: Path, backup: Backup) -> None:
        archive.require_space(self.folder, backup.size)
        try:
            with packed.open("rb") as source, backup.path.open("wb") as file:
                shutil.copyfileobj(source, file, 1 << 20)
                file.flush()
                with contextlib.suppress(OSError):  # not every mount can; reading it back is the real check
                    os.fsync(file.fileno())
            _verify(backup.path, backup.manifest)
        except BaseException:
            with contextlib.suppress(OSError):
                backup.path.unlink()
            raise


def _inspect(path: Path, size: int) -> Backup | Unreadable | None:
    """None for a zip file that is somebody else's."""
    try:
        with archive.opened(path) as opened:
            manifest = archive.manifest_of(opened)
    except (BadArchive, PermissionError) as error:
        return Unreadable(path, str(error))
    if manifest:
        return Backup(path, size, manifest)
    return Unreadable(path, "The backup has lost its manifest.") if _OUR_NAME.fullmatch(path.stem) else None


def _verify(path: Path, manifest: Manifest) -> None:
    with archive.opened(path) as opened:
        archive.members(opened, math.inf)
        archive.verify(opened, manifest)
