"""The mind's end of the pipes to the body, and the one queue through which everything reaches the mind."""

import contextlib
import json
import queue
import subprocess
import threading
import time
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]

# A body that does not give up an action this long after being told to is wedged.
CANCEL_SECONDS = 30


class ActionFailed(Exception):
    """The body could not do it. The message says why."""


class Interrupted(Exception):
    """Something more urgent came up. The message says what."""


class Disconnected(Exception):
    """The body is out of the world for good."""


class Body:
    """Messages are handled only while the mind waits here, so a mind that hangs stops reporting."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._requests = process.stdin
        self._replies = process.stdout
        self.inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.on_message: Callable[[Message], None] = lambda message: None
        self.interruption: Callable[[], str | None] = lambda: None
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self._replies:
            with contextlib.suppress(ValueError):  # a body that is killed leaves half a line
                self.inbox.put(json.loads(line))
        self.inbox.put({"left": "its body's process ended"})

    def _send(self, message: Message) -> None:
        with contextlib.suppress(BrokenPipeError):  # the reader reports the end, with its cause
            self._requests.write(json.dumps(message).encode() + b"\n")
            self._requests.flush()

    def _receive(self) -> Message:
        try:
            message = self.inbox.get(timeout=0.2)
        except queue.Empty:
            return {}
        if "left" in message:
            raise Disconnected(message["left"])
        self.on_message(message)
        return message

    def say(self, text: str, to: str) -> None:
        """Whispers it, unless `to` is empty."""
        self._send({"say": text, "to": to})

    def wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not until():
            self._receive()

    def do(self, action: str, seconds: float, **arguments: object) -> Any:
        """Have the body do something within `seconds`. Raises ActionFailed, Interrupted or Disconnected."""
        self._send({"action": action, "with": arguments})
        deadline = time.monotonic() + seconds
        cancelled: Exception | None = None
        while "done" not in (message := self._receive()):
            if "error" in message:
                raise cancelled or ActionFailed(message["error"])
            late = time.monotonic() > deadline
            if cancelled and late:
                raise Disconnected(f"its body is stuck in {action}")
            if not cancelled and ((why := self.interruption()) or late):
                cancelled = Interrupted(why) if why else ActionFailed(f"it was stuck for {seconds:.0f} s")
                self._send({"cancel": True})
                deadline = time.monotonic() + CANCEL_SECONDS
        return message["done"]
