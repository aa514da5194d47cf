"""Run backups, restores and imports one at a time in the background, and say how each went."""

import errno
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import psutil

from stacks.context import Context, Notice
from stacks.minecraft.backups.archive import BackupError, Reason
from stacks.minecraft.backups.keeper import Keeper
from stacks.minecraft.backups.store import Backup, Store
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.settings import BackupSettings, MinecraftSettings

_T = TypeVar("_T")


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space, for example by deleting old backups."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    return str(error) or type(error).__name__


class Backups:
    def __init__(self, context: Context, on_restored: Callable[[], None], live: LiveServer | None = None) -> None:
        self.live = live or LiveServer(context)
        self.activity = ""  # what is being done now
        self.outcome = ""  # how the last job ended
        self._context = context
        self._on_restored = on_restored
        self._keeper: Keeper | None = None
        self._worker = ThreadPoolExecutor(1, "backups")
        self._requests = threading.Lock()
        self._next_backup: tuple[Reason, Future[Backup]] | None = None
        self._replacement: Future[Any] | None = None
        self._failures: dict[str, str] = {}
        self._lasting = True
        self.tidied: Future[None] | None = None  # done once a killed panel's leftovers are gone

    def configure(self, server: MinecraftSettings, settings: BackupSettings, folder: ServerFolder) -> None:
        if not server.enabled or server.flavour == "external":
            self._keeper = None
            return
        path = Path(settings.folder or self._context.data / "backups").absolute()
        same = self._keeper is not None and self._keeper.store.folder == path
        store = self._keeper.store if self._keeper and same else Store(path, configured=settings.folder is not None)
        self._keeper = Keeper(self.live, server, settings, folder, store, self._progress)
        self._lasting = not self._context.in_space or (store.configured and _is_mounted(path))
        self.tidied = self.tidied or self._worker.submit(self._keeper.remove_leftovers)

    @property
    def available(self) -> bool:
        return self._keeper is not None

    @property
    def keeper(self) -> Keeper:
        if self._keeper is None:
            raise BackupError("This panel does not run the server, so it has no world to back up.")
        return self._keeper

    def listing(self) -> list[Backup]:
        return self._keeper.store.backups() if self._keeper else []

    def back_up(self, reason: Reason = "manual") -> Future[Backup]:
        """Requests that come before the backup has begun share it."""
        keeper = self.keeper
        with self._requests:
            if self._next_backup:
                queued_reason, queued = self._next_backup
                if reason == queued_reason and not queued.running() and not queued.done():
                    return queued
            future = self._submit("backup", partial(self._back_up, keeper.back_up, reason), _describe_backup)
            self._next_backup = (reason, future)
            return future

    def restore(self, backup_id: str) -> Future[Backup]:
        keeper = self.keeper
        backup = keeper.store.find(backup_id)
        keeper.require_fit(backup)

        def work() -> Backup:
            keeper.restore(backup)
            self._on_restored()
            return backup

        return self._replace_world("restore", work, f"Restored {backup.id}.")

    def start_new_world(self) -> Future[None]:
        return self._replace_world("change of world", self.keeper.start_new_world, "The next start makes a new world.")

    def import_world(self, path: Path) -> Future[Backup]:
        """Adds it to the list of backups, and deletes the file whatever the outcome."""
        keeper = self.keeper

        def work() -> Backup:
            try:
                return keeper.import_world(path)
            finally:
                path.unlink(missing_ok=True)

        return self._submit("import", work, lambda backup: f"Imported as {backup.id}. Restore it to play it.")

    def delete(self, backup_id: str) -> None:
        self.keeper.store.remove(self.keeper.store.find(backup_id))
        self._context.supervisor.record(SERVER, f"Deleted the backup {backup_id}.")

    def notices(self) -> list[Notice]:
        notices = [
            Notice(SERVER, text, button="Dismiss", action=partial(self._failures.pop, job, ""))
            for job, text in self._failures.copy().items()
        ]
        if self._keeper and not self._lasting:
            text = (
                "This Space's disk is wiped at each restart, and the world and its backups with it. "
                "Attach a storage bucket, and set BACKUP_DIR to a folder in it."
            )
            notices.append(Notice(SERVER, text))
        return notices

    def close(self) -> None:
        """Every process has stopped by now."""
        self.live.closing.set()
        self._worker.shutdown(cancel_futures=True)
        keeper = self._keeper
        if keeper and keeper.settings.at_shutdown and self.live.played and keeper.folder.has_world():
            work = partial(self._back_up, keeper.back_up_stopped, "shutdown")
            try:
                keeper.prune(self._run("backup", work, _describe_backup))
            except BackupError:
                return  # it is in the supervisor log, and nobody is left to tell

    def _back_up(self, take: Callable[[Reason], Backup], reason: Reason) -> Backup:
        life = self.live.watcher
        was_running = life is not None and life.alive
        backup = take(reason)
        if not was_running and life is self.live.watcher:
            self.live.played = False
        return backup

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


def _describe_backup(backup: Backup) -> str:
    return f"Backed up as {backup.id} ({backup.size / 1e6:.1f} MB)."


def _is_mounted(path: Path) -> bool:
    """Whether it lies on a mount other than the root. Asks the mount table, since a bucket may be slow to answer."""
    mounts = [part for part in psutil.disk_partitions(all=True) if part.fstype not in ("tmpfs", "overlay")]
    return any(part.mountpoint != os.sep and path.is_relative_to(part.mountpoint) for part in mounts)
