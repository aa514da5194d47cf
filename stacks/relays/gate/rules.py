"""Who may pass, and what players are told when they may not. No I/O."""

import math
import re
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_network

from stacks.relays.gate.protocol import Address

KEY_VARIABLE = "CRAFTDECK_GATE_KEY"
MAX_RULES_BYTES = 1_000_000  # they must fit the supervisor's buffer for a child's input
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,16}")
_MAX_TRACKED_ADDRESSES = 10_000


class Refusal(Enum):
    """The name labels a counter; the value is what the player reads."""

    BANNED = "Your address is banned from this server."
    ADDRESS = "Your address is not on this server's allowlist."
    NAME = "Your name is not on this server's allowlist."
    BOT_NAME = "That name belongs to a bot. Join with another."
    BAD_NAME = "A name is 1 to 16 letters, digits, dots, hyphens or underscores."
    RATE = "Too many connections from your address. Wait a minute."
    FULL = "Too many players are connected. Try again later."
    BAD_PACKET = "That is no Minecraft handshake."
    SERVER_DOWN = "The server does not answer. Try again in a moment."


@dataclass(frozen=True)
class Rules:
    """What can change while the gate runs. Names are in lower case, since servers ignore case too."""

    server_host: str
    server_port: int
    max_connections: int
    private: bool = False
    connections_per_minute: int | None = None
    bot_names: list[str] = field(default_factory=list)
    allow_names: list[str] = field(default_factory=list)
    allow_addresses: list[str] = field(default_factory=list)
    banned_addresses: list[str] = field(default_factory=list)

    @cached_property
    def _allowed(self) -> list[IPv4Network | IPv6Network]:
        return [ip_network(text, strict=False) for text in self.allow_addresses]

    @cached_property
    def _banned(self) -> list[IPv4Network | IPv6Network]:
        return [ip_network(text, strict=False) for text in self.banned_addresses]

    def refuse_address(self, address: Address) -> Refusal | None:
        if any(address in network for network in self._banned):
            return Refusal.BANNED
        if (self.private or self._allowed) and not any(address in network for network in self._allowed):
            return Refusal.ADDRESS
        return None

    def refuse_name(self, name: str) -> Refusal | None:
        if not _NAME.fullmatch(name):
            return Refusal.BAD_NAME
        if name.lower() in self.bot_names:
            return Refusal.BOT_NAME
        if self.allow_names and name.lower() not in self.allow_names:
            return Refusal.NAME
        return None

    def evicts(self, address: Address, name: str) -> bool:
        """Like the server's own, a public allowlist applies from the next login; a ban applies at once."""
        refusal = self.refuse_address(address)
        return refusal is Refusal.BANNED or (self.private and refusal is not None) or name.lower() in self.bot_names


def unmapped(address: Address) -> Address:
    """A dual-stack socket shows 1.2.3.4 as ::ffff:1.2.3.4, which no IPv4 ban would match."""
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def household(address: Address) -> Hashable:
    """What limits are counted by: one IPv6 subscriber has a whole /64."""
    return address.packed[:8]


class RateLimit:
    """A token bucket for each key, holding one minute's allowance."""

    def __init__(self) -> None:
        self._spent: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def admits(self, key: Hashable, per_minute: int, now: float) -> bool:
        spent, then = self._spent.pop(key, (0.0, now))
        spent = max(0.0, min(spent, per_minute) - (now - then) * per_minute / 60)
        admitted = spent + 1 <= per_minute
        self._spent[key] = (spent + admitted, now)
        if len(self._spent) > _MAX_TRACKED_ADDRESSES:
            self._spent.popitem(last=False)
        return admitted


_EXCUSES = {
    "stopped": "The server is stopped",
    "waiting": "Paused for maintenance, back soon",
    "installing": "Installing, back in a few minutes",
    "starting": "Starting, back in a moment",
    "stopping": "The server is stopping",
    "backoff": "Restarting, back in a moment",
    "blocked": "Down until the operator steps in",
}


@dataclass(frozen=True)
class ServerState:
    """The supervisor's state without its detail, which may hold paths and log lines."""

    state: str
    wanted: bool = True
    retry_at: float | None = None  # time.monotonic(), which all processes of a machine share

    def excuse(self, now: float) -> str | None:
        """What to tell players, or None while the server is up."""
        if self.state == "backoff" and self.retry_at is not None and self.retry_at > now:
            return f"Restarting, back in {math.ceil(self.retry_at - now)} s"
        if self.state == "stopping" and self.wanted:
            return _EXCUSES["backoff"]
        return _EXCUSES.get(self.state)
