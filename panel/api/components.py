"""Status, logs, probes and actions of each component and stack."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import BaseModel, ValidationError
from starlette.convertors import StringConvertor, register_url_convertor

from panel.actions import components
from panel.actions.components import AT_ONCE_SECONDS, PROBE_SECONDS
from panel.api import predecessor
from panel.callers import Role, open_to
from panel.deck import STACK_ACTIONS, Deck
from panel.settings.model import NAME_PATTERN, ROUTE_NAMES
from panel.summary import describe
from supervisor.logs import MAX_LINES
from supervisor.probe import MAX_SECONDS, MIN_SECONDS


class _ComponentName(StringConvertor):
    """Leaves the paths of other routes, Gradio's too, to their owners."""

    regex = rf"(?!(?:{'|'.join(ROUTE_NAMES)})/){NAME_PATTERN}"


register_url_convertor("component", _ComponentName())


class ConsoleLine(BaseModel):
    line: str


def router(deck: Deck) -> APIRouter:
    routes, supervisor = APIRouter(), deck.supervisor

    def control(request: Request, action: str, names: list[str]) -> JSONResponse:
        failed = components.control(deck, request.user, action, *names, wait=AT_ONCE_SECONDS)
        if failed and len(failed) == len(names):
            detail = " ".join(f"{name} did not start. {why}" for name, why in failed.items())
            return JSONResponse({"detail": detail, "components": names, "failed": failed}, 409)
        return JSONResponse({"accepted": action, "components": names} | ({"failed": failed} if failed else {}), 202)

    @routes.get("/{name:component}/status")
    @open_to(Role.VIEWER)
    async def status(name: str) -> dict[str, Any]:
        name = predecessor.component_named(deck, name)
        found = predecessor.absent_bot(deck, name) or supervisor.status(name)
        return predecessor.status_fields(deck, found) | describe(deck, found)

    @routes.get("/{name:component}/log")
    @open_to(Role.VIEWER)
    def log(
        request: Request,
        name: str,
        lines: components.Lines = 200,
        find: components.Find = "",
        after: components.Cursor = None,
    ) -> dict[str, Any]:
        name = predecessor.component_named(deck, name)
        is_absent = predecessor.absent_bot(deck, name)
        found = {"log": "", "cursor": 0} if is_absent else components.logs(deck, request.user, name, lines, find, after)
        return found | {"lines": lines, "find": find, "bytes": len(str(found["log"]).encode())}

    @routes.get("/{name:component}/log.txt")
    @open_to(Role.VIEWER)
    def download_log(name: str) -> PlainTextResponse:
        text = "\n".join(supervisor.log_of(name).read(MAX_LINES, times=True))
        headers = {"Content-Disposition": f'attachment; filename="{name}.log"', "X-Content-Type-Options": "nosniff"}
        return PlainTextResponse(text + "\n", headers=headers)

    @routes.get("/{name:component}/probe")
    @open_to(Role.VIEWER)
    def probe(
        name: str, seconds: Annotated[float, Query(allow_inf_nan=False)] = PROBE_SECONDS, stacks: bool = True
    ) -> dict[str, Any]:
        if name in predecessor.BOTS:
            seconds = min(max(seconds or PROBE_SECONDS, MIN_SECONDS), MAX_SECONDS)
        elif not MIN_SECONDS <= seconds <= MAX_SECONDS:
            raise HTTPException(422, f"A probe takes from {MIN_SECONDS} to {MAX_SECONDS} seconds.")
        return asdict(supervisor.probe(predecessor.component_named(deck, name), seconds, stacks))

    @routes.post("/{name:component}/console", status_code=202)
    @open_to(Role.OPERATOR)
    async def console(name: str, request: Request) -> dict[str, Any]:
        try:  # whatever the Content-Type, since `curl -d` sends a form's
            line = ConsoleLine.model_validate_json(await request.body()).line
        except ValidationError:
            raise HTTPException(400, 'Send JSON such as {"line": "list"}.') from None
        await run_in_threadpool(components.console, deck, request.user, name, line)
        return {"accepted": "console", "components": [name]}

    @routes.post("/stacks/{stack}/{action}")
    @open_to(Role.OPERATOR)
    def act_on_stack(request: Request, stack: str, action: str) -> JSONResponse:
        if action not in STACK_ACTIONS:
            raise HTTPException(404, f"There is no action {action}. The actions are: {', '.join(STACK_ACTIONS)}.")
        return control(request, action, deck.members_of(stack))

    @routes.post("/{name:component}/{action}")
    @open_to(Role.OPERATOR)
    def act(request: Request, name: str, action: str) -> JSONResponse:
        return control(request, action, [name])

    return routes
