"""Trying a failed route again, so that it recovers, or is known to be down, without any bot having to find out."""

import asyncio
from collections.abc import AsyncIterator

import aiohttp

from brain.errors import BrainError
from brain.local.settings import ADA
from brain.protocol.bodies import Json
from brain.routing import negotiation
from brain.routing.breaker import Breaker
from brain.routing.failures import RouteFailure, refused_by
from brain.routing.route import Route
from brain.routing.table import Table
from brain.routing.upstream import RouteClient
from brain.settings import MAIN
from brain.usage import Meter

CHECK_TEXT = "Say OK, to show that you answer."
CHECK_SECONDS = 60.0

_CHECK: Json = {"messages": [{"role": "user", "content": CHECK_TEXT}], "max_tokens": 16}


class RouteChecks:
    """Used on the event loop alone. A healthy or untried route is never checked, so it costs no tokens."""

    def __init__(self) -> None:
        self._running: dict[Breaker, asyncio.Task[str | None]] = {}

    def start_due(self, table: Table, session: aiohttp.ClientSession, headers: dict[str, str]) -> None:
        self._running = {breaker: task for breaker, task in self._running.items() if not task.done()}
        for route in table.routes:
            for breaker in (route.chat_breaker, route.embed_breaker):
                if breaker.needs_check and breaker not in self._running and _is_free(route):
                    client = RouteClient(session, route, headers, check_timeout(route))
                    self._running[breaker] = asyncio.create_task(check(client, breaker))

    def cancel(self) -> None:
        for task in self._running.values():
            task.cancel()


def _is_free(route: Route) -> bool:
    """A check must not make the worker load a model, or compete with a bot for a CPU that we run."""
    if route.link or route.device:
        return not route.queue.active and (route.has_loaded_model if route.link else not route.absence())
    return True


def check_timeout(route: Route) -> float:
    return min(route.settings.timeout or CHECK_SECONDS, CHECK_SECONDS)


async def check(client: RouteClient, breaker: Breaker) -> str | None:
    """Asks the smallest question, and tells the breaker. Returns why it failed, if it did."""
    route, meter = client.route, Meter()
    asking: AsyncIterator[object]
    if breaker is route.chat_breaker:
        asking = negotiation.chat(client, _CHECK, route.settings.model or MAIN, meter)
    else:
        asking = client.embed([CHECK_TEXT], route.settings.embed_model or ADA, meter)
    breaker.began(client.timeout)
    try:
        async for _ in asking:
            pass
    except BrainError as error:
        said = error.message if isinstance(error, RouteFailure) else refused_by(route.name, error)
        breaker.check_failed(said, error.retry_after)
        return said
    else:
        breaker.succeeded(by_check=True)
        return None
    finally:
        breaker.ended(in_silence=meter.abandoned)
