"""One flavour's server folder, and what the panel remembers about it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from common.files import load_json, save_json, write_atomically
from stacks.minecraft import properties, property_rules, world
from stacks.minecraft.diagnoses import EULA_URL
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.properties import PropertiesError
from stacks.minecraft.settings import MinecraftSettings

LOOPBACK = "127.0.0.1"
WORLD_SUFFIXES = ("", "_nether", "_the_end")  # Paper before 26.1 keeps each dimension in a folder of its own
_PIN_FORMAT = 1
_MAX_VALUE = 10_000
MANAGED = {
    "server-port": "the server takes a private port. Set MINECRAFT_PORT for the one that players use",
    "server-ip": "the server listens on loopback, behind the gate. Set the gate's address",
    "online-mode": "the gate must know it too. Set minecraft.online_mode",
}


@dataclass(frozen=True)
class ServerFolder:
    path: Path
    flavour: str

    @classmethod
    def of(cls, settings: MinecraftSettings, data: Path) -> Self:
        # The sandbox would damage a real server's world, so it never takes the operator's folder.
        own = None if flavour_of(settings.flavour).built_in else settings.folder
        return cls((own.expanduser() if own else data / "servers" / settings.flavour).absolute(), settings.flavour)

    @property
    def properties_file(self) -> Path:
        return self.path / "server.properties"

    def properties(self) -> dict[str, str]:
        return properties.read(self.properties_file)

    def edit_properties(self, changes: Mapping[str, str | None]) -> dict[str, str | None]:
        """The operator's changes, which may not undo the gate's guard or name a path. None deletes a key.

        Returns them as they were written, with their spelling corrected.
        """
        for key, value in changes.items():
            if not key.strip() or max(len(key), len(value or "")) > _MAX_VALUE:
                raise PropertiesError(f"A property needs a name, and may have up to {_MAX_VALUE} characters.")
            if key in MANAGED:
                raise PropertiesError(f"{key} cannot be changed here: {MANAGED[key]}.")
            if key == "level-name" and value is not None and not re.fullmatch(r"(?!\.|\s*$)[^/\\\0]+", value):
                raise PropertiesError("level-name must be a folder's name, with no slash and no dot in front.")
        before = self.world
        written = {key: text if text is None else property_rules.corrected(key, text) for key, text in changes.items()}
        properties.update(self.properties_file, written)
        if self.world != before and not self.has_world():
            self.allow_new_world()
        return written

    @property
    def world(self) -> Path:
        name = "world" if flavour_of(self.flavour).built_in else self.properties().get("level-name") or "world"
        return self.path / name

    def world_folders(self) -> dict[str, Path]:
        """By their names in an archive. Not all of them exist."""
        main = self.world
        return {f"world{suffix}": main.with_name(main.name + suffix) for suffix in WORLD_SUFFIXES}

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

    def pinned_version(self) -> str | None:
        """The version that was last started here."""
        return load_json(self.path / "craftdeck.json", _PIN_FORMAT).get("version")

    def why_pinned(self) -> str:
        """Why the panel chose that version and not the newest, if it did."""
        return str(load_json(self.path / "craftdeck.json", _PIN_FORMAT).get("why", ""))

    def pin_version(self, version: str, why: str = "") -> None:
        if version != self.pinned_version():
            save_json(self.path / "craftdeck.json", _PIN_FORMAT, {"version": version, "why": why})

    def world_version(self) -> str | None:
        return (world.version_of(self.world) or self.pinned_version()) if self.has_world() else None
