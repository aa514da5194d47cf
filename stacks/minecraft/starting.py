"""All that happens before the server's process starts, and the cases in which the operator must step in."""

from collections.abc import Callable
from functools import partial

from common.errors import InstallFailed
from common.files import NewerFormat, write_atomically
from stacks.backups.service import Backups
from stacks.context import Notice
from stacks.install.plugins.stack import Plugins
from stacks.minecraft import admission, properties, world
from stacks.minecraft.compatibility import Unsupported, objections
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.folder import LOOPBACK
from stacks.minecraft.java_server import Downgrade, java_launch
from stacks.minecraft.live import SERVER
from stacks.minecraft.log_rules import EULA_URL
from stacks.minecraft.planned import PlannedServer
from stacks.minecraft.properties import PropertiesError
from stacks.sandbox import sandbox_launch
from storage.errors import BackupError, explain
from supervisor.spec import Blocked, Launch, Preparation


class NeedsOperator(Blocked):
    """A block that a button can lift."""

    def __init__(self, notice: Notice) -> None:
        super().__init__(notice.text)
        self.notice = notice


class Start:
    def __init__(self, server: PlannedServer, backups: Backups, plugins: Plugins) -> None:
        self.server, self.backups, self.plugins = server, backups, plugins
        self.context, self.settings = server.live.context, server.settings
        self.folder, self.flavour, self.compatibility = server.folder, server.flavour, server.compatibility

    def launch(self, preparation: Preparation) -> Launch:
        try:
            if self.settings.folder and self.flavour.java and not self.folder.path.parent.is_dir():
                raise Blocked(f"There is no folder {self.folder.path.parent}. Check minecraft.folder.")
            with self.server.live.world_lock:
                self._heal(preparation)
                self._require_eula()
                launch = self._command(preparation)
                self._carry_over()
                self._write_properties()
                if not self.folder.has_world():  # the default bot asks before it plays in any other world
                    write_atomically(self.context.workdir(SERVER) / "made" / world.identify(self.folder.world), b"")
                if self.flavour.java and (version := self.folder.pinned_version()):
                    self.plugins.install(preparation, version)
        except Downgrade as error:
            raise NeedsOperator(self._offer_new_world(str(error))) from error
        except Unsupported as error:
            force = partial(self._then_retry, partial(setattr, self.server.live, "forced_version", error.version))
            question = f"A world of {error.version} cannot go back to an older version. Go on?"
            raise NeedsOperator(Notice(SERVER, str(error), None, "Use it anyway", force, question)) from error
        except (PropertiesError, NewerFormat) as error:
            raise Blocked(str(error)) from error
        except OSError as error:
            raise InstallFailed(f"Cannot prepare {self.folder.path}. {explain(error)}") from error
        return launch

    def too_new(self, version: str) -> Notice | None:
        """The way out of a world whose version is newer than a bot or relay supports."""
        behind = {name: each for name, each in self.compatibility.known().items() if each.ends_before(version)}
        if not behind or self.flavour.built_in or version == self.compatibility.forced():
            return None
        text = (
            f"The server runs Minecraft {version}, but {objections(version, behind)}. "
            "A world cannot go back to an older version. "
        )
        if self.settings.version or not self.flavour.maker:
            return Notice(SERVER, f"{text}Choose a version that they support, and you will be offered a new world.")
        return self._offer_new_world(f"{text}Restore a backup from one, or start a new world in one that they support.")

    def _offer_new_world(self, text: str) -> Notice:
        question = "Start a new, empty world? The present one is kept as a backup."
        return Notice(SERVER, text, None, "Start a new world", self.backups.start_new_world, question)

    def _require_eula(self) -> None:
        if self.flavour.built_in or self.folder.eula_accepted():
            return
        if not self.settings.eula:
            text = f"This server needs you to accept Minecraft's EULA, {EULA_URL}, by the button or MINECRAFT_EULA=1."
            accept = partial(self._then_retry, self.folder.accept_eula)
            raise NeedsOperator(Notice(SERVER, text, EULA_URL, "I accept the EULA", accept))
        self.folder.accept_eula()

    def _heal(self, preparation: Preparation) -> None:
        try:
            self.backups.prepare_start(preparation)
        except BackupError as error:
            text = f"There is no world, and none could be brought back. {explain(error)}"
            allow = partial(self._then_retry, self.folder.allow_new_world)
            question = "Start a new, empty world? No backup is deleted."
            raise NeedsOperator(Notice(SERVER, text, None, "Start a new world", allow, question)) from error

    def _then_retry(self, remedy: Callable[[], None]) -> None:
        remedy()
        self.context.supervisor.retry(SERVER)

    def _command(self, preparation: Preparation) -> Launch:
        if self.flavour.built_in:
            return sandbox_launch(self.folder.path, self.context.cache, preparation)
        return java_launch(
            self.settings,
            self.folder,
            cache=self.context.cache,
            heap=self.server.heap_mb,
            preparation=preparation,
            back_up=partial(self._back_up_for_upgrade, preparation),
            compatibility=self.compatibility,
        )

    def _back_up_for_upgrade(self, preparation: Preparation) -> None:
        preparation.progress("Backing up before the change of version")
        try:
            backup = self.backups.take_for_start("upgrade", "of version", preparation)
        except (BackupError, OSError) as error:
            raise Blocked(f"The version is not changed without a backup, and that failed. {explain(error)}") from error
        self.context.supervisor.record(SERVER, f"Took {backup.title} before the change of version.")

    def _write_properties(self) -> None:
        online = self.server.read_online_mode()
        values = {
            "server-ip": LOOPBACK,
            "server-port": str(self.server.access.port),
            "online-mode": str(online).lower(),
        }
        if self.flavour.java:
            values["broadcast-console-to-ops"] = "false"
        if self.settings.seed and not self.folder.has_world():
            values["level-seed"] = self.settings.seed
        if self.server.bot_names and not self.folder.has_world():  # bots start work at the spawn
            values["spawn-protection"] = self.folder.properties().get("spawn-protection", "0")
        properties.update(self.folder.properties_file, values)

    def _carry_over(self) -> None:
        """Bans and operators must not be lost by choosing another flavour."""
        if old := self.folder.predecessor(self.context.data):
            admission.carry_over(old, self.folder, online=self.server.read_online_mode())
            text = f"The properties, operators, bans and allowlist of {flavour_of(old.flavour).title} came along."
            self.context.supervisor.record(SERVER, text)
