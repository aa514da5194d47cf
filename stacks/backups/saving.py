"""Pause a running server's saving."""

import contextlib
from collections.abc import Iterator
from weakref import WeakSet

from stacks.minecraft.console import Event, Kind, kind_of, parse
from stacks.minecraft.watcher import LONGEST_SAVE_SECONDS
from storage.errors import BackupError
from supervisor.spec import ConsoleError, Run

REPLY_SECONDS = 90.0

cannot_flush: WeakSet[Run] = WeakSet()  # processes that have refused to save on demand, as Folia does


class _UnknownCommand(BackupError):
    pass


@contextlib.contextmanager
def paused(run: Run, *, quiet: bool = False) -> Iterator[None]:
    """Inside, the world on disk is complete and stays as it is, unless the server is in `cannot_flush`.

    Such a server goes on saving as it likes, and the caller copies what it has saved. `quiet` keeps the log clear.
    """
    if run in cannot_flush or not _pause(run, quiet):
        yield
        return
    try:
        yield
    except BaseException:
        with contextlib.suppress(BackupError):  # the first failure is the one to show
            _resume(run, quiet)
        raise
    _resume(run, quiet)


def _pause(run: Run, quiet: bool) -> bool:
    try:
        # Replies come in order, so once this one is in, no earlier save's reply can pass for ours.
        _ask(run, "save-off", REPLY_SECONDS, quiet, Kind.SAVING_OFF)
        outcome = _ask(run, "save-all flush", LONGEST_SAVE_SECONDS, quiet, Kind.SAVED, Kind.SAVE_FAILED)
        if outcome and outcome.kind is Kind.SAVE_FAILED:
            raise BackupError(f"The server said: {outcome.text}")
    except _UnknownCommand:
        cannot_flush.add(run)
        _resume(run, quiet)
        return False
    except BaseException:
        with contextlib.suppress(BackupError):
            _resume(run, quiet)
        raise
    return True


def _resume(run: Run, quiet: bool) -> None:
    try:
        with contextlib.suppress(_UnknownCommand):  # then it had no `save-off` either
            _ask(run, "save-on", REPLY_SECONDS, quiet, Kind.SAVING_ON)
    except BackupError:
        run.fail("It did not turn saving back on after a backup, so it is stopped, which saves.")
        raise


def _ask(run: Run, line: str, timeout: float, quiet: bool, *replies: Kind) -> Event | None:
    """A refusal may be meant for a line that somebody else typed, so only the third in a row counts."""
    for _ in range(3):
        try:
            reply = run.ask(line, lambda text: kind_of(text) in (*replies, Kind.UNKNOWN_COMMAND), timeout, quiet=quiet)
        except ConsoleError as error:
            raise BackupError(f"The server did not confirm `{line}`: {error}") from error
        if kind_of(reply) is not Kind.UNKNOWN_COMMAND:
            return parse(reply)
    raise _UnknownCommand(f"The server has no `{line}`.")
