"""The brain's part of /status."""

import time

from brain.health import error_of, health_of, readiness
from brain.local.api import ModelStatus
from brain.protocol.bodies import Json
from brain.routing.route import Route
from brain.routing.table import Table
from brain.routing.worker import Worker
from brain.settings import BrainSettings
from brain.usage import Usage

_FROM_WORKER = ("threads", "threads_batch", "cpu_only", "cpu_backend", "n_gpu_layers", "peers")


def describe(settings: BrainSettings, table: Table, link: Worker | None, usage: Usage, *, addresses: bool) -> Json:
    report = link.report if link else None
    routes = [
        {**_route(route, table), **usage.summary("route", route.name), **({"url": route.url} if addresses else {})}
        for route in table.routes
    ]
    ready, detail = readiness(table)
    return {
        "mode": "server-only" if settings.server_only else "local-brain",
        "server_only": settings.server_only,
        "ready": ready,
        "loading": any(route["health"] == "loading" for route in routes),
        "detail": detail,
        "player_mode": settings.player_mode,
        "models": [
            {
                **((link and link.model(model.name)) or ModelStatus.of(model)).model_dump(),
                "aliases": list(model.aliases),
            }
            for model in settings.local_models()
        ],
        "routes": routes,
        "queue": {key: sum(route[key] for route in routes) for key in ("active", "waiting")},
        "engine": settings.engine if link else None,
        **{key: getattr(report, key, None) for key in _FROM_WORKER},
        "performance": report.performance.model_dump() if report else None,
    }


def _route(route: Route, table: Table) -> Json:
    own = route.settings
    unused_for_chat = route.chat_breaker.health == "untried"
    breaker = route.embed_breaker if unused_for_chat else route.chat_breaker
    return {
        "name": route.name,
        "origin": route.origin,
        "rank": own.rank,
        "model": own.model or route.chosen_model,
        "model_chosen": route.chosen_model is not None,
        "embed_model": own.embed_model,
        "serves": table.names_of(route),
        "health": health_of(route, breaker),
        "error": error_of(route),
        "last_success_seconds_ago": _seconds_since(breaker.succeeded_at),
        "last_failure_seconds_ago": _seconds_since(breaker.failed_at),
        "last_failure": breaker.last_failure,
        "learnt": route.learnt,
        "retry_in_seconds": None if route.link else round(breaker.retry_in, 1) or None,
        "active": route.queue.active,
        "waiting": route.queue.waiting,
    }


def _seconds_since(moment: float | None) -> float | None:
    return None if moment is None else round(time.monotonic() - moment, 1)
