"""What an operator may pick for one flavour, and what each pick would mean for the world, the bots and the relays."""

from stacks.minecraft import releases
from stacks.minecraft.compatibility import objections
from stacks.minecraft.flavours import Flavour
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.planned import PlannedServer
from stacks.versions import identifier, rank


class VersionMenu:
    def __init__(self, flavour: Flavour, now: PlannedServer) -> None:
        data = now.live.context.data
        folder = ServerFolder.of(now.settings.model_copy(update={"flavour": flavour.name}), data)
        self.flavour, self.sources, self.supported = flavour, now.settings.sources, now.compatibility.known()
        # Bots that are not installed yet cannot say what they support.
        self.unasked = [name for name in now.compatibility.support if name not in self.supported]
        self.saved = folder.world_version() if flavour.maker else None  # the version of this flavour's world
        self.needs_eula = flavour.java and not (now.settings.eula or folder.eula_accepted())
        self.inherits = not flavour.external and folder.predecessor(data) is not None
        # The sandbox is for trying things out, and one who runs this flavour has been asked already.
        self.is_fleeting = flavour.java and flavour != now.flavour and now.would_be_wiped()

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
