"""The owner gives a new panel a brain with clicks alone."""

import pytest
from playwright.sync_api import expect

from tests.brain import quirky
from tests.brain.local.fake_hub import FakeHub
from tests.brain.provider import Provider, completion, replying
from tests.brain.served import HELLO
from tests.support.browser import open_tab
from tests.support.folders import contents_under
from tests.support.panel import NO_GAME, Panel
from tests.support.random_models import attention_model

pytestmark = pytest.mark.slow

KEY = "sk-typed-into-the-page"


@pytest.fixture(scope="module")
def hub():
    with FakeHub({"tiny.gguf": attention_model().read_bytes()}) as hub:
        hub.only_listed = {"huge.gguf": 1 << 42}
        yield hub


@pytest.fixture(scope="module")
def panel(tmp_path_factory, hub):
    folder = tmp_path_factory.mktemp("setup")
    env = {"PANEL_PASSWORD": "a-long-password", "HF_HOME": folder / "hub", **hub.env}
    with Panel(
        folder, {**NO_GAME, "brain": {"embed": {"enabled": False}, "context": 512, "threads": 1}}, env=env
    ) as panel:
        yield panel


@pytest.fixture
def tab(page, panel):
    page.on("dialog", lambda dialog: dialog.accept())
    return open_tab(page, panel, "Brain")


@pytest.fixture
def endpoints():
    keyed, other = Provider("keyed"), Provider("other")
    keyed.models.append("text-embedding-3-small")

    async def behave(request):
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return await replying(401)(request)
        chats = request.path.endswith("/completions")
        return await (quirky.provider_that(quirky.groq, decides={"count": 4}) if chats else keyed.answer)(request)

    keyed.behave = behave
    yield keyed, other
    keyed.close()
    other.close()


def click(tab, name):
    tab.get_by_role("button", name=name).click()


def test_a_keyed_endpoint_is_listed_tested_and_used_and_its_key_goes_nowhere_else(tab, panel, endpoints):
    keyed, other = endpoints
    address, key, outcome = (
        tab.get_by_label("Address", exact=True),
        tab.get_by_label("API key", exact=True),
        tab.locator(".brain-trial"),
    )
    tab.get_by_label("Provider", exact=True).click()
    tab.get_by_role("option", name="Groq").click()
    expect(address).to_have_value("https://api.groq.com/openai/v1")
    address.fill("box:8080")
    expect(tab.get_by_label("Provider", exact=True)).to_have_value("Another")
    click(tab, "Test it")
    expect(tab.locator(".deck-toast .deck-notice")).to_contain_text("write a full address")
    address.fill(keyed.url)
    click(tab, "List its models")
    expect(outcome).to_contain_text("refused its API key")
    key.fill(f" {KEY} ")
    click(tab, "List its models")
    expect(outcome).to_contain_text("It lists 3 models")
    tab.get_by_label("Chat model", exact=True).click()
    tab.get_by_role("option", name="keyed-small").click()
    click(tab, "Test it")
    expect(outcome).to_contain_text("with the JSON that a bot needs")
    click(tab, "Use it as the brain")
    expect(tab.locator("[data-route=remote]")).to_contain_text("keyed-small")
    expect(key).to_have_value("")
    assert panel.post("/v1/chat/completions", json={"messages": HELLO}).ok
    click(tab, "Test it")  # with the stored key
    expect(outcome).to_contain_text("with the JSON that a bot needs")
    assert KEY not in tab.content() + panel.get("/status").text + panel.output()
    assert not [file for file, data in contents_under(panel.data).items() if KEY.encode() in data]

    key.fill(KEY)
    address.fill(other.url)
    expect(key).to_have_value("")
    other.script = [replying(200, completion({"content": "Four."}))] * 2
    click(tab, "Test it")
    expect(outcome).to_contain_text("it is not JSON")
    click(tab, "Add it as a fallback")
    fallback = tab.locator("[data-route^=at-]")
    expect(fallback).to_contain_text(other.url)
    click(tab, "Use it as the brain")
    expect(tab.locator("[data-route=remote]")).to_contain_text(other.url)
    assert panel.post("/v1/chat/completions", json={"messages": HELLO}).ok
    assert len(other.posts) == 3 and not any("Authorization" in post.headers for post in other.posts)

    click(tab, "Remove remote")
    fallback.get_by_role("button", name="Remove").click()
    expect(tab.locator("[data-route]")).to_have_count(0)


def test_a_new_key_changes_only_the_key_a_refused_one_is_a_question_and_fallbacks_add_up(panel, endpoints):
    keyed, other = endpoints

    def use(as_fallback=False, confirmed=False, **endpoint):
        arguments = {"endpoint": endpoint, "as_fallback": as_fallback, "confirmed": confirmed}
        return panel.post("/api/brain/use_endpoint", json=arguments)

    def routes():
        return {
            route["name"]: (route["model"], route["embed_model"]) for route in panel.get("/routes").json()["routes"]
        }

    first = {"url": keyed.url, "api_key": "sk-expired", "model": "keyed-small", "embed_model": "vectors"}
    asked = use(**first)
    assert (asked.status_code, routes()) == (428, {}) and "refused its API key" in asked.json()["detail"]
    assert use(confirmed=True, **first).ok and use(url=keyed.url, api_key=KEY).ok
    assert routes() == {"remote": ("keyed-small", "vectors")}
    assert panel.post("/v1/chat/completions", json={"messages": HELLO}).ok
    for fallback in ({"model": "a"}, {"model": "b"}, {"model": "b"}, {"model": "b", "api_key": "second-account"}):
        assert use(as_fallback=True, url=other.url, **fallback).ok
    assert [model for model, _ in routes().values()] == ["keyed-small", "a", "b", "b"]
    for name in routes():
        assert panel.post("/api/brain/remove_route", json={"name": name}).ok


def test_a_gguf_is_picked_on_the_hub_and_downloads_in_sight(tab, panel, hub):
    click(tab, "Run a model from the Hub")
    tab.get_by_label("Search the Hub").fill("tiny")
    click(tab, "Find GGUF files")
    expect(tab.locator("[data-file='huge.gguf']")).to_contain_text("too large")
    expect(tab.get_by_role("button", name="Use huge.gguf")).to_be_disabled()
    hub.flowing.clear()
    click(tab, "Use tiny.gguf")
    download = tab.locator(".brain-download")
    expect(download).to_contain_text("downloading")
    hub.flowing.set()
    expect(download).to_contain_text("loaded")
    assert panel.post("/v1/chat/completions", json={"messages": HELLO, "max_tokens": 2}).ok
    click(tab, "Stop using local models")
    expect(tab.locator("[data-model]")).to_have_count(0)
