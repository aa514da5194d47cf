"""The server's plugins: the lock that the owner changes, and what each start does about it."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from common.errors import InstallFailed
from common.files import NewerFormat
from stacks.context import Context, Notice
from stacks.install.blobs import Blobs
from stacks.install.plugins import lock
from stacks.install.plugins.installation import Installation
from stacks.install.plugins.lock import Lock, PluginError
from stacks.install.plugins.modrinth import Modrinth
from stacks.install.plugins.settings import PluginSettings, expand
from stacks.install.plugins.trial import Trial
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.live import SERVER
from stacks.minecraft.properties import PropertiesError
from stacks.minecraft.stack import MinecraftStack
from storage.errors import BackupError
from supervisor.spec import Blocked, Preparation

Change = Callable[[Lock], Lock]


class Plugins:
    def __init__(self, context: Context, server: MinecraftStack, home: Path) -> None:
        self.settings = PluginSettings()
        self.blobs = Blobs(context, "plugin")
        self.activity = ""  # what a change that is under way is doing
        self.outcome, self.failed = "", False  # how the last one ended
        self._context, self._server, self._home = context, server, home
        self._trial = Trial(context)
        self._changing = threading.Lock()
        self._postponed: str | None = None
        server.before_start.append(self._before_start)
        server.remedies.switch_off = self._switch_off

    @property
    def installation(self) -> Installation:
        flavour = flavour_of(self._server.access.flavour)
        return Installation(self._server.folder, flavour.mod_folder, flavour.mod_loaders)

    @property
    def available(self) -> bool:
        return self._server.backups.available and self.installation.jar_folder is not None

    def wanted(self) -> Lock:
        """If the lock is lost, the plugins that are installed stay."""
        locked = lock.read(self._lock_file)
        return (self.installation.installed() or {}) if locked is None else locked

    def previous(self) -> Lock | None:
        return lock.read(self._lock_file, "previous")

    def is_pending(self) -> bool:
        """Whether the next start will change the server's files."""
        return lock.files_of(self.wanted()) != lock.files_of(self.installation.installed() or {})

    def paths(self) -> list[str]:
        """Of the installed files, within the server's folder."""
        installation = self.installation
        with contextlib.suppress(PluginError, PropertiesError, ValueError):  # the Files tab is where these are mended
            enabled = (plugin for plugin in (installation.installed() or {}).values() if plugin.enabled)
            return [str(installation.path_of(plugin).relative_to(installation.server.path)) for plugin in enabled]
        return []

    def require_available(self) -> None:
        if not self.available:
            raise PluginError("Plugins need a Paper server and mods a Fabric one, which this panel runs itself.")

    def modrinth(self) -> Modrinth:
        self.require_available()
        if not (version := self._server.version()):
            raise PluginError("The server's version is not known yet. Start the server once, or set its version.")
        return Modrinth(self.settings, self.installation.loaders, version, self.blobs, self._progress)

    def change(self, change: Change, actor: str | None) -> None:
        """Change the lock at once. Raises PluginError."""
        self._take_turn()
        try:
            self._report(self._save(change), actor)
        except OSError as error:
            raise PluginError(f"Cannot save the list of plugins: {error.strerror}.") from None
        finally:
            self._end_turn()

    def change_soon(self, change: Change, actor: str) -> Future[str]:
        """For a change that downloads or stores files."""
        job: Future[str] = Future()

        def run() -> None:
            try:
                self._report(outcome := self._save(change), actor)
            except Exception as error:
                self._report(str(error), actor, failed=True)
                self._end_turn()
                job.set_exception(error)
            else:
                self._end_turn()
                job.set_result(outcome)

        self._take_turn()
        threading.Thread(target=run, name="plugin change", daemon=True).start()
        return job

    def notices(self) -> list[Notice]:
        if not self._server.backups.available:
            return []
        notices = [Notice(SERVER, self._postponed)] if self._postponed else []
        if self.settings.projects and not flavour_of(self._server.access.flavour).java:
            notices.append(Notice(SERVER, "MODRINTH_PROJECTS has no effect on this server. Choose Paper or Fabric."))
        with contextlib.suppress(PluginError):  # the server is then blocked, and says why
            if self._trial.is_failing() and (trial := self._trial.open(self._server.access.flavour)):
                text = "The server has not run properly since its plugins were changed."
                world = ", and the world and the server's settings from just before the change" if trial[1] else ""
                question = f"Bring back the earlier plugins{world}?"
                notices.append(Notice(SERVER, text, None, "Go back", self.go_back, question))
        return notices

    def go_back(self) -> None:
        if not (trial := self._trial.open(self._server.access.flavour)):
            raise PluginError("The server has run with the new plugins since. Use Undo in the Plugins tab.")
        before, checkpoint = trial
        self.change(lambda plugins: lock.gone_back(plugins, before), None)
        if checkpoint:
            self._server.backups.restore(checkpoint, whole=True)
        else:
            self._context.supervisor.restart(SERVER)

    def close(self) -> None:
        self._trial.close()

    @property
    def _lock_file(self) -> Path:
        return self._context.data / "plugins" / f"{self._server.access.flavour}.json"

    def _switch_off(self, file: str) -> bool:
        """Disable the plugin that has this jar, and all that need it. False if the jar was put there by hand."""
        installed = (self.installation.installed() or {}).values()
        if not any(each.enabled and each.file == file for each in installed):
            return False
        self.change(lambda plugins: lock.without_jar(plugins, file), None)
        return True

    def _before_start(self, preparation: Preparation, version: str) -> None:
        if not flavour_of(self._server.access.flavour).java:
            return
        while not self._changing.acquire(timeout=0.5):
            preparation.wait("Waiting for a change of plugins to finish.", 0)
        try:
            modrinth = Modrinth(self.settings, self.installation.loaders, version, self.blobs, preparation.progress)
            self._save(lambda plugins: self._with_projects(plugins, modrinth, preparation))
            self._install(preparation)
        except (PluginError, NewerFormat) as error:
            raise Blocked(str(error)) from error
        except FileNotFoundError as error:  # the store may only be slow
            raise InstallFailed(f"{error} Upload it again, or remove it, in the Plugins tab.") from error
        finally:
            self._changing.release()

    def _with_projects(self, plugins: Lock, modrinth: Modrinth, preparation: Preparation) -> Lock:
        """Modrinth is asked only about new entries, and those locked for another version of the game."""
        try:
            entries = list(dict.fromkeys(expand(self.settings.projects, self._home)))
        except ValueError as error:
            raise PluginError(f"{error}.") from None
        dropped = {key for key, each in plugins.items() if each.origin == "variable" and each.request not in entries}
        plugins = {key: each.changed(origin="dependency") if key in dropped else each for key, each in plugins.items()}
        for entry in entries:
            old = next((each for each in plugins.values() if (each.origin, each.request) == ("variable", entry)), None)
            if old and modrinth.game_version in old.game_versions:
                continue
            try:
                plugins = modrinth.add(plugins, entry, "variable")
            except (PluginError, InstallFailed) as error:
                if old or (isinstance(error, InstallFailed) and "?" in entry):
                    preparation.log(f"{entry} stays as it is. {error}")
                elif isinstance(error, InstallFailed):
                    raise
                else:
                    raise PluginError(f"{error} Correct {entry} in MODRINTH_PROJECTS, or put ? after it.") from None
        return lock.pruned(plugins)

    def _install(self, preparation: Preparation) -> None:
        installation, wanted, flavour = self.installation, self.wanted(), self._server.access.flavour
        installed, self._postponed = installation.installed(), None
        sources = installation.gather(wanted, self.blobs, preparation)
        if self.is_pending() and not self._trial.open(flavour):  # an open trial has the last state that worked
            checkpoint = None
            try:
                if installation.server.has_world():
                    preparation.progress("Taking a checkpoint before the plugins change")
                    checkpoint = self._server.backups.checkpoint_stopped("plugins").id
            except (BackupError, OSError) as error:
                if installed is not None:  # else the folder is new, and the world must not start without its mods
                    self._postponed = f"The plugins were not changed, because no checkpoint could be taken. {error}"
                    return
            self._trial.begin(flavour, installed or {}, checkpoint)
        installation.install(wanted, sources, preparation)

    def _save(self, change: Change) -> str:
        """Returns what has changed, in words."""
        file, before, forgotten = self._lock_file, self.wanted(), self.previous() or {}
        after = change(before)
        lock.require_compatible(after)
        if after == before:
            return lock.describe_change(before, after)
        lock.write(file, after, before)
        kept = {each.sha512 for held in (after, before, self.installation.installed() or {}) for each in held.values()}
        if unused := {each.sha512 for each in forgotten.values()} - kept:
            self.blobs.delete(unused)
        return lock.describe_change(before, after)

    def _take_turn(self) -> None:
        if not self._changing.acquire(blocking=False):
            raise PluginError("Another change of plugins is under way. Try again when it has ended.")
        self.activity = "Working"

    def _end_turn(self) -> None:
        self.activity = ""
        self._changing.release()

    def _progress(self, text: str) -> None:
        self.activity = text

    def _report(self, text: str, actor: str | None, *, failed: bool = False) -> None:
        self.outcome, self.failed = text, failed
        self._context.supervisor.record(SERVER, text, actor=actor)
