"""Bounds how fast a secret can be guessed.

A quick answer to a right guess would give it away, so once the wrong ones have used up their share, every guess waits
for its turn before it is even checked.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from starlette.requests import HTTPConnection
from starlette.types import Message, Receive

from common.errors import Refused

FREE_GUESSES = 10
PAUSE_SECONDS = 2.0
MAX_WAIT_SECONDS = 20.0


class TooManyGuesses(Refused):
    status = 429

    def __init__(self) -> None:
        super().__init__("Too many wrong passwords are being tried. Try again in a minute.")


class Client:
    """The sender of a request that may have to wait. Read the request from `receive`."""

    def __init__(self, request: HTTPConnection, receive: Receive) -> None:
        host = request.client.host if request.client else ""
        self.address = hash((host, request.headers.get("x-forwarded-for"), request.scope["http_version"]))
        self._receive = receive
        self._early: deque[Message] = deque()

    async def receive(self) -> Message:
        return self._early.popleft() if self._early else await self._receive()

    async def has_left(self) -> bool:
        try:
            async with asyncio.timeout(0):
                self._early.append(await self._receive())
        except TimeoutError:
            return False
        return bool(self._early[-1]["type"] == "http.disconnect")


@dataclass
class _Line:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    free_at: float = float("-inf")


class Guesses:
    """Addresses take turns, and those that have guessed right have a line of their own, which strangers cannot fill."""

    def __init__(self) -> None:
        self._known: deque[int] = deque(maxlen=1000)
        self._lines = {True: _Line(), False: _Line()}
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def check(self, client: Client, is_right: Callable[[], Awaitable[bool]]) -> bool:
        is_known = client.address in self._known
        line, turn = self._lines[is_known], self._turns.setdefault(client.address, asyncio.Lock())
        try:
            async with asyncio.timeout(MAX_WAIT_SECONDS), turn, line.lock:
                if (before := line.free_at) > time.monotonic():
                    if await client.has_left():
                        raise TooManyGuesses
                    await asyncio.sleep(before - time.monotonic())
                line.free_at = max(before, time.monotonic() - (FREE_GUESSES - 1) * PAUSE_SECONDS) + PAUSE_SECONDS
                if not await is_right():
                    return False
                line.free_at = before
        except TimeoutError:
            raise TooManyGuesses from None
        if not is_known:
            self._known.append(client.address)
        return True
