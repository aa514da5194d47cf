"""The brain as the panel serves it."""

import asyncio
import contextlib
import secrets
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

import aiohttp

from brain import resources
from brain.budget import DailyTokens, budgets_of
from brain.errors import BrainError
from brain.exchanges import Exchanges
from brain.health import TroubleWatch, troubles
from brain.local.api import Loan
from brain.metrics import BrainCollector
from brain.protocol.bodies import Json
from brain.routing.balance import Balancer
from brain.routing.checks import RouteChecks
from brain.routing.dispatch import Dispatcher
from brain.routing.joined import JoinedRoutes, Registration
from brain.routing.route import Device, Route
from brain.routing.table import Table, configured_routes
from brain.routing.upstream import new_session
from brain.routing.worker import Worker
from brain.sender import Sender
from brain.service import Service
from brain.settings import BrainSettings
from brain.status import describe
from brain.usage import Usage
from brain.vision import Descriptions
from common.threads import Chore

_UPKEEP_SECONDS = 1.0
_CLOSE_SECONDS = 2


class Gateway:
    """Requests run on the web server's event loop. All that is not `async` may be called from any thread."""

    def __init__(self, state_dir: Path, worker: Worker, report: Callable[[str, bool], object]) -> None:
        """`report` is told when the brain stops answering (with True), and when it answers again (with False)."""
        self.node = secrets.token_hex(6)  # not stored, or panels made from one image would take each other for a loop
        self.settings = BrainSettings()
        self.usage = Usage(DailyTokens(state_dir / "daily-tokens.json"))
        self.collector = BrainCollector(self.status, self.usage)
        self.table = Table(self.settings, [])
        self._memory_limit = resources.memory_limit()
        self._worker = worker
        self._configured: list[Route] = []
        self.joined = JoinedRoutes(self._rebuild_table, self.usage.forget_route)
        self._balancer = Balancer()
        self._checks = RouteChecks()
        self._watch = TroubleWatch(report)
        self._descriptions = Descriptions()
        self.exchanges = Exchanges()
        self._web: tuple[asyncio.AbstractEventLoop, aiohttp.ClientSession] | None = None  # from the first request on
        self._lock = threading.RLock()
        self._upkeep = Chore("brain-upkeep", self._keep_up, _UPKEEP_SECONDS)
        self._upkeep.start()

    @property
    def _link(self) -> Worker | None:
        return None if self.settings.server_only else self._worker

    def configure(self, settings: BrainSettings, devices: Mapping[str, Device]) -> None:
        """Requests in progress finish under the old settings."""
        with self._lock:
            self.settings = settings
            self._configured = configured_routes(settings, self._link, self._configured, devices)
            self._rebuild_table()

    def status(self, *, addresses: bool = False) -> Json:
        """Made from what is already known, so it never waits for the worker or a route."""
        with self._lock:
            settings, table, link = self.settings, self.table, self._link
        return {
            "node": self.node,
            "memory_limit": self._memory_limit,
            **describe(settings, table, link, self.usage, addresses=addresses),
            "usage": {caller: self.usage_of(caller) for caller in self.usage.callers()},
        }

    def troubles(self) -> list[str]:
        """What keeps bots from getting answers, for the first screen."""
        return troubles(self.table) + self._spent_budgets()

    def usage_of(self, caller: str) -> Json:
        """A budget is None where no route is under it."""
        budgets, spent = budgets_of(caller, self.settings), self.usage.daily.spent
        is_billed = any(route.is_billed for route in self.table.routes)
        budget = budgets["keyed"] if is_billed or "tokens" in budgets else None
        used, cost = int(max(spent(caller, account) for account in budgets)), spent(caller, "cost")
        return {
            **self.usage.summary("caller", caller),
            "tokens_today": int(spent(caller)),
            "cost_today": round(cost, 8) or None,
            "daily_budget": budget,
            "budget_used": used,
            "budget_cost": round(budget * cost / used, 4) if budget and used and cost else None,  # at today's prices
            "chat_budget": budgets["chat"] if is_billed else None,
            "chat_used": int(spent(caller, "chat")),
        }

    def reload(self) -> None:
        """Read today's counts again, after the store has brought them back."""
        self.usage.daily.load()

    def serve(self, sender: Sender) -> Service:
        """What answers one request. Call it on the event loop."""
        self._web = self._web or (asyncio.get_running_loop(), new_session())
        sender = replace(sender, via=(*sender.via, self.node))
        dispatcher = Dispatcher(sender, self.settings, self._web[1], self._balancer, self.usage)
        return Service(self.table, dispatcher, self._descriptions, self.exchanges)

    def act_on_model(self, name: str, action: Literal["load", "unload"]) -> None:
        """Blocks until the worker has accepted, which takes a moment; the work itself shows in `status`."""
        link, names = self._link, [model.name for model in self.settings.local_models()]
        if link is None:
            raise BrainError(400, "This panel is in server-only mode. Set MINECRAFT_SERVER_ONLY=0 for local models.")
        if name not in names:
            raise BrainError(404, f"There is no local model {name!r}. There are: {', '.join(names)}.")
        link.act(name, action)

    def lend(self, name: str, loan: Loan | None) -> bool:
        """Take the heartbeat of a machine that lends memory or, with None, its leaving. Blocks. True if it is new."""
        if (link := self._link) is None or not self.settings.split:
            advice = "Set MINECRAFT_SERVER_ONLY=0, and brain.split to a local model such as main."
            raise BrainError(400, f"This panel has no model to split. {advice}")
        return link.lend(name, loan)

    async def join(self, name: str, registration: Registration) -> bool:
        """Add a machine's route, which must be within reach from here, or take its heartbeat. True if it is new."""
        if self.settings.is_reserved(name) or any(route.name == name for route in self._configured):
            raise BrainError(400, f"The name {name} is reserved or belongs to a configured route. Choose another.")
        if is_new := not self.joined.holds(name, registration):
            await self.serve(Sender("operator")).models_of(Route(name, "joined", registration))
        self.joined.admit(name, registration)
        return is_new

    def close(self) -> None:
        self._upkeep.close()
        self.usage.daily.save()
        if self._web:
            loop, session = self._web
            if loop.is_running():
                loop.call_soon_threadsafe(self._checks.cancel)
                with contextlib.suppress(TimeoutError):
                    asyncio.run_coroutine_threadsafe(session.close(), loop).result(_CLOSE_SECONDS)
            else:
                asyncio.run(session.close())

    def _rebuild_table(self) -> None:
        with self._lock:
            taken = {route.name for route in self._configured}
            joined = [route for name, route in self.joined.routes.items() if name not in taken]
            self.table = Table(self.settings, [*self._configured, *joined])

    def _spent_budgets(self) -> list[str]:
        """A budget of 0 is a choice and no news."""
        daily, texts = self.usage.daily, []
        for caller in sorted(daily.callers()):
            exhausted = daily.exhausted(caller, self.settings)
            texts += [text for account, text in exhausted.items() if daily.spent(caller, account)][:1]
        return texts

    def _keep_up(self) -> None:
        self.usage.daily.save()
        if link := self._link:
            link.poll()
        self._watch.update(troubles(self.table), self._spent_budgets())
        if self._web:  # no route can have failed before
            loop, session = self._web
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._checks.start_due, self.table, session, Sender("", (self.node,)).headers)
