"""The `minecraft` component, and what the other stacks and the panel may ask of it."""

import contextlib
import threading
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path

from stacks.backups.service import Backups
from stacks.context import Context, Notice, ServerAccess
from stacks.install.plugins.stack import Plugins
from stacks.minecraft import admission, health, players, scheduled_jobs
from stacks.minecraft.flavours import Flavour, flavour_of
from stacks.minecraft.folder import LOOPBACK, ServerFolder
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.planned import AskDemands, PlannedServer
from stacks.minecraft.properties import PropertiesError
from stacks.minecraft.remedies import Remedies
from stacks.minecraft.schedules import Scheduler
from stacks.minecraft.settings import split_address
from stacks.minecraft.starting import NeedsOperator, Start
from stacks.options import ComponentSettings
from stacks.settings import StackSettings
from supervisor.ports import stable_port
from supervisor.spec import Component, ConsoleError, Launch, Preparation, Stop
from supervisor.status import State

STOP = Stop("stop", timeout=60, flush="save-all flush")
_NO_RESTART_FOR = {*ComponentSettings.model_fields, "port", "seed"}


class MinecraftStack:
    in_force: PlannedServer
    _start: Start
    _launched: ServerFolder  # by the last preparation, which the settings may have left since

    def __init__(self, context: Context, home: Path) -> None:
        """`home` is the folder of the YAML file."""
        self.live = LiveServer(context)
        self.backups = Backups(context, self.live, self._reload_settings)
        self.scheduler = Scheduler(partial(scheduled_jobs.perform, self.live, self.backups))
        self.plugins = Plugins(self.live, self.backups, home)
        self.remedies = Remedies(self.live, self.backups, self.plugins)
        self._context = context
        self._port = stable_port(context.workdir(SERVER) / "port")
        # The same object for the same address, since it holds what the last ping has told.
        self._external_at = lru_cache(8)(partial(health.ExternalServer, context.supervisor))

    def plan(self, settings: StackSettings, reserved_memory: int, demands: AskDemands) -> PlannedServer:
        """Changes nothing. `reserved_memory` is the bytes that the brain needs."""
        minecraft = settings.minecraft
        is_external = flavour_of(minecraft.flavour).external
        host, port = split_address(minecraft.address or "") if is_external else (LOOPBACK, self._port)
        external = self._external_at(host, port) if is_external else None
        access = ServerAccess(host, port, minecraft.flavour)
        plan = PlannedServer(self.live, settings, access, external, reserved_memory, demands)
        if minecraft.enabled:
            plan.components.append(external.component() if external else self._own(plan))
        return plan

    def apply(self, plan: PlannedServer) -> None:
        """Call this before the supervisor is given the plan's components."""
        self.live.folder, self.live.bot_names = plan.folder, plan.bot_names
        self._start = Start(plan, self.backups, self.plugins)
        self.in_force = plan
        self.plugins.configure(plan.sections.plugins, plan)
        self.backups.configure(plan.settings, plan.sections.backups, self.folder)
        self.scheduler.configure(plan.sections.schedules if self.backups.available else {})
        if self.live.running(self.folder) and not self.online_mode():
            self._admit_bots(self.folder)

    @property
    def access(self) -> ServerAccess:
        return self.in_force.access

    @property
    def folder(self) -> ServerFolder:
        return self.in_force.folder

    @property
    def flavour(self) -> Flavour:
        return self.in_force.flavour

    def version(self) -> str | None:
        return self.in_force.version()

    def online_mode(self) -> bool:
        return self.in_force.online_mode()

    def players(self) -> list[str]:
        return self.in_force.players()

    def manage_player(self, action: str, name: str, reason: str = "") -> None:
        """`action` is a key of `players.COMMANDS`. Raises ValueError or ConsoleError."""
        line = players.command(action, name, reason)
        if not self.live.running():
            raise ConsoleError("The server is not running here. If it is stopped, press Start on the Console tab.")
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

    def edit_properties(self, changes: Mapping[str, str | None]) -> None:
        """None deletes a key. A running server follows the allowlist's switch at once, and the rest at its restart."""
        if not self.backups.available:
            raise PropertiesError("This panel does not run the server, so it has no server.properties.")
        before = self.folder.properties()
        self.folder.edit_properties(changes)
        if running := self.live.running(self.folder):
            running.follow_properties(before)

    def notices(self) -> list[Notice]:
        if not self.in_force.settings.enabled:
            return []
        notices = [*self.backups.notices(), *self.remedies.notices(), *self.plugins.notices()]
        block = self.live.could_not_start
        if isinstance(block, NeedsOperator) and self._context.supervisor.status(SERVER).state is State.BLOCKED:
            notices.append(block.notice)
        running = self.live.running(self.folder)
        if running and running.version and (too_new := self._start.too_new(running.version)):
            notices.append(too_new)
        if self.online_mode() and self.in_force.bot_names:
            text = "Bots cannot join, because the server checks players' accounts."
            question = "Stop checking accounts? Every player then gets a new identity, with an empty inventory."
            go_offline = partial(self._context.change_setting, "minecraft.online_mode", False)
            notices.append(Notice(SERVER, text, None, "Let the bots in", go_offline, question))
        return notices

    def close(self) -> None:
        self.scheduler.close()
        self.backups.close()

    def _own(self, plan: PlannedServer) -> Component:
        settings, proof = plan.settings, [self.plugins.proof()] if plan.flavour.java else []
        return Component(
            SERVER,
            SERVER,
            self._launch,
            ready="watcher",
            start_timeout=plan.flavour.start_timeout,
            health=(*health.checks(self.live, self._port, plan.flavour), *proof),
            stop=STOP,
            confinement=self._context.confinement(SERVER, plan.folder.path),
            watcher=lambda run: self.live.watch(run, self._launched),
            ports=(self._port,),
            idle_status={"players": [], "version": plan.version(), "flavour": settings.flavour, "tick_rate": None},
            fingerprint=settings.model_dump(exclude=_NO_RESTART_FOR),
        )

    def _launch(self, preparation: Preparation) -> Launch:
        start = self._start
        try:
            launch = start.launch(preparation)
        except Exception as error:
            self.live.could_not_start = error
            raise
        self._launched, self.live.could_not_start = start.folder, None
        if not start.server.read_online_mode():
            self._admit_bots(start.folder)
        # The gate must learn of a file that was edited by hand.
        if start.server.read_online_mode() != self.online_mode():
            self._reload_settings()
        return launch

    def _admit_bots(self, folder: ServerFolder) -> None:
        try:
            admission.admit_bots(folder, self.in_force.bot_names, self.live.running(folder))
        except (ValueError, OSError) as error:
            self._context.supervisor.record(SERVER, f"The bots' names are not right on its lists: {error}", alert=True)

    def _reload_settings(self) -> None:
        """On a thread of its own, since applying the overlay may cancel the very start that called this."""
        threading.Thread(target=self._context.load_settings, name="reload settings", daemon=True).start()
