"""Server-sent events."""

import codecs
import json
import re

from brain.protocol.bodies import Json

MAX_EVENT_BYTES = 16 << 20
DONE = "[DONE]"

_LINE_END = re.compile(rb"\r\n|\r|\n")


class EventParser:
    """Gives each event's data, wherever the bytes are cut."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()
        self._after_return = False

    def feed(self, piece: bytes) -> list[str]:
        if not piece:
            return []
        *ended, rest = _LINE_END.split(piece.removeprefix(b"\n") if self._after_return else piece)
        self._after_return = piece.endswith(b"\r")
        events = []
        for ending in ended:
            self._line += ending
            events += self._end_line()
        self._line += rest
        if len(self._line) + len(self._data) > MAX_EVENT_BYTES:
            raise ValueError(f"an event is larger than {MAX_EVENT_BYTES >> 20} MB")
        return events

    def finish(self) -> list[str]:
        """The last event, where the stream ended without the empty line that should follow it."""
        return self._end_line() + self._end_line()

    def _end_line(self) -> list[str]:
        line, self._line = self._line.removeprefix(codecs.BOM_UTF8), bytearray()
        if line.startswith(b"data:"):
            self._data += line[5:].removeprefix(b" ") + b"\n"
        if line:
            return []
        data, self._data = self._data[:-1], bytearray()
        return [data.decode(errors="replace")] if data else []


def encode_event(data: Json | str, name: str | None = None) -> bytes:
    text = (data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))).encode()
    return b"".join((f"event: {name}\n".encode() if name else b"", b"data: ", text, b"\n\n"))
