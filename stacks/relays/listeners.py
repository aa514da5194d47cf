"""The gate's process as a component: in public for players, or in private for other machines' bots."""

import contextlib
import dataclasses
import json
import re
import socket
from abc import abstractmethod
from pathlib import Path
from typing import Any, TypeVar

from common.files import save_json
from common.network import is_loopback
from stacks.context import python_module
from stacks.relays.gate import protocol
from stacks.relays.gate.rules import RULES_FORMAT, Rules, ServerState
from stacks.relays.kind import SPACE_WARNING, STACK, Relay
from stacks.relays.settings import GateSettings, PrivateSettings
from supervisor.spec import Component, ConsoleError, Diagnosis, Health, Launch, Preparation, Run, Watcher

_READY = re.compile(r"^\[[\d:]+\] Listening on ")
_NO_SUCH_ADDRESS = Diagnosis(
    re.compile(r"^Cannot listen on (\S+) port \d+: (?:Can(?:no|')t assign|Address family)"),
    lambda found: f"This machine has no address {found[1]}. Set `host` to one of its own, or to 0.0.0.0.",
    blocks=True,
)
_PRIVILEGED_PORT = Diagnosis(
    re.compile(r"^Cannot listen on \S+ port (\d+): Permission denied"),
    lambda found: f"Only root may listen on port {found[1]}. Choose a port above 1023.",
    blocks=True,
)

ListenerSettingsT = TypeVar("ListenerSettingsT", GateSettings, PrivateSettings)


class Listener(Relay[ListenerSettingsT]):
    inner_port = 0  # on loopback, for chained relays and health checks; new in each life
    _run: Run | None = None
    _saved: Rules | None = None

    @abstractmethod
    def rules(self) -> Rules: ...

    def describe(self) -> Component:
        return Component(
            name=self.name,
            stack=STACK,
            launch=self.launch,
            ready=_READY,
            start_timeout=60,
            health=(Health(self._ping),),
            watcher=lambda run: _ListenerWatcher(run, self),
            diagnoses=(_NO_SUCH_ADDRESS, _PRIVILEGED_PORT),
            ports=(self._port,),
            # The lists are left out: they reach the running gate, and nobody is dropped for them.
            fingerprint=(self.settings.kind, self.settings.host, self._port, self.obstacle()),
        )

    def prepare(self, preparation: Preparation) -> Launch:
        self._run = self._saved = None
        return python_module("stacks.relays.gate", self.settings.host, str(self._port), str(self._rules_file))

    def warnings(self) -> list[str]:
        reaches_out = self.context.in_space and not is_loopback(self.settings.host)
        return super().warnings() + ([SPACE_WARNING] if reaches_out else [])

    def attach(self, run: Run, inner_port: int) -> None:
        self._run, self.inner_port = run, inner_port
        self.around.refresh()

    def feed(self, state: ServerState) -> None:
        """Give the process the present rules and the server's state."""
        if (run := self._run) is None:
            return
        try:
            if (rules := self.rules()) != self._saved:
                save_json(self._rules_file, RULES_FORMAT, dataclasses.asdict(rules))
                self._saved = rules
        except OSError as error:
            run.fail(f"Cannot write its rules: {error}")
            return
        with contextlib.suppress(ConsoleError):  # it has ended or is frozen, and its next life is fed afresh
            run.send(json.dumps(dataclasses.asdict(state)))

    @property
    def _port(self) -> int:
        return self.settings.port or self.around.port

    @property
    def _rules_file(self) -> Path:
        return self.context.workdir(self.name) / "rules.json"

    def _ping(self, run: Run, timeout: float) -> None:
        handshake = protocol.Handshake(0, protocol.HEALTH_HOST, self.inner_port, protocol.STATUS)
        with socket.create_connection(("127.0.0.1", self.inner_port), timeout) as connection:
            connection.sendall(handshake.encode() + protocol.framed(protocol.STATUS_REQUEST))
            if not connection.recv(4096):
                raise ConnectionError("the gate hung up on a ping")


class _ListenerWatcher(Watcher):
    def __init__(self, run: Run, listener: Listener[Any]) -> None:
        super().__init__(run)
        self._listener = listener

    def report(self, message: dict[str, Any]) -> None:
        if "inner_port" in message:
            self._listener.attach(self.run, message["inner_port"])
        else:
            self.run.publish("traffic", message["traffic"])


class PublicGate(Listener[GateSettings]):
    def rules(self) -> Rules:
        settings, access = self.settings, self.around.server.access
        return Rules(
            server_host=access.host,
            server_port=access.port,
            max_connections=settings.max_connections,
            connections_per_minute=settings.connections_per_minute,
            bot_names=[name.lower() for name in (*self.around.bot_names, *settings.reserved_names)],
            allow_names=[name.lower() for name in settings.allow_names],
            allow_addresses=settings.allow_addresses,
            banned_addresses=settings.banned_addresses,
        )

    def is_open(self) -> bool:
        return not is_loopback(self.settings.host)

    def allows_offline(self) -> bool:
        return self.settings.allow_offline


class PrivateGate(Listener[PrivateSettings]):
    def rules(self) -> Rules:
        access = self.around.server.access
        return Rules(
            server_host=access.host,
            server_port=access.port,
            max_connections=self.settings.max_connections,
            private=True,
            allow_addresses=self.settings.allow_addresses,
        )

    def is_open(self) -> bool:
        return False

    def allows_offline(self) -> bool:
        return True

    def obstacle(self) -> str | None:
        if self.settings.allow_addresses:
            return None
        return "It lets bots' names through, so it must be limited. List the bots' machines in its allow_addresses."
