"""Says how safe the world is, and what puts it at risk: by a notice, and by an alert when it begins."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from common.units import MB, duration
from stacks.backups.routine import Routine
from stacks.backups.vault import Vault
from stacks.context import Notice
from stacks.minecraft.live import SERVER
from stacks.minecraft.properties import PropertiesError
from stacks.minecraft.watcher import ServerWatcher
from storage.errors import NoAnswer

LOW_DISK_BYTES = 32 * MB
GRACE_SECONDS = 30  # beyond two intervals, before a missing backup is a notice
_STATE_FILES = ("state/*", "work/*/*", "servers/*/*", "servers/*/*/*.json", "bots/*/*")

_Found = Iterator[tuple[str | None, Notice]]  # each notice, with its kind if it is sent as an alert too


@dataclass(frozen=True)
class Safety:
    """How much a wipe of the disk would lose. Pure policy."""

    seconds_ago: float | None  # since the store last had all of the world and of the state; None if it never has
    lasting: bool  # whether the store would outlive the disk
    overdue: bool
    has_world: bool = True  # a wiped disk has none until the server starts
    pending: bool = False  # a change made on the page, or a part that must be mended, is on its way
    troubled: bool = False  # something is not being stored
    verified_at: float | None = None  # when all of the newest backup was last read back
    drilled_at: float | None = None  # when a second server last ran on a backup

    @property
    def is_safe(self) -> bool:
        is_stored = self.lasting and self.has_world and self.seconds_ago is not None
        return is_stored and not (self.overdue or self.troubled or self.pending)

    @property
    def text(self) -> str:
        if not self.lasting:
            return "Backups are on this disk only"
        if not self.has_world:
            return "No world on this disk yet"
        if self.seconds_ago is None:
            return "Not stored yet"
        if self.overdue or self.troubled:
            return f"Not safe: last stored {duration(self.seconds_ago)} ago"
        return "Storing a change" if self.pending else f"Safe as of {duration(self.seconds_ago)} ago"


@cache  # a mount may not answer, so it is asked once
def _real(path: str | Path) -> Path:
    return Path(path).resolve()


def is_lasting(vault: Vault) -> bool:
    store, context = vault.context.storage.store, vault.context
    if not store or store.protocol:
        return bool(store)
    wiped = (context.data.absolute(), vault.folder.path)
    is_inside = any(_real(store.location).is_relative_to(_real(folder)) for folder in wiped)
    return not is_inside and (not context.in_space or store.outlives_the_container())


def _age_of(vault: Vault, routine: Routine) -> Safety:
    """All that the notices need, which takes no walk of the data folder."""
    storage, every, now = vault.context.storage, vault.settings.checkpoint_seconds, time.monotonic()
    seconds = routine.safe_at and now - routine.safe_at
    if not every and seconds is None and (newest := vault.followed()[:1]):
        seconds = max(time.time() - newest[0].created.timestamp(), 0)
    if storage.store and seconds is not None:
        seconds = (as_of := storage.stored_as_of) and max(seconds, time.time() - as_of)
    has_world = True
    with contextlib.suppress(OSError, PropertiesError):  # then backups fail too, which must not go unsaid
        has_world = vault.has_world()
    at_risk = now - (routine.safe_at or routine.due_since or now) if every and has_world else 0
    return Safety(seconds, is_lasting(vault), overdue=at_risk > 2 * every + GRACE_SECONDS, has_world=has_world)


def safety_of(vault: Vault, routine: Routine, drilled_at: float | None) -> Safety:
    storage, safety = vault.context.storage, _age_of(vault, routine)
    is_behind = routine.ended_actions() or routine.is_behind(vault)  # in this order, as one turns into the other
    return replace(
        safety,
        pending=bool(is_behind or (storage.store and not storage.is_stored())),
        troubled=bool(storage.problems() or routine.left_out),
        verified_at=vault.position.state.verified_at or None,
        drilled_at=drilled_at,
    )


class Risks:
    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self._alerted: set[str] = set()
        self._looked_at = 0.0
        self._running: ServerWatcher | None = None
        self._lost: str | None = None
        self._free = float("inf")
        self._damaged_files: list[Path] = []

    def notices(self, vault: Vault) -> list[Notice]:
        return [notice for _, notice in self._found(vault)]

    def look(self, vault: Vault) -> None:
        if time.monotonic() - self._looked_at < 1:
            return
        self._looked_at, data = time.monotonic(), vault.context.data
        self._damaged_files = sorted(path for pattern in _STATE_FILES for path in data.glob(f"{pattern}.damaged"))
        usage = shutil.disk_usage(vault.folder.path if vault.folder.path.exists() else data)
        self._free = usage.free if usage.total else float("inf")
        last, self._running = self._running, vault.position.running
        if last and not last.alive and last.save_failure:
            self._lost = (
                f"The server stopped, but did not save the world, so its last play is lost. {last.save_failure}"
            )
        found = {kind: notice.text for kind, notice in self._found(vault) if kind}
        for kind in found.keys() - self._alerted:
            vault.record(found[kind], alert=True)
        self._alerted = set(found)

    def _found(self, vault: Vault) -> _Found:
        yield from self._of_the_disk(vault)
        yield from _of_the_world(vault)
        yield from _of_the_store(vault, self._routine)

    def _of_the_disk(self, vault: Vault) -> _Found:
        failure = (running := vault.position.running) and running.save_failure
        if failure or self._free < LOW_DISK_BYTES:
            cause = failure and f"The world is not saved. The server said: {failure}"
            text = cause or f"The disk is full, with {self._free / MB:.0f} MB free, so the world may not be saved."
            yield "unsaved", Notice(SERVER, f"{text} Free some space before you restart it, or its last play is lost.")
        if self._lost:
            yield "lost", Notice(SERVER, self._lost, button="Understood", action=partial(setattr, self, "_lost", None))
        if files := self._damaged_files:
            names = ", ".join(str(path.relative_to(vault.context.data).with_suffix("")) for path in files[:5])
            text = f"Found damaged and set aside as .damaged: {names}. It was restored from the store, or began afresh."
            yield "state", Notice("panel", text, button="Dismiss", action=partial(self._put_away, files))

    def _put_away(self, files: list[Path]) -> None:
        self._damaged_files = []
        for path in files:
            with contextlib.suppress(FileNotFoundError):
                path.replace(path.with_name(f".{path.name}.seen"))


def _of_the_world(vault: Vault) -> _Found:
    position, state = vault.position, vault.position.state
    if state.damage:
        good = next((each.title for each in vault.followed() if each.health == "good"), None)
        text = f"The world is damaged. The server said: {state.damage} "
        text += f"The backups from before stay, and the newest is {good}." if good else "No backup is from before."
        accept = partial(position.update, damage=None, loads=True, unrecorded=True)
        question = "Play on with the damage? The backups from before it will be pruned in time."
        yield "damage", Notice(SERVER, text, None, "Accept the damage", accept, question)
    if state.loss:
        yield "loss", Notice(SERVER, state.loss, None, "Play on", partial(position.update, loss=None, unrecorded=True))
    if state.deleted:
        text = "The world's folder was deleted. Restart the server, and the newest backup comes back."
        yield "deleted", Notice(SERVER, text)
    if rivals := vault.rivals():
        text = (
            f"The store holds play that this world lacks, up to {rivals[0].title}: another panel stored it, or it "
            "arrived late. Both are kept. Restore that backup on the Backups tab, or keep this world."
        )
        keep = partial(position.supersede, [each.stamp for each in rivals])
        question = "Play on with this world? The other's backups will be pruned in time, like older ones."
        yield "fork", Notice(SERVER, text, None, "Keep this world", keep, question)


def _of_the_store(vault: Vault, routine: Routine) -> _Found:
    context, safety, failures = vault.context, _age_of(vault, routine), routine.failures
    store, main = context.storage.store, vault.catalog.main
    if not safety.lasting and (context.in_space or store):
        where = f"BACKUP_DIR is {store.location}, which would be lost along with the world. " if store else ""
        text = "This Space's disk is wiped at each restart, and the world and its backups with it. " * context.in_space
        fix = "Attach a storage bucket, and set BACKUP_DIR to a folder in it, or to its hf:// address."
        yield None, Notice(SERVER, text + where + (fix if context.in_space else "Move it out of the data folder."))
    if safety.overdue:
        cause = failures.get("backup") or next(iter(context.storage.problems()), "The backup is taking long.")
        lost = f"{duration(safety.seconds_ago)} of play" if safety.seconds_ago else "all play since the start"
        yield "overdue", Notice(SERVER, f"A wipe of the disk would now lose {lost}. {cause}")
    elif "backup" in failures:
        yield None, Notice(SERVER, f"The last backup failed. {failures['backup']}")
    elif failures and not context.storage.trouble:
        yield None, Notice(SERVER, failures.get("listing") or f"A backup could not be read back. {failures['chore']}")
    if hung := next((why for why in main.zips.unreadable.values() if isinstance(why, NoAnswer)), None):
        yield None, Notice(SERVER, str(hung))
    if doubt := context.retention_doubt() or main.doubt():
        yield None, Notice(SERVER, f"No backup is pruned, because {doubt}")
    if names := ", ".join(routine.left_out[:5]):
        text = f"Backups have an older copy, or none, of what cannot be read or never stops changing: {names}."
        yield None, Notice(SERVER, text)
    if vault.saver.refusing and vault.saver.refusing.alive:
        text = "This server cannot be told to save, so backups hold only what it has saved by itself."
        yield None, Notice(SERVER, text)
