import contextlib
import subprocess
import sys

import pytest

from tests.brain.provider import Provider
from tests.support.panel import NO_GAME, ROOT, Panel
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

CHAT = {"model": "main", "messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    env = {"PANEL_PASSWORD": "a-long-password", "API_KEY": "key-for-v1"}
    with Panel(tmp_path_factory.mktemp("world"), NO_GAME, env=env) as panel:
        yield panel


@pytest.fixture
def phone():
    with contextlib.closing(Provider("phone")) as phone:
        yield phone


@contextlib.contextmanager
def joining(panel, *arguments, password="a-long-password"):
    command = [sys.executable, ROOT / "app.py", "join", panel.url, "--every", "1", *arguments]
    env = {"PANEL_PASSWORD": password}
    with subprocess.Popen(
        command, env=env, cwd=panel.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_no_model_is_guessed_for_an_endpoint_with_a_key(panel, phone):
    with joining(panel, "--endpoint", phone.url, "--api-key", "sk-pays") as process:
        assert "phone-large, phone-small. Choose with --model" in process.stdout.read() and process.wait() == 2


def routes(panel):
    return [route["name"] for route in panel.get("/routes").json()["routes"]]


def answer(panel):
    response = panel.post("/v1/chat/completions", json=CHAT)
    return response.ok and response.json()["choices"][0]["message"]["content"]


def test_a_machine_joins_returns_after_the_panel_restarts_and_leaves(panel, phone):
    with joining(panel, "--endpoint", phone.url, "--name", "phone") as process:
        assert "Joined" in process.stdout.readline()
        assert answer(panel) == "I am phone"
        assert phone.last["model"] == "phone-large"
        panel.kill()
        panel.start()
        wait_for(lambda: answer(panel))
        process.terminate()
        assert process.wait(60) == 0
        assert routes(panel) == []
        assert "Joined" in process.stdout.read()


def test_it_is_dropped_while_its_endpoint_is_down_and_when_it_is_killed(panel, phone):
    with joining(panel, "--endpoint", phone.url) as process:
        assert f"as 127.0.0.1-{phone.port}." in process.stdout.readline()
        phone.stop()
        wait_for(lambda: not routes(panel))
        phone.start()
        wait_for(lambda: routes(panel))
    wait_for(lambda: not routes(panel))


def test_an_api_key_is_not_enough_to_join(panel, phone):
    with joining(panel, "--endpoint", phone.url, password="key-for-v1") as process:
        assert process.wait(120) == 2
        assert "PANEL_PASSWORD" in process.stdout.read()
    assert routes(panel) == []
