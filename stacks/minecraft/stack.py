"""The `minecraft` component, and what the other stacks and the panel may ask of it."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from common.files import NewerFormat
from stacks.context import Context, Notice, ServerAccess
from stacks.minecraft import actions, players
from stacks.minecraft.backups.jobs import Backups
from stacks.minecraft.backups.keeper import SERVER
from stacks.minecraft.backups.restoring import Restorer
from stacks.minecraft.diagnoses import diagnoses
from stacks.minecraft.folder import LOOPBACK, ServerFolder
from stacks.minecraft.health import ExternalServer, ServerHealth
from stacks.minecraft.java_server import heap_mb
from stacks.minecraft.sandbox import SANDBOX_VERSION
from stacks.minecraft.schedules import Scheduler
from stacks.minecraft.settings import BackupSettings, MinecraftSettings, Schedule, split_address
from stacks.minecraft.starting import NeedsOperator, Start
from stacks.minecraft.watcher import ServerWatcher
from stacks.options import ComponentSettings
from supervisor.ports import stable_port
from supervisor.spec import Component, ConsoleError, Launch, Preparation, Run, Stop
from supervisor.status import State

STOP = Stop("stop", timeout=60, flush="save-all flush")
START_SECONDS = 600  # a first start generates the spawn, and Fabric downloads the game then too
_NO_RESTART_FOR = {*ComponentSettings.model_fields, "port", "seed"}


class MinecraftStack:
    access: ServerAccess
    _start: Start

    def __init__(self, context: Context) -> None:
        self.on_overlay_restored: Callable[[], object] | None = None
        self.backups = Backups(context, self._announce_restore)
        self.scheduler = Scheduler(partial(actions.perform, context.supervisor, self.backups))
        self._context = context
        self._port = stable_port(context.workdir(SERVER) / "port")
        self._health = ServerHealth(self._port, lambda: self.backups.shared.watcher)
        self._external: ExternalServer | None = None
        self._operators: set[str] = set()
        self._launched: ServerFolder | None = None
        self._block: Notice | None = None
        self._online_mode = False
        # Before any bot can read its memory. If it fails now, the server's start tries again and says why.
        self._recovered = False
        with contextlib.suppress(OSError, NewerFormat):
            self._recovered = Restorer(context).recover()

    def configure(
        self,
        minecraft: MinecraftSettings,
        backups: BackupSettings,
        schedules: Mapping[str, Schedule],
        *,
        bot_names: Iterable[str],
        reserved_memory: int,
    ) -> list[Component]:
        """`reserved_memory` is the bytes that the bots and the brain need."""
        folder = ServerFolder.of(minecraft, self._context.data)
        heap = minecraft.heap_mb or heap_mb(self._context.memory_limit, reserved_memory)
        self._start = Start(
            self._context, minecraft, folder, self.backups, self._port, heap, tuple(bot_names), self._announce_restore
        )
        self._online_mode = self._start.online_mode()
        self.backups.configure(minecraft, backups, folder)
        self.scheduler.configure(schedules if self.backups.available else {})
        if minecraft.flavour == "external":
            host, port = split_address(minecraft.address or "")
            if not self._external or (self._external.host, self._external.port) != (host, port):
                self._external = ExternalServer(host, port)
        else:
            host, port, self._external = LOOPBACK, self._port, None
        self.access = ServerAccess(host, port, minecraft.flavour)
        if not minecraft.enabled:
            return []
        self._admit_new_bots()
        return [self._watched(self._external) if self._external else self._own(minecraft)]

    @property
    def folder(self) -> ServerFolder:
        return self._start.folder

    def version(self) -> str | None:
        if self._external:
            return self._external.version or self._start.settings.version
        if self.access.flavour == "sandbox":
            return SANDBOX_VERSION
        if (life := self._life()) and life.version:
            return life.version
        try:
            return self._start.settings.version or self.folder.pinned_version()
        except (OSError, NewerFormat):
            return None

    def online_mode(self) -> bool:
        return self._online_mode

    def players(self) -> list[str]:
        source = self._external or self._life()
        return list(source.players) if source else []

    def grant_op(self, name: str) -> None:
        """Now if the player is on, and at each later join: only then does the server know which id the name has."""
        self._operators.add(players.checked_name(name))
        if (life := self._life()) and name in life.players:
            life.make_operator(name)

    def manage_player(self, action: str, name: str, reason: str = "") -> None:
        """`action` is a key of `players.COMMANDS`. Raises ValueError or ConsoleError."""
        line = players.command(action, name, reason)
        self._require_console()
        if action == "deop":
            self._operators.discard(name)
        if action == "allow" and not self._online_mode:
            players.allow_offline(self.folder.path, [name])
            line = "whitelist reload"
        self._context.supervisor.console(SERVER, line)

    def use_allowlist(self, on: bool) -> None:
        self._require_console()
        self._context.supervisor.console(SERVER, f"whitelist {'on' if on else 'off'}")
        if self.access.flavour == "sandbox":  # a Java server writes this itself
            self.folder.edit_properties({"white-list": str(on).lower()})

    def notices(self) -> list[Notice]:
        if not self._start.settings.enabled:
            return []
        notices = self.backups.notices()
        if (block := self._block) and self._context.supervisor.status(SERVER).state is State.BLOCKED:
            notices.append(block)
        if self._online_mode and self._start.bot_names:
            text = (
                "Bots cannot join, because the server checks players' accounts. Setting minecraft.online_mode to false "
                "lets them in, and gives every player a new identity with an empty inventory."
            )
            notices.append(Notice(SERVER, text))
        return notices

    def close(self) -> None:
        self.scheduler.close()
        self.backups.close()

    def _own(self, settings: MinecraftSettings) -> Component:
        return Component(
            SERVER,
            SERVER,
            self._launch,
            ready="watcher",
            start_timeout=120 if settings.flavour == "sandbox" else START_SECONDS,
            health=self._health.checks(settings.flavour),
            stop=STOP,
            watcher=self._watch,
            diagnoses=diagnoses(self._port),
            ports=(self._port,),
            idle_status={"players": [], "version": self.version(), "flavour": settings.flavour},
            fingerprint=settings.model_dump(exclude=_NO_RESTART_FOR),
        )

    def _watched(self, server: ExternalServer) -> Component:
        return Component(
            SERVER,
            SERVER,
            lambda _: None,
            ready=server.ready,
            start_timeout=None,
            health=(server.health(),),
            idle_status={"players": [], "version": None, "flavour": "external"},
            fingerprint=(server.host, server.port),
        )

    def _launch(self, preparation: Preparation) -> Launch:
        start, self._block = self._start, None
        try:
            launch = start.launch(preparation)
        except NeedsOperator as block:
            self._block = block.notice
            raise
        self._launched = start.folder
        recovered, self._recovered = self._recovered, False
        if recovered or start.online_mode() != self._online_mode:  # the gate must learn of a file edited by hand
            self._announce_restore()
        return launch

    def _watch(self, run: Run) -> ServerWatcher:
        watcher = ServerWatcher(run, self._launched or self.folder, self._operators)
        self.backups.shared.watcher = watcher
        self.backups.shared.played = True
        return watcher

    def _admit_new_bots(self) -> None:
        """Bots that are added while the server runs. A start does the same for all."""
        life = self._life()
        if life and life.folder == self.folder and not self._online_mode:
            with contextlib.suppress(ValueError, OSError, ConsoleError):  # the bot will say that it was refused
                if players.allow_offline(self.folder.path, self._start.bot_names):
                    life.run.send("whitelist reload")

    def _life(self) -> ServerWatcher | None:
        watcher = self.backups.shared.watcher
        return watcher if watcher and watcher.alive else None

    def _require_console(self) -> None:
        if self._external:
            raise ConsoleError("An external server has no console here.")
        if not self._life():
            raise ConsoleError("The server is not running. Start it first.")

    def _announce_restore(self) -> None:
        """On a thread of its own, since applying the overlay may cancel the very start that called this."""
        if self.on_overlay_restored:
            threading.Thread(target=self.on_overlay_restored, name="overlay restored", daemon=True).start()
