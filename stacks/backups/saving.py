"""Pause a running server's saving."""

import contextlib
import math
import time
from collections.abc import Iterator

from stacks.minecraft.console import Event, kind_of, parse
from stacks.minecraft.log_rules import LineKind
from stacks.minecraft.watcher import LONGEST_SAVE_SECONDS, ServerWatcher
from storage.errors import BackupError
from supervisor.spec import ConsoleError

REPLY_SECONDS = 90.0


class _UnknownCommand(BackupError):
    pass


class Saver:
    def __init__(self) -> None:
        self.refusing: ServerWatcher | None = None  # one that has refused to save on demand, as Folia does
        self._flushed_at = -math.inf

    def is_idle(self, session: ServerWatcher) -> bool:
        """Whether nobody has played or typed since the last flush. Then what it saves by itself is enough."""
        return not session.players and session.active_at < self._flushed_at

    @contextlib.contextmanager
    def paused(self, session: ServerWatcher) -> Iterator[None]:
        """Inside, the world on disk is complete and stays as it is, unless the server is `refusing`."""
        began = time.monotonic()
        if session is self.refusing:
            yield
        else:
            with session.hiding_save_lines():
                try:
                    self._flush(session)
                    yield
                except BaseException:
                    with contextlib.suppress(BackupError):  # the first failure is the one to show
                        _resume(session)
                    raise
                _resume(session)
        self._flushed_at = began

    def _flush(self, session: ServerWatcher) -> None:
        try:
            # Replies come in order, so once this one is in, no earlier save's reply can pass for ours.
            _ask(session, "save-off", REPLY_SECONDS, LineKind.SAVING_OFF)
            outcome = _ask(session, "save-all flush", LONGEST_SAVE_SECONDS, LineKind.SAVED, LineKind.SAVE_FAILED)
            if outcome and outcome.kind is LineKind.SAVE_FAILED:
                raise BackupError(f"The server said: {outcome.text}")
        except _UnknownCommand:
            self.refusing = session


def _resume(session: ServerWatcher) -> None:
    try:
        with contextlib.suppress(_UnknownCommand):  # then it had no `save-off` either
            _ask(session, "save-on", REPLY_SECONDS, LineKind.SAVING_ON)
    except BackupError:
        session.run.fail("It did not turn saving back on after a backup, so it is stopped, which saves.")
        raise


def _ask(session: ServerWatcher, line: str, timeout: float, *replies: LineKind) -> Event | None:
    """A refusal may be meant for a line that somebody else typed, so only the third in a row counts."""
    kinds = (*replies, LineKind.UNKNOWN_COMMAND)
    for _ in range(3):
        try:
            reply = session.run.ask(line, lambda text: kind_of(text) in kinds, timeout, quiet=True)
        except ConsoleError as error:
            raise BackupError(f"The server did not confirm `{line}`: {error}") from error
        if kind_of(reply) is not LineKind.UNKNOWN_COMMAND:
            return parse(reply)
    raise _UnknownCommand(f"The server has no `{line}`.")
