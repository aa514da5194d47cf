"""The zip files: their manifest, writing them, and reading ones that nobody vouches for."""

import contextlib
import io
import json
import os
import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from common.units import GB, MB
from stacks.minecraft.settings import VERSION_PATTERN
from stacks.minecraft.world import WORLD_ID_PATTERN
from storage.errors import BackupError as BackupError
from storage.errors import Damaged
from storage.lineage import Health, Stamp

FORMAT = 1
MANIFEST = "craftdeck-backup.json"
BOTS = "bots"
OVERLAY = "overlay.yaml"
SERVER = "server"

MAX_FILES = 500_000
MAX_DEPTH = 50
SPARE_BYTES = 16 << 20  # left free, so that the server can still save
_MAX_INDEX_BYTES = 64 << 20
_MAX_MANIFEST_BYTES = 1 << 16
_CHUNK = 1 << 20

Reason = Literal["manual", "scheduled", "shutdown", "restored", "safety", "upgrade", "import"]
Members = Mapping[PurePosixPath, zipfile.ZipInfo]


class BadArchive(Damaged):
    """The file is damaged or unsafe."""


class TooLarge(BackupError):
    status = 413

    def __init__(self, size: float, limit: float) -> None:
        super().__init__(
            f"The archive holds {size / GB:.3g} GB, past the limit of {limit / GB:.3g} GB. "
            "If that is right, raise backups.max_size_gb."
        )


class NoRoom(BackupError):
    def __init__(self, message: str, lacking: float) -> None:
        super().__init__(message)
        self.lacking = lacking  # bytes


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    world_id: str = Field(pattern=WORLD_ID_PATTERN)
    flavour: str = Field(pattern=r"^[a-z]{1,20}$")
    version: str | None = Field(pattern=VERSION_PATTERN)
    created: AwareDatetime
    reason: Reason
    files: int = 0  # beside the manifest
    stamp: Stamp | None = None  # its place in the lineage; the first release wrote none
    health: Health = "good"
    damage: str | None = Field(None, max_length=1000)  # what the server had reported
    left_out: list[str] = Field([], max_length=20)  # files of which no whole copy could be made
    label: str | None = Field(None, max_length=300)  # the name of an imported file, or why a checkpoint was taken
    world_name: str | None = Field(None, max_length=300)  # of an import


class _BoundedFile(io.BufferedReader):
    """zipfile believes the offsets that an archive states, and loads its whole index with one read."""

    def __init__(self, raw: io.RawIOBase, buffer_size: int) -> None:
        super().__init__(raw, buffer_size)
        self._size = super().seek(0, os.SEEK_END)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if whence == os.SEEK_SET and not 0 <= offset <= self._size:
            raise zipfile.BadZipFile("an offset lies outside the file")
        return super().seek(offset, whence)

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _MAX_INDEX_BYTES:
            raise BadArchive(f"The archive's list of files is larger than {_MAX_INDEX_BYTES >> 20} MB.")
        return super().read(size)


@contextlib.contextmanager
def opened(path: Path | io.RawIOBase, buffer_size: int = 1 << 16) -> Iterator[zipfile.ZipFile]:
    raw = path if isinstance(path, io.RawIOBase) else io.FileIO(path)
    try:
        with _BoundedFile(raw, buffer_size) as file, zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError, NotImplementedError) as error:
        raise BadArchive(f"The file is no zip archive, or is damaged ({error}).") from error


def manifest_of(archive: zipfile.ZipFile, name: str = MANIFEST) -> Manifest | None:
    if name not in archive.namelist():
        return None
    _require_plain(archive.getinfo(name))
    try:
        with archive.open(name) as file:
            content = json.loads(file.read(_MAX_MANIFEST_BYTES))
        if content["format"] > FORMAT:
            raise BadArchive(f"The backup has format {content['format']}, from a later release. Upgrade Craftdeck.")
        return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise BadArchive("The backup's manifest is damaged.") from error


