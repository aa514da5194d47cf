"""Every use of what Gradio does not promise to keep. tests/panel/test_gradio_internals.py checks each of them."""

from typing import Any

import gradio as gr
from gradio.context import LocalContext
from starlette.requests import HTTPConnection

from panel.callers import VISITOR, Caller

_QUEUE_POLL_SECONDS = 0.05


def slow_the_queue(blocks: gr.Blocks) -> None:
    """Gradio polls its queue a thousand times a second, which costs 6% of a core. Little here uses the queue."""
    blocks._queue.sleep_when_free = blocks._queue.progress_update_sleep_when_free = _QUEUE_POLL_SECONDS


def event_data(event: gr.EventData) -> dict[str, Any]:
    """All that the browser sent with an event."""
    return event._data if isinstance(event._data, dict) else {}


def current_caller() -> Caller:
    """Whose event is being handled, as the guard found."""
    request = LocalContext.request.get(None)
    return request.request.scope.get("user", VISITOR) if request and request.request else VISITOR


def is_logged_in(request: HTTPConnection) -> bool:
    app = request.app
    cookies = (f"access-token-{app.cookie_id}", f"access-token-unsecure-{app.cookie_id}")
    return any(request.cookies.get(name) in app.tokens for name in cookies)
