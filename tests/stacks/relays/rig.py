"""A relay stack in front of a stand-in server, and a client that speaks the first packets by itself."""

import dataclasses
import json
import re
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

from mcstatus import JavaServer
from pydantic import TypeAdapter

from common.backoff import Backoff
from stacks.context import ServerAccess
from stacks.relays.stack import RelayStack
from stacks.settings import RelaySettings
from supervisor.spec import Component, Launch
from tests.support.waiting import free_port, wait_for

STANDINS = Path(__file__).with_name("standins")
RELAYS = TypeAdapter(dict[str, RelaySettings])


@dataclasses.dataclass
class Server:
    """What the relays ask of a MinecraftStack."""

    access: ServerAccess
    folder: SimpleNamespace
    online: bool = False
    release: str | None = "26.2"

    def version(self):
        return self.release

    def online_mode(self):
        return self.online


class Rig:
    def __init__(self, context):
        self.context, self.supervisor = context, context.supervisor
        self.stack = RelayStack(context)
        self.server = Server(
            ServerAccess("127.0.0.1", free_port(), "paper"), SimpleNamespace(path=context.data / "server")
        )
        self.port = free_port()

    def apply(self, relays, bot_names=("scout",), check_every=None):
        launch = Launch((sys.executable, str(STANDINS / "server.py"), str(self.server.access.port)))
        server = Component("minecraft", "minecraft", launch, ready=re.compile("Done"), backoff=Backoff(100, jitter=0))
        components = self.stack.configure(
            RELAYS.validate_python(relays), server=self.server, port=self.port, bot_names=bot_names
        )
        if check_every:
            components = [_checked(component, check_every) for component in components]
        self.supervisor.apply([server, *components])

    def start(self, relays, **options):
        if not self.supervisor.statuses():  # the server first, so that a gate's first news is that it runs
            self.apply({})
            self.reaches("minecraft", "running")
        self.apply(relays, **options)
        for name in relays:
            self.reaches(name, "running")

    def reaches(self, name, state, detail=""):
        def arrived():
            status = self.supervisor.status(name)
            return status if status.state == state and detail in status.detail else None

        return wait_for(arrived, what=lambda: (self.supervisor.status(name), self.supervisor.log(name)))

    def failure(self, name):
        return wait_for(lambda: self.supervisor.status(name).last_failure, what=lambda: self.supervisor.log(name)).cause

    def traffic(self, name="relay"):
        return self.supervisor.status(name).published.get("traffic", {})

    def notices(self, name):
        return [notice for notice in self.stack.notices() if notice.component == name]

    def motd(self, port=None):
        return JavaServer("127.0.0.1", port or self.port, 30).status(tries=1).motd.to_plain()

    def connect(self, port=None, source="127.0.0.1"):
        return socket.create_connection(("127.0.0.1", port or self.port), 30, (source, 0))

    def login(self, name, port=None, source="127.0.0.1", prefix=b""):
        return Player(self.connect(port, source), name, prefix)


def _checked(component, every):
    health = tuple(dataclasses.replace(health, every=every, timeout=2) for health in component.health)
    return dataclasses.replace(component, health=health)


def short(data):
    """A packet or string of under 128 bytes."""
    return bytes([len(data)]) + data


def handshake(intent):
    return short(b"\x00\xf6\x05" + short(b"localhost") + b"\x63\xdd" + bytes([intent]))


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


class Player:
    """`answer` is "welcome" from the server, a refusal's text, or None if the connection was just closed."""

    def __init__(self, connection, name, prefix):
        self.connection = connection
        try:
            connection.sendall(prefix + handshake(2) + short(b"\x00" + short(name.encode())))
            length = connection.recv(1)
        except ConnectionError:
            length = b""
        packet = connection.recv(length[0], socket.MSG_WAITALL) if length else None
        self.answer = packet and ("welcome" if packet[0] == 2 else json.loads(packet[2:])["text"])

    def __del__(self):
        self.connection.close()

    def is_connected(self):
        self.connection.sendall(b"!")
        return self.connection.recv(1) == b"!"
