import contextlib
import json
import math
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.brain.provider import USAGE, Provider, chunk, replying, streaming
from tests.brain.served import HELLO, begin_request
from tests.support.browser import await_refreshes, open_tab
from tests.support.models import chat_model
from tests.support.panel import NO_GAME, Panel
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

PASSWORD = "a-long-password"
MARKUP = "<img src=x onerror=alert(1)> ${6*7} {{value}}"


@pytest.fixture(scope="module")
def cloud():
    provider = Provider("cloud")
    yield provider
    provider.close()


@pytest.fixture(scope="module")
def panel(tmp_path_factory, cloud):
    folder = tmp_path_factory.mktemp("tab")
    (folder / "damaged.gguf").write_text("not a model")
    brain = {
        "server_only": False,
        "threads": 1,
        "context": 2048,
        "retries": 0,
        "main": {"path": str(chat_model())},
        "aux": {"path": str(folder / "damaged.gguf")},
        "embed": {"enabled": False},
        "routes": {"cloud": {"url": cloud.url, "aliases": []}},
        "budgets": {"operator": 1_000_000},
    }
    with Panel(folder, {**NO_GAME, "brain": brain}, env={"PANEL_PASSWORD": PASSWORD}) as panel:
        yield panel


@pytest.fixture
def tab(page, panel):
    return open_tab(page, panel, "Brain")


def ask(tab, model, prompt):
    tab.get_by_role("combobox", name="Model").click()
    tab.get_by_role("option", name=model, exact=True).click()
    tab.get_by_role("textbox", name="Prompt", exact=True).fill(prompt)
    tab.get_by_role("button", name="Send", exact=True).click()


def test_the_operator_unloads_loads_and_asks_a_real_model(tab):
    main, aux = tab.locator("[data-model=main]"), tab.locator("[data-model=aux]")
    expect(main).to_contain_text("Loaded in")
    tab.get_by_role("button", name="Unload main").click()
    expect(main).to_have_attribute("data-state", "unloaded")
    tab.get_by_role("button", name="Load main", exact=True).click()
    expect(main).to_have_attribute("data-state", "loaded")
    tab.get_by_role("button", name="Load aux", exact=True).click()
    expect(aux).to_have_attribute("data-state", "failed")
    expect(tab.locator("[data-route=local-aux]")).to_contain_text("failing")

    tab.get_by_label("Colour each token").check()
    tab.get_by_role("button", name="System prompt, tools").click()
    tab.get_by_label("number input for Temperature").fill("0")
    tab.get_by_label("number input for Most tokens").fill("12")
    ask(tab, "main", "What is the capital of France?")
    expect(tab.locator(".brain-facts")).to_contain_text("tokens in")
    expect(tab.locator(".brain-answer")).to_contain_text("Paris", use_inner_text=True)
    tab.locator(".brain-token").first.hover()
    expect(tab.locator(".brain-alternatives:visible code")).to_have_count(5)
    expect(tab.locator("[data-caller=operator]")).to_contain_text("of 1,000,000")

    tab.get_by_role("button", name="Show what it attended to").click()
    view = tab.locator(".brain-attention")
    view.get_by_role("button", name="Paris").click()
    expect(view.get_by_role("button", name="Paris")).to_have_attribute("aria-pressed", "true")
    question = view.locator("span", has_text="France")
    before = question.get_attribute("title")
    view.get_by_role("button", name="Layer 25").click()
    expect(question).not_to_have_attribute("title", before)
    expect(view.get_by_role("button", name="Paris")).not_to_have_attribute("title", re.compile("%"))


def test_reasoning_tool_calls_and_an_image_with_markup_shown_as_text(tab, cloud, tmp_path):
    token = {"token": MARKUP, "logprob": math.log(0.25), "top_logprobs": [{"token": MARKUP, "logprob": -1}]}
    call = {"index": 0, "id": "call_1", "function": {"name": "dig", "arguments": json.dumps({"where": MARKUP})}}
    cloud.script = [
        streaming(
            chunk({"reasoning_content": MARKUP}),
            chunk({"content": f"See {MARKUP}"}, logprobs={"content": [token]}),
            {**chunk({"tool_calls": [call]}, "tool_calls"), "usage": USAGE},
        )
    ]
    Image.new("RGBA", (40, 30), "green").save(tmp_path / "view.png")
    tab.get_by_role("button", name="System prompt, tools").click()
    tab.get_by_label("Tools, as JSON").fill('{"name": "dig"}')
    tab.locator("input[type=file][accept^=image]").set_input_files(tmp_path / "view.png")
    expect(tab.locator("img[src*='view.png']")).to_be_visible()
    ask(tab, "cloud", "What do you see?")
    expect(tab.locator(".brain-facts")).to_contain_text("7 tokens in, 3 out")
    for part in ("reasoning", "content", "call", "token"):
        expect(tab.locator(f".brain-{part}")).to_contain_text(MARKUP)
    expect(tab.locator(".brain-answer img")).to_have_count(0)
    assert cloud.last["messages"][0]["content"][1]["image_url"]["url"].startswith("data:image/jpeg;base64,")
    assert cloud.last["tools"] == [{"type": "function", "function": {"name": "dig"}}]


