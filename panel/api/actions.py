"""A route for each action, and their description in OpenAPI."""

import functools
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic.json_schema import models_json_schema

from common.errors import Invalid
from panel.access.guard import BODY_LIMIT, TooLarge
from panel.actions import Action, all_actions
from panel.api.arguments import Arguments, as_json
from panel.api.jobs import Jobs
from panel.api.uploads import with_upload
from panel.callers import Role, open_to
from panel.deck import Deck
from panel.version import version


@functools.cache
def served() -> dict[str, Arguments]:
    """By path. Made at the first request, since the models take a moment that the panel's start need not wait for."""
    return {_path(action): Arguments(action) for action in all_actions() if action.served}


def router(deck: Deck, jobs: Jobs) -> APIRouter:
    routes = APIRouter()

    async def run(request: Request, arguments: Arguments) -> Any:
        query, call = dict(request.query_params), functools.partial(arguments.call, deck, request.user)
        if (file := arguments.file) and (arguments.needs_file or "filename" in query):
            name, values = query.pop("filename", ""), arguments.check(query)
            return await with_upload(deck, request, name, lambda path: call(values | {file: path}))
        body = await _json_body(request)
        if body and query:
            raise Invalid("Send the arguments as JSON or in the query, not as both.")
        return await call(arguments.check(body or query))

    def endpoint(action: Action[..., Any]) -> Callable[[Request], Awaitable[JSONResponse]]:
        @open_to(action.role)
        async def act(request: Request) -> JSONResponse:
            result = await run(request, served()[_path(action)])
            if isinstance(result, Future):
                return JSONResponse({"job": jobs.add(result, action.role)}, 202)
            return JSONResponse({"result": as_json(result)})

        return act

    for action in all_actions():
        if action.served:
            routes.add_api_route(_path(action), endpoint(action), methods=["POST"])

    @routes.get("/api/jobs/{job}")
    @open_to(Role.VIEWER)
    async def job_status(request: Request, job: str) -> dict[str, Any]:
        return jobs.status(job, request.user)

    @routes.post("/api/{area}/{name}")
    @open_to(Role.VIEWER)
    async def unknown(area: str, name: str) -> JSONResponse:
        known = [one.action.name for one in served().values() if one.action.area == area]
        advice = f"That area has: {', '.join(known)}." if known else "GET /openapi.json lists them."
        return JSONResponse({"detail": f"There is no such action. {advice}"}, 404)

    @routes.get("/openapi.json")
    @open_to(Role.VIEWER)
    def openapi() -> JSONResponse:
        return JSONResponse(_document())

    return routes


def _path(action: Action[..., Any]) -> str:
    return f"/api/{action.area}/{action.name}"


async def _json_body(request: Request) -> bytes:
    """Whatever its Content-Type, since `curl -d` sends a form's."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > BODY_LIMIT.size:
            raise TooLarge(BODY_LIMIT.refusal)
    return bytes(body).strip()


@functools.cache
def _document() -> dict[str, Any]:
    models = [(one.model, "validation") for one in served().values()]
    _, found = models_json_schema(models, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
    schemas = found["$defs"]
    job = {
        "operationId": "job",
        "description": "A job's `state`: running, done with its `result`, or failed with the cause as `detail`.",
        "parameters": [{"name": "job", "in": "path", "required": True, "schema": {"type": "string"}}],
        "responses": {"200": {"description": "The job."}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Craftdeck", "version": version()},
        "security": [{"token": []}],
        "paths": {path: {"post": _operation(one, schemas)} for path, one in served().items()}
        | {"/api/jobs/{job}": {"get": job}},
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(arguments: Arguments, schemas: dict[str, Any]) -> dict[str, Any]:
    action, title = arguments.action, arguments.model.__name__
    content: dict[str, Any] = {}
    query: dict[str, Any] = {}
    if not arguments.needs_file:
        content["application/json"] = {"schema": {"$ref": f"#/components/schemas/{title}"}}
    if arguments.file:
        content["application/octet-stream"] = {"schema": {"type": "string", "format": "binary"}}
        query = {"filename": {"type": "string"}, **schemas[title]["properties"]}
    required = ["filename", *schemas[title].get("required", ())] if arguments.needs_file else []
    return {
        "operationId": title,
        "tags": [action.area],
        "description": action.description,
        "x-role": str(action.role),
        "x-reads": action.reads,
        "x-destroys": action.destroys,
        "parameters": [
            {"name": name, "in": "query", "required": name in required, "schema": one} for name, one in query.items()
        ],
        "requestBody": {"content": content},
        "responses": {
            "200": {"description": "Done. `result` is its answer."},
            "202": {"description": "Begun. Ask /api/jobs/{job} about `job`."},
            "4XX": {"description": "Refused. `detail` gives the cause and the fix."},
        },
    }
