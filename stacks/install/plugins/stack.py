"""The server's plugins: the lock that the owner changes, and what each start does about it."""

import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from common.errors import InstallFailed, Refused
from common.files import NewerFormat
from stacks.backups.service import Backups
from stacks.context import Notice
from stacks.install.blobs import Blobs
from stacks.install.plugins import lock
from stacks.install.plugins.installation import Installation
from stacks.install.plugins.ledger import Ledger, Trial
from stacks.install.plugins.lock import Lock, PluginError
from stacks.install.plugins.modrinth import Modrinth
from stacks.install.plugins.settings import PluginSettings, expand
from stacks.kinds import Server
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.properties import PropertiesError
from storage.errors import BackupError
from supervisor.spec import Blocked, Health, Preparation, Run
from supervisor.status import State

PROVEN_SECONDS = 60.0  # for which the server must run to end the trial of a change

Change = Callable[[Lock], Lock]


class Plugins:
    settings: PluginSettings
    ledger: Ledger
    _server: Server

    def __init__(self, live: LiveServer, backups: Backups, home: Path) -> None:
        self.blobs = Blobs(live.context, "plugin")
        self.activity = ""  # what a change that is under way is doing
        self.outcome, self.failed = "", False  # how the last one ended
        self._context, self._live, self._backups, self._home = live.context, live, backups, home
        self._changing = threading.Lock()
        self._postponed: str | None = None

    def configure(self, settings: PluginSettings, server: Server) -> None:
        self.settings, self._server, self.ledger = settings, server, Ledger(self._context.data, server.folder)

    @property
    def installation(self) -> Installation:
        return self.ledger.installation

    @property
    def available(self) -> bool:
        return self._backups.available and self.installation.jar_folder is not None

    def paths(self) -> list[str]:
        """Of the installed files, within the server's folder."""
        installation = self.installation
        with contextlib.suppress(PluginError, PropertiesError, ValueError):  # the Files tab is where these are mended
            enabled = (plugin for plugin in installation.installed().values() if plugin.enabled)
            return [str(installation.path_of(plugin).relative_to(installation.server.path)) for plugin in enabled]
        return []

    def require_available(self) -> None:
        if not self.available:
            raise PluginError("Plugins need a Paper server and mods a Fabric one, which this panel runs itself.")

    def modrinth(self) -> Modrinth:
        self.require_available()
        if not (version := self._server.version()):
            raise PluginError("The server's version is not known yet. Start the server once, or set its version.")
        return Modrinth(
            self.settings, self.installation.loaders, version, self.blobs, partial(setattr, self, "activity")
        )

    def change(self, change: Change, actor: str | None) -> Future[str]:
        """Change the lock on a thread of its own, since that may download files. Raises PluginError."""
        if not self._changing.acquire(blocking=False):
            raise PluginError("Another change of plugins is under way. Try again when it has ended.")
        self.activity = "Working"
        job: Future[str] = Future()

        def run() -> None:
            try:
                self.outcome, self.failed = self._save(change), False
                report = partial(job.set_result, self.outcome)
            except Exception as error:
                self.outcome, self.failed = str(error), True
                report = partial(job.set_exception, error)
            self._context.supervisor.record(SERVER, self.outcome, actor=actor)
            self.activity = ""
            self._changing.release()
            report()

        threading.Thread(target=run, name="plugin change", daemon=True).start()  # a download must not delay the exit
        return job

    def notices(self) -> list[Notice]:
        notices = [Notice(SERVER, self._postponed)] if self._postponed else []
        if self.settings.projects and not flavour_of(self._server.access.flavour).java:
            notices.append(Notice(SERVER, "MODRINTH_PROJECTS has no effect on this server. Choose Paper or Fabric."))
        with contextlib.suppress(PluginError):  # the server is then blocked, and says why
            if self._may_be_to_blame() and (trial := self.ledger.last_trial()):
                text = f"The server has not run properly since this change of its plugins: {trial.change}"
                notices.append(Notice(SERVER, text, None, "Go back", self.go_back, _question(trial)))
        return notices

    def go_back(self) -> None:
        if not (trial := self.ledger.last_trial()):
            raise PluginError("The server has run with the new plugins since. Use Undo in the Plugins tab.")
        if trial.checkpoint:
            self._backups.restore(trial.checkpoint, whole=True)
        else:
            self.change(lambda plugins: lock.gone_back(plugins, trial.before), None).result()
            self._context.supervisor.restart(SERVER)

    def proof(self) -> Health:
        """A check that never fails. It first runs once the server has been up for long enough."""

        def end_trials(run: Run, timeout: float) -> None:
            with contextlib.suppress(PluginError, OSError):
                self.ledger.end_trials()

        return Health(end_trials, PROVEN_SECONDS)

    def switch_off(self, file: str) -> bool:
        """Disable the plugin that has this jar, and all that need it. False if the jar was put there by hand."""
        if not any(each.enabled and each.file == file for each in self.ledger.installed().values()):
            return False
        self.change(lambda plugins: lock.without_jar(plugins, file), None).result()
        return True

    def install(self, preparation: Preparation, version: str) -> None:
        """Make the folder match the lock, before a Java server of this version starts."""
        while not self._changing.acquire(timeout=0.5):
            preparation.wait("Waiting for a change of plugins to finish.", 0)
        try:
            modrinth = Modrinth(self.settings, self.installation.loaders, version, self.blobs, preparation.progress)
            self._save(lambda plugins: self._with_projects(plugins, modrinth, preparation))
            self._install(preparation)
        except (Refused, NewerFormat) as error:
            raise Blocked(str(error)) from error
        finally:
            self._changing.release()

    def _may_be_to_blame(self) -> bool:
        """Whether the server's own process fails, for no known other cause. It holds throughout a crash loop."""
        status, watcher = self._context.supervisor.statuses().get(SERVER), self._live.watcher
        if not status or status.state.is_up or self._live.could_not_start or not watcher:
            return False
        failing = status.state in (State.BACKOFF, State.BLOCKED) or status.failures_in_a_row > 0
        return failing and not watcher.problems.clears_the_plugins()

    def _with_projects(self, plugins: Lock, modrinth: Modrinth, preparation: Preparation) -> Lock:
        """Modrinth is asked only about new entries, and those locked for another version of the game."""
        entries = list(dict.fromkeys(expand(self.settings.projects, self._home)))
        version = modrinth.game_version
        dropped = {key for key, each in plugins.items() if each.origin == "variable" and each.request not in entries}
        plugins = {key: each.changed(origin="dependency") if key in dropped else each for key, each in plugins.items()}
        for entry in entries:
            old = next((each for each in plugins.values() if (each.origin, each.request) == ("variable", entry)), None)
            if old and version in old.game_versions:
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
        named = [key for key, each in plugins.items() if each.origin == "variable"]
        for old in [plugins[key] for key in sorted(lock.with_needs(plugins, named))]:
            # A plugin may be listed for the new version of the game too, while its library has another build for it.
            if old.origin == "dependency" and old == plugins.get(old.id) and version not in old.game_versions:
                try:
                    plugins = modrinth.add(plugins, old.request, "dependency")
                except (PluginError, InstallFailed) as error:
                    preparation.log(f"{old.title} stays as it is. {error}")
        return lock.pruned(plugins)

    def _install(self, preparation: Preparation) -> None:
        installation, ledger, wanted, self._postponed = self.installation, self.ledger, self.ledger.wanted(), None
        sources = installation.gather(wanted, self.blobs, preparation)
        if ledger.is_pending() and not ledger.end_trials(since=wanted):  # else this undoes a change on trial
            checkpoint = None
            try:
                if installation.server.has_world():
                    preparation.progress("Taking a checkpoint before the plugins change")
                    checkpoint = self._backups.take_for_start("upgrade", "of plugins", preparation).id
            except (BackupError, OSError) as error:
                if installation.record.exists():  # else the folder is new, and a world must not start without its mods
                    self._postponed = f"The plugins were not changed, because no checkpoint could be taken. {error}"
                    return
            ledger.end_trials(since=ledger.installed())  # a wipe may have taken the folder back to before one
            ledger.begin_trial(checkpoint)
        installation.install(wanted, sources, preparation)

    def _save(self, change: Change) -> str:
        """Returns what has changed, in words."""
        before, held = self.ledger.wanted(), self.ledger.hashes()
        lock.require_compatible(after := change(before))
        self.ledger.want(after)
        self.blobs.delete(held - self.ledger.hashes())
        return lock.describe_change(before, after)


def _question(trial: Trial) -> str:
    minutes = round((time.time() - trial.began) / 60)
    when = f"{minutes} minutes ago" if minutes > 1 else "a minute or less ago"
    world = " The world and the plugins' data go back to that moment too." if trial.checkpoint else ""
    return f"Undo this change, which took effect {when}? {trial.change}{world}"
