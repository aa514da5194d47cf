"""The mind's end of the pipes to the body, and the one queue through which everything reaches the mind."""

import contextlib
import json
import queue
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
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


class Pipes:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._requests = process.stdin
        self._replies = process.stdout
        self.inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self._replies:
            with contextlib.suppress(ValueError):  # a body that is killed leaves half a line
                self.inbox.put(json.loads(line))
        self.inbox.put({"left": "its body's process ended"})

    def send(self, message: Message) -> None:
        with contextlib.suppress(BrokenPipeError):  # the reader reports the end, with its cause
            self._requests.write(json.dumps(message).encode() + b"\n")
            self._requests.flush()


@dataclass(frozen=True)
class Body:
    """Messages are handled only while the mind waits here, so a mind that hangs stops reporting."""

    pipes: Pipes
    on_message: Callable[[Message], None]
    interruption: Callable[[], str | None]

    def _receive(self) -> Message:
        try:
            message = self.pipes.inbox.get(timeout=0.2)
        except queue.Empty:
            return {}
        if "left" in message:
            raise Disconnected(message["left"])
        self.on_message(message)
        return message

    def say(self, text: str, to: str) -> None:
        """Whispers it, unless `to` is empty."""
        self.pipes.send({"say": text, "to": to})

    def wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not until():
            self._receive()

    def do(self, action: str, seconds: float, **arguments: object) -> Any:
        """Have the body do something within `seconds`. Raises ActionFailed, Interrupted or Disconnected."""
        self.pipes.send({"action": action, "with": arguments})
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
                self.pipes.send({"cancel": True})
                deadline = time.monotonic() + CANCEL_SECONDS
        return message["done"]
