"""The gate's counters and its log."""

import time
from dataclasses import dataclass, field

from stacks.relays.gate.protocol import Address
from stacks.relays.gate.rules import RateLimit, Refusal

REFUSALS_LOGGED_PER_MINUTE = 20


def log(text: str) -> None:
    print(time.strftime("[%H:%M:%S]"), text, flush=True)


@dataclass
class Traffic:
    """`players` is the present number; the rest are totals since the gate started."""

    players: int = 0
    connections: int = 0
    pings: int = 0
    logins: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    refused: dict[str, int] = field(default_factory=dict)


class Refusals:
    """Counts every refusal, but logs only the first of a flood."""

    def __init__(self, traffic: Traffic) -> None:
        self._counts = traffic.refused
        self._lines = RateLimit()

    def add(self, refusal: Refusal, address: Address, detail: str = "") -> None:
        label = refusal.name.lower()
        self._counts[label] = self._counts.get(label, 0) + 1
        if self._lines.admits(refusal, REFUSALS_LOGGED_PER_MINUTE, time.monotonic()):
            log(f"Refused {address} ({label}) {detail}".rstrip())
