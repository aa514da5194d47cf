"""Takes a request's body as a file. The guard holds it to its limit."""

import asyncio
import shutil
import tempfile
from pathlib import Path

from fastapi import Request
from starlette.requests import ClientDisconnect

from common.errors import Invalid, Refused
from panel.deck import Deck
from panel.upload_folder import upload_folder
from storage.errors import explain

_MAX_NAME_BYTES = 200


class Uploads:
    def __init__(self, deck: Deck) -> None:
        self._folder = upload_folder(deck)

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
                with path.open("wb") as file:
                    async for chunk in request.stream():
                        await asyncio.to_thread(file.write, chunk)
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
