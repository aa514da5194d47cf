"""JSON messages between the panel and the keeper, each with any file descriptors that go with it."""

import json
import os
import socket
from typing import Any

Message = dict[str, Any]


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._buffer = b""
        self._descriptors: list[int] = []

    def send(self, message: Message, descriptors: tuple[int, ...] = ()) -> None:
        data = json.dumps({**message, "descriptors": len(descriptors)}).encode() + b"\n"
        sent = socket.send_fds(self.connection, [data], descriptors) if descriptors else 0
        self.connection.sendall(data[sent:])

    def receive(self) -> list[Message] | None:
        """The messages that have arrived, or None once the other side is gone."""
        try:
            data, descriptors, _, _ = socket.recv_fds(self.connection, 1 << 16, 64)
        except ConnectionError:
            return None
        if not data:
            return None
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        self._descriptors += descriptors
        *lines, self._buffer = (self._buffer + data).split(b"\n")
        messages = [json.loads(line) for line in lines]
        for message in messages:
            count = message["descriptors"]
            message["descriptors"], self._descriptors = self._descriptors[:count], self._descriptors[count:]
        return messages
