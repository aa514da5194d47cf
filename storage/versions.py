"""How state lies in the store: a numbered zip file for each change holds the small files, and names the large."""

import hashlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from common.units import MB
from storage.errors import BackupError, Damaged

FOLDER = "craftdeck/choices"
LARGE_FOLDER = "craftdeck/files"
FORMAT = 2
MAX_BYTES = 64 * MB
_LARGE_ENTRY = ".large.json"
_NAME = re.compile(r"(\d{1,16})-(\d{1,12})-(\w{1,40})\.v(\d{1,4})\.zip")


class Version(NamedTuple):
    born: int  # when the first of its series was stored, in milliseconds
    number: int
    writer: str
    format: int = FORMAT

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.born}-{self.number}-{self.writer}.v{self.format}.zip"

    @property
    def rank(self) -> tuple[int, int, str]:
        """The first born series wins, since a later one began on a store that only seemed empty."""
        return -self.born, self.number, self.writer


class Large(NamedTuple):
    """A file that is stored apart, so that it is sent only once."""

    sha256: str
    size: int

    @property
    def path(self) -> str:
        return f"{LARGE_FOLDER}/{self.sha256}"


Content = bytes | Large


def digest(content: Content | None) -> str | None:
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else content and content.sha256


def large_in(files: Mapping[str, Content | None]) -> dict[str, Large]:
    return {key: content for key, content in files.items() if isinstance(content, Large)}


def best_first(names: Iterable[str]) -> list[Version]:
    found = filter(None, map(_NAME.fullmatch, names))
    versions = (Version(int(each[1]), int(each[2]), each[3], int(each[4])) for each in found)
    return sorted(versions, key=lambda version: version.rank, reverse=True)


def pack(files: Mapping[str, Content]) -> bytes:
    small = {key: content for key, content in files.items() if isinstance(content, bytes)}
    if sum(map(len, small.values())) > MAX_BYTES:
        raise BackupError(f"The settings have grown past {MAX_BYTES // MB} MB, so they are not stored.")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for key, data in (small | {_LARGE_ENTRY: json.dumps(large_in(files)).encode()}).items():
            archive.writestr(key, data)
    return packed.getvalue()


def unpack(data: bytes) -> dict[str, Content]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > 2 * MAX_BYTES:
                raise zipfile.BadZipFile("too large")
            small = {name: archive.read(name) for name in archive.namelist()}
        large = json.loads(small.pop(_LARGE_ENTRY, b"{}"))
        return {**small, **{key: Large(bytes.fromhex(sha).hex(), int(size)) for key, (sha, size) in large.items()}}
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, TypeError, OSError) as error:
        raise Damaged(str(error)) from error
