"""Run backups, restores and imports one at a time in the background, and say how each went."""

import contextlib
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from common.files import write_atomically
from common.units import MB
from stacks.backups import archiver, checkpointer, recovery
from stacks.backups.archive import Reason
from stacks.backups.archives import Archives, Backup
from stacks.backups.catalog import Catalog, CheckpointBackup
from stacks.backups.monitor import Monitor
from stacks.backups.position import Position
from stacks.backups.risks import Risks, Safety
from stacks.backups.target import Target
from stacks.context import Context, Notice
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.settings import BackupSettings, MinecraftSettings
from storage.errors import BackupError, explain
from supervisor.status import State

SAME_CLICK_SECONDS = 2.0

_T = TypeVar("_T")


class Backups:
    """`on_restored` is told when settings files have come back from the store."""

    def __init__(self, context: Context, on_restored: Callable[[], None], live: LiveServer | None = None) -> None:
        self.live = live or LiveServer(context)
        self.activity = ""  # what is being done now
        self.outcome = ""  # how the last job ended

        self.tidied: Future[None] | None = None  # done once a killed panel's partial upload is gone
        self.monitor = Monitor(lambda: self._target, self._go_back)
        self._risks = Risks(lambda: self._target, self.monitor, self._record_choice)
        self._context = context
        self._on_restored = on_restored
        self._target: Target | None = None
        self._positions: dict[str, Position] = {}
        self._worker = ThreadPoolExecutor(1, "backups")
        self._requests = threading.Lock()
        self._last_request: tuple[Reason, float, Future[Backup]] | None = None
        self._replacement: Future[Any] | None = None
        self._failures: dict[str, str] = {}

    def configure(self, server: MinecraftSettings, settings: BackupSettings, folder: ServerFolder) -> None:
        if not server.enabled or flavour_of(server.flavour).external:
            self._target = None
            return
        position = self._positions.get(folder.flavour)
        if not position or position.folder != folder:
            position = self._positions[folder.flavour] = Position(self.live, folder)
        self._context.storage.locate(f"servers/{folder.flavour}", folder.path)
        if not self._target or self._target.folder != folder:
            self.monitor.safe_at = None
        target = Target(
            self.live,
            server,
            settings,
            folder,
            self._catalog(settings),
            position,
            self._progress,
            self.live.context.retention_doubt,
        )
        if not self.tidied:
            self.tidied = self._worker.submit(_discard_partial, target, archiver.clear_staging(target))
            self.monitor.start(self.live.closing)
            self._risks.start(self.live.closing)
        self._target = target

    @property
    def available(self) -> bool:
        return self._target is not None

    @property
    def target(self) -> Target:
        if self._target is None:
            raise BackupError("This panel does not run the server, so it has no world to back up.")
        return self._target

    def listing(self) -> list[Backup]:
        """The archives, newest first."""
        return self._target.catalog.scan_archives() if self._target else []

    def checkpoints(self) -> list[CheckpointBackup]:
        if not self._target:
            return []
        self._target.catalog.engine.scan()
        return self._target.catalog.known_checkpoints()

    def safety(self) -> Safety | None:
        return self._risks.safety(self._target) if self._target else None

    def back_up(self, reason: Reason = "manual", *, click: bool = False) -> Future[Backup]:
        """Shares a backup that has not begun, or has only just. A second `click` shares a finished one too."""
        target = self._require_world()
        with self._requests:
            if self._last_request and self._last_request[0] == reason:
                _, asked_at, last = self._last_request
                just_now = time.monotonic() - asked_at < SAME_CLICK_SECONDS
                if (just_now and click) if last.done() else (just_now or not last.running()):
                    return last
            future = self._submit(
                "backup", partial(self._back_up, partial(archiver.back_up, target), reason), _backed_up
            )
            self._last_request = reason, time.monotonic(), future
            return future

    def checkpoint(self, label: str | None = None) -> Future[CheckpointBackup]:
        """Take one now, even if they are off. It is not thinned out with the routine ones."""
        target = self._require_world()

        def work() -> CheckpointBackup:
            began, taken = time.monotonic(), checkpointer.take(target, "manual", label)
            self.monitor.safe_at = began
            checkpointer.prune(target)
            return taken

        return self._submit("checkpoint", work, lambda taken: f"Took {taken.id}.")

    def checkpoint_stopped(self, label: str) -> CheckpointBackup:
        """For a caller that knows the server to be down, as while its start is being prepared."""
        self.target.require_world("manual", None)
        taken = checkpointer.take(self.target, "manual", label, stopped=True)
        checkpointer.prune(self.target)
        return taken

    def restore(self, backup_id: str, *, whole: bool = False) -> Future[Backup]:
        """With `whole`, a checkpoint's plugins, mods and their data go back too."""
        backup = self.target.catalog.find(backup_id)
        if whole and not isinstance(backup, CheckpointBackup):
            raise BackupError("An archive holds no plugins or mods. Choose a checkpoint.")
        recovery.require_fit(self.target, backup)
        return self._restore(backup, whole, f"Restored {backup.id}.")

    def restore_settings(
        self, backup: Backup, files: Mapping[Path, bytes], then: Callable[[], object] | None
    ) -> Future[Backup]:
        """A running server would write its own settings over `files`, so it is stopped meanwhile."""

        def work() -> Backup:
            with self.live.stopped("Settings are being restored.") if files else contextlib.nullcontext():
                for path, content in files.items():
                    write_atomically(path, content)
            if then:
                then()
            return backup

        return self._submit("restore of settings", work, lambda _: f"Restored the settings of {backup.id}.")

    def start_new_world(self) -> Future[None]:
        work = partial(recovery.start_new_world, self.target)
        return self._replace_world("change of world", work, "The next start makes a new world.")

    def import_world(self, path: Path, name: str | None = None) -> Future[Backup]:
        """Adds it to the list of backups, under the `name` that the file had, and deletes it whatever the outcome."""
        target = self.target

        def work() -> Backup:
            try:
                return archiver.import_world(target, path, name)
            finally:
                path.unlink(missing_ok=True)

        return self._submit("import", work, lambda backup: f"Imported as {backup.id}. Restore it to play it.")

    def delete(self, backup_id: str, actor: str | None = None) -> None:
        target = self.target
        target.catalog.remove(backup := target.catalog.find(backup_id))
        if isinstance(backup, CheckpointBackup):
            self._worker.submit(checkpointer.prune, target)  # which frees its room
        self._context.supervisor.record(SERVER, f"Deleted the backup {backup_id}.", actor=actor)
        self.monitor.hurry()

    def notices(self) -> list[Notice]:
        notices = [
            Notice(SERVER, text, button="Dismiss", action=partial(self._failures.pop, job, ""))
            for job, text in self._failures.copy().items()
        ]
        return notices + (self._risks.notices(self._target) if self._target else [])

    def close(self) -> None:
        """Every process has stopped by now."""
        self.live.closing.set()
        if target := self._target:
            target.catalog.archives.store.hurry()
        self._worker.shutdown(cancel_futures=True)
        self.monitor.join()
        if not target or not target.folder.has_world():
            return
        if (watcher := self.live.watcher) and watcher.save_failure:
            target.record(f"The world was not saved, so its last play is lost. {watcher.save_failure}", alert=True)
        # Failures are in the supervisor log, and nobody is left to tell. The checkpoint is the quicker, so it is first.
        if target.settings.checkpoint_seconds and self._context.storage.tenure is not None:
            with contextlib.suppress(BackupError):
                work = partial(checkpointer.take_if_changed, target, "shutdown", stopped=True)
                self._run("checkpoint", work, lambda taken: f"The world is safe in {taken.id}.")
        if target.settings.at_shutdown and self.live.played:
            with contextlib.suppress(BackupError):
                last = partial(self._back_up, partial(archiver.back_up_stopped, target), "shutdown")
                archiver.prune(target, self._run("backup", last, _backed_up))

    def _catalog(self, settings: BackupSettings) -> Catalog:
        location, shared = settings.folder or (self._context.data / "backups").absolute(), self._context.storage.store
        if self._target and self._target.catalog.archives.store.location == str(location):
            return self._target.catalog
        store = shared if shared and shared.location == str(location) else None
        return Catalog(self._context, Archives(location, configured=settings.folder is not None, store=store))

    def _require_world(self) -> Target:
        """Refuses at once, unless a server that is starting may yet make one."""
        target = self.target
        if self._context.supervisor.status(SERVER).state in (State.STOPPED, State.BLOCKED):
            target.require_world("manual", None)
        return target

    def _back_up(self, take: Callable[[Reason], Backup], reason: Reason) -> Backup:
        watcher, was_running, began = self.live.watcher, self.live.running(), time.monotonic()
        backup = take(reason)
        self.monitor.safe_at = max(began, self.monitor.safe_at or 0)
        if not was_running and watcher is self.live.watcher:
            self.live.played = False
        return backup

    def _restore(self, backup: Backup, whole: bool, outcome: str) -> Future[Backup]:
        target = self.target

        def work() -> Backup:
            recovery.restore(target, backup, whole=whole)
            return backup

        return self._replace_world("restore", work, outcome)

    def _go_back(self, backup: Backup) -> None:
        outcome = f"The store had seemed empty, so a blank world was made. The played one is back, from {backup.id}."
        with contextlib.suppress(BackupError):  # a restore is under way, or its notice says why not
            self._restore(backup, False, outcome)

    def _record_choice(self) -> None:
        """The next backup carries the operator's choice of a lineage through a wipe."""
        if self.target.settings.checkpoint_seconds:
            self.monitor.hurry()
        else:
            self.back_up("scheduled")

    def _replace_world(self, job: str, work: Callable[[], _T], outcome: str) -> Future[_T]:
        with self._requests:
            if self._replacement and not self._replacement.done():
                raise BackupError("The world is being replaced already. Wait for that to end.")
            future = self._replacement = self._submit(job, work, lambda _: outcome)
            return future

    def _submit(self, job: str, work: Callable[[], _T], describe: Callable[[_T], str]) -> Future[_T]:
        if self.live.closing.is_set():
            raise BackupError("The panel is shutting down.")
        return self._worker.submit(self._run, job, work, describe)

    def _run(self, job: str, work: Callable[[], _T], describe: Callable[[_T], str]) -> _T:
        try:
            result = work()
        except Exception as error:
            self.outcome = self._failures[job] = f"The last {job} failed. {explain(error)}"
            self._context.supervisor.record(SERVER, self.outcome, alert=job != "import")
            raise BackupError(explain(error)) from error
        finally:
            self.activity = ""
        self.outcome = describe(result)
        self._failures.pop(job, None)
        self._context.supervisor.record(SERVER, self.outcome)
        return result

    def _progress(self, text: str) -> None:
        self.activity = text


def _backed_up(backup: Backup) -> str:
    left_out = ", ".join(backup.manifest.left_out)
    note = f" Left out, since it never stopped changing: {left_out}." if left_out else ""
    return f"Backed up as {backup.id} ({backup.size / MB:.1f} MB).{note}"


def _discard_partial(target: Target, packed: dict[Path, int]) -> None:
    for path, size in packed.items():
        target.catalog.archives.discard_partial(path, size)
