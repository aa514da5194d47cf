"""Takes the checkpoints on time, and knows how much play a wipe would lose."""

import logging
import math
import threading
import time
from collections.abc import Callable

from stacks.backups import archiver, checkpointer
from stacks.backups.archives import Backup
from stacks.backups.checkpointer import ServerBusy
from stacks.backups.target import Target
from stacks.minecraft.live import SERVER
from stacks.minecraft.properties import PropertiesError
from storage import lineage
from storage.errors import BackupError, StoreFull, explain
from supervisor.status import State

TICK_SECONDS = 0.5
SCAN_SECONDS = 30.0  # each listing of a bucket is a request to its host
PROVISIONAL_SCAN_SECONDS = 5.0
RETRY_SECONDS = 10.0

_logger = logging.getLogger(__name__)


class Monitor:
    """`go_back` restores a backup of the played world, when that turns up after a blank one was made."""

    def __init__(self, target: Callable[[], Target | None], go_back: Callable[[Backup], object]) -> None:
        self.safe_at: float | None = None  # when the store last matched the disk, on the monotonic clock
        self.failure: str | None = None  # of the last checkpoint
        self.scan_failure: str | None = None
        self.left_out: list[str] = []
        self.blocked_by_store = False  # whether the server's start failed for want of the store
        self._target, self._go_back = target, go_back
        self._checkpoint_at = self._scan_at = self._prune_at = -math.inf
        self._due_since: float | None = None  # when the first checkpoint was due
        self._last_seen: object = None
        self._last_rival: str | None = None
        self._thread: threading.Thread | None = None

    def start(self, closing: threading.Event) -> None:
        if not self._thread:
            self._thread = threading.Thread(target=self._run, args=(closing,), name="checkpoints", daemon=True)
            self._thread.start()

    def join(self) -> None:
        if self._thread:
            self._thread.join()

    def hurry(self) -> None:
        """Take the next checkpoint at once."""
        self._checkpoint_at = -math.inf

    def seconds_at_risk(self) -> float | None:
        since = self.safe_at or self._due_since
        return since and time.monotonic() - since

    def _run(self, closing: threading.Event) -> None:
        while not closing.is_set():
            if target := self._target():
                try:
                    self._scan(target)
                    self._checkpoint(target)
                except (OSError, PropertiesError) as error:  # server.properties names the world's folder
                    self.failure = explain(error)
                except Exception:  # a fault of ours must not end the checkpoints in silence
                    _logger.exception("A checkpoint failed unexpectedly.")
                    self.failure = "An unexpected error, whose traceback is in the panel's output."
            closing.wait(TICK_SECONDS)

    def _scan(self, target: Target) -> None:
        state, context = target.position.state, target.live.context
        provisional = state.provisional and state.stamp and not lineage.is_established(state.stamp)
        soon = provisional or self.blocked_by_store or self.scan_failure
        if time.monotonic() - self._scan_at < (PROVISIONAL_SCAN_SECONDS if soon else SCAN_SECONDS):
            return
        try:
            target.catalog.scan()
        except BackupError as error:
            self.scan_failure = str(error)
            return
        finally:
            self._scan_at = time.monotonic()
        self.scan_failure = None
        if self.blocked_by_store and context.supervisor.status(SERVER).state is State.BLOCKED:
            self.blocked_by_store = False
            context.supervisor.retry(SERVER)
        if provisional and state.stamp and context.storage.readable:
            others = [each for each in target.not_abandoned() if not state.stamp.follows(each.stamp)]
            best = next((each for each in lineage.best_first(others) if each.stamp.born != state.stamp.born), None)
            if best and best.id == self._last_rival:  # seen twice, so no more is arriving
                self._go_back(best)
            self._last_rival = best.id if best else None
            abandoned = target.position.abandoned()
            if not others and abandoned and abandoned.born < state.stamp.born:  # this is the new world that was wanted
                target.position.supersede([abandoned])

    def _checkpoint(self, target: Target) -> None:
        every, live, now = target.settings.checkpoint_seconds, target.live, time.monotonic()
        status = live.context.supervisor.statuses().get(SERVER)
        if not every or not status or not target.folder.has_world():
            self._due_since = None
            return
        self._due_since = self._due_since or now
        at_rest = status.state.is_up or (not status.pid and status.state not in (State.STARTING, State.INSTALLING))
        seen = live.watcher, status.state.is_up  # a start or a stop is worth a checkpoint at once
        due = seen != self._last_seen or now - self._checkpoint_at >= (
            min(every, RETRY_SECONDS) if self.failure else every
        )
        if not due or not at_rest or live.context.storage.tenure is None:
            return
        before, self._checkpoint_at, self._last_seen = self._checkpoint_at, now, seen
        try:
            taken = self._take(target)
        except ServerBusy:
            self._checkpoint_at = before
        except (BackupError, OSError) as error:
            ended = status.pid and not live.running()  # a crash is reported as one
            if not live.closing.is_set() and not ended:
                if not self.failure:
                    target.record(f"A checkpoint failed. {explain(error)}")
                self.failure = explain(error)
        else:
            if self.failure:
                target.record("Checkpoints are being stored again.")
            self.safe_at, self.failure, self.left_out = now, None, taken.manifest.left_out

    def _take(self, target: Target) -> Backup:
        last = target.catalog.engine.known[:1]
        try:
            taken = checkpointer.take_if_changed(target, "scheduled")
        except StoreFull:
            checkpointer.prune(target)
            archiver.make_room(target, 1)
            raise
        if last != target.catalog.engine.known[:1] or time.monotonic() > self._prune_at:
            self._prune_at = time.monotonic() + 10 * SCAN_SECONDS
            checkpointer.prune(target)
        return taken
