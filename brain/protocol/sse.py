"""Server-sent events."""

import codecs
import json
import re

from brain.protocol.bodies import Json

MAX_EVENT_BYTES = 16 << 20
DONE = "[DONE]"

_EVENT_END = re.compile(rb"(?:\r\n|\r(?!\n)|\n){2}")


class EventParser:
    """Gives each event's data, wherever the bytes are cut."""

    def __init__(self) -> None:
        self._unread = bytearray()

    def feed(self, piece: bytes) -> list[str]:
        searched = max(0, len(self._unread) - 3)
        self._unread += piece
        if len(self._unread) > MAX_EVENT_BYTES:
            raise ValueError(f"an event is larger than {MAX_EVENT_BYTES >> 20} MB")
        if not _EVENT_END.search(self._unread, searched):
            return []
        *events, rest = _EVENT_END.split(self._unread)
        self._unread = bytearray(rest)
        return list(filter(None, map(_data_of, events)))

    def finish(self) -> list[str]:
        """The last event, where the stream ended without the empty line that should follow it."""
        return self.feed(b"\n\n\n")


def _data_of(event: bytes) -> str:
    lines = event.removeprefix(codecs.BOM_UTF8).splitlines()
    data = (line[5:].removeprefix(b" ") for line in lines if line.startswith(b"data:"))
    return b"\n".join(data).decode(errors="replace")


def encode_event(data: Json | str, name: str | None = None) -> bytes:
    text = (data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))).encode()
    return b"".join((f"event: {name}\n".encode() if name else b"", b"data: ", text, b"\n\n"))
