"""The brain's HTTP routes: /v1 for bots and API keys, /routes and /models for the operator."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from brain import web
from brain.errors import BrainError
from brain.gateway import Gateway
from brain.local.api import Loan
from brain.protocol.bodies import check
from brain.routing.joined import Registration
from brain.sender import Sender
from brain.service import Service
from panel.actions import brain as actions
from panel.callers import Role, open_to

if TYPE_CHECKING:
    from panel.deck import Deck


class _OpenAiErrors(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Any]:
        handle = super().get_route_handler()

        async def handle_with_errors(request: Request) -> Response:
            try:
                return await handle(request)
            except BrainError as error:
                return web.error_response(error)

        return handle_with_errors


def router(deck: "Deck") -> APIRouter:
    routes = APIRouter(route_class=_OpenAiErrors)
    _add_v1(routes, deck.brain)
    _add_controls(routes, deck)
    return routes


def _add_v1(routes: APIRouter, brain: Gateway) -> None:
    def serve(request: Request) -> Service:
        return brain.serve(Sender.of(request.state.caller, request.headers))

    @routes.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        return web.Cancellable(lambda body: web.answer_chat(serve(request), body))

    @routes.post("/v1/responses")
    async def responses(request: Request) -> Response:
        return web.Cancellable(lambda body: web.answer_responses(serve(request), body))

    @routes.post("/v1/embeddings")
    async def embeddings(request: Request) -> Response:
        return web.Cancellable(lambda body: web.answer_embeddings(serve(request), body))

    @routes.get("/v1/models")
    async def models(request: Request) -> Response:
        return web.json_response({"object": "list", "data": await serve(request).models()})

    @routes.get("/v1/models/{name:path}")
    async def model(request: Request, name: str) -> Response:
        for entry in await serve(request).models():
            if entry["id"] == name:
                return web.json_response(entry)
        raise brain.table.unknown(name)

    @routes.get("/v1/status")
    async def status() -> Response:
        return web.json_response(brain.status())

    @routes.api_route("/v1/{path:path}", methods=["GET", "POST", "DELETE"])
    async def unserved(request: Request, path: str) -> Response:
        served = "POST /v1/chat/completions, /v1/responses and /v1/embeddings, and GET /v1/models and /v1/status"
        raise BrainError(
            404, f"There is no {request.method} /v1/{path[:200]}. Served are {served}.", code="unknown_url"
        )


def _add_controls(routes: APIRouter, deck: "Deck") -> None:
    @routes.post("/models/{name}/load")
    @routes.post("/models/{name}/unload")
    @open_to(Role.OPERATOR)
    def act_on_model(request: Request, name: str) -> Response:
        what: Literal["load", "unload"] = "unload" if request.url.path.endswith("/unload") else "load"
        actions.act_on_model(deck, request.user, name, what)
        return web.json_response({"model": name, "accepted": what}, 202)

    @routes.get("/routes")
    @open_to(Role.OPERATOR)
    async def list_routes() -> Response:
        return web.json_response({"routes": deck.brain.status(addresses=True)["routes"]})

    @routes.put("/routes/{name}")
    async def join(request: Request, name: str) -> Response:
        is_new = await actions.join(deck, request.user, name, check(Registration, await web.read_json(request)))
        return web.json_response({"name": name, "new": is_new}, 201 if is_new else 200)

    @routes.delete("/routes/{name}")
    async def leave(request: Request, name: str) -> Response:
        await actions.leave(deck, request.user, name)
        return Response(status_code=204)

    @routes.put("/routes/{name}/memory")
    async def lend(request: Request, name: str) -> Response:
        loan = check(Loan, await web.read_json(request))
        is_new = await asyncio.to_thread(actions.lend, deck, request.user, name, loan)
        return web.json_response({"name": name, "new": is_new}, 201 if is_new else 200)

    @routes.delete("/routes/{name}/memory")
    async def take_back(request: Request, name: str) -> Response:
        await asyncio.to_thread(actions.lend, deck, request.user, name, None)
        return Response(status_code=204)
