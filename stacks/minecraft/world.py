"""What a world folder says about itself."""

import gzip
import re
import uuid
import zlib
from pathlib import Path
from typing import IO

from common.files import load_json, save_json
from stacks.minecraft.settings import VERSION_PATTERN

LEVEL_FILE = "level.dat"
LOCK_FILE = "session.lock"
MARKER_FILE = "craftdeck-world.json"  # lives in the world, so that it moves with it
WORLD_ID_PATTERN = r"^[0-9a-f]{32}$"
_MARKER_FORMAT = 1
_MAX_LEVEL_BYTES = 16 << 20
# In NBT: the compound `Version`, and within its few short fields the string `Name`, with its length.
_VERSION_NAME = re.compile(rb"\x0a\x00\x07Version.{0,100}?\x08\x00\x04Name\x00(.)", re.DOTALL)


def exists(world: Path) -> bool:
    """Any file counts, since a world that has lost its level.dat still holds what players built."""
    return any(path.name not in (LOCK_FILE, MARKER_FILE) and path.is_file() for path in world.rglob("*"))


def version_of(world: Path) -> str | None:
    """The game version that last saved it."""
    try:
        with (world / LEVEL_FILE).open("rb") as file:
            saved = level_version(file)
    except OSError:
        saved = None
    return saved or _valid(_marker(world).get("version"), VERSION_PATTERN)


def level_version(level: IO[bytes]) -> str | None:
    """None for a level.dat from before 1.9, or a damaged one."""
    try:
        data = gzip.GzipFile(fileobj=level, mode="rb").read(_MAX_LEVEL_BYTES)
    except (OSError, EOFError, zlib.error):
        return None
    found = _VERSION_NAME.search(data)
    name = found and data[found.end() : found.end() + found[1][0]].decode(errors="replace")
    return _valid(name, VERSION_PATTERN)


def identify(world: Path, version: str | None = None) -> str:
    """Its id, given on first asking. `version` is noted for worlds whose level.dat has none."""
    marker = _marker(world)
    world_id = _valid(marker.get("id"), WORLD_ID_PATTERN) or uuid.uuid4().hex
    if world_id != marker.get("id") or version not in (None, marker.get("version")):
        mark(world, world_id, version)
    return world_id


def mark(world: Path, world_id: str, version: str | None) -> None:
    save_json(world / MARKER_FILE, _MARKER_FORMAT, {"id": world_id, "version": version})


def _marker(world: Path) -> dict[str, object]:
    return load_json(world / MARKER_FILE, _MARKER_FORMAT)


def _valid(value: object, pattern: str) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(pattern, value) else None
