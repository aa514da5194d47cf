"""Keep a downloaded Node or Java in the cache, and notice when a full disk or a bad copy has cut it short."""

import shutil
from pathlib import Path

from common.archives import extract
from common.errors import InstallFailed
from common.files import load_json, save_json

_SIZES = "craftdeck-sizes.json"
_FORMAT = 1


def unpack(archive: Path, home: Path, program: str) -> None:
    """Replace `home` with the archive's folder that holds `program`, and delete the archive."""
    staging = home.with_name(f".{home.name}")
    shutil.rmtree(staging, ignore_errors=True)
    try:
        extract(archive, staging)
        found = min(staging.glob(f"**/{program}"), key=lambda path: len(path.parts), default=None)
        if found is None:
            raise InstallFailed(f"Cannot unpack {archive.name}: it holds no {program}.")
        top = found.parents[program.count("/")]
        sizes = {str(path.relative_to(top)): path.stat().st_size for path in top.rglob("*") if path.is_file()}
        save_json(top / _SIZES, _FORMAT, {"sizes": sizes})
        shutil.rmtree(home, ignore_errors=True)
        top.rename(home)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        archive.unlink()


def is_whole(home: Path) -> bool:
    """Whether each file still has the size that it was unpacked with. Earlier releases noted no sizes."""
    try:
        sizes = load_json(home / _SIZES, _FORMAT).get("sizes", {})
        return home.is_dir() and all((home / name).stat().st_size == size for name, size in sizes.items())
    except OSError:
        return False
