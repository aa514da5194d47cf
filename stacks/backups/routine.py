"""What is done unasked: a backup each minute, pruning, the daily reading back, and the plain zip."""

import logging
import math
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any, NamedTuple

from common.units import HOUR, MB
from stacks.backups.backup import Backup
from stacks.backups.server import Busy
from stacks.backups.vault import Vault
from stacks.minecraft.properties import PropertiesError
from storage import lineage
from storage.errors import BackupError, Damaged, explain

RETRY_SECONDS = 10.0
UPKEEP_SECONDS = 300.0  # a bucket bills each listing
LOOKING_SECONDS = 5.0  # between listings, while the store may be about to turn up
VERIFY_SECONDS = 20 * HOUR
CHORE_BYTES = 8 * MB  # what is read or zipped at each turn of the thread, so about 30 MB a second at most

_logger = logging.getLogger(__name__)


class Acted(NamedTuple):
    began: float  # on the wall clock, as the times of files are
    job: Future[Any] | None


class Routine:
    """`go_back` restores a backup of the played world, when that turns up after a blank one was made."""

    def __init__(self, go_back: Callable[[Backup], object]) -> None:
        self.safe_at: float | None = None  # when the store last matched the disk, on the monotonic clock
        self.due_since: float | None = None  # when there first was a world to store
        self.actions: list[Acted] = []  # of which nobody has looked yet whether they changed a file
        self.changed_at = -math.inf  # when one last had
        self.failures: dict[str, str] = {}  # of the last `backup`, `listing` and `chore`
        self.left_out: list[str] = []
        self.server_waits = False  # whether the server's start failed for want of the store
        self._go_back = go_back
        self._tried_at = self._upkeep_at = self._chore_at = -math.inf
        self._chore: Generator[int, None, None] | None = None
        self._last_seen: object = None
        self._tenure: float | None = None
        self._last_rival: str | None = None

    def is_behind(self, vault: Vault) -> bool:
        """Whether the store is known to lack something, beyond the play since the last backup."""
        return vault.position.state.unrecorded or self.changed_at > (self.safe_at or -math.inf)

    def ended_actions(self) -> list[Acted]:
        return [each for each in self.actions.copy() if not each.job or each.job.done()]

    def follow_actions(self, vault: Vault) -> None:
        ended = self.ended_actions()
        if ended and vault.has_changed_since(min(each.began for each in ended)):
            self.changed_at = time.monotonic()
        for each in ended:  # only now, so that "Safe" is not shown in between
            self.actions.remove(each)

    def took(self, backup: Backup, began: float) -> None:
        self.safe_at, self.left_out = began, backup.manifest.left_out

    def step(self, vault: Vault) -> None:
        vault.position.observe()
        for name, work in {"listing": self._keep_up, "backup": self._back_up, "chore": self._do_chores}.items():
            try:
                if work(vault) and name in self.failures:
                    self.failures = {other: why for other, why in self.failures.items() if other != name}
                    if name == "backup":
                        vault.record("Backups are being stored again.")
            except Busy:
                self._tried_at = -math.inf
            except Exception as error:
                if not isinstance(error, BackupError | OSError | PropertiesError):
                    _logger.exception("The routine work of the backups failed.")
                if name == "backup" and name not in self.failures:
                    vault.record(f"A backup failed. {explain(error)}")
                self.failures = self.failures | {name: explain(error)}

    def close(self) -> None:
        if self._chore:
            self._chore.close()

    def _back_up(self, vault: Vault) -> bool:
        self.follow_actions(vault)
        every, now, session = vault.settings.checkpoint_seconds, time.monotonic(), vault.position.running
        if not vault.has_world():
            self.due_since = None
            return True
        self.due_since = self.due_since or now
        if vault.folder.new_world_allowed() and vault.folder.has_world() and not vault.position.was_deleted():
            vault.folder.world_created()  # a late store may bring back the wish for a new world, long after it was met
        if "backup" in self.failures:
            due = now - self._tried_at >= min(every or math.inf, RETRY_SECONDS)
        else:  # a start or a stop is worth one at once
            is_time = session != self._last_seen or now - self._tried_at >= every
            due = self.is_behind(vault) or (every > 0 and is_time)
        if not due or vault.context.storage.tenure is None:
            return False
        self._tried_at = now
        try:
            self.took(vault.take("automatic"), now)
        except BackupError:
            if session is not vault.position.running:  # a crash is reported as one
                raise Busy from None
            raise
        self._last_seen = session
        return True

    def _keep_up(self, vault: Vault) -> bool:
        state, storage, store = vault.position.state, vault.context.storage, vault.catalog.main.store
        provisional = state.provisional and state.stamp and not lineage.is_established(state.stamp)
        if self.server_waits or (provisional and not store.protocol):
            pause = LOOKING_SECONDS
        else:
            pause = UPKEEP_SECONDS if store.protocol or store.lag() else 4 * LOOKING_SECONDS
        if "listing" in self.failures:
            pause = min(pause, RETRY_SECONDS)
        if time.monotonic() - self._upkeep_at < pause and storage.tenure in (self._tenure, None):
            return False
        self._tenure = storage.tenure
        try:
            vault.prune()
        finally:
            self._upkeep_at = time.monotonic()
        if self.server_waits and vault.server.is_at_rest():
            self.server_waits = False
            vault.server.retry()
        if provisional and state.stamp and storage.readable:
            others = [each for each in vault.not_abandoned() if not state.stamp.follows(each.stamp)]
            best = next((each for each in lineage.best_first(others) if each.stamp.born != state.stamp.born), None)
            if best and best.id == self._last_rival:  # seen twice, so no more is arriving
                self._go_back(best)
            self._last_rival = best.id if best else None
            abandoned = vault.position.abandoned()
            if not others and abandoned and abandoned.born < state.stamp.born:  # this is the new world that was wanted
                vault.position.supersede([abandoned])
        return True

    def _do_chores(self, vault: Vault) -> bool:
        """They go in small steps, so that the backup of each minute is not held up."""
        if not self._chore:
            is_due = time.monotonic() >= self._chore_at and vault.context.storage.tenure is not None
            if not is_due or self.is_behind(vault):
                return False
            is_stale = abs(time.time() - vault.position.state.verified_at) > VERIFY_SECONDS
            if is_stale and vault.followed():
                self._chore = verify(vault, [])
            elif source := vault.due_for_a_plain_zip():
                self._chore = vault.write_plain_zip(source)
            else:
                self._chore_at = time.monotonic() + LOOKING_SECONDS / 5
                return False
        chore, self._chore, done = self._chore, None, 0
        self._chore_at = time.monotonic() + UPKEEP_SECONDS  # if it fails, none is tried for a while
        for size in chore:
            if (done := done + size) >= CHORE_BYTES:
                self._chore = chore
                return False
        if done:  # else there was no room, or nothing to read
            self._chore_at = -math.inf
        return True


def verify(vault: Vault, found: list[str]) -> Generator[int, None, None]:
    """Read back the newest backup, the newest plain zip and the state, and add to `found` what was damaged.

    The state is mended at once, and the world by the next backup.
    """
    main, said = vault.catalog.main, list[str]()
    main.survey()  # a pack may be cut short in a part that no piece uses
    newest, is_whole = vault.newest(main), not vault.has_lost_its_backup()
    if not is_whole:
        said.append("The last backup was missing from the store. It is stored again from this disk.")
        vault.position.update(unrecorded=True)
    for backup in filter(None, [newest, next((each for each in vault.followed() if each.reason == "plain"), None)]):
        try:
            yield from vault.read_back(backup)
        except Damaged as error:
            said.append(f"In the store, {backup.title} was damaged. {error} It is stored again from this disk.")
            if backup is newest:
                is_whole = False
            else:
                vault.catalog.delete(backup)
    if vault.context.storage.store:
        said += vault.context.storage.verify()
    for text in said:
        vault.record(text, alert=True)
    found += said
    vault.position.update(verified_at=time.time() if is_whole else 0)
