"""List, download, upload and delete files in the server's folder. All of it is for the owner alone."""

import dataclasses

import anyio.from_thread
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from starlette.requests import ClientDisconnect

from panel.actions import files
from panel.deck import Deck

# A file may be a web page that a player or a plugin wrote, so no browser may show it as part of the panel.
_INERT = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox", "Cache-Control": "no-store"}


def router(deck: Deck) -> APIRouter:
    routes = APIRouter()

    @routes.get("/server/files")
    @routes.get("/server/files/{path:path}")
    def read(request: Request, path: str = "") -> Response:
        folder = files.browse(deck, request.user)
        if not (file := folder.find(path)).is_file():
            return JSONResponse(dataclasses.asdict(folder.listing(path)))
        return FileResponse(file, media_type="application/octet-stream", filename=file.name, headers=_INERT)

    @routes.put("/server/files/{path:path}", status_code=204)
    def write(request: Request, path: str) -> None:
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "Send the file as the whole body, as `curl --upload-file` does.")
        body = request.stream()

        async def next_chunk() -> bytes | None:
            return await anext(body, None)

        chunks = iter(lambda: anyio.from_thread.run(next_chunk), None)
        try:
            files.write(deck, request.user, path, chunks, int(request.headers.get("content-length", 0)))
        except ClientDisconnect:
            raise HTTPException(400, "The upload was cut short.") from None

    @routes.delete("/server/files/{path:path}", status_code=204)
    def delete(request: Request, path: str) -> None:
        files.delete(deck, request.user, path)

    return routes
