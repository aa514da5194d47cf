"""Keeps two panels out of one data folder."""

import contextlib
import fcntl
import os
from pathlib import Path
from typing import BinaryIO


class FolderInUse(Exception):
    pass


def claim_folder(state: Path) -> BinaryIO:
    """The claim lasts until the returned file is closed, or this process dies."""
    state.mkdir(parents=True, exist_ok=True)
    lock = (state / "panel.lock").open("a+b", buffering=0)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with lock:
            lock.seek(0)
            holder = lock.read(20).decode(errors="replace")
        raise FolderInUse(
            f"Another panel (pid {holder}) is already using the data folder {state.parent}. "
            "Stop it, or give this one another folder with CRAFTDECK_DATA."
        ) from None
    with contextlib.suppress(OSError):  # the lock holds even on a full disk
        lock.truncate(0)
        lock.write(str(os.getpid()).encode())
    return lock


def is_claimed(state: Path) -> bool:
    try:
        with (state / "panel.lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
