"""Status, logs, probes and actions of each component and stack."""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, ValidationError
from starlette.convertors import StringConvertor, register_url_convertor

from panel.deck import ACTIONS, STACK_ACTIONS, Deck
from panel.settings.model import NAME_PATTERN, ROUTE_NAMES
from panel.summary import describe
from supervisor.core import UnknownComponent
from supervisor.logs import MAX_LINES
from supervisor.probe import MAX_SECONDS, MIN_SECONDS, TooManyProbes
from supervisor.spec import BadConsoleLine, ConsoleError


class _ComponentName(StringConvertor):
    """Leaves the paths of other routes, Gradio's too, to their owners."""

    regex = rf"(?!(?:{'|'.join(ROUTE_NAMES)})/){NAME_PATTERN}"


register_url_convertor("component", _ComponentName())


class ConsoleLine(BaseModel):
    line: str


@contextlib.contextmanager
def _as_http_errors() -> Iterator[None]:
    try:
        yield
    except UnknownComponent as error:
        raise HTTPException(404, str(error)) from None
    except BadConsoleLine as error:
        raise HTTPException(400, str(error)) from None
    except ConsoleError as error:
        raise HTTPException(409, str(error)) from None
    except TooManyProbes as error:
        raise HTTPException(429, str(error), {"Retry-After": "5"}) from None


def _require_one_of(actions: tuple[str, ...], action: str) -> None:
    if action not in actions:
        raise HTTPException(404, f"There is no action {action}. The actions are: {', '.join(actions)}.")


def router(deck: Deck) -> APIRouter:
    routes, supervisor = APIRouter(), deck.supervisor

    @routes.get("/{name:component}/status")
    async def status(name: str) -> dict[str, Any]:
        with _as_http_errors():
            return describe(deck, supervisor.status(name))

    @routes.get("/{name:component}/log")
    def log(
        name: str,
        lines: Annotated[int, Query(ge=0, le=MAX_LINES)] = 200,
        find: Annotated[str, Query(max_length=1000)] = "",
        after: Annotated[int | None, Query(ge=0)] = None,
    ) -> dict[str, Any]:
        with _as_http_errors():
            found, cursor = supervisor.log_of(name).follow(lines, find, after)
        return {"log": "\n".join(found), "cursor": cursor}

    @routes.get("/{name:component}/log.txt")
    def download_log(name: str) -> PlainTextResponse:
        with _as_http_errors():
            text = supervisor.log(name, MAX_LINES)
        headers = {"Content-Disposition": f'attachment; filename="{name}.log"', "X-Content-Type-Options": "nosniff"}
        return PlainTextResponse(text + "\n", headers=headers)

    @routes.get("/{name:component}/probe")
    def probe(name: str, seconds: Annotated[float, Query(ge=MIN_SECONDS, le=MAX_SECONDS)] = 2) -> dict[str, Any]:
        with _as_http_errors():
            return asdict(supervisor.probe(name, seconds))

    @routes.post("/{name:component}/console", status_code=202)
    async def console(name: str, request: Request) -> dict[str, Any]:
        try:  # whatever the Content-Type, since `curl -d` sends a form's
            line = ConsoleLine.model_validate_json(await request.body()).line
        except ValidationError:
            raise HTTPException(400, 'Send JSON such as {"line": "list"}.') from None
        with _as_http_errors():
            await run_in_threadpool(supervisor.console, name, line)
        return {"accepted": "console", "components": [name]}

    @routes.post("/stacks/{stack}/{action}", status_code=202)
    def act_on_stack(stack: str, action: str) -> dict[str, Any]:
        _require_one_of(STACK_ACTIONS, action)
        with _as_http_errors():
            members = deck.members_of(stack)
            deck.act(action, *members)
        return {"accepted": action, "components": members}

    @routes.post("/{name:component}/{action}", status_code=202)
    def act(name: str, action: str) -> dict[str, Any]:
        _require_one_of(ACTIONS, action)
        with _as_http_errors():
            deck.act(action, name)
        return {"accepted": action, "components": [name]}

    return routes
