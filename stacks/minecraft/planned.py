"""The server as some settings describe it. Making one changes nothing; `MinecraftStack.apply` puts it in force."""

from collections.abc import Callable, Iterator, Mapping

from common.files import NewerFormat
from common.units import MB
from stacks.bots.stack import game_names
from stacks.context import ServerAccess
from stacks.kinds import Demands, Server
from stacks.minecraft import players
from stacks.minecraft.compatibility import Compatibility
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.health import ExternalServer
from stacks.minecraft.java_server import heap_mb
from stacks.minecraft.live import LiveServer
from stacks.minecraft.properties import PropertiesError
from stacks.settings import StackSettings
from stacks.versions import GameVersions
from supervisor.spec import Component

# What each bot and relay asks of a server, by its component's name. That can depend on the server's version.
AskDemands = Callable[[Server], Mapping[str, Demands]]


class PlannedServer:
    """Bots and relays are given this as their `server`. Its methods stay right for as long as it is in force."""

    def __init__(
        self,
        live: LiveServer,
        sections: StackSettings,
        access: ServerAccess,
        external: ExternalServer | None,
        reserved_memory: int,
        ask_demands: AskDemands,
    ) -> None:
        self.live, self.sections, self.access, self.external = live, sections, access, external
        self.settings = sections.minecraft
        self.flavour = flavour_of(self.settings.flavour)
        self.folder = ServerFolder.of(self.settings, live.context.data)
        self.bot_names = game_names(sections.bots)
        self.components: list[Component] = []
        self._online_mode = self.read_online_mode()
        self._demands = ask_demands(self)
        self.reserved_memory = reserved_memory + sum(demand.memory_mb for demand in self._demands.values()) * MB
        self.heap_mb = self.settings.heap_mb or heap_mb(live.context.memory_limit, self.reserved_memory)
        support = {name: demand.versions for name, demand in self._demands.items() if demand.versions}
        self.compatibility = Compatibility(support, lambda: live.forced_version)

    def problems(self) -> Iterator[str]:
        """What the operator should know before agreeing to these settings."""
        version = self.version()
        for name, demand in self._demands.items():
            if demand.obstacle:
                yield f"{name} cannot run. {demand.obstacle}"
            elif version and isinstance(demand.versions, GameVersions) and version not in demand.versions:
                yield f"{name} cannot run. It supports Minecraft {demand.versions}, and the server is {version}."
        if self.flavour.java and self.would_be_wiped():
            yield f"The world of {self.flavour.title} will be lost when this Space restarts, since it has no store."

    def would_be_wiped(self) -> bool:
        context = self.live.context
        return context.in_space and not (context.storage.store and context.storage.store.outlives_the_container())

    def online_mode(self) -> bool:
        """As it was when the relays were planned."""
        return self._online_mode

    def read_online_mode(self) -> bool:
        """False when in doubt, since the gate guards an offline server more closely."""
        if self.flavour.built_in:
            return False
        if self.settings.online_mode is not None or self.flavour.external:
            return bool(self.settings.online_mode)
        try:
            values = self.folder.properties()
            # A change would give every player a new, empty identity.
            if "online-mode" in values or (values and self.folder.has_world()):
                return values.get("online-mode", "true").lower() == "true"
        except (PropertiesError, OSError):
            return False
        return not self.bot_names

    def version(self) -> str | None:
        """None until it is known, as before the first download."""
        settings = self.settings
        if self.external:
            return self.external.version or settings.version
        if self.flavour.fixed_version:
            return self.flavour.fixed_version
        if settings.version and self.flavour.maker:
            return settings.version
        if (running := self.live.running(self.folder)) and running.version:
            return running.version
        return settings.version or self._recalled("version") or None

    def why_this_version(self) -> str:
        """Empty unless the panel chose the version, and not the newest."""
        return "" if self.settings.version else self._recalled("why")

    def _recalled(self, key: str) -> str:
        try:
            return str(self.folder.recalled(key))
        except (OSError, NewerFormat):  # the start says why
            return ""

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
