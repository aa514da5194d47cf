"""Pause a running server's saving."""

import contextlib
from collections.abc import Iterator

from stacks.minecraft.backups.archive import BackupError
from stacks.minecraft.console import Event, Kind, kind_of, parse
from stacks.minecraft.watcher import LONGEST_SAVE_SECONDS
from supervisor.spec import ConsoleError, Run

REPLY_SECONDS = 90.0


@contextlib.contextmanager
def paused(run: Run) -> Iterator[None]:
    """Inside, the world on disk is complete and stays as it is."""
    try:
        # Replies come in order, so once this one is in, no earlier save's reply can pass for ours.
        _ask(run, "save-off", REPLY_SECONDS, Kind.SAVING_OFF)
        outcome = _ask(run, "save-all flush", LONGEST_SAVE_SECONDS, Kind.SAVED, Kind.SAVE_FAILED)
        if outcome and outcome.kind is Kind.SAVE_FAILED:
            raise BackupError(f"The server said: {outcome.text}")
        yield
    except BaseException:
        with contextlib.suppress(BackupError):  # the first failure is the one to show
            _resume(run)
        raise
    _resume(run)


def _resume(run: Run) -> None:
    try:
        _ask(run, "save-on", REPLY_SECONDS, Kind.SAVING_ON)
    except BackupError:
        run.fail("It did not turn saving back on after a backup, so it is stopped, which saves.")
        raise


def _ask(run: Run, line: str, timeout: float, *replies: Kind) -> Event | None:
    try:
        return parse(run.ask(line, lambda reply: kind_of(reply) in replies, timeout))
    except ConsoleError as error:
        raise BackupError(f"The server did not confirm `{line}`: {error}") from error
