"""Unpack tar archives safely. tarfile's own filter is missing before Python 3.11.4, and faulty in that release."""

import shutil
import tarfile
import zlib
from pathlib import Path

from common.errors import InstallFailed

MAX_UNPACKED_BYTES = 8 << 30
MAX_ENTRIES = 500_000


def extract_tar(archive: Path, folder: Path) -> None:
    """Takes files, folders and links that stay inside `folder`, and refuses anything else. Raises InstallFailed."""
    root, size = folder.resolve(), 0
    try:
        with tarfile.open(archive) as tar:
            for count, entry in enumerate(tar, 1):
                size += entry.size
                if size > MAX_UNPACKED_BYTES or count > MAX_ENTRIES:
                    raise ValueError(f"it holds more than {MAX_UNPACKED_BYTES >> 30} GB or {MAX_ENTRIES} files")
                _extract(tar, entry, root)
        # Last, since a later entry can change where an earlier link leads.
        for link in filter(Path.is_symlink, root.rglob("*")):
            _inside(root, link)
    except (tarfile.TarError, EOFError, zlib.error, ValueError, RuntimeError, FileExistsError) as error:
        raise InstallFailed(f"Cannot unpack {archive.name}: {error}.") from error


def _extract(tar: tarfile.TarFile, entry: tarfile.TarInfo, root: Path) -> None:
    path = _inside(root, root / entry.name)
    (path if entry.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
    if entry.issym():
        path.symlink_to(entry.linkname)
    elif entry.islnk():
        path.hardlink_to(_inside(root, root / entry.linkname))
    elif entry.isfile() and (content := tar.extractfile(entry)):
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(0o755 if entry.mode & 0o100 else 0o644)
    elif not entry.isdir():
        raise ValueError(f"{entry.name[:200]} is a device or a pipe")


def _inside(root: Path, path: Path) -> Path:
    if not (real := path.resolve()).is_relative_to(root):
        raise ValueError(f"{path.name[:200]} leads out of its folder")
    return real
