"""The brain's part of /status."""

from brain.errors import BrainError
from brain.local.api import ModelStatus
from brain.local.settings import HubFile, LocalModel
from brain.protocol.bodies import Json
from brain.routing.route import Route, Target
from brain.routing.table import Table
from brain.routing.worker import WorkerLink
from brain.settings import MAIN, BrainSettings
from brain.usage import Usage

_LOCAL_HEALTH = {"ready": "healthy", "loading": "loading", "down": "failing"}


def describe(settings: BrainSettings, table: Table, link: WorkerLink | None, usage: Usage, *, addresses: bool) -> Json:
    report = link.report if link else None
    routes = [
        {**_route(route, table), **usage.of_route(route.name), **({"url": route.url} if addresses else {})}
        for route in table.routes
    ]
    ready, detail = _readiness(table)
    return {
        "mode": "server-only" if settings.server_only else "local-brain",
        "server_only": settings.server_only,
        "ready": ready,
        "loading": any(route["health"] == "loading" for route in routes),
        "detail": detail,
        "player_mode": settings.player_mode,
        "models": [_model(model, link) for model in settings.local_models()],
        "routes": routes,
        "queue": {key: sum(route[key] for route in routes) for key in ("active", "waiting")},
        "engine": settings.engine if link else None,
        **{key: getattr(report, key, None) for key in ("threads", "threads_batch", "cpu_only")},
        "performance": report.performance.model_dump() if report else None,
    }


def _readiness(table: Table) -> tuple[bool, str]:
    """Whether a request for `main` can expect an answer now, and why."""
    try:
        targets = table.chat(MAIN)
    except BrainError as error:
        return False, error.message
    able = [target.route for target in targets if _is_able(target)]
    if sound := [_with_model(route) for route in able if route.link or not route.chat_breaker.last_error]:
        return True, f"The model main is served by {', '.join(sound)}."
    if able:
        return True, f"The last request failed. {able[0].chat_breaker.last_error}"
    if any(target.standing == "loading" for target in targets):
        return False, "The local model is loading. Requests wait for it."
    return False, " ".join(_trouble(target.route) or "" for target in targets)


def _with_model(route: Route) -> str:
    return f"{route.name} (as {route.chosen_model}, chosen from its list)" if route.chosen_model else route.name


def _is_able(target: Target) -> bool:
    return target.standing == "ready" and (target.route.link is not None or not target.breaker.is_open)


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
        "health": _LOCAL_HEALTH[route.link.standing(_local_name(route))] if route.link else breaker.health,
        "error": _trouble(route),
        "retry_in_seconds": None if route.link else round(breaker.retry_in, 1) or None,
        "active": route.queue.active,
        "waiting": route.queue.waiting,
    }


def _trouble(route: Route) -> str | None:
    if route.link:
        return route.link.trouble(_local_name(route))
    if route.name == "gemini" and not route.settings.model:
        return "Set GEMINI_MODEL."
    embedding = route.embed_breaker.last_error
    return route.chat_breaker.last_error or (embedding and f"Embeddings: {embedding}")


def _local_name(route: Route) -> str:
    return route.settings.model or route.settings.embed_model or ""


def _model(model: LocalModel, link: WorkerLink | None) -> Json:
    source = str(model.source) if isinstance(model.source, HubFile) else model.source.name
    unreported = ModelStatus(name=model.name, kind=model.kind, source=source, preload=model.preload)
    return {**((link and link.model(model.name)) or unreported).model_dump(), "aliases": list(model.aliases)}
