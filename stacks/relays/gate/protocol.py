"""The first packets of a Java Edition connection, which are the same from 1.7 on."""

import asyncio
import io
import json
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address

MAX_HANDSHAKE_BYTES = 2048
MAX_LOGIN_BYTES = 8192  # 1.19 sends a signed key with the name
MAX_STATUS_BYTES = 1 << 20  # modded servers list their mods
MAX_PING_BYTES = 16

STATUS, LOGIN, TRANSFER = 1, 2, 3
STATUS_REQUEST = b"\x00"
PING_ID = b"\x01"
HEALTH_HOST = b"craftdeck-health"  # a ping for this host name, on the inner port, is answered by the gate itself

_PROXY_SIGNATURE = b"\r\n\r\n\x00\r\nQUIT\n"
_PROXY_COMMAND = 0x21
_MAX_PROXY_BYTES = 1024

Address = IPv4Address | IPv6Address


class BadPacket(Exception):
    """The peer does not speak the protocol, or is past a size limit."""


def varint(value: int) -> bytes:
    value &= 0xFFFFFFFF
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def framed(data: bytes) -> bytes:
    """Packets and strings are both their length followed by their bytes."""
    return varint(len(data)) + data


def json_packet(content: object) -> bytes:
    """A status response and a login refusal have the same form."""
    return framed(b"\x00" + framed(json.dumps(content).encode()))


def _take(data: io.BytesIO, count: int) -> bytes:
    taken = data.read(count)
    if len(taken) != count:
        raise BadPacket("a packet ends early")
    return taken


def _take_varint(data: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 35, 7):
        byte = _take(data, 1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value & 0xFFFFFFFF
    raise BadPacket("a number is too long")


def _fields(packet: bytes) -> io.BytesIO:
    if not packet.startswith(b"\x00"):
        raise BadPacket("an unexpected packet")
    return io.BytesIO(packet[1:])


# Both packets are encoded afresh for the server, which therefore cannot read them otherwise than the gate did.
@dataclass(frozen=True)
class Handshake:
    protocol: int
    host: bytes
    port: int
    intent: int

    @classmethod
    def parse(cls, packet: bytes) -> "Handshake":
        data = _fields(packet)
        protocol = _take_varint(data)
        host = _take(data, _take_varint(data))
        port = int.from_bytes(_take(data, 2))
        intent = _take_varint(data)
        if intent not in (STATUS, LOGIN, TRANSFER):
            raise BadPacket("neither a ping nor a login")
        return cls(protocol - (1 << 32) if protocol >> 31 else protocol, host, port, intent)

    def encode(self) -> bytes:
        return framed(b"\x00" + varint(self.protocol) + framed(self.host) + self.port.to_bytes(2) + varint(self.intent))


@dataclass(frozen=True)
class Login:
    name: str
    rest: bytes  # differs between versions

    @classmethod
    def parse(cls, packet: bytes) -> "Login":
        data = _fields(packet)
        return cls(_take(data, _take_varint(data)).decode(errors="replace"), data.read())

    def encode(self) -> bytes:
        return framed(b"\x00" + framed(self.name.encode()) + self.rest)


async def read_packet(reader: asyncio.StreamReader, limit: int) -> bytes:
    prefix = await reader.readexactly(1)
    while prefix[-1] & 0x80 and len(prefix) < 3:
        prefix += await reader.readexactly(1)
    if prefix[-1] & 0x80 or (length := _take_varint(io.BytesIO(prefix))) > limit:
        raise BadPacket(f"a packet is over {limit} bytes")
    return await reader.readexactly(length)


async def read_relayed(reader: asyncio.StreamReader) -> tuple[Address | None, bytes]:
    """The player's address, if the relay sends a PROXY protocol 2 header, and then the handshake packet."""
    packet = await read_packet(reader, MAX_HANDSHAKE_BYTES)
    # The signature begins with 13, so a header's first 14 bytes read as a packet: one that no handshake resembles.
    header = framed(packet)
    if len(header) != 14 or not header.startswith(_PROXY_SIGNATURE):
        return None, packet
    length = int.from_bytes(await reader.readexactly(2))
    if length > _MAX_PROXY_BYTES:
        raise BadPacket(f"a PROXY header is over {_MAX_PROXY_BYTES} bytes")
    body = io.BytesIO(await reader.readexactly(length))
    command, family = header[12], header[13] >> 4
    address: Address | None = None
    if command == _PROXY_COMMAND and family == 1:
        address = IPv4Address(_take(body, 4))
    elif command == _PROXY_COMMAND and family == 2:
        address = IPv6Address(_take(body, 16))
    return address, await read_packet(reader, MAX_HANDSHAKE_BYTES)
