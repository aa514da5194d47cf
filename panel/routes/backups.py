"""List, take, restore, download, import and delete backups."""

import asyncio
import contextlib
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from starlette.requests import ClientDisconnect

from panel.deck import Deck
from stacks.minecraft.backups.archive import BackupError, TooLarge
from stacks.minecraft.backups.jobs import explain
from stacks.minecraft.backups.store import UnknownBackup

JOBS_REMEMBERED = 200


@contextlib.contextmanager
def _as_http_errors() -> Iterator[None]:
    try:
        yield
    except UnknownBackup as error:
        raise HTTPException(404, str(error)) from None
    except TooLarge as error:
        raise HTTPException(413, str(error)) from None
    except (BackupError, OSError) as error:
        raise HTTPException(409, explain(error)) from None


def router(deck: Deck) -> APIRouter:
    routes, backups = APIRouter(), deck.stacks.minecraft.backups
    jobs: dict[str, Future[Any]] = {}

    def accept(action: str, future: Future[Any]) -> dict[str, str]:
        job = uuid.uuid4().hex
        jobs[job] = future
        for old in list(jobs)[:-JOBS_REMEMBERED]:
            jobs.pop(old, None)
        return {"accepted": action, "job": job}

    @routes.get("/backups")
    def listing() -> list[dict[str, Any]]:
        with _as_http_errors():
            return [backup.as_json() for backup in backups.listing()]

    @routes.post("/backups", status_code=202)
    def back_up() -> dict[str, str]:
        with _as_http_errors():
            return accept("backup", backups.back_up())

    @routes.post("/backups/import", status_code=202)
    async def import_world(request: Request) -> dict[str, str]:
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "Send the zip file as the whole body, as `curl --data-binary @world.zip` does.")
        with _as_http_errors():
            keeper = backups.keeper
            path = await run_in_threadpool(keeper.upload_path, int(request.headers.get("content-length", 0)))
            try:
                await _receive(request, path, keeper.max_bytes)
                return accept("import", backups.import_world(path))
            except BaseException:
                path.unlink(missing_ok=True)
                raise

    @routes.get("/backups/jobs/{job}")
    async def job_status(job: str) -> dict[str, Any]:
        if (future := jobs.get(job)) is None:
            raise HTTPException(404, "There is no such job. Jobs are forgotten when the panel restarts.")
        if not future.done():
            return {"state": "running", "detail": backups.activity if future.running() else "Waiting for its turn"}
        if error := future.exception():
            return {"state": "failed", "detail": str(error)}
        return {"state": "done", "detail": "", "backup": future.result().as_json()}

    @routes.post("/backups/{backup_id}/restore", status_code=202)
    def restore(backup_id: str) -> dict[str, str]:
        with _as_http_errors():
            return accept("restore", backups.restore(backup_id))

    @routes.get("/backups/{backup_id}/download")
    def download(backup_id: str) -> FileResponse:
        with _as_http_errors():
            path = backups.keeper.store.find(backup_id).path
        return FileResponse(path, media_type="application/zip", filename=path.name)

    @routes.delete("/backups/{backup_id}", status_code=204)
    def delete(backup_id: str) -> None:
        with _as_http_errors():
            backups.delete(backup_id)

    return routes


async def _receive(request: Request, path: Path, max_bytes: float) -> None:
    size = 0
    with path.open("wb") as file:
        try:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > max_bytes:
                    raise TooLarge(size, max_bytes)
                await asyncio.to_thread(file.write, chunk)
        except ClientDisconnect:
            raise HTTPException(400, "The upload was cut short.") from None
