"""A bounded queue in front of a route, in which callers take turns."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator

from brain.routing.failures import RouteFailure

_RETRY_AFTER = 5


class FairQueue:
    """Used on the event loop alone, though any thread may read `active` and `waiting`."""

    def __init__(self, name: str, slots: int) -> None:
        self.slots = slots
        self.active = 0
        self.waiting = 0
        self._name = name
        # A lane for each caller, in the order of their next turns. A waiter is told whether it got a slot.
        self._lanes: dict[str, deque[asyncio.Future[bool]]] = {}

    @property
    def load(self) -> float:
        return (self.active + self.waiting) / self.slots

    @contextlib.asynccontextmanager
    async def turn(self, caller: str, size: int, timeout: float) -> AsyncIterator[None]:
        """Raises a 429 if `size` requests wait already, or no slot comes free within `timeout` seconds."""
        if self.active < self.slots and not self.waiting:
            self.active += 1
        else:
            await self._wait(caller, size, timeout)
        try:
            yield
        finally:
            self._release()

    async def _wait(self, caller: str, size: int, timeout: float) -> None:
        if self.waiting >= size:
            # The caller with the most places loses its newest, so that one flood cannot lock others out.
            greediest = max(self._lanes, key=lambda name: len(self._lanes[name]), default=caller)
            if len(self._lanes.get(greediest, ())) <= len(self._lanes.get(caller, ())) + 1:
                raise self._refusal(f"its queue of {size} is full")
            self._remove(greediest, self._lanes[greediest][-1]).set_result(False)
        turn: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._lanes.setdefault(caller, deque()).append(turn)
        self.waiting += 1
        try:
            await asyncio.wait([turn], timeout=timeout)
        except asyncio.CancelledError:
            if not turn.done():
                self._remove(caller, turn)
            elif turn.result():
                self._release()
            raise
        if not turn.done():
            self._remove(caller, turn)
            raise self._refusal(f"no turn came within {timeout:g} s")
        if not turn.result():
            raise self._refusal(f"its queue of {size} is full, and this caller holds the most places")

    def _release(self) -> None:
        """The slot goes straight to the caller whose turn is next, and that caller to the back of the round."""
        if not self._lanes:
            self.active -= 1
            return
        caller = next(iter(self._lanes))
        lane = self._lanes[caller] = self._lanes.pop(caller)
        self._remove(caller, lane[0]).set_result(True)

    def _remove(self, caller: str, turn: asyncio.Future[bool]) -> asyncio.Future[bool]:
        self._lanes[caller].remove(turn)
        self.waiting -= 1
        if not self._lanes[caller]:
            del self._lanes[caller]
        return turn

    def _refusal(self, reason: str) -> RouteFailure:
        message = f"The route {self._name} is overloaded: {reason}. Try again shortly."
        return RouteFailure(429, message, code="queue_full", retry_after=_RETRY_AFTER)
