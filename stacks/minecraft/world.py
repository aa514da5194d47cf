"""What a world folder says about itself."""

import io
import re
import uuid
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from common.files import files_under, load_json, save_json
from stacks.minecraft.settings import VERSION_PATTERN

LEVEL_FILE = "level.dat"
LOCK_FILE = "session.lock"
MARKER_FILE = "craftdeck-world.json"  # lives in the world, so that it moves with it
PLAYER_FOLDERS = ("playerdata", "players/data")  # before 26.1, and since
WORLD_ID_PATTERN = r"^[0-9a-f]{32}$"
_MARKER_FORMAT = 1
_MAX_LEVEL_BYTES = 16 << 20
_MAX_LEVEL_READS = 2_000_000  # a tag takes up to four


def exists(world: Path) -> bool:
    """Any file counts, since a world that has lost its level.dat still holds what players built."""
    return any(path.name not in (LOCK_FILE, MARKER_FILE) for path in files_under(world))


def version_of(world: Path) -> str | None:
    """The game version that last saved it."""
    version = level_of(world).get("Version")  # there is none before 1.9
    name = str(version.get("Name", "")) if isinstance(version, Mapping) else ""
    # Mojang's list spells the snapshot 20w14∞ in this way.
    return _valid(name.replace("∞", "infinite"), VERSION_PATTERN) or _valid(
        _marker(world).get("version"), VERSION_PATTERN
    )


def ticks_of(world: Path) -> int:
    """For how long it has run."""
    ticks = level_of(world).get("Time")
    return int(ticks) if isinstance(ticks, int) else 0


def name_of(world: Path) -> str | None:
    """The name under which the game lists it, without colour codes."""
    name = level_of(world).get("LevelName")
    return re.sub(r"§.|[\x00-\x1f]", "", name)[:100] or None if isinstance(name, str) else None


def level_of(world: Path) -> Mapping[str, object]:
    """The tags of its level.dat. Empty if that is missing or damaged."""
    try:
        with (world / LEVEL_FILE).open("rb") as file:
            data = (tags_in(file.read(_MAX_LEVEL_BYTES)) or {}).get("Data")
    except OSError:
        return {}
    return data if isinstance(data, Mapping) else {}


def tags_in(data: bytes, most: int = _MAX_LEVEL_BYTES, *, is_compressed: bool = True) -> dict[str, Any] | None:
    """Of NBT that is compressed with gzip or zlib. None if it is damaged, or unpacks to more than `most` bytes."""
    import nbtlib  # slow to import

    try:
        if is_compressed:
            data = (stream := zlib.decompressobj(zlib.MAX_WBITS | 32)).decompress(data, most)
            if not stream.eof:  # so its checksum was not reached
                return None
        return dict(nbtlib.File.parse(StrictReader(data)))
    except (zlib.error, EOFError, KeyError, ValueError, TypeError, RecursionError):
        return None


class StrictReader(io.BytesIO):
    """Stops nbtlib from building a list of billions when a damaged file states such a length."""

    _reads = 0
    _last = b""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        # The type 0 and then a length is a list of end tags, which nbtlib makes without reading any further.
        endless = self._last == b"\0" and size == 4 and any(data)
        self._reads, self._last = self._reads + 1, data
        if len(data) != size or endless or self._reads > _MAX_LEVEL_READS:  # nbtlib takes missing bytes for zeros
            raise EOFError
        return data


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
