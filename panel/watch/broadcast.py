"""Passes one bot's feed on to all of its viewers. Everything here runs on the web server's event loop."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from common.units import MB

MAX_FRAMES_BEHIND = 50  # about ten seconds of play
MAX_FRAME_BYTES = 4 * MB
STORY_EVERY_SECONDS = 1.0
_RECONNECT_SECONDS = 0.5

Patch = dict[str, Any]


class Broadcast:
    """It is connected to the bot only while it has viewers. A frame is encoded once, however many they are."""

    def __init__(self, folder: Path, story: Callable[[], object], *, with_chat: bool) -> None:
        self.viewers: set[asyncio.Queue[bytes | None]] = set()
        self._folder = folder
        self._story = story
        self._with_chat = with_chat
        self._in_view: Patch = {}
        self._tasks: list[asyncio.Task[None]] = []

    def add_viewer(self) -> AsyncIterator[bytes]:
        """Server-sent events: all that is in view, then each change. They end if the viewer falls too far behind."""
        queue: asyncio.Queue[bytes | None] = asyncio.Queue()
        queue.put_nowait(_event({"reset": True, **self._in_view}))
        self.viewers.add(queue)
        self._tasks = self._tasks or [asyncio.create_task(self._follow_bot()), asyncio.create_task(self._tell_story())]
        return self._frames(queue)

    async def _frames(self, queue: "asyncio.Queue[bytes | None]") -> AsyncIterator[bytes]:
        try:
            while frame := await queue.get():
                yield frame
        finally:
            self._drop(queue)

    def _drop(self, queue: "asyncio.Queue[bytes | None]") -> None:
        self.viewers.discard(queue)
        while not queue.empty():
            queue.get_nowait()
        queue.put_nowait(None)
        if not self.viewers:
            for task in self._tasks:
                task.cancel()
            self._tasks, self._in_view = [], {}

    def _publish(self, patch: Patch, *, reset: bool = False) -> None:
        if not self._with_chat:
            patch.pop("chat", None)
        known = {} if reset else self._in_view
        self._in_view = {key: value for key, value in (known | patch).items() if value is not None}
        frame = _event({"reset": True, **patch} if reset else patch)
        for queue in list(self.viewers):
            if queue.qsize() < MAX_FRAMES_BEHIND:
                queue.put_nowait(frame)
            else:
                self._drop(queue)

    async def _tell_story(self) -> None:
        """An empty frame each second lets the page tell a quiet game from a dead connection."""
        while True:
            story = self._story()
            self._publish({} if story == self._in_view.get("story") else {"story": story})
            await asyncio.sleep(STORY_EVERY_SECONDS)

    async def _follow_bot(self) -> None:
        while True:
            with contextlib.suppress(OSError, ValueError):  # the bot is down, or was killed in the middle of a line
                reader, writer = await self._connect()
                with contextlib.closing(writer):
                    self._publish({**json.loads(await reader.readline()), "story": self._story()}, reset=True)
                    async for line in reader:
                        self._publish(json.loads(line))
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        folder = os.open(self._folder, os.O_PATH)  # a socket's own path may have only 108 bytes
        try:
            return await asyncio.open_unix_connection(f"/proc/self/fd/{folder}/feed.sock", limit=MAX_FRAME_BYTES)
        finally:
            os.close(folder)


def _event(patch: Patch) -> bytes:
    return f"data: {json.dumps(patch, separators=(',', ':'))}\n\n".encode()
