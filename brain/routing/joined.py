"""Routes that other machines register, and keep by heartbeat."""

import asyncio
import re
from collections.abc import Callable

from pydantic import Field

from brain.errors import BrainError
from brain.routing.route import Route
from brain.settings import ROUTE_NAME, BaseUrl, RouteSettings

MAX_JOINED = 256


class Registration(RouteSettings):
    url: BaseUrl
    ttl: float = Field(15, ge=0.5, le=3600, description="Seconds without a heartbeat after which it is dropped.")


def checked_name(name: str) -> str:
    if not re.fullmatch(ROUTE_NAME, name):
        raise BrainError(400, "A route's name is up to 64 letters, digits, dots, dashes and underscores.")
    return name


class JoinedRoutes:
    """Used on the event loop alone. Nothing is stored: after a restart, each machine's next heartbeat restores it."""

    def __init__(self, changed: Callable[[], None], dropped: Callable[[str], None]) -> None:
        self.routes: dict[str, Route] = {}  # replaced, never changed, so that any thread may read it
        self._expiries: dict[str, asyncio.TimerHandle] = {}
        self._changed = changed
        self._dropped = dropped

    def holds(self, name: str, registration: Registration) -> bool:
        return name in self.routes and self.routes[name].settings == registration

    def admit(self, name: str, registration: Registration) -> None:
        """Register a route, or renew it."""
        if not self.holds(name, registration):
            if name in self.routes and self.routes[name].url != registration.url:
                raise BrainError(409, f"Another machine has joined as {name}. Choose another name.", code="name_in_use")
            if name not in self.routes and len(self.routes) >= MAX_JOINED:
                raise BrainError(429, f"{MAX_JOINED} machines have joined, which is the limit.")
            self.routes = {**self.routes, name: Route(name, "joined", registration)}
            self._changed()
        if expiry := self._expiries.get(name):
            expiry.cancel()
        self._expiries[name] = asyncio.get_running_loop().call_later(registration.ttl, self._expire, name)

    def leave(self, name: str) -> None:
        """Requests that it is answering may finish."""
        if name not in self.routes:
            raise BrainError(404, f"No machine has joined as {name!r}.")
        self._expiries.pop(name).cancel()
        self.routes = {other: route for other, route in self.routes.items() if other != name}
        self._changed()
        self._dropped(name)

    def _expire(self, name: str) -> None:
        self.routes[name].lose()
        self.leave(name)
