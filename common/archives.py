"""Unpack zip and tar archives safely. tarfile's own filter is missing before Python 3.11.4, and faulty in it."""

import io
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from common.errors import InstallFailed
from common.units import GB, MB

MAX_UNPACKED_BYTES = 8 * GB
MAX_ENTRIES = 500_000
MAX_DEPTH = 50
MAX_LIST_BYTES = 128 * MB
SPARE_BYTES = 64 * MB  # of the disk, so that the running world can still be saved

_TOO_MANY = f"it holds more than {MAX_ENTRIES:,} files"
_DOS_FOLDER = 0x10
_ENCRYPTED = 0x1
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError)

_Entries = Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]


class BadArchive(InstallFailed):
    """The message names the archive and what is wrong with it."""


def extract(
    archive: Path, folder: Path, shown: str = "", *, max_bytes: float = MAX_UNPACKED_BYTES, links: bool = True
) -> None:
    """Takes files, folders and links that stay inside `folder`, and refuses anything else. Raises BadArchive.

    `shown` is the archive's name in messages, if not that of its file. Without `links`, symbolic links are left out.
    """
    folder.mkdir(parents=True, exist_ok=True)
    root, size, shown = folder.resolve(), 0, shown or archive.name
    room = shutil.disk_usage(root).free - SPARE_BYTES

    def require_room(size: int, count: int) -> None:
        if size > max_bytes:
            raise ValueError(f"it holds more than the limit of {max_bytes / MB:,.0f} MB")
        if count > MAX_ENTRIES:
            raise ValueError(_TOO_MANY)
        if size > room:
            raise ValueError(f"it needs {size / MB:,.0f} MB or more, and the disk has too little room. Free some space")

    try:
        entries = _tar_entries(archive) if tarfile.is_tarfile(archive) else _zip_entries(archive, require_room)
        for count, (entry, content) in enumerate(entries, 1):
            require_room(size := size + entry.size, count)
            if links or not entry.issym():
                _extract(entry, content, root)
        # Last, since a later entry can change where an earlier link leads.
        for link in filter(Path.is_symlink, root.rglob("*")):
            _inside(root, link)
    except _DAMAGE as error:
        raise BadArchive(f"Cannot unpack {shown}: it is no whole zip or tar archive.") from error
    except (FileExistsError, NotADirectoryError, IsADirectoryError, FileNotFoundError) as error:
        raise BadArchive(
            f"Cannot unpack {shown}: it names a file twice, or its entries contradict each other."
        ) from error
    except (ValueError, RuntimeError) as error:
        raise BadArchive(f"Cannot unpack {shown}: {error}.") from error


def _tar_entries(archive: Path) -> _Entries:
    with tarfile.open(archive) as tar:
        while entry := tar.next():
            yield entry, tar.extractfile(entry) if entry.isfile() else None
            tar.members.clear()  # type: ignore[attr-defined]  # it would keep every entry


class _BoundedList(io.BufferedReader):
    """ZipFile reads an archive's list in one call, and then makes an object of each entry."""

    def read(self, size: int | None = -1, /) -> bytes:
        if (size or 0) > MAX_LIST_BYTES or (data := super().read(size)).count(b"PK\x01\x02") > MAX_ENTRIES:
            raise ValueError(_TOO_MANY)
        return data


def _zip_entries(archive: Path, require_room: Callable[[int, int], None]) -> _Entries:
    with _BoundedList(io.FileIO(archive)) as file, zipfile.ZipFile(file) as opened:
        require_room(sum(item.file_size for item in opened.infolist()), 0)
        for item in opened.infolist():
            if item.flag_bits & _ENCRYPTED:
                raise ValueError("it has a password")
            entry = tarfile.TarInfo(item.filename.replace("\\", "/"))  # as Windows PowerShell writes them
            entry.size, entry.mode = item.file_size, item.external_attr >> 16
            with opened.open(item) as content:
                if entry.name.endswith("/") or stat.S_ISDIR(entry.mode) or item.external_attr & _DOS_FOLDER:
                    entry.type = tarfile.DIRTYPE
                elif stat.S_ISLNK(entry.mode):
                    entry.type, entry.linkname = tarfile.SYMTYPE, content.read(4096).decode()
                yield entry, content


def _extract(entry: tarfile.TarInfo, content: IO[bytes] | None, root: Path) -> None:
    name = PurePosixPath(entry.name.lstrip("/"))  # some hosts store whole paths
    if "__MACOSX" in name.parts or name.name.startswith("._"):
        return
    if len(name.parts) > MAX_DEPTH or any(len(part.encode(errors="replace")) > 255 for part in name.parts):
        raise ValueError("a name in it is too long, or lies too deep")
    path = _inside(root, root / name)
    (path if entry.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
    if entry.issym():
        path.symlink_to(entry.linkname)
    elif entry.islnk():
        path.hardlink_to(_inside(root, root / entry.linkname.lstrip("/")))
    elif entry.isfile() and content:
        with path.open("xb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(0o755 if entry.mode & 0o100 else 0o644)
    elif not entry.isdir():
        raise ValueError(f"{entry.name[:200]} is a device or a pipe")


def _inside(root: Path, path: Path) -> Path:
    if not (real := path.resolve()).is_relative_to(root):
        raise ValueError(f"{path.name[:200]} leads out of its folder")
    return real
