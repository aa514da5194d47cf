"""Tells the operator what puts the world at risk, by a notice, and by an alert when it begins."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from common.units import MB
from stacks.backups import saving
from stacks.backups.monitor import Monitor
from stacks.backups.target import Target
from stacks.context import Notice
from stacks.minecraft.live import SERVER
from stacks.minecraft.properties import PropertiesError
from stacks.minecraft.watcher import ServerWatcher

TICK_SECONDS = 1.0
LOW_DISK_BYTES = 32 * MB
GRACE_SECONDS = 30  # beyond two intervals, before a missing checkpoint is a notice
_STATE_FILES = (
    "state/*.damaged",
    "work/*/*.damaged",
    "servers/*/*.damaged",
    "servers/*/*/*.json.damaged",
    "bots/*/*.damaged",
)


@dataclass(frozen=True)
class Safety:
    """How much a wipe of the disk would lose."""

    seconds_ago: float | None  # since the store last matched the disk; None if it never has
    lasting: bool  # whether the store would outlive the disk
    overdue: bool
    has_world: bool = True  # a wiped disk has none until the server starts

    @property
    def text(self) -> str:
        if not self.lasting:
            return "Backups are on this disk only"
        if not self.has_world:
            return "No world on this disk yet"
        return "Not stored yet" if self.seconds_ago is None else f"Safe as of {_spoken(self.seconds_ago)} ago"


class Risks:
    """Its thread never calls the store, so it goes on while the store hangs."""

    def __init__(
        self, target: Callable[[], Target | None], monitor: Monitor, record_choice: Callable[[], None]
    ) -> None:
        self._target, self._monitor, self._record_choice = target, monitor, record_choice
        self._alerted: set[str] = set()
        self._watcher: ServerWatcher | None = None
        self._lost: str | None = None
        self._free = float("inf")
        self._damaged_files: list[Path] = []

    def start(self, closing: threading.Event) -> None:
        threading.Thread(target=self._run, args=(closing,), name="world risks", daemon=True).start()

    def safety(self, target: Target) -> Safety:
        monitor, every, context = self._monitor, target.settings.checkpoint_seconds, target.live.context
        seconds = monitor.safe_at and time.monotonic() - monitor.safe_at
        if not every and seconds is None and (newest := target.lineage()[:1]):
            seconds = max(time.time() - newest[0].manifest.created.timestamp(), 0)
        archives = target.catalog.archives
        lasting = archives.configured and (not context.in_space or archives.store.outlives_the_container())
        has_world = True
        with contextlib.suppress(OSError, PropertiesError):  # then checkpoints fail too, which must not go unsaid
            has_world = target.folder.has_world()
        at_risk = monitor.seconds_at_risk() if every and has_world else None
        return Safety(seconds, lasting, (at_risk or 0) > 2 * every + GRACE_SECONDS, has_world)

    def notices(self, target: Target) -> list[Notice]:
        return [notice for _, notice in self._found(target)]

    def _run(self, closing: threading.Event) -> None:
        while not closing.wait(TICK_SECONDS):
            if target := self._target():
                with contextlib.suppress(OSError, ValueError):  # as when server.properties cannot be read
                    self._look(target)

    def _look(self, target: Target) -> None:
        target.position.observe()
        data, watcher = target.live.context.data, target.live.watcher
        self._damaged_files = sorted(path for pattern in _STATE_FILES for path in data.glob(pattern))
        usage = os.statvfs(target.folder.path if target.folder.path.exists() else data)
        self._free = usage.f_bavail * usage.f_frsize if usage.f_blocks else float("inf")
        last, self._watcher = self._watcher, watcher if watcher and watcher.alive else None
        if last and not last.alive and last.save_failure:
            self._lost = (
                f"The server stopped, but the world was not saved, so its last play is lost. {last.save_failure}"
            )
        found = {kind: notice.text for kind, notice in self._found(target) if kind}
        for kind in found.keys() - self._alerted:
            target.record(found[kind], alert=True)
        self._alerted = set(found)

    def _found(self, target: Target) -> Iterator[tuple[str | None, Notice]]:
        """Each notice, with its kind if it is sent as an alert too."""
        yield from self._of_the_disk(target)
        yield from self._of_the_world(target)
        yield from self._of_the_store(target)

    def _of_the_disk(self, target: Target) -> Iterator[tuple[str | None, Notice]]:
        running = target.live.running()
        if (running and running.save_failure) or self._free < LOW_DISK_BYTES:
            cause = (
                running and running.save_failure and f"The world is not saved. The server said: {running.save_failure}"
            )
            text = cause or f"The disk is full, with {self._free / MB:.0f} MB free, so the world may not be saved."
            yield "unsaved", Notice(SERVER, f"{text} Free some space before you restart it, or its last play is lost.")
        if self._lost:
            yield "lost", Notice(SERVER, self._lost, button="Understood", action=partial(setattr, self, "_lost", None))
        if files := self._damaged_files:
            names = ", ".join(str(path.relative_to(target.live.context.data).with_suffix("")) for path in files[:5])
            text = f"Found damaged and set aside as .damaged: {names}. It was restored from the store, or began afresh."
            yield "state", Notice("panel", text, button="Dismiss", action=partial(self._put_away, files))

    def _of_the_world(self, target: Target) -> Iterator[tuple[str | None, Notice]]:
        state = target.position.state
        if state.damage:
            good = next((each.id for each in target.lineage() if each.health == "good"), None)
            text = f"The world is damaged. The server said: {state.damage} "
            text += f"The backups from before stay, and the newest is {good}." if good else "No backup is from before."
            question = "Play on with the damage? The backups from before it will be pruned in time."
            yield None, Notice(SERVER, text, None, "Accept the damage", partial(self._accept, target), question)
        if state.deleted:
            text = "The world's folder was deleted. Restart the server, and the newest backup comes back."
            yield "deleted", Notice(SERVER, text)
        if rivals := target.rivals():
            text = (
                f"The store holds play that this world lacks, up to {rivals[0].id}: another panel stored it, or it "
                "arrived late. Both are kept. Restore that backup on the Backups tab, or keep this world."
            )
            question = "Play on with this world? The other's backups will be pruned in time, like older ones."
            yield "fork", Notice(SERVER, text, None, "Keep this world", partial(self._keep, target), question)

    def _of_the_store(self, target: Target) -> Iterator[tuple[str | None, Notice]]:
        monitor, context, safety = self._monitor, target.live.context, self.safety(target)
        if context.in_space and not safety.lasting:
            archives = target.catalog.archives
            text = (
                "This Space's disk is wiped at each restart, and the world and its backups with it. "
                f"{f'BACKUP_DIR is {archives.store.location}, which is on that disk. ' if archives.configured else ''}"
                "Attach a storage bucket, and set BACKUP_DIR to a folder in it, or to its hf:// address."
            )
            yield None, Notice(SERVER, text)
        if safety.overdue:
            cause = monitor.failure or next(iter(context.storage.problems()), "The checkpoint is taking long.")
            lost = f"{_spoken(safety.seconds_ago)} of play" if safety.seconds_ago else "all play since the start"
            yield "overdue", Notice(SERVER, f"A wipe of the disk would now lose {lost}. {cause}")
        elif monitor.failure:
            yield None, Notice(SERVER, f"The last checkpoint failed. {monitor.failure}")
        elif monitor.scan_failure and not context.storage.trouble:
            yield None, Notice(SERVER, monitor.scan_failure)
        if hung := next((bad for bad in target.catalog.archives.known()[1] if bad.hangs), None):
            yield None, Notice(SERVER, hung.problem)
        for name, problem in list(target.catalog.engine.unreadable.items())[:1]:
            yield None, Notice(SERVER, f"No checkpoint is pruned, because {name} cannot be read. {problem}")
        if doubt := target.doubt():
            yield None, Notice(SERVER, f"No backup is pruned, because {doubt}")
        if monitor.left_out:
            names = ", ".join(monitor.left_out[:5])
            text = f"Checkpoints have an older copy, or none, of what cannot be read or never stops changing: {names}."
            yield None, Notice(SERVER, text)
        if (running := target.live.running()) and running.run in saving.cannot_flush:
            text = "This server cannot be told to save, so backups hold only what it has saved by itself."
            yield None, Notice(SERVER, text)

    def _accept(self, target: Target) -> None:
        target.position.update(damage=None, loads=True)
        self._record_choice()

    def _keep(self, target: Target) -> None:
        target.position.supersede(each.stamp for each in target.rivals())
        self._record_choice()

    def _put_away(self, files: list[Path]) -> None:
        self._damaged_files = []
        for path in files:
            with contextlib.suppress(FileNotFoundError):
                path.replace(path.with_name(f".{path.name}.seen"))


def _spoken(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"
