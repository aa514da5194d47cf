"""The machines that lend their memory to the model named in `brain.split`, and which layers each one gets.

llama.cpp cannot go on without a peer that holds layers: it aborts, or waits for ever. So the worker exits when it loses
one, and its successor places the model on those that are left.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from brain.errors import BrainError
from brain.local.api import Layers, Loan, engine_version
from brain.local.backend import Share
from common.files import NewerFormat, load_json, save_json
from common.units import MB

MAX_PEERS = 15  # llama.cpp takes 16 devices
WEIGHTS_SHARE = 2 / 3  # of what a peer lends; contexts get the rest
HERE = "this machine"

_FORMAT = 1
_PROBE_SECONDS = 3
_log = logging.getLogger(__name__)


def place(layers: int, size: int, loans: Mapping[str, Loan]) -> list[Share]:
    """The peers take the last layers, as many as they can hold, each in proportion to what it lends.

    The input and the output count as one more layer each. llama.cpp always keeps the input here.
    """
    each = size // (layers + 2)
    counts = dict.fromkeys(sorted(loans), 0)
    for _ in range(layers + 1):
        filled = {name: (count + 1) * each / loans[name].memory_bytes for name, count in counts.items()}
        if min(filled.values(), default=1) > WEIGHTS_SHARE:
            break
        counts[min(filled, key=filled.__getitem__)] += 1
    return [
        Share(name, loans[name].address, count, count * each, loans[name].memory_bytes - count * each)
        for name, count in counts.items()
        if count
    ]


def describe(layers: int, size: int, shares: list[Share]) -> list[Layers]:
    parts = [(share.peer, share.layers, share.weights_bytes) for share in shares]
    own = (HERE, layers + 1 - sum(part[1] for part in parts), size - sum(part[2] for part in parts))
    described, first = [], 0
    for machine, count, weights in (own, *parts):
        held = list(range(first, min(first + count, layers)))
        described.append(Layers(machine=machine, layers=held, weights_bytes=weights))
        first += count
    return described


class Peers:
    """Runs on the event loop."""

    def __init__(self, file: Path, lost: Callable[[], None]) -> None:
        """`file` tells the next worker who held layers. `lost` must end this one."""
        self.loans: dict[str, Loan] = {}
        self._file, self._lost = file, lost
        self._expiries: dict[str, asyncio.TimerHandle] = {}
        self._considered: set[str] = set()  # at the last placement
        self._holding: set[str] = set()
        self._held_before: dict[str, float] = {}  # name -> its ttl
        with contextlib.suppress(OSError, NewerFormat):
            self._held_before = load_json(file, _FORMAT).get("peers", {})
        self._awaited_until = time.monotonic() + max(self._held_before.values(), default=0)

    async def admit(self, name: str, loan: Loan) -> bool:
        """Take a registration or a heartbeat. True if the peer is new."""
        if name in self.loans and self.loans[name].address != loan.address:
            raise BrainError(409, f"Another machine lends memory as {name}. Choose another name.", code="name_in_use")
        if name in self.loans and self.loans[name] != loan:
            self.drop(name, "started again")
        if is_new := name not in self.loans:
            await self._check(loan)
            self.loans[name] = loan
            _log.info("The peer %s lends %d MB.", name, loan.memory_bytes // MB)
        if expiry := self._expiries.get(name):
            expiry.cancel()
        self._expiries[name] = asyncio.get_running_loop().call_later(loan.ttl, self.drop, name, "stopped answering")
        return is_new

    def drop(self, name: str, why: str) -> None:
        if self.loans.pop(name, None) is None:
            raise BrainError(404, f"No machine lends memory as {name!r}.")
        self._expiries.pop(name).cancel()
        self._considered.discard(name)
        if name in self._holding:
            _log.info("Failed: the peer %s %s, and its layers were lost. They will be placed again.", name, why)
            self._lost()
        else:
            _log.info("The peer %s %s.", name, why)

    async def gather(self) -> None:
        """A new worker knows no peer before its next heartbeat, and should not load the model once for each."""
        while self._held_before.keys() - self.loans.keys() and time.monotonic() < self._awaited_until:
            await asyncio.sleep(0.1)

    def has_newcomer(self) -> bool:
        return bool(self.loans.keys() - self._considered)

    def departed(self) -> list[str]:
        """Those that held layers when the model was last loaded, and are gone."""
        return sorted(self._held_before.keys() - self.loans.keys())

    def place(self, layers: int, size: int) -> list[Share]:
        self._considered = set(self.loans)
        return place(layers, size, self.loans)

    def hold(self, shares: list[Share]) -> None:
        """From now on the worker depends on these peers, and on no others."""
        self._holding = {share.peer for share in shares}

    def remember(self) -> None:
        self._held_before = {name: self.loans[name].ttl for name in self._holding & self.loans.keys()}
        with contextlib.suppress(OSError):
            save_json(self._file, _FORMAT, {"peers": self._held_before})

    async def _check(self, loan: Loan) -> None:
        if loan.version != (own := engine_version()):
            message = f"The panel has llama-cpp-python {own}, and this machine {loan.version}. Install the same."
            raise BrainError(400, message)
        if len(self.loans) >= MAX_PEERS:
            raise BrainError(429, f"{MAX_PEERS} machines lend memory, which is the limit.")
        if any(other.address == loan.address for other in self.loans.values()):
            raise BrainError(409, f"{loan.address} already lends memory under another name.")
        host, _, port = loan.address.partition(":")
        try:
            # It serves one connection at a time, and closes one that sends nothing. llama.cpp would wait for ever.
            async with asyncio.timeout(_PROBE_SECONDS):
                reader, writer = await asyncio.open_connection(host, port)
                with contextlib.closing(writer):
                    writer.write_eof()
                    await reader.read(1)
        except OSError:
            message = f"The panel cannot reach {loan.address}, or another panel is using it."
            raise BrainError(502, message, code="peer_unreachable") from None
