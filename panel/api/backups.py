"""List, take, check, restore, download, import and delete backups. Only the page asks for confirmation."""

from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from common.errors import Invalid
from panel.actions import Action
from panel.actions import backups as actions
from panel.api.jobs import Jobs
from panel.api.uploads import with_upload
from panel.callers import Role, open_to
from panel.deck import Deck


def router(deck: Deck, jobs: Jobs) -> APIRouter:
    routes, backups = APIRouter(), deck.stacks.minecraft.backups

    def accept(action: str, future: Future[Any]) -> dict[str, str]:
        return {"accepted": action, "job": jobs.add(future, Role.OPERATOR)}

    @routes.get("/backups")
    @open_to(Role.OPERATOR)
    def listing(request: Request) -> list[dict[str, Any]]:
        return [backup.as_json() for backup in actions.show(deck, request.user)]

    @routes.get("/backups/checkpoints")
    @open_to(Role.OPERATOR)
    def checkpoints(request: Request) -> list[dict[str, Any]]:
        return [each.as_json() for each in actions.show(deck, request.user, automatic=True) if each.has_plugins]

    def add_job(path: str, name: str, action: Action[..., Future[Any]]) -> None:
        @routes.post(path, status_code=202)
        @open_to(action.role)
        def begin(request: Request) -> dict[str, str]:
            return accept(name, action(deck, request.user, **request.path_params))

    add_job("/backups", "backup", actions.back_up)
    add_job("/backups/checkpoints", "checkpoint", actions.checkpoint)
    add_job("/backups/verify", "verify", actions.verify)
    add_job("/backups/mend", "mend", actions.mend)
    add_job("/backups/{backup_id}/settings", "settings", actions.restore_settings)

    @routes.post("/backups/import", status_code=202)
    async def import_world(request: Request, name: str | None = None) -> dict[str, str]:
        async def begin(upload: Path) -> Future[Any]:
            return await run_in_threadpool(actions.import_world, deck, request.user, upload, name, confirmed=True)

        return accept("import", await with_upload(deck, request, "the upload", begin))

    @routes.get("/backups/jobs/{job}")
    @open_to(Role.OPERATOR)
    async def job_status(request: Request, job: str) -> dict[str, Any]:
        status = jobs.status(job, request.user)
        waiting = "Waiting for its turn" if status["state"] == "running" else ""
        detail = backups.activity if jobs.find(job, request.user).running() else waiting
        return {"detail": detail} | {"backup" if key == "result" else key: value for key, value in status.items()}

    @routes.post("/backups/{backup_id}/restore", status_code=202)
    def restore(request: Request, backup_id: str, whole: bool = False) -> dict[str, str]:
        # A misspelt or empty part must not restore the whole world.
        part = {key: value for key, value in request.query_params.items() if key != "whole"}
        if part.keys() - {"area", "dimension", "player", "path"} or (part and whole):
            raise Invalid("A restore takes `whole`, or one part: `area` with its `dimension`, `player`, or `path`.")
        if part:
            return accept("restore", actions.restore_part(deck, request.user, backup_id, **part))
        return accept("restore", actions.restore(deck, request.user, backup_id, whole=whole, confirmed=True))

    @routes.get("/backups/{backup_id}/settings")
    def compare_settings(request: Request, backup_id: str) -> dict[str, str]:
        return {"difference": actions.compare_settings(deck, request.user, backup_id)}

    @routes.get("/backups/{backup_id}/download")
    def download(backup_id: str) -> StreamingResponse:
        backup = backups.find(backup_id)
        parts = backup.download()

        def content() -> Iterator[bytes]:
            with backups.vault.catalog.using(backup):
                yield from parts

        headers = {"content-disposition": f'attachment; filename="{quote(backup.id)}.zip"'}
        return StreamingResponse(content(), 200, headers, "application/zip")

    @routes.delete("/backups/{backup_id}", status_code=204)
    def delete(request: Request, backup_id: str) -> None:
        actions.delete(deck, request.user, backup_id)

    return routes
