"""Takes a request's body as a file, within a limit."""

import asyncio
import shutil
import tempfile
from pathlib import Path

from fastapi import Request
from starlette.requests import ClientDisconnect

from common.errors import Invalid, Refused
from common.units import GB, MB
from panel.deck import Deck
from storage.errors import explain

RESERVE_BYTES = 200 * MB  # of the disk, which the server needs more than an upload does
_MAX_NAME_BYTES = 200


class TooLarge(Refused):
    status = 413


class Uploads:
    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._folder = deck.context.data / "work" / ".uploads"
        shutil.rmtree(self._folder, ignore_errors=True)  # what a killed panel left

    async def receive(self, request: Request, name: str) -> Path:
        """The file has this name, in a folder of its own. Give it to `discard` afterwards."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise Invalid("Send the file as the whole body, as `curl --data-binary @FILE` does.")
        if name in ("", "..") or name != Path(name).name or "\0" in name or len(name.encode()) > _MAX_NAME_BYTES:
            raise Invalid(f"Give the file's name as ?filename=, with no folder and up to {_MAX_NAME_BYTES} bytes.")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            path = Path(tempfile.mkdtemp(dir=self._folder), name)
            try:
                await self._write(request, path)
            except BaseException:
                self.discard(path)
                raise
        except ClientDisconnect:
            raise Invalid("The upload was cut short.") from None
        except OSError as error:
            raise Refused(explain(error)) from None
        return path

    def discard(self, path: Path) -> None:
        shutil.rmtree(path.parent, ignore_errors=True)

    async def _write(self, request: Request, path: Path) -> None:
        most, room = self._deck.settings.backups.max_size_gb * GB, shutil.disk_usage(path.parent).free - RESERVE_BYTES

        def require_fit(size: int) -> None:
            if size > most:
                raise TooLarge(f"An upload may have up to {most / GB:g} GB, which `backups.max_size_gb` sets.")
            if size > room:
                raise TooLarge(f"The disk has room for an upload of {max(room, 0) // MB} MB. Free some space.")

        require_fit(int(request.headers.get("content-length", 0)))
        with path.open("wb") as file:
            async for chunk in request.stream():
                require_fit(file.tell() + len(chunk))
                await asyncio.to_thread(file.write, chunk)
