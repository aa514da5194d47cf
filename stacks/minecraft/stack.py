"""The `minecraft` component, and what the other stacks and the panel may ask of it."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Mapping

from common.files import NewerFormat
from stacks.backups.jobs import Backups
from stacks.backups.restoring import Restorer
from stacks.bots.kind import STACK as BOTS
from stacks.bots.kind import game_name
from stacks.context import Context, Notice, ServerAccess
from stacks.minecraft import actions, admission, players
from stacks.minecraft.choices import FlavourChoices
from stacks.minecraft.compatibility import Compatibility
from stacks.minecraft.flavours import Flavour
from stacks.minecraft.folder import LOOPBACK, ServerFolder
from stacks.minecraft.health import ExternalServer, ServerHealth
from stacks.minecraft.java_server import heap_mb
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.plan import ServerPlan
from stacks.minecraft.properties import PropertiesError
from stacks.minecraft.remedies import Remedies
from stacks.minecraft.schedules import Scheduler
from stacks.minecraft.settings import BackupSettings, MinecraftSettings, Schedule, split_address
from stacks.minecraft.starting import NeedsOperator, Start
from stacks.minecraft.tick_rate import TickRate
from stacks.minecraft.watcher import ServerWatcher
from stacks.options import ComponentSettings
from stacks.versions import VersionSupport
from supervisor.ports import stable_port
from supervisor.spec import Component, ConsoleError, Launch, Preparation, Run, Stop
from supervisor.status import State

STOP = Stop("stop", timeout=60, flush="save-all flush")
_NO_RESTART_FOR = {*ComponentSettings.model_fields, "port", "seed"}


class MinecraftStack:
    _plan: ServerPlan

    def __init__(self, context: Context) -> None:
        # Each is given the version, just before the server's process starts. It may raise Blocked or InstallFailed.
        self.before_start: list[Callable[[Preparation, str], None]] = []
        self.live = LiveServer(context)
        self.backups = Backups(context, self._announce_restore, self.live)
        self.scheduler = Scheduler(self._run_schedule)
        self.remedies = Remedies(self.backups)
        self._context = context
        self._port = stable_port(context.workdir(SERVER) / "port")
        self._health = ServerHealth(self._port, lambda: self.live.watcher)
        self._external: ExternalServer | None = None
        self._launched: ServerFolder | None = None
        self._block: Notice | None = None
        # Before any bot can read its memory. If it fails now, the server's start tries again and says why.
        self._recovered = False
        with contextlib.suppress(OSError, NewerFormat):
            self._recovered = Restorer(context).recover()

    def plan(
        self,
        minecraft: MinecraftSettings,
        backups: BackupSettings,
        schedules: Mapping[str, Schedule],
        *,
        bot_names: Iterable[str],
        reserved_memory: int,
        version_support: Mapping[str, VersionSupport] | None = None,
    ) -> ServerPlan:
        """Changes nothing.

        `reserved_memory` is the bytes that the bots, the relays and the brain need. `version_support` has the game
        versions that each bot or relay works with, by its component's name.
        """
        start = Start(
            self._context,
            minecraft,
            ServerFolder.of(minecraft, self._context.data),
            self.backups,
            self._port,
            minecraft.heap_mb or heap_mb(self._context.memory_limit, reserved_memory),
            tuple(bot_names),
            self._announce_restore,
            Compatibility(version_support or {}, lambda: self.live.forced_version),
            self.before_start,
        )
        host, port, external = LOOPBACK, self._port, None
        if start.flavour.external:
            host, port = split_address(minecraft.address or "")
            known = self._external
            is_known = known and (known.host, known.port) == (host, port)
            external = known if is_known else ExternalServer(host, port, self._bots_in_game)
        plan = ServerPlan(self.live, start, backups, schedules, ServerAccess(host, port, minecraft.flavour), external)
        if minecraft.enabled:
            plan.components.append(self._watched(external, start.flavour) if external else self._own(plan))
        return plan

    def apply(self, plan: ServerPlan) -> None:
        """Call this before the supervisor is given the plan's components."""
        self._plan, self._external = plan, plan.external
        self.backups.configure(plan.start.settings, plan.backups, self.folder)
        self.scheduler.configure(plan.schedules if self.backups.available else {})
        self.live.bot_names = plan.start.bot_names
        if (running := self.live.running(self.folder)) and not self.online_mode():
            self._admit_bots(self.folder, running)

    def configure(
        self,
        minecraft: MinecraftSettings,
        backups: BackupSettings,
        schedules: Mapping[str, Schedule],
        *,
        bot_names: Iterable[str],
        reserved_memory: int,
    ) -> list[Component]:
        """Plan and apply in one step."""
        self.apply(self.plan(minecraft, backups, schedules, bot_names=bot_names, reserved_memory=reserved_memory))
        return self._plan.components

    @property
    def access(self) -> ServerAccess:
        return self._plan.access

    @property
    def folder(self) -> ServerFolder:
        return self._plan.folder

    @property
    def flavour(self) -> Flavour:
        return self._plan.flavour

    def version(self) -> str | None:
        return self._plan.version()

    def why_this_version(self) -> str:
        """Empty unless the panel chose the version, and not the newest."""
        with contextlib.suppress(OSError, NewerFormat):
            return "" if self._plan.start.settings.version else str(self.folder.recalled("why"))
        return ""

    def online_mode(self) -> bool:
        return self._plan.online_mode()

    def players(self) -> list[str]:
        return self._plan.players()

    def grant_op(self, name: str) -> None:
        self._plan.grant_op(name)

    def revoke_op(self, name: str) -> None:
        self._plan.revoke_op(name)

    def manage_player(self, action: str, name: str, reason: str = "") -> None:
        """`action` is a key of `players.COMMANDS`. Raises ValueError or ConsoleError."""
        line = players.command(action, name, reason)
        self._require_console()
        if action == "deop":
            self.live.operators.discard(name)
        if action == "allow" and not self.online_mode():
            players.allow_offline(self.folder.path, [name])
            line = "whitelist reload"
        self._context.supervisor.console(SERVER, line)

    def allowlist_is_on(self) -> bool:
        if running := self.live.running(self.folder):
            return running.allowlist_is_on
        with contextlib.suppress(PropertiesError, OSError):  # the Properties section says why
            return players.allowlist_is_on(self.folder.properties().get("white-list"), self.version())
        return False

    def turned_away(self) -> list[str]:
        """The last players whom the allowlist kept out, and who are still not on it."""
        watcher = self.live.watcher
        allowed = players.listed(self.folder.path)["allowed"] if watcher and watcher.turned_away else []
        return [name for name in watcher.turned_away if name not in allowed] if watcher else []

    def use_allowlist(self, on: bool) -> None:
        self.edit_properties({"white-list": str(on).lower()})

    def edit_properties(self, changes: Mapping[str, str | None]) -> None:
        """None deletes a key. A running server follows the allowlist's switch at once, and the rest at its restart."""
        if not self.backups.available:
            raise PropertiesError("This panel does not run the server, so it has no server.properties.")
        before = self.folder.properties()
        self.folder.edit_properties(changes)
        if running := self.live.running(self.folder):
            running.follow_properties(before)

    def choices(self, flavour: Flavour) -> FlavourChoices:
        start = self._plan.start
        return FlavourChoices.of(flavour, start.settings, self._context.data, start.compatibility)

    def notices(self) -> list[Notice]:
        if not self._plan.start.settings.enabled:
            return []
        notices = [*self.backups.notices(), *self.remedies.notices()]
        if (block := self._block) and self._context.supervisor.status(SERVER).state is State.BLOCKED:
            notices.append(block)
        running = self.live.running(self.folder)
        if running and running.version and (too_new := self._plan.start.too_new(running.version)):
            notices.append(too_new)
        if self.online_mode() and self._plan.start.bot_names:
            text = (
                "Bots cannot join, because the server checks players' accounts. Setting minecraft.online_mode to false "
                "lets them in, and gives every player a new identity with an empty inventory."
            )
            notices.append(Notice(SERVER, text))
        return notices

    def close(self) -> None:
        self.scheduler.close()
        self.backups.close()

    def _run_schedule(self, name: str, schedule: Schedule) -> None:
        actions.perform(
            self._context.supervisor, self.backups, name, schedule, self.scheduler.withdrawn(name, schedule)
        )

    def _own(self, plan: ServerPlan) -> Component:
        settings = plan.start.settings
        return Component(
            SERVER,
            SERVER,
            self._launch,
            ready="watcher",
            start_timeout=plan.flavour.start_timeout,
            health=(*self._health.checks(settings.flavour), TickRate(self.live, plan.flavour.tick_commands).check()),
            stop=STOP,
            watcher=self._watch,
            ports=(self._port,),
            idle_status={"players": [], "version": plan.version(), "flavour": settings.flavour, "tick_rate": None},
            fingerprint=settings.model_dump(exclude=_NO_RESTART_FOR),
        )

    def _watched(self, server: ExternalServer, flavour: Flavour) -> Component:
        return Component(
            SERVER,
            SERVER,
            lambda _: None,
            ready=server.ready,
            start_timeout=None,
            health=(server.health(),),
            idle_status={"players": [], "version": None, "flavour": flavour.name},
            fingerprint=(server.host, server.port),
        )

    def _launch(self, preparation: Preparation) -> Launch:
        start, self._block = self._plan.start, None
        try:
            launch = start.launch(preparation)
        except NeedsOperator as block:
            self._block = block.notice
            raise
        self._launched = start.folder
        if not start.online_mode():
            self._admit_bots(start.folder, None)
        recovered, self._recovered = self._recovered, False
        if recovered or start.online_mode() != self.online_mode():  # the gate must learn of a file edited by hand
            self._announce_restore()
        return launch

    def _watch(self, run: Run) -> ServerWatcher:
        return self.live.watch(run, self._launched or self.folder)

    def _admit_bots(self, folder: ServerFolder, running: ServerWatcher | None) -> None:
        try:
            admission.admit_bots(folder, self._plan.start.bot_names, running)
        except (ValueError, OSError) as error:
            self._context.supervisor.record(SERVER, f"The bots' names are not right on its lists: {error}", alert=True)

    def _bots_in_game(self) -> list[str]:
        statuses = self._context.supervisor.statuses().values()
        return [game_name(each.name) for each in statuses if each.stack == BOTS and each.state is State.RUNNING]

    def _require_console(self) -> None:
        if self._external:
            raise ConsoleError("An external server has no console here.")
        if not self.live.running():
            raise ConsoleError("The server is not running. Start it first.")

    def _announce_restore(self) -> None:
        """On a thread of its own, since applying the overlay may cancel the very start that called this."""
        threading.Thread(target=self._context.load_settings, name="overlay restored", daemon=True).start()
