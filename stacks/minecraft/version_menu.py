"""What an operator may pick for one flavour, and what each pick would mean for the world, the bots and the relays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from stacks.minecraft import releases
from stacks.minecraft.compatibility import Compatibility, Supported, objections
from stacks.minecraft.flavours import Flavour
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.makers import Sources
from stacks.minecraft.settings import MinecraftSettings
from stacks.versions import identifier, rank


@dataclass(frozen=True)
class VersionMenu:
    flavour: Flavour
    sources: Sources
    supported: Supported
    unasked: list[str]  # bots that are not installed yet, and so cannot say what they support
    saved: str | None  # the version of this flavour's world, if it has one
    needs_eula: bool
    inherits: bool  # it has never run, so it gets the properties and lists of the server before it

    @classmethod
    def of(cls, flavour: Flavour, settings: MinecraftSettings, data: Path, compatibility: Compatibility) -> Self:
        folder = ServerFolder.of(settings.model_copy(update={"flavour": flavour.name}), data)
        supported = compatibility.known()
        return cls(
            flavour,
            settings.sources,
            supported,
            [name for name in compatibility.support if name not in supported],
            folder.world_version() if flavour.maker else None,
            flavour.java and not (settings.eula or folder.eula_accepted()),
            not flavour.external and folder.predecessor(data) is not None,
        )

    def versions(self) -> list[tuple[str, str]]:
        """The maker's releases, newest first, each with a few words on how it fits. Raises InstallFailed."""
        return [(version, self._mark(version)) for version in releases.offered(self.flavour.name, self.sources)]

    def warnings(self, version: str | None) -> list[str]:
        version = self.flavour.fixed_version or version
        if not version:
            return []
        warnings = []
        if self.flavour.maker and (why := objections(version, self.supported)):
            warnings.append(f"Minecraft {version} shuts out a bot or relay, so the server will ask first: {why}.")
        if self._is_older(version):
            warnings.append(f"The world is from {self.saved} and cannot go back, so you will be offered a new one.")
        elif self.saved and version != identifier(self.saved):
            warnings.append(f"The world moves from {self.saved} to {version} after a backup, and cannot go back.")
        return warnings

    def _mark(self, version: str) -> str:
        shut_out = [name for name, each in self.supported.items() if version not in each]
        marks = [f"not for {', '.join(shut_out)}" if shut_out else "suits every bot and relay" * bool(self.supported)]
        if self._is_older(version):
            marks.append("older than the world")
        elif self.saved and version == identifier(self.saved):
            marks.append("the world's version")
        return "; ".join(filter(None, marks))

    def _is_older(self, version: str) -> bool:
        place, world = rank(version), rank(self.saved or "")
        return bool(place and world and place < world)
