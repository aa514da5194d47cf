"""Every use of what Gradio does not promise to keep. tests/panel/test_gradio_internals.py checks each of them."""

import asyncio
import copy
import hashlib
import sys
from collections.abc import Callable
from typing import Any

import gradio as gr
from gradio.context import LocalContext
from starlette.datastructures import MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from panel.callers import VISITOR, Caller, role_for
from panel.version import version

_QUEUE_POLL_SECONDS = 0.05


def slow_the_queue(blocks: gr.Blocks) -> None:
    """Gradio polls its queue a thousand times a second, which costs 6% of a core. Little here uses the queue."""
    blocks._queue.sleep_when_free = blocks._queue.progress_update_sleep_when_free = _QUEUE_POLL_SECONDS


def hush_leaked_loops() -> None:
    """Gradio leaves event loops unclosed. Collecting one can print a traceback, which in a log reads as a crash."""
    report, finalizer = sys.unraisablehook, asyncio.BaseEventLoop.__del__
    sys.unraisablehook = lambda failure: None if failure.object is finalizer else report(failure)


def event_data(event: gr.EventData) -> dict[str, str]:
    """The texts that a board sent with an event. They come as pairs: Gradio takes a mapping with `path` for a file."""
    pairs = event._data if isinstance(event._data, list) else []
    return {pair[0]: pair[1] for pair in pairs if isinstance(pair, list) and list(map(type, pair)) == [str, str]}


def current_caller() -> Caller:
    """Whose event is being handled, as the guard found."""
    return _caller_of(LocalContext.request.get(None))


def source_of(listener: Callable[..., Any]) -> tuple[Any, str]:
    """The component and the event's name, from such as `button.click`."""
    return getattr(listener, "__self__", None), getattr(listener, "event_name", "")


class GuardedBlocks(gr.Blocks):
    """Refuses an event whose handler is not open to the caller, before its inputs are even read."""

    async def process_api(self, block_fn: Any, *arguments: Any, **options: Any) -> dict[str, Any]:
        handler = (self.fns[block_fn] if isinstance(block_fn, int) else block_fn).fn
        if _caller_of(options.get("request")).role < role_for(handler):
            raise gr.Error("Your role does not allow that.", print_exception=False)
        return await super().process_api(block_fn, *arguments, **options)

    async def postprocess_data(self, block_fn: Any, predictions: Any, state: Any) -> list[Any]:
        """Gradio builds a skipped output anew, and takes a thread for each text. Both can be sent as they are."""
        if not block_fn.outputs:
            return []
        values = list(predictions) if len(block_fn.outputs) > 1 else [predictions]
        for index, (block, value) in enumerate(zip(block_fn.outputs, values, strict=True)):
            is_text = isinstance(value, str) and isinstance(block, gr.HTML | gr.Textbox)
            if not is_text and not (isinstance(value, dict) and value == gr.skip()):
                one = copy.copy(block_fn)
                one.outputs = [block]
                (values[index],) = await super().postprocess_data(one, value, state)
        return values


def layout_of(blocks: gr.Blocks) -> str:
    """Changes whenever an event's number could mean something else, as after an upgrade."""
    events = [(one.targets, [block._id for block in (*one.inputs, *one.outputs)]) for one in blocks.fns.values()]
    return hashlib.blake2s(repr((version(), events)).encode(), digest_size=8).hexdigest()


class PageFrame:
    """Stands before Gradio's routes."""

    def __init__(self, app: ASGIApp, layout: str) -> None:
        self._app, self._layout = app, layout

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = MutableHeaders(scope=scope)
            if headers.get("x-page-layout", self._layout) != self._layout:
                return await Response(status_code=412)(scope, receive, send)  # and the page reloads
            if scope["path"] == "/" or scope["path"].startswith("/gradio_api/"):
                # Gradio would guess its address from these headers. A relative one holds behind any proxy and prefix.
                del headers["x-forwarded-host"]
                headers["x-gradio-server"] = "."
        return await self._app(scope, receive, send)


def _caller_of(request: Any) -> Caller:
    connection = getattr(request, "request", None)
    return connection.scope.get("user", VISITOR) if connection else VISITOR
