"""The relays of one panel: their components, and the thread that keeps the gates informed."""

import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from common.threads import Chore
from stacks.context import Context, Notice
from stacks.kinds import Demands, KindSettings, Server, kind_table
from stacks.minecraft.live import SERVER
from stacks.relays.friends import Friends
from stacks.relays.gate.rules import ServerState
from stacks.relays.geyser import Geyser
from stacks.relays.kind import Relay, Surroundings
from stacks.relays.listeners import Listener, PrivateGate, PublicGate
from stacks.relays.viaproxy import ViaProxy
from supervisor.spec import Component
from supervisor.status import Status

KINDS: dict[str, type[Relay[Any]]] = kind_table(PublicGate, PrivateGate, ViaProxy, Geyser, Friends)


class RelayStack:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._relays: dict[str, Relay[Any]] = {}
        self._server_state = ServerState("stopped")
        self._configuring = threading.Lock()
        # Feeding takes a lock and encodes long lists, which the supervisor's own thread must never wait for.
        self._feeder = Chore("relay-feeder", self._feed, every=60)
        self._feeder.start()
        self._unsubscribe = context.supervisor.subscribe(self._status_changed)

    def plan(
        self, relays: Mapping[str, KindSettings], *, server: Server, port: int, bot_names: Sequence[str]
    ) -> list[Component]:
        """The components that `configure` would give. They are for comparing, since no running relay made them."""
        return [relay.describe() for relay in self._drafts(relays, server, port, bot_names)]

    def demands(self, relays: Mapping[str, KindSettings], *, server: Server) -> dict[str, Demands]:
        drafts = self._drafts(relays, server, 0, ())
        return {relay.name: Demands(relay.memory_mb(), relay.versions(), relay.obstacle()) for relay in drafts}

    def configure(
        self, relays: Mapping[str, KindSettings], *, server: Server, port: int, bot_names: Sequence[str]
    ) -> list[Component]:
        configured: dict[str, Relay[Any]] = {}
        around = Surroundings(server, port, bot_names, configured, self._feeder.wake)
        for name, settings in relays.items():
            kind, known = KINDS[settings.kind], self._relays.get(name)
            configured[name] = known if type(known) is kind else kind(name, self._context, settings, around)
        with self._configuring:
            for name, relay in configured.items():
                relay.settings, relay.around = relays[name], around
            self._relays = configured
        self._feeder.wake()
        return [relay.describe() for relay in configured.values()]

    def notices(self) -> list[Notice]:
        return [notice for relay in self._relays.values() for notice in relay.notices()]

    def close(self) -> None:
        self._unsubscribe()
        self._feeder.close()

    def _drafts(
        self, relays: Mapping[str, KindSettings], server: Server, port: int, bot_names: Sequence[str]
    ) -> Iterable[Relay[Any]]:
        drafts: dict[str, Relay[Any]] = {}
        around = Surroundings(server, port, bot_names, drafts, lambda: None)
        drafts |= {name: KINDS[entry.kind](name, self._context, entry, around) for name, entry in relays.items()}
        return drafts.values()

    def _status_changed(self, status: Status) -> None:
        if status.name == SERVER:
            wait = status.retry_in_seconds
            retry_at = None if wait is None else time.monotonic() + wait
            self._server_state = ServerState(status.state.value, status.wanted, retry_at)
            self._feeder.wake()

    def _feed(self) -> None:
        with self._configuring:
            for relay in self._relays.values():
                if isinstance(relay, Listener):
                    relay.feed(self._server_state)
