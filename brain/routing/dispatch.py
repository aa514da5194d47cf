"""Getting a request answered by one of its routes: the queue, failover and retries."""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import aiohttp

from brain.budget import accounts
from brain.errors import BrainError
from brain.routing.balance import Balancer, Habit
from brain.routing.checks import check, check_timeout
from brain.routing.failures import RouteFailure, blames_request, refused_by
from brain.routing.route import Route, Target
from brain.routing.upstream import RouteClient
from brain.sender import Sender
from brain.settings import BrainSettings
from brain.usage import Meter, Usage
from common.backoff import Backoff

TIMEOUT_WITH_FALLBACK = 60.0
TIMEOUT_ALONE = 600.0

_GAVE_UP_SECONDS = 3  # a caller that leaves sooner has changed its mind, and was not kept waiting
_LASTING = ("route_key_refused", "route_account_refused", "insufficient_quota", "model_not_found")
_FAIL_A_BOT = ("route_timeout", "invalid_answer")  # a check, being small and plain, meets neither
_PAUSES = Backoff(0.25, jitter=0.25)

Payload = TypeVar("Payload")
Item = TypeVar("Item")


class UnknownModel(BrainError):
    """The endpoint does not know a name that the caller chose."""


@dataclass(frozen=True)
class RoutedRequest(Generic[Payload, Item]):
    meter: Meter
    targets: list[Target]
    ask: Callable[[RouteClient, Payload, str, Meter], AsyncGenerator[Item, None]]
    payload: Callable[[Target], Awaitable[Payload]]  # may itself ask a route, so it runs before a slot is taken
    habit: Habit | None = None


@dataclass(frozen=True)
class Dispatcher:
    sender: Sender
    settings: BrainSettings
    session: aiohttp.ClientSession
    balancer: Balancer
    usage: Usage

    async def answer(self, job: RoutedRequest[Any, Item]) -> AsyncGenerator[Item, None]:
        """The items of the first route that yields any. From then on its failure is the request's."""
        failures: dict[Route, RouteFailure] = {}
        async with contextlib.aclosing(self._plan(job, failures)) as plan:
            async for target, has_fallback in plan:
                has_begun = False
                try:
                    async with contextlib.aclosing(self._attempt(job, target, has_fallback)) as items:
                        async for item in items:
                            has_begun = True
                            yield item
                    return
                except RouteFailure as failure:
                    if has_begun:
                        raise
                    failures[target.route] = failure
                if time.monotonic() >= self.sender.deadline:
                    break
        raise _summary(list(failures.values()))

    async def _plan(
        self, job: RoutedRequest[Any, Item], failures: dict[Route, RouteFailure]
    ) -> AsyncGenerator[tuple[Target, bool], None]:
        """Each target to try, and whether another stands ready behind it. A model that is loading comes last."""
        loading = [target for target in job.targets if target.standing == "loading"]
        left = [target for target in job.targets if target not in loading]
        paused = 0.0
        for round_number in range(self.settings.retries + 1):
            ordered = self.balancer.order(left, job.habit)
            for position, target in enumerate(ordered, 1):
                yield target, any(other.standing == "ready" for other in ordered[position:])
            # The link to the worker does its own waiting.
            left = [target for target in left if failures[target.route].transient and not target.route.link]
            if not left or round_number == self.settings.retries:
                break
            pause = max(_PAUSES.delay(round_number, random.random()), min(target.breaker.asked_wait for target in left))
            paused += pause
            if paused > self.settings.retry_wait or time.monotonic() + pause >= self.sender.deadline:
                break
            await asyncio.sleep(pause)
        for target in loading:
            yield target, False

    async def _attempt(
        self, job: RoutedRequest[Any, Item], target: Target, has_fallback: bool
    ) -> AsyncGenerator[Item, None]:
        route, breaker, caller = target.route, target.breaker, self.sender.caller
        if absence := route.absence():
            raise RouteFailure(503, absence, code="brain_down")
        if breaker.asked_wait and not route.link:
            message = f"{breaker.last_error} It asked for a wait, of which {breaker.asked_wait:.0f} s are left."
            raise RouteFailure(429, message, code="rate_limit_exceeded", retry_after=breaker.asked_wait, transient=True)
        timeout = route.settings.timeout or (TIMEOUT_WITH_FALLBACK if has_fallback else TIMEOUT_ALONE)
        # Half of the caller's time is kept for the routes behind this one.
        allowed = (self.sender.deadline - time.monotonic()) / (2 if has_fallback else 1)
        deadline = time.monotonic() + allowed
        client = RouteClient(self.session, route, self.sender.headers, timeout, self.settings.load_wait, deadline)
        self.balancer.sending(route, job.habit)
        payload = await job.payload(target)
        was_open = breaker.is_open
        queue_wait = min(self.settings.queue_wait, round(allowed, 1))
        async with route.queue.turn(caller, self.settings.queue_size, queue_wait):
            if has_fallback and breaker.is_open and not was_open:
                raise RouteFailure(503, breaker.last_error or "", code="route_failed")  # it broke while we queued
            charged = accounts(route, is_chat=self.sender.is_chat)
            self.usage.daily.check(caller, charged, self.settings)
            try:
                with (
                    self.usage.attempt(caller, charged, route, job.meter) as meter,
                    _judged(target, timeout, meter, for_bot=job.habit is not None),
                ):
                    async with contextlib.aclosing(job.ask(client, payload, target.model, meter)) as items:
                        async for item in items:
                            yield item
            except BrainError as refusal:
                is_unclear = type(refusal) is BrainError and not (route.link or blames_request(refusal))
                checking = replace(client, timeout=check_timeout(route))
                # If it refuses the plainest question too, the fault is the route's, whatever its words.
                if has_fallback and is_unclear and (said := await check(checking, breaker)):
                    raise RouteFailure(502, said, code="route_failed") from None
                raise


