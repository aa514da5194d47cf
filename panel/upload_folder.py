"""Where uploads wait for the action that takes them, and how large one may be."""

import contextlib
import shutil
import threading
import time
from pathlib import Path

from common.units import GB, MB
from panel.access.guard import BODY_LIMIT, Limit
from panel.deck import Deck

RESERVE_BYTES = 200 * MB  # of the disk, which the server needs more than an upload does
KEEP_SECONDS = 3600


def upload_folder(deck: Deck) -> Path:
    return deck.context.data / "uploads"


def upload_limit(deck: Deck) -> Limit:
    """As much room again is left for what is made of the upload."""
    most = int(deck.settings.backups.max_size_gb * GB)
    room = (shutil.disk_usage(deck.context.data).free - RESERVE_BYTES) // 2
    if most <= room:
        return Limit(most, f"An upload may have {most / GB:g} GB. Raise “Max size” of Backups on the Settings tab.")
    room = max(room, BODY_LIMIT.size)
    return Limit(room, f"The disk has room for an upload of {room // MB} MB. Free some space.")


def keep_tidy(folder: Path) -> None:
    """Removes what a killed panel left, and from then on what has lain still for an hour."""

    def sweep() -> None:
        while True:
            time.sleep(KEEP_SECONDS / 6)
            for entry in folder.glob("*"):
                with contextlib.suppress(OSError):
                    if time.time() - max(each.stat().st_mtime for each in (entry, *entry.glob("*"))) > KEEP_SECONDS:
                        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    shutil.rmtree(folder, ignore_errors=True)
    threading.Thread(target=sweep, name="uploads", daemon=True).start()