def test_an_answer_streams_and_can_be_stopped_and_a_failure_is_explained(tab, cloud):
    cloud.script = [streaming(chunk({"content": "So far"}), then="stall"), replying(500, {"error": MARKUP})]
    ask(tab, "cloud", "Go on for ever.")
    expect(tab.locator(".brain-content")).to_have_text("So far")
    expect(tab.locator(".brain-queue")).to_contain_text("1 being answered")
    tab.get_by_role("button", name="Stop the answer").click()
    wait_for(lambda: cloud.abandoned == 1)
    expect(tab.locator(".brain-answer")).to_contain_text("not complete")
    expect(tab.locator(".brain-content")).to_have_text("So far")
    expect(tab.locator(".brain-queue")).to_contain_text("Queue: 0 being answered")
    tab.get_by_role("button", name="Send", exact=True).click()
    expect(tab.locator(".brain-answer [role=alert]")).to_contain_text(MARKUP)
    expect(tab.locator("[data-route=cloud]")).to_contain_text(MARKUP)


def test_a_name_typed_in_the_playground_is_the_one_asked_for(tab):
    tab.get_by_role("combobox", name="Model").fill("typed-name")
    tab.get_by_role("textbox", name="Prompt", exact=True).fill("Hello")
    await_refreshes(tab)
    tab.get_by_role("button", name="Send", exact=True).click()
    expect(tab.locator(".brain-answer [role=alert]")).to_contain_text("'typed-name' does not exist")


def test_the_page_and_its_buttons_work_while_48_clients_stream(tab, panel, cloud):
    """More clients than the web server has threads."""
    cloud.script = [streaming(chunk({"content": "So far"}), then="stall")] * 48
    request = json.dumps({"model": "cloud", "messages": HELLO, "stream": True})
    with contextlib.ExitStack() as clients:
        for _ in range(48):
            assert clients.enter_context(begin_request(panel.url, PASSWORD, request)).recv(12) == b"HTTP/1.1 200"
        expect(tab.locator(".brain-queue")).to_contain_text("48 being answered")
        assert panel.get("/health").ok
        tab.get_by_role("button", name="Unload main").click()
        expect(tab.locator("[data-model=main]")).to_have_attribute("data-state", "unloaded")
    expect(tab.locator(".brain-queue")).to_contain_text("Queue: 0 being answered")


def test_a_barred_route_is_tried_now_and_its_requests_are_read_on_a_phone(tab, panel, cloud):
    tab.set_viewport_size({"width": 375, "height": 800})
    cloud.script = [replying(429, headers={"Retry-After": "3000"})]
    question = {"model": "cloud", "messages": [{"role": "user", "content": MARKUP}]}
    assert panel.post("/v1/chat/completions", json=question).status_code == 429
    expect(tab.locator("[data-route=cloud]")).to_contain_text("rate-limited")
    for table in tab.locator(".brain-stacked").all():
        assert table.bounding_box()["x"] + table.bounding_box()["width"] <= 375
    tab.get_by_role("button", name="Try now: cloud").click()
    expect(tab.locator("[data-route=cloud]")).to_contain_text("healthy")
    assert panel.post("/v1/chat/completions", json=question).ok
    tab.get_by_role("button", name="Read what operator asked").click()
    expect(tab.locator(".brain-exchange").first).to_contain_text(MARKUP)
    expect(tab.locator(".brain-exchange").first).to_contain_text("I am cloud")


def test_a_joined_machine_is_listed_with_its_speed(tab, panel, cloud):
    assert panel.request("PUT", "/routes/phone", json={"url": cloud.url, "aliases": [], "ttl": 600}).status_code == 201
    expect(tab.locator("[data-route=phone]")).to_contain_text("joined")
    ask(tab, "phone", "Who are you?")
    expect(tab.locator("[data-route=phone] .brain-speed")).to_contain_text(".")
    panel.request("DELETE", "/routes/phone")
    expect(tab.locator("[data-route=phone]")).to_have_count(0)