@contextlib.contextmanager
def _judged(target: Target, timeout: float, meter: Meter, *, for_bot: bool) -> Iterator[None]:
    """Tell the breaker how the attempt went."""
    route, breaker = target.route, target.breaker
    breaker.began(timeout)
    try:
        yield
    except RouteFailure as failure:
        if failure.status == 404 and target.named_by_caller:
            raise UnknownModel(404, failure.message) from None
        if not route.link or target.standing == "ready":  # otherwise the worker's state already tells the cause
            breaker.failed(failure.message, failure.retry_after, lasting=failure.code in _LASTING)
            if for_bot and failure.code in _FAIL_A_BOT:
                breaker.failed_a_bot()
        raise
    except BrainError as refusal:
        if for_bot or not (route.link or target.named_by_caller):
            breaker.refused(refused_by(route.name, refusal))
        if for_bot:
            breaker.failed_a_bot()
        raise
    except asyncio.CancelledError:
        waited = time.monotonic() - meter.started
        meter.abandoned = True
        meter.unanswered = waited >= _GAVE_UP_SECONDS and meter.first_token_at is None
        if meter.unanswered and not route.link:
            breaker.failed(f"The route {route.name} was silent for {waited:.0f} s, until its caller gave up.")
        raise
    else:
        breaker.succeeded(took=(meter.first_token_at or time.monotonic()) - meter.started)
    finally:
        breaker.ended(in_silence=meter.abandoned)


def _summary(failures: list[RouteFailure]) -> BrainError:
    if len({failure.message for failure in failures}) == 1:
        return failures[0]
    waits = [failure.retry_after for failure in failures if failure.retry_after is not None]
    status = 429 if any(failure.status == 429 for failure in failures) else 503
    message = "No route could answer. " + " ".join(failure.message for failure in failures)
    return BrainError(status, message, code="all_routes_failed", retry_after=min(waits, default=None))
