"""The cache of installations: releases, runtimes and packages, each in a folder. Panels may share it.

An entry counts only once it is sealed with the sizes of its files, so one that was cut short is made again.
"""

import contextlib
import fcntl
import hashlib
import re
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from common.archives import extract
from common.downloads import Asset, Progress, download, locked
from common.errors import InstallFailed
from common.files import load_json, save_json
from common.units import GB, HOUR

MAX_BYTES = 4 * GB
RESUMABLE_SECONDS = HOUR

_FORMAT = 1
_SEAL = "craftdeck-seal.json"
_in_use: dict[Path, IO[str]] = {}  # a shared lock on each entry that this panel may be running, until it ends


def entry_path(cache: Path, name: str, *origin: str) -> Path:
    """`origin` is whatever else tells two entries apart, such as the host that they came from."""
    mark = f"-{hashlib.sha256(repr(origin).encode()).hexdigest()[:8]}" if origin else ""
    return cache.absolute() / "installs" / (re.sub(r"[^\w.-]", "_", name.lower()) + mark)


@contextlib.contextmanager
def opened(entry: Path, progress: Progress) -> Iterator[None]:
    """Keep other threads and panels from changing the entry meanwhile, and from deleting it afterwards."""
    with locked(entry, progress):
        keep(entry)
        yield
    _tidy(entry.parent)


def keep(entry: Path) -> None:
    """Mark it as used now, and as in use until this panel ends."""
    if entry not in _in_use:
        _in_use[entry] = _use_lock(entry).open("a")
        fcntl.flock(_in_use[entry], fcntl.LOCK_SH)
    _use_lock(entry).touch()


def seal(entry: Path, watched: str = "*", /, **facts: object) -> None:
    """`watched` matches the files whose sizes are checked at each use."""
    files = {path: path.stat().st_size for path in entry.rglob("*") if path.is_file() and path.name != _SEAL}
    sizes = {str(path.relative_to(entry)): size for path, size in files.items() if path.match(watched)}
    save_json(entry / _SEAL, _FORMAT, {"bytes": sum(files.values()), "sizes": sizes, "facts": facts})


def sealed_facts(entry: Path) -> dict[str, Any] | None:
    """What it was sealed with, or None unless it is whole."""
    try:
        record = load_json(entry / _SEAL, _FORMAT)
        whole = all((entry / name).stat().st_size == size for name, size in record["sizes"].items())
        return record["facts"] if whole else None
    except (OSError, KeyError):
        return None


def built(entry: Path, progress: Progress, build: Callable[[Path], None], watched: str = "*") -> Path:
    """The entry, which `build` fills unless it is whole. `build` gets it empty, but for a download to resume."""
    with opened(entry, progress):
        if sealed_facts(entry) is None:
            entry.mkdir(exist_ok=True)
            for path in entry.iterdir():
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                elif path.suffix != ".part":
                    path.unlink()
            build(entry)
            seal(entry, watched)
    return entry


def runtime(entry: Path, program: str, look_up: Callable[[], Asset], progress: Progress) -> Path:
    """`program`, such as bin/java, in an entry that is filled with its folder from a downloaded archive."""

    def unpack(entry: Path) -> None:
        asset, staging = look_up(), entry / ".unpacking"
        archive = download(asset.url, entry / asset.name, digest=asset.digest, progress=progress)
        progress(f"Unpacking {asset.name}")
        extract(archive, staging)
        found = min(staging.glob(f"**/{program}"), key=lambda path: len(path.parts), default=None)
        if found is None:
            raise InstallFailed(f"Cannot unpack {asset.name}: it holds no {program}.")
        for path in found.parents[program.count("/")].iterdir():
            path.rename(entry / path.name)
        shutil.rmtree(staging)
        archive.unlink()

    return built(entry, progress, unpack) / program


def _tidy(folder: Path) -> None:
    """Delete what a killed panel left half made, and past MAX_BYTES the entries that were used longest ago."""
    total = 0
    with contextlib.suppress(OSError):  # another panel is tidying too
        used = {entry: _use_lock(entry).stat().st_mtime for entry in folder.iterdir() if entry.is_dir()}
        for entry in sorted(used, key=used.__getitem__, reverse=True):
            total += (size := load_json(entry / _SEAL, _FORMAT).get("bytes", 0))
            if total > MAX_BYTES or (not size and time.time() - used[entry] > RESUMABLE_SECONDS):
                with _use_lock(entry).open("a") as lock, contextlib.suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(entry)


def _use_lock(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.used")
