"""What a backup holds, by name, and where each of those files lies on the disk.

`world/` is the main world, with Paper's `world_nether/` and `world_the_end/`, and `worlds/` has the further ones.
`bots/` is the bots' memory, `files/` the rest of the server's folder, and `server/` and `overlay.yaml` the settings.
"""

import contextlib
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stacks import lasting
from stacks.backups import anvil
from stacks.minecraft import properties, world
from stacks.minecraft.folder import SERVER_FOLDERS, WORLD_SUFFIXES
from stacks.minecraft.players import LISTS
from storage.capture import Found, Source
from storage.errors import BackupError

WORLDS, BOTS, FILES, SERVER, OVERLAY = "worlds", "bots", "files", "server", "overlay.yaml"
MAIN = tuple(f"world{suffix}" for suffix in WORLD_SUFFIXES)
LEVEL = f"world/{world.LEVEL_FILE}"
SERVER_FILES = ("server.properties", *LISTS.values())
MAX_FILES = 500_000

_TEMPORARY = re.compile(r"\..*\.(incoming|outgoing|tmp)|session\.lock|lost\+found")
# A server writes these at every save, since they hold the time or the weather.
_RESTLESS = re.compile(
    r"world.*/(level\.dat(_old)?|data/(\w+/)?(raids\w*|world_clocks|weather|wandering_trader|level_overrides)\.dat)"
    r"|files/usercache\.json"
)
_NAMES_A_SECRET = rb"""((?i:pass|secret|token|key)[\w.-]{0,40}["']?[ \t]*[:= ][ \t]*["']?)"""
_LONG_SECRET = 16


def is_vital(name: str) -> bool:
    """Whether it is one of the game's own files in a world, without which a backup is no use."""
    return name.startswith("world") and name.endswith((".mca", ".mcc", ".dat"))


def is_restless(name: str) -> bool:
    return bool(_RESTLESS.fullmatch(name))


