"""One connection, from its handshake to its end."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from ipaddress import ip_address

from stacks.relays.gate import protocol
from stacks.relays.gate.protocol import Address, BadPacket, Handshake, Login, framed, json_packet, read_packet
from stacks.relays.gate.rules import RateLimit, Refusal, Rules, ServerState, household, unmapped

HANDSHAKE_SECONDS = 10
SERVER_SECONDS = 5
STALL_SECONDS = 120  # for a peer that has stopped reading
MAX_UNFINISHED = 2000
MAX_UNFINISHED_PER_ADDRESS = 64
REFUSALS_LOGGED_PER_MINUTE = 20
_CHUNK = 1 << 16

_PEER_FAULTS = (OSError, EOFError)  # time-outs and short reads are among these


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


@dataclass(eq=False)
class Client:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    address: Address


class Gate:
    def __init__(self, rules: Rules, server: ServerState) -> None:
        self.server = server
        self.traffic = Traffic()
        self._rules = rules
        self._refusals_logged = RateLimit()
        self._rate = RateLimit()
        self._unfinished: Counter[Hashable] = Counter()
        self._players: dict[Client, str] = {}

    def change_rules(self, rules: Rules) -> None:
        self._rules = rules
        for client, name in self._players.items():
            if rules.evicts(client.address, name):
                log(f"Disconnecting {name} at {client.address}, whom the new rules refuse")
                client.writer.transport.abort()

    async def serve_player(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with self._client(reader, writer) as client:
            await self._admit(client, None)

    async def serve_relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """The inner port. Only here is a PROXY header believed, since only our relays and checks know the port."""
        with self._client(reader, writer) as client:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                address, packet = await protocol.read_relayed(reader)
            client.address = unmapped(address or client.address)
            handshake = Handshake.parse(packet)
            if handshake.intent != protocol.STATUS or not client.address.is_loopback:
                await self._admit(client, handshake)
            elif handshake.host == protocol.HEALTH_HOST:
                await _answer_ping(client, _status_packet("The gate is up", handshake))
            else:
                await self._ping(client, handshake)

    @contextlib.contextmanager
    def _client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Iterator[Client]:
        peer = writer.get_extra_info("peername") or ("0.0.0.0",)  # None if it has already hung up
        client = Client(reader, writer, unmapped(ip_address(peer[0])))
        try:
            yield client
        except BadPacket as error:
            self._note_refusal(Refusal.BAD_PACKET, client.address, str(error))
        except (*_PEER_FAULTS, asyncio.CancelledError):  # asyncio would log a cancellation at shutdown as an error
            pass
        finally:
            _close(writer)

    async def _admit(self, client: Client, handshake: Handshake | None) -> None:
        self.traffic.connections += 1
        refusal = self._refuse_connection(client.address)
        # Telling someone why takes a handshake. Those who flood us, and strangers at a private door, are not told.
        if self._is_flooded(client.address) or (refusal and self._rules.private):
            self._note_refusal(refusal or Refusal.RATE, client.address)
            return
        with self._counted_as_unfinished(client.address):
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                handshake = handshake or Handshake.parse(await read_packet(client.reader, protocol.MAX_HANDSHAKE_BYTES))
                login = None
                if handshake.intent != protocol.STATUS:
                    login = Login.parse(await read_packet(client.reader, protocol.MAX_LOGIN_BYTES))
            if login is None:
                await self._admit_ping(client, handshake, refusal)
                return
        await self._admit_login(client, handshake, login, refusal)

    def _refuse_connection(self, address: Address) -> Refusal | None:
        limit = self._rules.connections_per_minute
        if limit and not self._rate.admits(household(address), limit, time.monotonic()):
            return Refusal.RATE
        return self._rules.refuse_address(address)

    def _is_flooded(self, address: Address) -> bool:
        return (
            self._unfinished[household(address)] >= MAX_UNFINISHED_PER_ADDRESS
            or self._unfinished.total() >= MAX_UNFINISHED
        )

    @contextlib.contextmanager
    def _counted_as_unfinished(self, address: Address) -> Iterator[None]:
        key = household(address)
        self._unfinished[key] += 1
        try:
            yield
        finally:
            self._unfinished[key] -= 1
            if not self._unfinished[key]:
                del self._unfinished[key]

    async def _admit_ping(self, client: Client, handshake: Handshake, refusal: Refusal | None) -> None:
        if refusal:
            self._note_refusal(refusal, client.address)
            return
        self.traffic.pings += 1
        await self._ping(client, handshake)

    async def _ping(self, client: Client, handshake: Handshake) -> None:
        excuse = self.server.excuse(time.monotonic())
        status = None if excuse else await self._status_of_server(handshake)
        # A panel that watches through the private listener would take any answer for a running server.
        if status is None and not self._rules.private:
            status = _status_packet(excuse or Refusal.SERVER_DOWN.value, handshake)
        if status:
            await _answer_ping(client, status)

    async def _status_of_server(self, handshake: Handshake) -> bytes | None:
        with contextlib.suppress(BadPacket, *_PEER_FAULTS):
            async with asyncio.timeout(SERVER_SECONDS):
                reader, writer = await asyncio.open_connection(self._rules.server_host, self._rules.server_port)
                with contextlib.closing(writer):
                    writer.write(handshake.encode() + framed(protocol.STATUS_REQUEST))
                    return framed(await read_packet(reader, protocol.MAX_STATUS_BYTES))
        return None

    async def _admit_login(self, client: Client, handshake: Handshake, login: Login, refusal: Refusal | None) -> None:
        # The address again, since the rules may have changed during the handshake.
        refusal = refusal or self._rules.refuse_address(client.address) or self._rules.refuse_name(login.name)
        if refusal:
            self._turn_away(client, login, refusal, refusal.value)
        elif len(self._players) >= self._rules.max_connections:
            self._turn_away(client, login, Refusal.FULL, Refusal.FULL.value)
        elif excuse := self.server.excuse(time.monotonic()):
            self._turn_away(client, login, Refusal.SERVER_DOWN, excuse)
        else:
            self._players[client] = login.name
            try:
                await self._carry(client, handshake, login)
            finally:
                del self._players[client]

    def _note_refusal(self, refusal: Refusal, address: Address, detail: str = "") -> None:
        """Counts every one, but logs only the first of a flood."""
        label = refusal.name.lower()
        self.traffic.refused[label] = self.traffic.refused.get(label, 0) + 1
        if self._refusals_logged.admits(refusal, REFUSALS_LOGGED_PER_MINUTE, time.monotonic()):
            log(f"Refused {address} ({label}) {detail}".rstrip())

    def _turn_away(self, client: Client, login: Login, refusal: Refusal, text: str) -> None:
        self._note_refusal(refusal, client.address, f"as {login.name[:32]!a}")
        client.writer.write(json_packet({"text": text}))

    async def _carry(self, client: Client, handshake: Handshake, login: Login) -> None:
        try:
            async with asyncio.timeout(SERVER_SECONDS):
                reader, writer = await asyncio.open_connection(self._rules.server_host, self._rules.server_port)
        except OSError:
            self._turn_away(client, login, Refusal.SERVER_DOWN, Refusal.SERVER_DOWN.value)
            return
        log(f"{login.name} connected from {client.address}")
        self.traffic.logins += 1
        self.traffic.players += 1
        opening = handshake.encode() + login.encode()
        self.traffic.bytes_in += len(opening)
        writer.write(opening)
        directions = [
            asyncio.create_task(self._copy(client.reader, writer, inward=True)),
            asyncio.create_task(self._copy(reader, client.writer, inward=False)),
        ]
        try:
            await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for direction in directions:
                direction.cancel()
            _close(writer)
            self.traffic.players -= 1
            log(f"{login.name} disconnected")

    async def _copy(self, source: asyncio.StreamReader, target: asyncio.StreamWriter, *, inward: bool) -> None:
        with contextlib.suppress(*_PEER_FAULTS):
            while data := await source.read(_CHUNK):
                if inward:
                    self.traffic.bytes_in += len(data)
                else:
                    self.traffic.bytes_out += len(data)
                target.write(data)
                if target.transport.get_write_buffer_size():
                    async with asyncio.timeout(STALL_SECONDS):
                        await target.drain()


def _close(writer: asyncio.StreamWriter) -> None:
    """Closing waits for unsent bytes, which a peer that never reads could hold for ever."""
    writer.close()
    if writer.transport.get_write_buffer_size():
        asyncio.get_running_loop().call_later(HANDSHAKE_SECONDS, writer.transport.abort)


def _status_packet(text: str, handshake: Handshake) -> bytes:
    # With its own protocol number echoed, a client shows the text and not "Incompatible version".
    version = {"name": "Craftdeck", "protocol": handshake.protocol}
    return json_packet({"version": version, "players": {"max": 0, "online": 0}, "description": {"text": text}})


async def _answer_ping(client: Client, status: bytes) -> None:
    async with asyncio.timeout(HANDSHAKE_SECONDS):
        packet = await read_packet(client.reader, protocol.MAX_PING_BYTES)
        if packet == protocol.STATUS_REQUEST:
            client.writer.write(status)
            packet = await read_packet(client.reader, protocol.MAX_PING_BYTES)
        if packet.startswith(protocol.PING_ID):
            client.writer.write(framed(packet))
