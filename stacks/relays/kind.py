"""What a kind of relay gives the stack, and what all kinds share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import AfterValidator, Field

from common.network import is_loopback
from stacks.context import Context
from stacks.kinds import Kind, KindSettings, Server
from stacks.versions import GameVersions
from supervisor.spec import Blocked, Component, Launch, Preparation

STACK = "relays"

SPACE_WARNING = (
    "A Space takes connections on its one web port alone, and makes them only to ports 80, 443 and 8080, so players "
    "are unlikely to get through. Hugging Face's content policy forbids using proxies to get round such limits, and "
    "Spaces have been locked for it. Stop this relay unless you have the host's consent."
)
_OFFLINE_REFUSAL = (
    "This would open an offline-mode server to other machines, where anyone can join under any name. To accept that, "
    "set RELAY_ALLOW_OFFLINE=1 (the gate's allow_offline), and limit who may join with RELAY_ALLOW_NAMES or "
    "RELAY_ALLOW_ADDRESSES."
)
_OFFLINE_WARNING = (
    "The server is in offline mode and open to other machines: whoever reaches it can take any player's name, an "
    "operator's included. Limit who may join with the gate's allow_addresses and allow_names."
)


def _address(text: str) -> str:
    try:
        return str(ip_address("127.0.0.1" if text == "localhost" else text))
    except ValueError:
        raise ValueError(f"{text!r} is no IP address; use 127.0.0.1 for this machine or 0.0.0.0 for all") from None


Host = Annotated[str, AfterValidator(_address)]
RelayName = Annotated[str, Field(max_length=64)]
SettingsT = TypeVar("SettingsT", bound=KindSettings)


@dataclass(frozen=True)
class Surroundings:
    server: Server
    port: int  # the players' port
    bot_names: Sequence[str]
    relays: Mapping[str, "Relay[Any]"]
    refresh: Callable[[], None]  # asks the stack to feed its gates


class Relay(Kind, ABC, Generic[SettingsT]):
    def __init__(self, name: str, context: Context, settings: SettingsT, around: Surroundings) -> None:
        super().__init__(name, context)
        self.settings = settings
        self.around = around

    def describe(self) -> Component:
        """A kind adds its checks and fingerprint. It runs for every plan, so it must be quick and change nothing."""
        confinement = self.context.confinement(self.name, self.context.workdir(self.name))
        return Component(self.name, STACK, self.launch, self.needs(), confinement=confinement)

    def needs(self) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def prepare(self, preparation: Preparation) -> Launch:
        """Install and configure it, on a thread of its own."""

    @abstractmethod
    def is_open(self) -> bool:
        """Whether strangers on other machines can reach it."""

    @abstractmethod
    def allows_offline(self) -> bool:
        """The operator's consent, which is a setting of the gate at the end of the chain."""

    def versions(self) -> GameVersions | None:
        """The game versions that it can lead to, which the server chooses its own from. None means any."""
        return None

    def memory_mb(self) -> int:
        """What it typically uses, which the server's heap leaves free."""
        return 50

    def obstacle(self) -> str | None:
        """Why it must not run as things stand, and the fix."""
        return _OFFLINE_REFUSAL if self._opens_offline_server() and not self.allows_offline() else None

    def launch(self, preparation: Preparation) -> Launch:
        if obstacle := self.obstacle():
            raise Blocked(obstacle)
        return self.prepare(preparation)

    def warnings(self) -> list[str]:
        return [_OFFLINE_WARNING] if self._opens_offline_server() and self.allows_offline() else []

    def _opens_offline_server(self) -> bool:
        return self.is_open() and not self.around.server.online_mode()


class ChainedRelay(Relay[SettingsT]):
    """Another program, which leads to the server through a gate."""

    leads_to: ClassVar[tuple[str, ...]]  # the kinds that may come next, the preferred one first

    def upstream(self) -> Relay[Any] | None:
        """The next relay towards the server."""
        return self.first(getattr(self.settings, "via", None), *self.leads_to)

    @abstractmethod
    def missing_upstream(self) -> str:
        """How to give it one."""

    def first(self, via: str | None, *kinds: str) -> Relay[Any] | None:
        """The relay named `via` if it is of one of these kinds; with no name, the first of the earliest kind."""
        found = (relay for kind in kinds for relay in self.around.relays.values() if relay.settings.kind == kind)
        return next((relay for relay in found if via in (None, relay.name)), None)

    def is_open(self) -> bool:
        """One with no `host` takes its players from a service on the internet."""
        return not is_loopback(getattr(self.settings, "host", ""))

    def needs(self) -> tuple[str, ...]:
        upstream = self.upstream()
        return (upstream.name,) if upstream else ()

    def allows_offline(self) -> bool:
        upstream = self.upstream()
        return upstream is not None and upstream.allows_offline()

    def obstacle(self) -> str | None:
        return super().obstacle() if self.upstream() else self.missing_upstream()

    def warnings(self) -> list[str]:
        return super().warnings() + ([SPACE_WARNING] if self.context.in_space else [])


def reachable(host: str) -> str:
    """Where this machine connects to something that listens on `host`."""
    return "127.0.0.1" if ip_address(host).is_unspecified else host


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
