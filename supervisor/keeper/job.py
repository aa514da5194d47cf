"""The pipes of one child process, as the panel sees them."""

import asyncio
import contextlib
import logging
import os
import threading
import time
from enum import Enum
from typing import Protocol

from supervisor.spec import ConsoleError

CHUNK_BYTES = 1 << 16
MAX_UNREAD_INPUT_BYTES = 1 << 20
_LAST_CHUNKS = 64  # more than a pipe can hold

_logger = logging.getLogger(__name__)


class Stream(Enum):
    STDOUT = "stdout"
    STDERR = "stderr"
    REPORTS = "reports"


class JobListener(Protocol):
    """Called on the output thread."""

    def spawned(self, pid: int) -> None: ...

    def refused(self, error: OSError) -> None: ...

    def output(self, stream: Stream, data: bytes) -> None: ...

    def orphaned(self) -> None: ...

    def exited(self, code: int | None) -> None:
        """The whole tree is gone and its output read. The code is None if the keeper was lost."""


class JobPipes:
    def __init__(self, tag: int, loop: asyncio.AbstractEventLoop, listener: JobListener) -> None:
        self.tag = tag
        self.listener = listener
        self._loop = loop
        self._outputs: dict[int, Stream] = {}
        self._stdin: int | None = None
        self._unsent = bytearray()
        self._finished = False
        self._input_lock = threading.Lock()

    def write(self, data: bytes) -> None:
        """Never blocks, and is safe on any thread."""
        with self._input_lock:
            if self._finished:
                raise ConsoleError("It is not running. Start it first.")
            if len(self._unsent) + len(data) > MAX_UNREAD_INPUT_BYTES:
                raise ConsoleError("It is not reading its console. Restart it.")
            self._unsent += data
            self._loop.call_soon_threadsafe(self._send)

    def attach(self, pid: int, pipes: list[int]) -> None:
        self._stdin = pipes[0]
        self._outputs = dict(zip(pipes[1:], Stream, strict=True))
        for pipe in self._outputs:
            self._watch(pipe)
        self._send()
        self.listener.spawned(pid)

    def finish(self, code: int | None) -> None:
        with self._input_lock:
            self._finished = True
        for pipe in list(self._outputs):
            for _ in range(_LAST_CHUNKS):
                if not self._read(pipe):
                    break
            self._close(pipe)
        if self._stdin is not None:
            self._loop.remove_writer(self._stdin)
            os.close(self._stdin)
            self._stdin = None
        self.listener.exited(code)

    def _send(self) -> None:
        if self._stdin is None:
            return
        with self._input_lock:
            try:
                with contextlib.suppress(BlockingIOError):
                    del self._unsent[: os.write(self._stdin, self._unsent)]
            except BrokenPipeError:
                self._unsent.clear()
            if self._unsent:
                self._loop.add_writer(self._stdin, self._send)
            else:
                self._loop.remove_writer(self._stdin)

    def _watch(self, pipe: int) -> None:
        if pipe in self._outputs:
            self._loop.add_reader(pipe, self._on_readable, pipe)

    def _on_readable(self, pipe: int) -> None:
        began = time.thread_time()
        if self._read(pipe) >= CHUNK_BYTES // 16:
            # A flood gets at most a third of the interpreter, so the page and other children stay served.
            self._loop.remove_reader(pipe)
            self._loop.call_later(2 * (time.thread_time() - began), self._watch, pipe)

    def _read(self, pipe: int) -> int:
        try:
            data = os.read(pipe, CHUNK_BYTES)
        except BlockingIOError:
            return 0
        if not data:
            self._close(pipe)
            return 0
        try:
            self.listener.output(self._outputs[pipe], data)
        except Exception:
            _logger.exception("Cannot handle a child's output")
        return len(data)

    def _close(self, pipe: int) -> None:
        if self._outputs.pop(pipe, None):
            self._loop.remove_reader(pipe)
            os.close(pipe)
