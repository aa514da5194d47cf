"""Each test fails when an upgrade of Gradio moves something that panel/gradio_internals.py relies on."""

import re

import gradio as gr
from gradio.routes import App
from starlette.testclient import TestClient

from panel import gradio_internals
from panel.callers import ADMIN, VIEWER_KEY, VISITOR, Role, open_to
from tests.support.panel import ROOT

MOVED = f"Gradio {gr.__version__} has moved %s. Update panel/gradio_internals.py."


def test_the_queue_has_its_poll_intervals():
    queue = getattr(gr.Blocks(), "_queue", None)
    for name in ("sleep_when_free", "progress_update_sleep_when_free"):
        assert hasattr(queue, name), MOVED % f"Blocks._queue.{name}"


def send_event(caller):
    def handler(event: gr.EventData):
        return repr((gradio_internals.current_caller(), gradio_internals.event_data(event)))

    with gradio_internals.GuardedBlocks(analytics_enabled=False) as blocks:
        gr.Button().click(handler, outputs=gr.Textbox(), queue=False)
    app = App.create_app(blocks)

    async def as_caller(scope, receive, send):
        await app({**scope, "user": caller}, receive, send)

    body = {"fn_index": 0, "data": [], "event_data": [["path", "/stop"], ["file", {}], 3]}
    return TestClient(as_caller).post("/gradio_api/run/predict", json=body).json()


def test_a_handler_learns_its_caller_and_its_events_data():
    expected = [repr((ADMIN, {"path": "/stop"}))]
    assert send_event(ADMIN).get("data") == expected, MOVED % "LocalContext.request or EventData._data"
    assert gradio_internals.current_caller() == VISITOR


def test_an_event_with_no_mark_is_closed_to_all_but_the_owner():
    assert "Your role" in send_event(VIEWER_KEY).get("error", ""), MOVED % "Blocks.process_api"


def test_texts_and_skips_are_sent_as_gradio_would_send_them():
    def answer(kind):
        values = ["<b>text</b>", "text", gr.skip(), gr.update(choices=["a"], value="a"), 3]
        with kind(analytics_enabled=False) as blocks:
            outputs = [gr.HTML(), gr.Textbox(), gr.HTML(), gr.Dropdown(), gr.Textbox()]
            gr.Button().click(open_to(Role.VISITOR)(lambda: values), outputs=outputs, queue=False)
        body = {"fn_index": 0, "data": []}
        return TestClient(App.create_app(blocks)).post("/gradio_api/run/predict", json=body).json()["data"]

    ours, theirs = answer(gradio_internals.GuardedBlocks), answer(gr.Blocks)
    theirs[2].pop("props")  # which holds nothing
    assert ours == theirs, MOVED % "Blocks.postprocess_data"


def test_a_listener_names_its_component_and_event():
    button = gr.Button()
    assert gradio_internals.source_of(button.click) == (button, "click"), MOVED % "a listener's event_name"


def test_no_other_file_reaches_into_gradio():
    internal = re.compile(r"\b(blocks|event)\._[a-z]|\.cookie_id|gradio\.(context|routes|route_utils|utils)\b")
    found = [file.name for file in (ROOT / "panel").rglob("*.py") if internal.search(file.read_text())]
    assert found == ["gradio_internals.py"]