def is_world_name(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in SERVER_FOLDERS


def is_memory(name: str) -> bool:
    """The bots' schematics lie beside their memory, but belong to no world."""
    return name.startswith(f"{BOTS}/") and lasting.of(name.rstrip("/")) is lasting.WORLD


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


def unit_of(name: str) -> str:
    """What is replaced as one with it: a world, a bot's memory, or else the file alone."""
    parts = name.rstrip("/").split("/")
    return "/".join(parts[: 1 if parts[0] in MAIN else 2 if is_memory(name) or parts[0] == WORLDS else None])


def portable(name: str, data: bytes) -> bytes:
    """One of SERVER_FILES, without credentials, or the name of a folder that the backup does not have."""
    return lasting.without_passwords(data, "level-name") if name == "server.properties" else data


def without(secrets: Collection[bytes], data: bytes) -> bytes:
    """A short secret may be an ordinary word, so it is blanked only as the value of a password or a key."""
    for secret in (each for each in secrets if each in data and b"\0" not in data):
        if len(secret) >= _LONG_SECRET:
            data = data.replace(secret, b"")
        else:
            data = re.sub(_NAMES_A_SECRET + re.escape(secret) + rb"(?![\w:])", rb"\1", data)
    return data


@dataclass(frozen=True)
class Layout:
    server: Path
    main: Path  # the main world
    data: Path  # which has the bots' memory and the overlay
    private: Collection[Path] = ()  # the panel's own folders, where no link may lead

    def place(self, name: str) -> Path | None:
        """None for a name that has no place. Raises BackupError if a link would lead it astray."""
        top, _, rest = name.rstrip("/").partition("/")
        further, _, inner = rest.partition("/")
        if top in MAIN:
            return self._world(self.main.with_name(self.main.name + top.removeprefix("world"))) / rest
        if top == WORLDS and further and is_world_name(further):
            return self._world(self.server / further) / inner
        if (top == BOTS and rest) or name == OVERLAY:
            return self._inside(self.data, name)
        if (top == SERVER and rest in SERVER_FILES) or (top == FILES and rest):
            return self._inside(self.server, rest)
        return None

    def played(self) -> list[str]:
        """The units that go with the main world: its dimensions, and each bot's memory of it."""
        return [*MAIN, *filter(is_memory, (f"{BOTS}/{path.name}" for path in (self.data / BOTS).glob("[!.]*")))]

    def source(self, scratch: Path, secrets: Collection[str], *, needs_level: bool) -> Source:
        clean = partial(without, [secret.encode() for secret in secrets])
        return Source(self.listing, scratch, anvil.cut, is_vital, clean, [LEVEL] * needs_level)

    def listing(self) -> dict[str, Found]:
        found: dict[str, Found] = {}
        for name, file in self._files():
            found[name] = file
            if len(found) > MAX_FILES:
                raise BackupError(f"The server has more than {MAX_FILES:,} files, such as {name}. Remove some.")
        return found

    def _files(self) -> Iterator[tuple[str, Found]]:
        worlds = {name: self.main.with_name(self.main.name + name.removeprefix("world")) for name in MAIN}
        for path in sorted(level.parent for level in self.server.glob(f"*/{world.LEVEL_FILE}")):
            if path not in worlds.values() and is_world_name(path.name):
                worlds[f"{WORLDS}/{path.name}"] = path
        elsewhere = {*map(str, worlds.values()), *map(str, self.private)}

        def is_kept(path: str, name: str) -> bool:
            return path not in elsewhere and lasting.in_server(self.server, name[len(FILES) + 1 :]) is lasting.WORLD

        # A link that a bot or a plugin made could lead to a credential, so only a world's folders are followed.
        yield from self._walk(str(self.data / BOTS), BOTS, lambda _, name: is_memory(name), None)
        yield from self._walk(str(self.server), FILES, is_kept, None)
        for name, path in worlds.items():
            if not self._is_private(path):
                yield from self._walk(str(path), name, lambda path, _: path not in elsewhere, ())
        with contextlib.suppress(FileNotFoundError):
            yield OVERLAY, _held((self.data / OVERLAY).read_bytes())
        for name in SERVER_FILES:
            with contextlib.suppress(FileNotFoundError, properties.PropertiesError):
                if not (path := self.server / name).is_symlink():
                    yield f"{SERVER}/{name}", _held(portable(name, path.read_bytes()))

    def _walk(
        self, path: str, name: str, is_kept: Callable[[str, str], bool], above: tuple[str, ...] | None
    ) -> Iterator[tuple[str, Found]]:
        """`above` has the real paths of the folders that led here, or is None if links are not followed."""
        try:
            entries = [each for each in os.scandir(path) if not _TEMPORARY.fullmatch(each.name)]
        except (FileNotFoundError, NotADirectoryError):
            return
        except PermissionError:
            if above is not None:
                raise
            yield name, Found(path)  # it cannot be read either, so it is left out and named
            return
        if not entries and "/" in name:
            yield f"{name}/", _held(b"")
        above = None if above is None else (*above, os.path.realpath(path))
        for entry in (each for each in entries if is_kept(each.path, f"{name}/{each.name}")):
            try:
                follow = bool(above) and entry.is_symlink() and not self._is_private(Path(entry.path))
                status = entry.stat(follow_symlinks=follow)
            except FileNotFoundError:
                continue
            if stat.S_ISREG(status.st_mode) and not follow:
                yield f"{name}/{entry.name}", Found.at(entry.path, status)
            elif stat.S_ISDIR(status.st_mode) and not (above and os.path.realpath(entry.path) in above):
                yield from self._walk(entry.path, f"{name}/{entry.name}", is_kept, above)

    def _is_private(self, path: Path) -> bool:
        real, server = Path(os.path.realpath(path)), self.server.resolve()
        ours = [each.resolve() for each in self.private]
        return any(each.is_relative_to(real) for each in (server, *ours)) or any(
            real.is_relative_to(each) and not (real.is_relative_to(server) and server.is_relative_to(each))
            for each in ours
        )

    def _world(self, path: Path) -> Path:
        """A link is followed, so that a world on another disk stays there."""
        if self._is_private(path):
            raise BackupError(f"{path} is a link to the panel's own files. Remove it.")
        return path.resolve()

    def _inside(self, root: Path, name: str) -> Path:
        folder = (root / name).parent
        if not folder.resolve().is_relative_to((root / BOTS if name.startswith(f"{BOTS}/") else root).resolve()):
            raise BackupError(f"{folder} is a link that leads out of its folder. Remove it.")
        return root / name


def _held(data: bytes) -> Found:
    return Found(data, hash(data), len(data))
