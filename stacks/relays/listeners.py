"""The gate's process as a component: in public for players, or in private for other machines' bots."""

import contextlib
import dataclasses
import json
import re
import secrets
import socket
from ipaddress import ip_network
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from common.network import is_loopback
from common.settings import Port, split_at_commas
from stacks.context import python_module
from stacks.kinds import KindSettings
from stacks.relays.gate import protocol
from stacks.relays.gate.rules import KEY_VARIABLE, MAX_RULES_BYTES, Rules, ServerState
from stacks.relays.kind import SPACE_WARNING, Host, Relay
from supervisor.spec import Component, ConsoleError, Diagnosis, Health, Launch, Preparation, Run, Watcher

MAX_LIST = 10_000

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


def _network(text: str) -> str:
    try:
        ip_network(text, strict=False)
    except ValueError:
        raise ValueError(f"{text!r} is no IP address or range; write it as 192.168.1.7 or 192.168.1.0/24") from None
    return text


def _not_everyone(networks: list[str]) -> list[str]:
    if any(ip_network(text, strict=False).prefixlen == 0 for text in networks):
        raise ValueError("that range is every address; list only the machines that run your bots")
    return networks


Networks = Annotated[
    list[Annotated[str, AfterValidator(_network)]], Field(max_length=MAX_LIST), BeforeValidator(split_at_commas)
]
Names = Annotated[
    list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,16}$")]],
    Field(max_length=MAX_LIST),
    BeforeValidator(split_at_commas),
]


class GateSettings(KindSettings):
    kind: Literal["gate"] = Field("gate", description="The built-in listener that players join.")
    host: Host = Field("127.0.0.1", description="Where it listens; 0.0.0.0 opens it to other machines.")
    port: Port | None = Field(None, description="Its port, if not `minecraft.port`.")
    allow_offline: bool = Field(
        False, description="Let other machines reach an offline-mode server, through it or a relay chained to it."
    )
    allow_names: Names = Field([], description="If not empty, only these players may join.")
    allow_addresses: Networks = Field([], description="If not empty, only these addresses and ranges may connect.")
    banned_addresses: Networks = Field([], description="Addresses and ranges that may not connect.")
    reserved_names: Names = Field([], description="Names of other machines' bots, refused like those of our own.")
    connections_per_minute: int = Field(120, ge=1, le=100_000, description="The most that one address may open.")
    max_connections: int = Field(400, ge=1, le=10_000, description="The most players that it carries at once.")


class PrivateSettings(KindSettings):
    kind: Literal["private"] = Field("private", description="The listener for bots on other machines.")
    host: Host = Field("0.0.0.0", description="Where it listens.")
    port: Port = Field(25566, description="Its port.")
    allow_addresses: Annotated[Networks, AfterValidator(_not_everyone)] = Field(
        [], description="The only addresses and ranges that may connect; required."
    )
    max_connections: int = Field(400, ge=1, le=10_000, description="The most players that it carries at once.")


ListenerSettingsT = TypeVar("ListenerSettingsT", GateSettings, PrivateSettings)


class Listener(Relay[ListenerSettingsT]):
    made_by_variable = False
    inner_port = 0  # on loopback, for chained relays and health checks; new in each life
    _run: Run | None = None
    _sent: Rules | None = None
    _key = ""

    def rules(self) -> Rules:
        settings, access = self.settings, self.around.server.access
        return Rules(access.host, access.port, settings.max_connections, allow_addresses=settings.allow_addresses)

    def describe(self) -> Component:
        if len(json.dumps(dataclasses.asdict(self.rules()))) > MAX_RULES_BYTES:
            raise ValueError(f"The lists of {self.name} come to more than 1 MB. Join addresses into ranges.")
        return dataclasses.replace(
            super().describe(),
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
        self._run = self._sent = None
        self._key = secrets.token_hex()
        return python_module("stacks.relays.gate", self.settings.host, str(self._port), env={KEY_VARIABLE: self._key})

    def warnings(self) -> list[str]:
        reaches_out = self.context.in_space and not is_loopback(self.settings.host)
        return super().warnings() + ([SPACE_WARNING] if reaches_out else [])

    def attach(self, run: Run, inner_port: int) -> None:
        self._run, self.inner_port = run, inner_port
        self.around.refresh()

    def feed(self, state: ServerState) -> None:
        """Send the process the server's state, and the rules if they have changed. A full disk cannot stop this."""
        if (run := self._run) is None:
            return
        rules = self.rules()
        news = {"server": dataclasses.asdict(state)}
        if rules != self._sent:
            news["rules"] = dataclasses.asdict(rules)
        with contextlib.suppress(ConsoleError):  # it has ended or is frozen, and its successor is told everything
            run.send(f"{self._key} {json.dumps(news, separators=(',', ':'))}")
            self._sent = rules

    @property
    def _port(self) -> int:
        return self.settings.port or self.around.port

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
    settings_model = GateSettings
    variables: ClassVar = {
        "RELAY_HOST": "host",
        "RELAY_ALLOW_OFFLINE": "allow_offline",
        "RELAY_ALLOW_NAMES": "allow_names",
        "RELAY_ALLOW_ADDRESSES": "allow_addresses",
        "RELAY_RESERVED_NAMES": "reserved_names",
    }

    def rules(self) -> Rules:
        settings = self.settings
        return dataclasses.replace(
            super().rules(),
            connections_per_minute=settings.connections_per_minute,
            bot_names=[name.lower() for name in (*self.around.bot_names, *settings.reserved_names)],
            allow_names=[name.lower() for name in settings.allow_names],
            banned_addresses=settings.banned_addresses,
        )

    def is_open(self) -> bool:
        return not is_loopback(self.settings.host)

    def allows_offline(self) -> bool:
        return self.settings.allow_offline


class PrivateGate(Listener[PrivateSettings]):
    settings_model = PrivateSettings

    def rules(self) -> Rules:
        return dataclasses.replace(super().rules(), private=True)

    def is_open(self) -> bool:
        return False

    def allows_offline(self) -> bool:
        return True

    def obstacle(self) -> str | None:
        if self.settings.allow_addresses:
            return None
        return "It lets bots' names through, so it must be limited. List the bots' machines in its allow_addresses."
