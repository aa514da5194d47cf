"""Copy what a backup holds into a plain folder, while some of it is still being written."""

import contextlib
import os
import shutil
import stat
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from stacks.backups import archive
from stacks.backups.archive import BackupError
from stacks.context import Context
from stacks.minecraft import properties
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.players import LISTS
from stacks.minecraft.world import LEVEL_FILE, LOCK_FILE
from storage import databases

SERVER_FILES = ("server.properties", *LISTS.values())
# They would open a port with no password, or name a folder that the archive does not have.
_NOT_KEPT = ("enable-rcon", "management-server-enabled", "level-name")
_PASSES = 10
_PAUSE_SECONDS = 0.05


class _Stamp(NamedTuple):
    inode: int
    size: int
    modified: int
    is_folder: bool = False

    @classmethod
    def of(cls, status: os.stat_result) -> "_Stamp":
        if stat.S_ISDIR(status.st_mode):
            return cls(0, 0, 0, is_folder=True)
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


def space_needed(folder: ServerFolder, context: Context) -> int:
    """The copy, and the largest file again for the moment when it is in both the copy and the archive."""
    listings = [_listing(world, follow_links=True) for world in folder.world_folders().values()]
    listings.append(_listing(context.bot_memory, follow_links=False))
    sizes = [stamp.size for listing in listings for stamp in listing.values()]
    return sum(sizes) + max(sizes, default=0)


def is_vital(name: str) -> bool:
    """Whether it is one of the game's own files in a world, without which a backup is no use."""
    return name.startswith("world") and name.endswith((".mca", ".mcc", ".dat"))


def take(folder: ServerFolder, context: Context, target: Path) -> list[str]:
    """Returns the files that were left out, since a plugin never stopped writing them."""
    left_out = []
    # Memory comes first, as close to the save as can be. A link that a bot made could lead to a credential.
    _mirror(context.bot_memory, target / archive.BOTS, follow_links=False)
    for name, world in folder.world_folders().items():
        for torn in _mirror(world, target / name, follow_links=True):
            if is_vital(f"{name}/{torn}"):
                raise BackupError(f"{world / torn} kept changing while saving was paused. A plugin may be writing it.")
            (target / name / torn).unlink(missing_ok=True)
            left_out.append(f"{name}/{torn}")
    with contextlib.suppress(FileNotFoundError):
        shutil.copyfile(context.overlay_file, target / archive.OVERLAY)
    (target / archive.SERVER).mkdir(parents=True)
    for name in SERVER_FILES:
        with contextlib.suppress(FileNotFoundError):
            (target / archive.SERVER / name).write_bytes(portable(name, (folder.path / name).read_bytes()))
    return left_out


def portable(name: str, data: bytes, also: Collection[str] = ()) -> bytes:
    """One of SERVER_FILES, without credentials. Comments go too, since old passwords linger in them."""
    if name != "server.properties":
        return data
    values = properties.parse(data)
    dropped = {*filter(properties.is_secret, values), *_NOT_KEPT} - {*also}
    return properties.edit(b"", {key: value for key, value in values.items() if key not in dropped})


def _mirror(source: Path, target: Path, *, follow_links: bool) -> list[Path]:
    """Copy again whatever changed, until a pass finds nothing. Returns the files that were never caught at rest.

    Even with saving off, a server replaces level.dat and player files, by way of temporary files.
    """
    copied: dict[Path, _Stamp] = {}
    torn: list[Path] = []
    live = [str(path) for path in _listing(source, follow_links=follow_links) if _is_live_database(source / path)]
    refused = [Path(name) for name in live if not databases.copy(source / name, target / name)]
    for attempt in range(_PASSES):
        listing = {
            path: stamp
            for path, stamp in _listing(source, follow_links=follow_links).items()
            if str(path) not in live and databases.owner_of(str(path)) not in live
        }
        between_renames = Path(f"{LEVEL_FILE}_old") in listing and Path(LEVEL_FILE) not in listing
        if listing == copied and not between_renames:
            return refused
        if attempt:
            time.sleep(_PAUSE_SECONDS)
        for path in copied.keys() - listing.keys():
            # On the last pass a gap may be a rename in progress, and an older copy is better than none.
            if attempt < _PASSES - 1 and not copied.pop(path).is_folder:
                (target / path).unlink()
        torn = [path for path, stamp in listing.items() if not _refresh(source, target, path, stamp, copied)]
    return torn + refused


def _is_live_database(path: Path) -> bool:
    return path.suffix not in (".mca", ".dat") and databases.is_live(path)


def _refresh(source: Path, target: Path, path: Path, stamp: _Stamp, copied: dict[Path, _Stamp]) -> bool:
    """False if the file was written to while it was being read."""
    if copied.get(path) == stamp:
        return True
    if stamp.is_folder:
        (target / path).mkdir(parents=True, exist_ok=True)
        copied[path] = stamp
        return True
    try:
        before = _Stamp.of((source / path).stat())
        shutil.copyfile(source / path, target / path)
        copied[path] = before
        after = _Stamp.of((source / path).stat())
    except FileNotFoundError:
        return True  # it was temporary
    return before == after or before.inode != after.inode  # what was replaced by rename was read whole


def _listing(root: Path, *, follow_links: bool) -> dict[Path, _Stamp]:
    return {path.relative_to(root): stamp for path, stamp in _walk(root, root.resolve(), follow_links, ())}


def _walk(folder: Path, real: Path, follow_links: bool, above: tuple[Path, ...]) -> Iterator[tuple[Path, _Stamp]]:
    try:
        entries = list(os.scandir(folder))
    except FileNotFoundError:
        return
    yield folder, _Stamp(0, 0, 0, is_folder=True)
    for entry in entries:
        path = Path(entry.path)
        try:
            status = entry.stat(follow_symlinks=follow_links)
        except FileNotFoundError:
            continue
        if stat.S_ISREG(status.st_mode) and entry.name != LOCK_FILE:
            yield path, _Stamp.of(status)
        elif stat.S_ISDIR(status.st_mode) and (inner := path.resolve()) not in (*above, real):
            yield from _walk(path, inner, follow_links, (*above, real))
