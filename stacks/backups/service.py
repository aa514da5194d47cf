"""The backups, as the rest of the panel sees them. Whatever takes long is a job on their one thread."""

import contextlib
import shutil
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from jinja2.filters import do_filesizeformat as spoken_size

from common.files import NewerFormat, load_json, save_json, write_atomically
from stacks.backups import healing, importing, mending, parts, restoring, risks, routine, swap
from stacks.backups.backup import Backup, Reason
from stacks.backups.catalog import Catalog
from stacks.backups.position import Position
from stacks.backups.saving import Saver
from stacks.backups.server import Busy, Server
from stacks.backups.vault import Vault
from stacks.backups.worker import Unwanted, Worker
from stacks.context import Context, Notice
from stacks.lasting import GUEST_BOTS
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.live import SERVER
from stacks.minecraft.settings import BackupSettings, MinecraftSettings
from stacks.minecraft.watcher import ServerWatcher
from storage.errors import BackupError, StoreError, explain
from storage.store import Store
from supervisor.spec import Preparation

SAME_CLICK_SECONDS = 2.0
_DRILL_FORMAT = 1

_T = TypeVar("_T")


class Backups:
    """`on_restored` is told when files that the settings rest on may have changed."""

    def __init__(self, context: Context, server: Server, on_restored: Callable[[], None]) -> None:
        self.outcome = ""  # how the last job ended
        self._context, self._server, self._on_restored = context, server, on_restored
        work, self._drill_file = context.workdir(SERVER), context.data / "state" / "backups.json"
        store = context.storage.store or Store((context.data / "backups").absolute(), create_parents=True)
        self._catalog, self._saver = Catalog(store, context.storage, work), Saver()
        self._vault: Vault | None = None
        self._positions: dict[ServerFolder, Position] = {}
        self._requests = threading.Lock()
        self._clicked: tuple[float, Future[Backup]] | None = None
        self._replacement: Future[Any] | None = None
        self._failures: dict[str, Notice] = {}
        self._backed_up: ServerWatcher | None = None  # the last process of the server that a backup has all the play of
        shutil.rmtree(work / "staging", ignore_errors=True)
        with contextlib.suppress(OSError, NewerFormat):  # then the server's start tries again, and says why
            swap.recover(restoring.journal_of(work))  # before any bot can read its memory
        self._routine = routine.Routine(self._go_back)
        self._risks = risks.Risks(self._routine)
        self._worker = Worker(self._step)
        self._reader = ThreadPoolExecutor(2, "reading backups")

    def configure(self, minecraft: MinecraftSettings, settings: BackupSettings, folder: ServerFolder) -> None:
        context, old = self._context, self._vault
        if old and (old.folder != folder or not minecraft.enabled):
            self._routine.safe_at = None
            if old.position.running:  # its last play is saved only as it stops
                self._worker.submit(partial(self._take_leave, old))
        if not minecraft.enabled or flavour_of(minecraft.flavour).external:
            self._vault = None
            context.storage.locate(GUEST_BOTS, context.bot_memory)
            return
        context.storage.locate(f"servers/{folder.flavour}", folder.path)
        if folder not in self._positions:
            self._positions[folder] = Position(self._server, folder, context.data, context.storage.writer)
        shared = self._catalog, self._positions[folder], self._saver, self._worker.progress
        self._vault = Vault(context, self._server, minecraft, settings, *shared)

    @property
    def available(self) -> bool:
        return self._vault is not None

    @property
    def vault(self) -> Vault:
        if self._vault is None:
            raise BackupError("This panel does not run the server, so it has no world to back up.")
        return self._vault

    @property
    def activity(self) -> str:
        return self._worker.activity

    @property
    def played(self) -> bool:
        """Whether the server has run since the last backup that was asked for."""
        return self._server.watcher is not self._backed_up

    def listing(self, *, automatic: bool = False) -> list[Backup]:
        """Newest first, as the store has them now. Those that nobody asked for come only with `automatic`."""
        if not self._vault:
            return []
        self._catalog.scan()
        return [each for each in self._catalog.known() if automatic or each.reason not in ("automatic", "plain")]

    def find(self, backup_id: str) -> Backup:
        return self.vault.catalog.find(backup_id)

    def safety(self) -> risks.Safety | None:
        drilled_at = load_json(self._drill_file, _DRILL_FORMAT).get("drilled_at")
        return risks.safety_of(self._vault, self._routine, drilled_at) if self._vault else None

    def notices(self) -> list[Notice]:
        notices = [*self._failures.values(), *(self._risks.notices(self._vault) if self._vault else [])]
        if self._vault and (chunks := [each.chunk for each in mending.reported(self._vault) if each.chunk]):
            places = "; ".join(f"x {16 * x}, z {16 * z}" for x, z in chunks[:5]) + " and more" * (len(chunks) > 5)
            text = f"The damaged chunks, at {places}, can come back alone from the newest good backup."
            question = "Restore those chunks? Players are disconnected, and a safety copy is taken first."
            notices.append(Notice(SERVER, text, None, "Mend the chunks", self.mend, question))
        return notices

    def after_action(self, began: float, job: Future[Any] | None) -> None:
        """If it, or the job that it left running, has changed a file that backups hold, one is taken at once."""
        if self._vault:
            self._routine.actions.append(routine.Acted(began, job))
            self._worker.wake()

    def back_up(self, reason: Reason = "manual", *, click: bool = False) -> Future[Backup]:
        """A second `click` shares the backup of the first."""
        vault = self.vault
        if self._server.is_at_rest() and not vault.position.running and not vault.has_world():
            raise BackupError("There is no world yet. Start the server once.")
        with self._requests:
            if click and self._clicked and time.monotonic() - self._clicked[0] < SAME_CLICK_SECONDS:
                return self._clicked[1]
            future = self._submit("backup", partial(self._back_up, vault, reason), _backed_up)
            self._clicked = (time.monotonic(), future) if click else None
            return future

    def verify(self) -> Future[Backup]:
        vault, found = self.vault, list[str]()

        def work() -> Backup:
            for _ in range(3):  # what was mended is read back in its turn
                before, backup = len(found), self._take(vault, "automatic")
                for _ in routine.verify(vault, found):
                    vault.progress("Reading back the newest backup")
                if len(found) == before:
                    return backup
            raise BackupError(f"The store keeps damaging what is written to it. {found[-1]}")

        said = "Read back the newest backup: it is whole."
        return self._submit("check", work, lambda _: "Mended what was damaged. " * bool(found) + said)

    def drill_copy(self, folder: Path) -> Future[Backup]:
        """Take a backup, and write it from the store into `folder`, as an ordinary server's folder."""
        vault = self.vault

        def work() -> Backup:
            backup = vault.take_whole(partial(self._take, vault, "automatic"))
            restoring.write_out(backup, folder)
            return backup

        return self._worker.submit(work)

    def try_saving(self, session: ServerWatcher) -> Future[None]:
        """Whether the server answers the commands that a backup sends."""

        def work() -> None:
            with (saver := Saver()).paused(session):
                if saver.refusing:
                    raise BackupError("The server has no `save-all flush`.")

        return self._worker.submit(work)

    def drill_passed(self) -> None:
        save_json(self._drill_file, _DRILL_FORMAT, {"drilled_at": time.time()})

    def prepare_start(self, preparation: Preparation) -> None:
        """Bring the world back if the disk has none. A server that has its world waits for nothing."""
        vault = self.vault

        def work() -> None:
            try:
                if healing.prepare_world(vault):
                    self._on_restored()
            except StoreError:
                self._routine.server_waits = True
                raise

        is_unfinished = swap.is_unfinished(restoring.journal_of(vault.work))
        if is_unfinished or not vault.folder.has_world() or vault.position.was_deleted():
            self._worker.run_for(preparation, work)
        vault.position.starting()

    def take_for_start(self, reason: Reason, label: str, preparation: Preparation) -> Backup:
        """Before a start that changes the world for good. All of it has been read back when this returns."""
        take = partial(self.vault.take, reason, label, held=True)
        return self._worker.run_for(preparation, partial(self.vault.take_whole, take))

    def restore(self, backup_id: str, *, whole: bool = False, may_run: bool = False) -> Future[Backup]:
        """`may_run` lets an import bring programs."""
        backup = self.find(backup_id)
        if whole and not backup.has_plugins:
            raise BackupError("That backup holds no plugins or mods. Choose another, or restore only its world.")
        work = partial(restoring.restore, whole=whole, may_run=may_run)
        return self.change(backup, work, f"Restored {backup.title}{', with its plugins and mods' * whole}.")

    def change(self, backup: Backup, work: Callable[[Vault, Backup], object], outcome: str) -> Future[Backup]:
        """Run a job that puts all or a part of `backup` in place."""
        vault = self.vault
        restoring.require_fit(vault, backup)

        def change() -> Backup:
            try:
                work(vault, backup)
            finally:
                self._on_restored()
            return backup

        return self._replace_world("restore", change, outcome)

    def restore_part(self, backup_id: str, part: parts.Part) -> Future[Backup]:
        parts.require_same_world(self.vault, backup := self.find(backup_id))
        return self.change(backup, partial(parts.restore, part), f"Restored {part.title} from {backup.title}.")

    def mend(self) -> Future[Backup]:
        return self._replace_world("restore", partial(mending.mend, self.vault), "Mended the damaged chunks.")

    def compare(self, work: Callable[[Backup], _T]) -> Future[_T]:
        """`work` is given a backup of this moment. It only reads, so it holds up no other."""
        vault = self.vault

        def take() -> Backup:
            with contextlib.suppress(StoreError):  # a store that takes nothing may still be read
                return self._take(vault, "automatic")
            return next(iter(vault.followed()), None) or self._take(vault, "automatic")

        today = self._worker.submit(take)
        return self._reader.submit(lambda: work(today.result()))

    def restore_settings(
        self, backup: Backup, files: Mapping[Path, bytes], then: Callable[[], object] | None
    ) -> Future[Backup]:
        """A running server would write its own settings over `files`, so it is stopped meanwhile."""

        def work() -> Backup:
            with self._server.stopped("Settings are being restored.") if files else contextlib.nullcontext():
                for path, content in files.items():
                    write_atomically(path, content)
            if then:
                then()
            return backup

        return self._submit("restore of settings", work, lambda _: f"Restored the settings of {backup.title}.")

    def start_new_world(self) -> Future[None]:
        work = partial(restoring.start_new_world, self.vault)
        return self._replace_world("change of world", work, "The old world was put away as a safety copy.")

    def import_world(self, upload: Path, name: str, *, may_run: bool = False) -> Future[Backup]:
        """Adds it to the backups under `name`."""
        work = partial(importing.import_world, self.vault, upload, name, may_run=may_run)
        return self._submit("import", work, lambda _: f"Imported {name[:100]}. Restore it to play it.")

    def delete(self, backup_id: str, actor: str | None = None) -> None:
        """Its room is freed by the next pruning."""
        self._catalog.delete(backup := self.find(backup_id))
        self._context.supervisor.record(SERVER, f"Deleted {backup.title} ({backup.id}).", actor=actor)
        if backup.id == self.vault.position.state.parent:
            self.vault.position.update(unrecorded=True)

    def close(self) -> None:
        """Every process has stopped by now."""
        self._catalog.main.store.hurry()
        self._worker.close()
        self._reader.shutdown(wait=False, cancel_futures=True)
        with contextlib.suppress(BackupError, OSError, ValueError):  # it is logged, and nobody is left to tell
            self._routine.close()
            vault, session = self.vault, self._server.watcher
            if session and session.save_failure:
                vault.record(f"The world was not saved, so its last play is lost. {session.save_failure}", alert=True)
            if not vault.has_world():
                return
            self._routine.follow_actions(vault)
            if vault.settings.at_shutdown and self.played:
                self._report("backup", partial(vault.take, "shutdown", held=True), _backed_up)
            elif vault.settings.checkpoint_seconds or self._routine.is_behind(vault):
                vault.take("automatic", held=True)

    def _step(self) -> None:
        if vault := self._vault:
            self._routine.step(vault)
            with contextlib.suppress(OSError, ValueError):  # as when server.properties cannot be read
                self._risks.look(vault)

    def _take(self, vault: Vault, reason: Reason) -> Backup:
        began = time.monotonic()
        self._routine.took(backup := vault.take(reason), began)
        return backup

    def _back_up(self, vault: Vault, reason: Reason) -> Backup:
        ended = None if vault.position.running else self._server.watcher
        backup, self._backed_up = self._take(vault, reason), ended
        self._context.storage.flush()
        with contextlib.suppress(BackupError):  # the routine tries again, and says why not
            vault.prune()
        return backup

    def _take_leave(self, old: Vault) -> None:
        if old.position.running:
            raise Busy
        old.take("automatic", held=True)

    def _go_back(self, backup: Backup) -> None:
        outcome = f"The store had seemed empty, so a blank world was made. The played one is back, from {backup.title}."
        with contextlib.suppress(BackupError):  # a restore is under way, or its notice says why not
            self.change(backup, restoring.restore, outcome)

    def _replace_world(self, job: str, work: Callable[[], _T], outcome: str) -> Future[_T]:
        with self._requests:
            if self._replacement and not self._replacement.done():
                raise BackupError("The world is being replaced already. Wait for that to end.")
            future = self._replacement = self._submit(job, work, lambda _: outcome)
            return future

    def _submit(self, job: str, work: Callable[[], _T], describe: Callable[[_T], str]) -> Future[_T]:
        return self._worker.submit(partial(self._report, job, work, describe))

    def _report(self, job: str, work: Callable[[], _T], describe: Callable[[_T], str]) -> _T:
        try:
            result = work()
        except (Busy, Unwanted):
            raise
        except Exception as error:
            self.outcome = f"The last {job} failed. {explain(error)}"
            notice = Notice(SERVER, self.outcome, None, "Dismiss", partial(self._dismiss, job))
            self._failures = self._failures | {job: notice}
            self._context.supervisor.record(SERVER, self.outcome, alert=job != "import")
            raise
        self.outcome = describe(result)
        self._dismiss(job)
        self._context.supervisor.record(SERVER, self.outcome)
        return result

    def _dismiss(self, job: str) -> None:
        self._failures = {name: notice for name, notice in self._failures.items() if name != job}


def _backed_up(backup: Backup) -> str:
    return f"Backed up the server ({spoken_size(backup.size)})."  # a notice names what was left out
