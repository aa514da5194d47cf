"""A route: one endpoint, with its queue and what is known of its health."""

import asyncio
import contextlib
import urllib.request
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from brain.routing.breaker import Breaker
from brain.routing.queue import FairQueue
from brain.routing.quirks import Quirks
from brain.routing.worker import Standing, Worker
from brain.settings import RouteSettings
from common.network import is_loopback

Origin = Literal["remote", "joined", "local", "device"]


@dataclass(frozen=True)
class Device:
    """An endpoint that runs as a supervised component, such as a phone."""

    settings: RouteSettings
    state: Callable[[], tuple[str, str]]  # its supervised state and the reason for it; must not block


class Route:
    """A change of settings makes a new route, and so a fresh start for its breakers."""

    def __init__(self, name: str, origin: Origin, settings: RouteSettings, link: Worker | None = None) -> None:
        self.name = name
        self.origin = origin
        self.settings = settings
        self.link = link
        self.device: Device | None = None
        self.addresses = settings.addresses()[: 1 if link else None]  # the first that answers a chat is kept alone
        self.proxy = _proxy_for(self.url)
        self.queue = FairQueue(name, settings.concurrency)
        # Apart, because many servers chat well and cannot embed at all.
        self.chat_breaker = Breaker()
        self.embed_breaker = Breaker()
        self.chosen_model: str | None = None  # taken from its list, because no model is set and it refused `main`
        self.quirks: dict[str, Quirks] = {}  # by model; replaced and never changed, so any thread may read it
        self.is_lost = False
        self.last_turn = 0.0  # when it was last sent a request, so that idle routes take turns
        self._waits: set[asyncio.Timeout] = set()

    @property
    def url(self) -> str:
        return next(iter(self.addresses), "")

    @property
    def local_name(self) -> str:
        return self.settings.model or self.settings.embed_model or ""

    @property
    def has_loaded_model(self) -> bool:
        model = self.link and self.link.model(self.local_name)
        return bool(model and model.state == "loaded")

    @property
    def learnt(self) -> list[str]:
        return list(dict.fromkeys(note for quirks in self.quirks.values() for note in quirks.notes()))

    def absence(self) -> str | None:
        """Why a device cannot be asked now, if it cannot."""
        state, detail = self.device.state() if self.device else ("running", "")
        return None if state == "running" else f"The route {self.name} is not running. {detail}".strip()

    @property
    def silence(self) -> float:
        """The supervisor watches the worker and devices, which may be slow for good reason."""
        return 0 if self.link or self.device else max(self.chat_breaker.silence, self.embed_breaker.silence)

    @property
    def is_switched_off(self) -> bool:
        """Its component is stopped or blocked, which that component's own card says."""
        supervised = self.link or self.device
        return supervised is not None and supervised.state()[0] in ("stopped", "blocked")

    @property
    def key(self) -> str | None:
        return self.settings.api_key.get_secret_value() if self.settings.api_key else None

    @property
    def is_billed(self) -> bool:
        """The keys of the worker and of devices are our own."""
        return bool(self.key) and self.origin in ("remote", "joined")

    def scrub(self, text: str) -> str:
        """Providers quote a wrong key in their errors, which reach bots and the page. A short one is a mere word."""
        return text.replace(self.key, "***") if self.key and len(self.key) >= 6 else text

    @contextlib.asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """A time-out that `lose` cuts short."""
        async with asyncio.timeout(0 if self.is_lost else seconds) as wait:
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.discard(wait)

    def lose(self) -> None:
        """The machine is gone, so stop waiting for its answers."""
        self.is_lost = True
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)


@dataclass(frozen=True)
class Target:
    """A route, and the model to ask it for."""

    route: Route
    model: str
    breaker: Breaker
    named_by_caller: bool = False  # then an unknown model is the caller's mistake, not the route's

    @property
    def standing(self) -> Standing:
        if self.route.link:
            return self.route.link.standing(self.model)
        return "down" if self.breaker.retry_in or self.route.is_lost or self.route.absence() else "ready"


def _proxy_for(url: str) -> str | None:
    """Looked up once, since aiohttp would do it on a thread for every request."""
    parts = urlsplit(url)
    if is_loopback(parts.hostname or "") or urllib.request.proxy_bypass(parts.netloc):
        return None
    return urllib.request.getproxies().get(parts.scheme)
