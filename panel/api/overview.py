"""The routes that speak of the whole panel."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest

from brain.predecessor import health_fields, status_fields
from panel.actions import components
from panel.api.predecessor import game_goal
from panel.callers import Role, open_to
from panel.deck import Deck
from panel.metrics import ComponentCollector
from panel.summary import overview


def router(deck: Deck) -> APIRouter:
    routes, supervisor = APIRouter(), deck.supervisor
    registry = CollectorRegistry()
    registry.register(ComponentCollector(supervisor))
    registry.register(deck.brain.collector)
    ProcessCollector(registry=registry)

    def vitals() -> dict[str, Any]:
        brain = deck.brain.status()
        return {
            "status": "ok" if supervisor.answers() else "unresponsive",
            "mode": deck.settings.mode,
            "server_only": deck.settings.brain.server_only,
            "ready": brain["ready"],
            "loading": brain["loading"],
            "supervisor_recoveries": supervisor.recoveries,
            "supervisor_last_action": supervisor.last_action,
            "supervisor_last_check": supervisor.last_answered_at,
        }

    @routes.api_route("/health", methods=["GET", "HEAD"])
    @open_to(Role.VISITOR)
    def health(request: Request, ready: bool = False) -> JSONResponse:
        """With `ready`, also 503 until the brain can answer, for a load balancer."""
        private = request.user.role >= Role.VIEWER
        body = health_fields(deck.brain, private=private) | vitals() | ({"goal": game_goal(deck)} if private else {})
        return JSONResponse(body, 200 if body["status"] == "ok" and (body["ready"] or not ready) else 503)

    @routes.get("/status")
    @open_to(Role.VIEWER)
    def status() -> JSONResponse:
        return JSONResponse(status_fields(deck.brain) | vitals() | overview(deck) | {"brain": deck.brain.status()})

    @routes.get("/events")
    @open_to(Role.VIEWER)
    def events(request: Request, after: components.Cursor = None, limit: components.Limit = 1000) -> JSONResponse:
        return JSONResponse(components.events(deck, request.user, after, limit))

    @routes.get("/metrics")
    @open_to(Role.VIEWER)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return routes
