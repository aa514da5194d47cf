"""One flavour's server folder, and what the panel remembers about it."""

import os
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from common.files import load_json, save_json, write_atomically
from stacks.minecraft import properties, property_rules, world
from stacks.minecraft.flavours import FLAVOURS, flavour_of
from stacks.minecraft.log_rules import EULA_URL
from stacks.minecraft.properties import PropertiesError
from stacks.minecraft.runnable import PROGRAM_FOLDERS
from stacks.minecraft.settings import MinecraftSettings

LOOPBACK = "127.0.0.1"
WORLD_SUFFIXES = ("", "_nether", "_the_end")  # Paper before 26.1 keeps each dimension in a folder of its own
_RECORD_FORMAT = 1
_MAX_VALUE = 10_000
MANAGED = {
    "server-port": "the server takes a private port. Set minecraft.port for the one that players use",
    "server-ip": "the server listens on loopback, behind the gate. Set RELAY_HOST",
    "online-mode": "the gate must know it too. Set minecraft.online_mode",
    "broadcast-console-to-ops": "operators would be told of each checkpoint, every minute",
}
# The server loads code or settings from these, or empties them, so an imported world must never become one.
SERVER_FOLDERS = {*PROGRAM_FOLDERS, "plugins", "mods", "config", "defaultconfigs", "logs", "crash-reports", "debug"}

_remembering = threading.Lock()


@dataclass(frozen=True)
class ServerFolder:
    path: Path
    flavour: str

    @classmethod
    def of(cls, settings: MinecraftSettings, data: Path) -> Self:
        # The sandbox would damage a real server's world, so it never takes the operator's folder.
        own = None if flavour_of(settings.flavour).built_in else settings.folder
        return cls((own.expanduser() if own else data / "servers" / settings.flavour).absolute(), settings.flavour)

    def predecessor(self, data: Path) -> "ServerFolder | None":
        """If this is a folder of the panel's own that has never run, the one that was played last."""
        servers = (data / "servers").absolute()
        if self.path.parent != servers or "server-port" in self.properties() or self.has_world():
            return None
        others = [ServerFolder(servers / name, name) for name in FLAVOURS if name != self.flavour]
        started = [other for other in others if other.properties_file.exists()]
        return max(started, key=lambda other: max(path.stat().st_mtime for path in other.path.iterdir()), default=None)

    @property
    def properties_file(self) -> Path:
        return self.path / "server.properties"

    def properties(self) -> dict[str, str]:
        return properties.read(self.properties_file)

    def edit_properties(self, changes: Mapping[str, str | None]) -> None:
        """None deletes a key."""
        before = self.properties().get("level-name") or "world"
        properties.update(self.properties_file, self.checked(changes))
        if "level-name" in changes and self.world != self.path / before and not self.has_world():
            self.allow_new_world()

    def checked(self, changes: Mapping[str, str | None]) -> dict[str, str | None]:
        """The operator's changes as the server spells them. They may not undo the gate's guard or name a path."""
        for key, value in changes.items():
            if not key.strip() or max(len(key), len(value or "")) > _MAX_VALUE:
                raise PropertiesError(f"A property needs a name, and may have up to {_MAX_VALUE} characters.")
            if key in MANAGED:
                raise PropertiesError(f"{key} cannot be changed here: {MANAGED[key]}.")
            if key == "level-name" and value is not None:
                self._check_level_name(value)
        return {key: text if text is None else property_rules.corrected(key, text) for key, text in changes.items()}

    def _check_level_name(self, name: str) -> None:
        if not re.fullmatch(r"(?![.\s])[^/\\\x00-\x1f]{1,100}(?<!\s)", name):
            raise PropertiesError("level-name must be a folder's name, with no slash, and no dot or space in front.")
        place = self._world_named(name)
        looks_like_one = any((place / part).exists() for part in (world.LEVEL_FILE, world.MARKER_FILE, "region"))
        if place.is_file() or (world.exists(place) and not looks_like_one):
            raise PropertiesError(f"The server's folder has a {name} that is no world. Choose another level-name.")

    def _world_named(self, name: str) -> Path:
        root, real = (Path(os.path.realpath(path)) for path in (self.path, self.path / name))
        top = os.path.relpath(real, root).split("/")[0]
        # A plugin can rewrite level-name, and the panel would back up or restore whatever that names. It cannot link.
        if ".." in Path(name).parts or not (self.path / name).is_relative_to(self.path):
            raise PropertiesError(
                f"level-name cannot be {name[:100]}, which leads out of the server's folder. "
                "Choose another on the Options tab. For a world elsewhere, put a link to it in that folder."
            )
        if root.is_relative_to(real) or top.lower() in SERVER_FOLDERS or (top.startswith(".") and top != ".."):
            raise PropertiesError(
                f"level-name cannot be {name[:100]}, since the server keeps its own files there. "
                "Choose another on the Options tab."
            )
        return self.path / name

    @property
    def world(self) -> Path:
        """Raises PropertiesError."""
        if flavour_of(self.flavour).built_in:
            return self.path / "world"
        return self._world_named(self.properties().get("level-name") or "world")

    def has_world(self) -> bool:
        return world.exists(self.world)

    @property
    def _new_world_flag(self) -> Path:
        return self.path / ".craftdeck-new-world"

    def allow_new_world(self) -> None:
        """The operator wants a new world, so a missing one is not brought back from a backup."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._new_world_flag.touch()

    def new_world_allowed(self) -> bool:
        return self._new_world_flag.exists()

    def world_created(self) -> None:
        self._new_world_flag.unlink(missing_ok=True)

    def eula_accepted(self) -> bool:
        return properties.read(self.path / "eula.txt").get("eula", "").lower() == "true"

    def accept_eula(self) -> None:
        if not self.eula_accepted():
            write_atomically(self.path / "eula.txt", f"# {EULA_URL}\neula=true\n".encode(), 0o644)

    def recalled(self, key: str) -> Any:
        """From the panel's record in this folder. Empty if it has none."""
        return load_json(self.path / "craftdeck.json", _RECORD_FORMAT).get(key) or ""

    def remember(self, **values: object) -> None:
        with _remembering:
            record = load_json(self.path / "craftdeck.json", _RECORD_FORMAT)
            if any((value or "") != (record.get(key) or "") for key, value in values.items()):
                save_json(self.path / "craftdeck.json", _RECORD_FORMAT, record | values)

    def pinned_version(self) -> str | None:
        """The version that was last started here."""
        return self.recalled("version") or None

    def pin_version(self, version: str, why: str = "") -> None:
        """`why` says why the panel chose it and not the newest, if it did."""
        if version != self.pinned_version():
            self.remember(version=version, why=why)

    def world_version(self) -> str | None:
        return (world.version_of(self.world) or self.pinned_version()) if self.has_world() else None
