"""The server as some settings describe it. Making a plan changes nothing; `MinecraftStack.apply` puts it in force."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from common.files import NewerFormat
from stacks.context import ServerAccess
from stacks.minecraft import players
from stacks.minecraft.flavours import Flavour
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.health import ExternalServer
from stacks.minecraft.live import LiveServer
from stacks.minecraft.settings import BackupSettings, Schedule
from stacks.minecraft.starting import Start
from supervisor.spec import Component


@dataclass
class ServerPlan:
    """Bots and relays are given this as their `server`. Its methods stay right for as long as it is in force."""

    live: LiveServer
    start: Start
    backups: BackupSettings
    schedules: Mapping[str, Schedule]
    access: ServerAccess
    external: ExternalServer | None
    components: list[Component] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._online_mode = self.start.online_mode()

    @property
    def flavour(self) -> Flavour:
        return self.start.flavour

    @property
    def folder(self) -> ServerFolder:
        return self.start.folder

    def online_mode(self) -> bool:
        return self._online_mode

    def version(self) -> str | None:
        """None until it is known, as before the first download."""
        settings, folder = self.start.settings, self.start.folder
        if self.external:
            return self.external.version or settings.version
        if self.flavour.fixed_version:
            return self.flavour.fixed_version
        if settings.version and self.flavour.maker:
            return settings.version
        if (running := self.live.running(folder)) and running.version:
            return running.version
        try:
            return settings.version or folder.pinned_version()
        except (OSError, NewerFormat):
            return None

    def players(self) -> list[str]:
        source = self.external or self.live.running()
        return list(source.players) if source else []

    def grant_op(self, name: str) -> None:
        """Now if the player is on, and at each later join: only then does the server know which id the name has."""
        self.live.operators.add(players.checked_name(name))
        if (running := self.live.running()) and name in running.players:
            running.send(f"op {name}")

    def revoke_op(self, name: str) -> None:
        """Undo `grant_op`, whether the server is running or not. Raises OSError or ValueError."""
        self.live.operators.discard(players.checked_name(name))
        if self.external:
            return
        players.strike(self.folder.path, "operators", [name])
        if running := self.live.running():
            running.send(f"deop {name}")
