"""Zip files: the downloads, the plain copies in the store, and the archives of earlier releases."""

import contextlib
import errno
import io
import json
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from stream_zip import ZIP_AUTO, stream_zip

from common.units import MB
from stacks.backups.backup import Backup, File, Manifest, whole
from stacks.backups.layout import FILES
from storage import index
from storage.errors import BackupError, Damaged
from storage.folder import Entry
from storage.packs import Hole
from storage.store import Store

FORMAT = 1
MANIFEST = "craftdeck-backup.json"
MAX_MANIFEST_BYTES = 1 << 16
OUR_NAME = re.compile(r"\d{8}-\d{6}-\d{3}-(?P<flavour>[a-z]+)-[0-9a-f]{8}-(?P<reason>[a-z]+)\.zip")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError, KeyError, OSError)


def file_name(manifest: Manifest) -> str:
    when = f"{manifest.created:%Y%m%d-%H%M%S}-{manifest.created.microsecond // 1000:03}"
    return f"{when}-{manifest.flavour}-{manifest.world_id[:8]}-{manifest.reason}.zip"


def parse_manifest(data: bytes) -> Manifest:
    try:
        content = json.loads(data)
        if content["format"] > FORMAT:
            raise BackupError(f"The backup has format {content['format']}, from a later release. Upgrade Craftdeck.")
        return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise Damaged("The backup's manifest is damaged.") from error


def zipped(backup: Backup, manifest: Manifest) -> Iterable[bytes]:
    """It has no plugins, since they keep their passwords in their folders."""
    files = {name: file for name, file in backup.files().items() if not name.startswith(f"{FILES}/")}
    count = sum(not name.endswith("/") for name in files)
    about = json.dumps({"format": FORMAT, **manifest.model_dump(mode="json"), "files": count}, indent=1).encode()

    def members() -> Iterator[tuple[str, int, Iterable[bytes]]]:
        yield MANIFEST, len(about), [about]
        for name, parts in backup.read(files):
            yield name.encode(errors="replace").decode(), files[name].size, whole(name, parts)

    return stream_zip(
        (
            (
                name,
                manifest.created,
                stat.S_IFDIR | 0o755 if name.endswith("/") else stat.S_IFREG | 0o644,
                ZIP_AUTO(size, 0 if name.endswith(".mca") else 1),  # chunks are compressed already
                parts,
            )
            for name, size, parts in members()
        ),
        chunk_size=MB,
        extended_timestamps=False,  # they end in 2038, and a clock may be wrong
    )


class _Member(NamedTuple):
    size: int
    content: int
    executable: bool = False


class ZipBackup(Backup):
    def __init__(self, store: Store, name: str, size: int, manifest: Manifest) -> None:
        super().__init__(name.removesuffix(".zip"), manifest, size, size, {name: size})
        self._store, self._name = store, name

    @classmethod
    def at(cls, store: Store, name: str, entry: Entry) -> "ZipBackup | None":
        """None for a zip file that is somebody else's."""
        with _opened(store, name, entry.size, 1 << 16) as archive:
            if MANIFEST in archive.namelist():
                with archive.open(MANIFEST) as file:
                    return cls(store, name, entry.size, parse_manifest(file.read(MAX_MANIFEST_BYTES)))
        if OUR_NAME.fullmatch(name):
            raise Damaged("The backup has lost its manifest.")
        return None

    def files(self, under: str = "") -> Mapping[str, File]:
        with self._open() as archive:
            found = {index.checked(entry.filename): _Member(entry.file_size, entry.CRC) for entry in archive.infolist()}
        if sum(not name.endswith("/") for name in found) <= self.manifest.files:  # no checksum covers its list
            raise Damaged("Files are missing from the backup. If you removed them on purpose, import it instead.")
        return {name: member for name, member in found.items() if name.startswith(under) and name != MANIFEST}

    def read(self, files: Mapping[str, File]) -> Iterator[tuple[str, Iterator[bytes]]]:
        with self._open() as archive:
            for name in files:
                yield name, _content(archive, name)

    def spans(self, name: str, file: File, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        data = self.contents({name: file})[name]  # its checksum covers only the whole
        return [data[start:end] if end <= len(data) else Hole() for start, end in spans]

    def read_back(self) -> Iterator[int]:
        for name, parts in self.read(self.files()):
            yield from map(len, whole(name, parts))

    def download(self) -> Iterable[bytes]:
        return self._store.blocks(self._name, self.size)

    def _open(self) -> contextlib.AbstractContextManager[zipfile.ZipFile]:
        return _opened(self._store, self._name, self.size, 4 * MB)


@contextlib.contextmanager
def _opened(store: Store, name: str, size: int, buffer_size: int) -> Iterator[zipfile.ZipFile]:
    try:
        with io.BufferedReader(_Reader(store, name, size), buffer_size) as file, zipfile.ZipFile(file) as archive:
            yield archive
    except _DAMAGE as error:
        raise Damaged(f"The file is no zip archive, or is damaged ({error}).") from error


def _content(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    try:
        with archive.open(name) as file:
            while part := file.read(MB):
                yield part
    except _DAMAGE:
        yield Hole()  # of no length, since nothing says which part is wrong


class _Reader(io.RawIOBase):
    """An object in the store, as the file that `zipfile` needs."""

    def __init__(self, store: Store, name: str, size: int) -> None:
        self._store, self._name, self._size, self._position = store, name, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any, /) -> int:
        end = min(self._size, self._position + len(buffer))
        data = self._store.read(self._name, self._position, end) if end > self._position else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
