"""Unpack zip and tar archives safely. tarfile's own filter is missing before Python 3.11.4, and faulty in it."""

import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from common.errors import InstallFailed
from common.units import GB

MAX_UNPACKED_BYTES = 8 * GB
MAX_ENTRIES = 500_000


def extract(archive: Path, folder: Path, shown: str = "") -> None:
    """Takes files, folders and links that stay inside `folder`, and refuses anything else. Raises InstallFailed.

    `shown` is the archive's name in messages, if not that of its file.
    """
    root, size = folder.resolve(), 0
    try:
        with archive.open("rb") as file:
            entries = _zip_entries(archive) if file.read(2) == b"PK" else _tar_entries(archive)
        for count, (entry, content) in enumerate(entries, 1):
            size += entry.size
            if size > MAX_UNPACKED_BYTES or count > MAX_ENTRIES:
                raise ValueError(f"it holds more than {MAX_UNPACKED_BYTES // GB} GB or {MAX_ENTRIES} files")
            _extract(entry, content, root)
        # Last, since a later entry can change where an earlier link leads.
        for link in filter(Path.is_symlink, root.rglob("*")):
            _inside(root, link)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise InstallFailed(f"Cannot unpack {shown or archive.name}: it is no whole zip or tar archive.") from error
    except (ValueError, RuntimeError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise InstallFailed(f"Cannot unpack {shown or archive.name}: {error}.") from error


def _tar_entries(archive: Path) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    with tarfile.open(archive) as tar:
        for entry in tar:
            yield entry, tar.extractfile(entry) if entry.isfile() else None


def _zip_entries(archive: Path) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    with zipfile.ZipFile(archive) as opened:
        for item in opened.infolist():
            name = item.filename.replace("\\", "/")  # as Windows PowerShell writes them
            if name.startswith("__MACOSX/"):
                continue
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = item.file_size, item.external_attr >> 16
            with opened.open(item) as content:
                if name.endswith("/"):
                    entry.type = tarfile.DIRTYPE
                elif stat.S_ISLNK(entry.mode):
                    entry.type, entry.linkname = tarfile.SYMTYPE, content.read(4096).decode()
                yield entry, content


def _extract(entry: tarfile.TarInfo, content: IO[bytes] | None, root: Path) -> None:
    path = _inside(root, root / entry.name)
    (path if entry.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
    if entry.issym():
        path.symlink_to(entry.linkname)
    elif entry.islnk():
        path.hardlink_to(_inside(root, root / entry.linkname))
    elif entry.isfile() and content:
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(0o755 if entry.mode & 0o100 else 0o644)
    elif not entry.isdir():
        raise ValueError(f"{entry.name[:200]} is a device or a pipe")


def _inside(root: Path, path: Path) -> Path:
    if not (real := path.resolve()).is_relative_to(root):
        raise ValueError(f"{path.name[:200]} leads out of its folder")
    return real
