"""Each test fails when an upgrade of Gradio moves something that panel/gradio_internals.py relies on."""

import re

import gradio as gr
from gradio.routes import App
from starlette.requests import Request
from starlette.testclient import TestClient

from panel import gradio_internals
from panel.callers import ADMIN, VISITOR
from tests.support.panel import ROOT

MOVED = f"Gradio {gr.__version__} has moved %s. Update panel/gradio_internals.py."


def test_the_queue_has_its_poll_intervals():
    queue = getattr(gr.Blocks(), "_queue", None)
    for name in ("sleep_when_free", "progress_update_sleep_when_free"):
        assert hasattr(queue, name), MOVED % f"Blocks._queue.{name}"


def test_a_handler_learns_its_caller_and_its_events_data():
    def handler(event: gr.EventData):
        return repr((gradio_internals.current_caller(), gradio_internals.event_data(event)))

    with gr.Blocks(analytics_enabled=False) as blocks:
        gr.Button().click(handler, outputs=gr.Textbox(), queue=False)
    app = App.create_app(blocks)

    async def as_admin(scope, receive, send):
        await app({**scope, "user": ADMIN}, receive, send)

    body = {"fn_index": 0, "data": [], "event_data": {"action": "stop"}}
    answer = TestClient(as_admin).post("/gradio_api/run/predict", json=body).json()
    assert answer.get("data") == [repr((ADMIN, {"action": "stop"}))], MOVED % "LocalContext.request or EventData._data"
    assert gradio_internals.current_caller() == VISITOR


def test_a_login_is_found_by_its_cookie():
    blocks = gr.Blocks(analytics_enabled=False)
    blocks.auth = [("admin", "word")]
    app = App.create_app(blocks)
    answer = TestClient(app).post("/login", data={"username": "admin", "password": "word"})
    cookie = "; ".join(f"{name}={value}" for name, value in answer.cookies.items())
    request = Request({"type": "http", "app": app, "headers": [(b"cookie", cookie.encode())]})
    assert gradio_internals.is_logged_in(request), MOVED % "its login cookies"


def test_no_other_file_reaches_into_gradio():
    internal = re.compile(r"\b(blocks|event)\._[a-z]|\.cookie_id|gradio\.(context|routes|route_utils|utils)\b")
    found = [file.name for file in (ROOT / "panel").rglob("*.py") if internal.search(file.read_text())]
    assert found == ["gradio_internals.py"]
