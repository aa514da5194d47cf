"""What a checkpoint holds, by name.

`world*/`, `bots/`, `overlay.yaml` and `server/` are as in an archive. `worlds/` has the further worlds. `files/` has
the rest of the server's folder, where plugins keep their passwords, so it is never part of a download.
"""

import contextlib
import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from stacks.backups import anvil, archive, settings_files, snapshot
from stacks.context import Context
from stacks.minecraft import world
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.properties import PropertiesError
from storage.capture import Found, Source
from storage.errors import BackupError

WORLDS = "worlds"
FILES = "files"

# What a server or a map plugin makes again by itself, or that is no part of the server.
_NOT_KEPT = (
    *("logs", "crash-reports", "debug", "cache", "versions", "backups", ".fabric", ".console_history"),
    *("plugins/.paper-remapped", "plugins/spark/tmp", "plugins/dynmap/web/tiles", "plugins/squaremap/web/tiles"),
    "bluemap/web/maps",
)
_TEMPORARY = re.compile(r"\..*\.(incoming|outgoing|tmp)|session\.lock|lost\+found")
# A server writes these at every save, since they hold the time or the weather.
_RESTLESS = re.compile(
    r"world.*/(level\.dat(_old)?|data/(minecraft/)?(raids\w*|world_clocks|weather|wandering_trader)\.dat)"
    r"|files/usercache\.json"
)
_CLOCKS = re.compile(r"(Day)?Time|LastPlayed|(rain|thunder)(Time|ing)|clearWeatherTime|WanderingTrader\w*")


def source(folder: ServerFolder, context: Context, store: Path) -> Source:
    return Source(
        lambda: _listing(folder, context, store),
        context.workdir("minecraft") / "staging",
        anvil.cut,
        snapshot.is_vital,
        lambda name: bool(_RESTLESS.fullmatch(name)),
        required=[f"world/{world.LEVEL_FILE}"],
    )


class Level(NamedTuple):
    digest: str  # changes with what level.dat says, such as the game rules, and not with the time of day
    ticks: int  # for how long the world has run


def read_level(folder: Path) -> Level:
    level: Mapping[str, Any] = world.level_of(folder)
    said = repr(sorted((key, tag.snbt()) for key, tag in level.items() if not _CLOCKS.fullmatch(key)))
    ticks = level.get("Time")
    digest = hashlib.sha256(said.encode(errors="replace")).hexdigest()[:16]
    return Level(digest, int(ticks) if isinstance(ticks, int) else 0)


def _listing(folder: ServerFolder, context: Context, store: Path) -> dict[str, Found]:
    found: dict[str, Found] = {}
    for name, file in _files(folder, context, store):
        found[name] = file
        if len(found) > archive.MAX_FILES:
            raise BackupError(f"The server has more than {archive.MAX_FILES:,} files, such as {name}. Remove some.")
    return found


def _files(folder: ServerFolder, context: Context, store: Path) -> Iterator[tuple[str, Found]]:
    main = folder.world_folders()
    further = [
        path.parent for path in folder.path.glob(f"[!.]*/{world.LEVEL_FILE}") if path.parent not in main.values()
    ]
    not_kept = [*_NOT_KEPT, *settings_files.CHOICES]
    if (folder.path / "versions").is_dir():  # then the jar unpacks its own
        not_kept.append("libraries")
    elsewhere = [*main.values(), *further, context.data, context.cache, store]
    skipped = {str(path) for path in (*elsewhere, *(folder.path / name for name in not_kept))}
    # A link that a bot or a plugin made could lead to a credential, so only a world's are followed.
    yield from _walk(str(context.bot_memory), archive.BOTS, (), None)
    yield from _walk(str(folder.path), FILES, skipped, None)
    for name, path in (main | {f"{WORLDS}/{path.name}": path for path in further}).items():
        yield from _walk(str(path), name, (), ())
    with contextlib.suppress(FileNotFoundError):
        yield archive.OVERLAY, _held(context.overlay_file.read_bytes())
    for name in snapshot.SERVER_FILES:
        with contextlib.suppress(FileNotFoundError, PropertiesError):
            yield f"{archive.SERVER}/{name}", _held(snapshot.portable(name, (folder.path / name).read_bytes()))


def _held(data: bytes) -> Found:
    return Found(data, hash(data), len(data))


def _walk(path: str, name: str, skipped: Collection[str], above: tuple[str, ...] | None) -> Iterator[tuple[str, Found]]:
    """`above` has the real paths of the folders that led here, or is None if links are not followed."""
    try:
        entries = [
            each for each in os.scandir(path) if each.path not in skipped and not _TEMPORARY.fullmatch(each.name)
        ]
    except (FileNotFoundError, NotADirectoryError):
        return
    except PermissionError:
        if above is not None:
            raise
        yield name, Found(path)  # it cannot be read either, so it is left out and named, and the world is still stored
        return
    if not entries and "/" in name:
        yield f"{name}/", _held(b"")
    if above is not None:
        above = (*above, os.path.realpath(path))
    for entry in entries:
        try:
            status = entry.stat(follow_symlinks=above is not None)
        except FileNotFoundError:
            continue
        if stat.S_ISREG(status.st_mode):
            yield f"{name}/{entry.name}", Found.at(entry.path, status)
        elif stat.S_ISDIR(status.st_mode) and not (above and os.path.realpath(entry.path) in above):
            yield from _walk(entry.path, f"{name}/{entry.name}", skipped, above)
