"""How large an upload may be, and where it waits for the action that takes it."""

import asyncio
import contextlib
import shutil
import tempfile
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from common.errors import Invalid, Refused
from common.threads import Chore
from common.units import GB, MB
from panel.access.guard import BODY_LIMIT, Limit
from panel.deck import Deck
from storage.errors import explain

RESERVE_BYTES = 200 * MB  # of the disk, which the server needs more than an upload does
KEEP_SECONDS = 3600
_MAX_NAME_BYTES = 200


def upload_folder(deck: Deck) -> Path:
    return deck.context.data / "uploads"


def upload_limit(deck: Deck) -> Limit:
    """For the guard. As much room again is left for what is made of the upload."""
    most = int(deck.settings.backups.max_size_gb * GB)
    room = (shutil.disk_usage(deck.context.data).free - RESERVE_BYTES) // 2
    if most <= room:
        return Limit(most, f"An upload may have {most / GB:g} GB. Raise “Max size” of Backups on the Settings tab.")
    room = max(room, BODY_LIMIT.size)
    return Limit(room, f"The disk has room for an upload of {room // MB} MB. Free some space.")


async def with_upload(deck: Deck, request: Request, name: str, act: Callable[[Path], Awaitable[Any]]) -> Any:
    """Gives `act` the request's body as a file of this name, which lasts until `act` or the job that it gives ends."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file as the whole body, as `curl --data-binary @FILE` does.")
    if name in ("", "..") or name != Path(name).name or "\0" in name or len(name.encode()) > _MAX_NAME_BYTES:
        raise Invalid(f"Give the file's name as ?filename=, with no folder and up to {_MAX_NAME_BYTES} bytes.")
    with contextlib.ExitStack() as cleanup:
        try:
            upload_folder(deck).mkdir(parents=True, exist_ok=True)
            path = Path(tempfile.mkdtemp(dir=upload_folder(deck)), name)
            cleanup.callback(shutil.rmtree, path.parent, ignore_errors=True)
            with path.open("wb") as file:
                async for chunk in request.stream():
                    await asyncio.to_thread(file.write, chunk)
        except ClientDisconnect:
            raise Invalid("The upload was cut short.") from None
        except OSError as error:
            raise Refused(explain(error)) from None
        if isinstance(result := await act(path), Future):
            later = cleanup.pop_all()
            result.add_done_callback(lambda _: later.close())
        return result


def keep_tidy(folder: Path) -> None:
    """Removes what a killed panel left, and from then on sweeps."""
    shutil.rmtree(folder, ignore_errors=True)
    Chore("uploads", lambda: sweep(folder), KEEP_SECONDS / 6).start()


def sweep(folder: Path) -> None:
    """Removes what has lain still for an hour."""
    for entry in folder.glob("*"):
        with contextlib.suppress(OSError):
            if time.time() - max(each.stat().st_mtime for each in (entry, *entry.glob("*"))) > KEEP_SECONDS:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