def members(archive: zipfile.ZipFile, max_bytes: float, *, windows_paths: bool = False) -> Members:
    """Every entry by its path, once the whole archive is known to stay in its folder and within the limits."""
    entries = archive.infolist()
    if len(entries) > MAX_FILES:
        raise BadArchive(f"The archive holds more than {MAX_FILES:,} files.")
    if (size := sum(entry.file_size for entry in entries)) > max_bytes:  # zipfile stops at the stated size
        raise TooLarge(size, max_bytes)
    found: dict[PurePosixPath, zipfile.ZipInfo] = {}
    for entry in entries:
        if windows_paths:
            entry.filename = entry.filename.replace("\\", "/")
        path = _contained(entry.filename)
        _require_plain(entry)
        if found.setdefault(path, entry) is not entry and not entry.is_dir():
            raise BadArchive(f"The archive holds {entry.filename[:200]!r} twice.")
    for path in found:
        if any(parent in found and not found[parent].is_dir() for parent in path.parents):
            raise BadArchive(f"The archive holds {str(path)[:200]!r} inside what is also a file.")
    return found


def _contained(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if not name or path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:", name):
        raise BadArchive(f"The archive is refused: {name[:200]!r} would be written outside its folder.")
    if len(path.parts) > MAX_DEPTH:
        raise BadArchive(f"The archive has folders more than {MAX_DEPTH} deep.")
    return path


def _require_plain(entry: zipfile.ZipInfo) -> None:
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise BadArchive(f"The archive is refused: {entry.filename[:200]!r} is a link. Zip the files themselves.")
    if entry.flag_bits & 1:
        raise BadArchive("The archive has a password. Zip it again without one.")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BadArchive("The archive uses an unusual compression. Zip it again with Deflate, as 7-Zip and zip do.")


def under(found: Members, folder: PurePosixPath) -> Members:
    """What lies at or below `folder`, by its path from there."""
    return {path.relative_to(folder): entry for path, entry in found.items() if path.is_relative_to(folder)}


def size_of(found: Members) -> int:
    return sum(entry.file_size for entry in found.values())


def require_complete(archive: zipfile.ZipFile, manifest: Manifest) -> None:
    """No checksum covers a zip file's index, where damage can hide whole files."""
    if sum(not entry.is_dir() for entry in archive.infolist()) <= manifest.files:
        raise BadArchive("Files are missing from the backup. If you removed them on purpose, import it instead.")


def verify(archive: zipfile.ZipFile, manifest: Manifest) -> None:
    require_complete(archive, manifest)
    if (damaged := archive.testzip()) is not None:
        raise BadArchive(f"{damaged[:200]!r} in the archive is damaged.")


def extract(archive: zipfile.ZipFile, found: Members, target: Path, *, durable: bool) -> None:
    for path, entry in found.items():
        destination = target / path
        if entry.is_dir():
            destination.mkdir(parents=True, exist_ok=True)
            continue
        destination.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(entry) as source, destination.open("wb") as file:
            shutil.copyfileobj(source, file, _CHUNK)
            if durable:
                file.flush()
                os.fsync(file.fileno())


def count_files(snapshot: Path) -> int:
    return sum(path.is_file() for path in snapshot.rglob("*"))


def pack(snapshot: Path, manifest: Manifest, target: Path, in_a_hurry: Callable[[], bool]) -> None:
    """Each file leaves the snapshot once it is packed, so that the disk never holds the world three times.

    Regions are compressed already but for their padding, and squeezing that out takes ten times as long as the rest.
    """
    with target.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
            for path in sorted(snapshot.rglob("*")):
                if path.is_file():
                    as_it_is = path.suffix == ".mca" and in_a_hurry()
                    archive.write(path, path.relative_to(snapshot), zipfile.ZIP_STORED if as_it_is else None)
                    path.unlink()
                elif not any(path.iterdir()):
                    archive.write(path, path.relative_to(snapshot))
        file.flush()
        os.fsync(file.fileno())


def require_space(folder: Path, needed: int) -> None:
    usage = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists()))
    if usage.total and usage.free < needed + SPARE_BYTES:  # some bucket mounts state no size
        raise NoRoom(
            f"{folder} has {usage.free / MB:,.0f} MB free, and {(needed + SPARE_BYTES) / MB:,.0f} MB are needed. "
            "Free some space, for example by deleting old backups.",
            needed + SPARE_BYTES - usage.free,
        )
