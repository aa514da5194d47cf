"""List, take, restore, download, import and delete backups."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, Response, StreamingResponse
from starlette.requests import ClientDisconnect

from common.units import MB
from panel.actions import backups as actions
from panel.api.jobs import Jobs
from panel.callers import Role, open_to
from panel.deck import Deck
from stacks.backups import archiver, checkpointer
from stacks.backups.archive import TooLarge
from stacks.backups.archives import Backup
from stacks.backups.catalog import CheckpointBackup
from storage.errors import BackupError, explain


def router(deck: Deck, jobs: Jobs) -> APIRouter:
    routes, backups = APIRouter(), deck.stacks.minecraft.backups

    def accept(action: str, future: Future[Any]) -> dict[str, str]:
        return {"accepted": action, "job": jobs.add(future, Role.OPERATOR)}

    @routes.get("/backups")
    @open_to(Role.OPERATOR)
    def listing() -> list[dict[str, Any]]:
        return [backup.as_json() for backup in backups.listing()]

    @routes.post("/backups", status_code=202)
    @open_to(Role.OPERATOR)
    def back_up(request: Request) -> dict[str, str]:
        return accept("backup", actions.back_up(deck, request.user))

    @routes.get("/backups/checkpoints")
    @open_to(Role.OPERATOR)
    def checkpoints() -> list[dict[str, Any]]:
        return [each.as_json() | {"added": each.checkpoint.added} for each in backups.checkpoints()]

    @routes.post("/backups/checkpoints", status_code=202)
    @open_to(Role.OPERATOR)
    def checkpoint(request: Request) -> dict[str, str]:
        return accept("checkpoint", actions.checkpoint(deck, request.user))

    @routes.post("/backups/import", status_code=202)
    async def import_world(request: Request, name: str | None = None) -> dict[str, str]:
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "Send the zip file as the whole body, as `curl --data-binary @world.zip` does.")
        target, size = backups.target, int(request.headers.get("content-length", 0))
        try:
            path = await run_in_threadpool(archiver.upload_path, target, size)
            await _receive(request, path, target.max_bytes)
        except OSError as error:
            raise BackupError(explain(error)) from None
        return accept("import", await run_in_threadpool(actions.import_world, deck, request.user, path, name))

    @routes.get("/backups/jobs/{job}")
    @open_to(Role.OPERATOR)
    async def job_status(request: Request, job: str) -> dict[str, Any]:
        future = jobs.find(job, request.user)
        if not future.done():
            return {"state": "running", "detail": backups.activity if future.running() else "Waiting for its turn"}
        if error := future.exception():
            return {"state": "failed", "detail": str(error)}
        return {"state": "done", "detail": "", "backup": future.result().as_json()}

    @routes.post("/backups/{backup_id}/restore", status_code=202)
    def restore(request: Request, backup_id: str, whole: bool = False) -> dict[str, str]:
        return accept("restore", actions.restore(deck, request.user, backup_id, whole=whole))

    @routes.get("/backups/{backup_id}/settings")
    def compare_settings(request: Request, backup_id: str) -> dict[str, str]:
        return {"difference": actions.compare_settings(deck, request.user, backup_id)}

    @routes.post("/backups/{backup_id}/settings", status_code=202)
    def restore_settings(request: Request, backup_id: str) -> dict[str, str]:
        return accept("settings", actions.restore_settings(deck, request.user, backup_id))

    @routes.get("/backups/{backup_id}/download")
    def download(backup_id: str) -> Response:
        backup = backups.target.catalog.find(backup_id)
        headers = {"content-disposition": f'attachment; filename="{quote(backup.path.name)}"'}
        if isinstance(backup, CheckpointBackup):
            backup.engine.require_whole(backup.checkpoint)
            return StreamingResponse(checkpointer.as_zip(backup)[1], 200, headers, "application/zip")
        if backup.store and backup.store.protocol:
            headers["content-length"] = str(backup.size)
            return StreamingResponse(_content(backup), 200, headers, "application/zip")
        return FileResponse(backup.path, media_type="application/zip", filename=backup.path.name)

    @routes.delete("/backups/{backup_id}", status_code=204)
    def delete(request: Request, backup_id: str) -> None:
        actions.delete(deck, request.user, backup_id)

    return routes


def _content(backup: Backup) -> Iterator[bytes]:
    with backup.reader() as file:
        while part := file.read(8 * MB):
            yield part


async def _receive(request: Request, path: Path, max_bytes: float) -> None:
    size = 0
    try:
        with path.open("wb") as file:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > max_bytes:
                    raise TooLarge(size, max_bytes)
                await asyncio.to_thread(file.write, chunk)
    except BaseException as error:
        path.unlink(missing_ok=True)
        if isinstance(error, ClientDisconnect):
            raise HTTPException(400, "The upload was cut short.") from None
        raise
