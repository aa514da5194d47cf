"""A real model, split over two real `craftdeck join --memory` commands on loopback."""

import contextlib
import signal

import psutil
import pytest

from brain.local.library import HEADROOM
from panel.lending import Lender
from tests.brain.local.worker import Worker
from tests.brain.provider import Provider
from tests.e2e.test_join import joining
from tests.support.browser import open_tab
from tests.support.lenders import PASSWORD, holders, lending, model_of, split_brain
from tests.support.models import exact_chat_model
from tests.support.random_models import attention_model
from tests.support.waiting import free_port, wait_for

pytestmark = pytest.mark.slow

QUESTION = [{"role": "user", "content": "Name three kinds of wood."}]
PATIENT = ("--every", "3")  # three missed heartbeats lose the layers, and the machine may be loaded


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    with split_brain(tmp_path_factory.mktemp("world"), exact_chat_model(), threads=1) as panel:
        yield panel


def answer(panel):
    body = {"model": "main", "messages": QUESTION, "temperature": 0, "max_tokens": 8}
    response = panel.post("/v1/chat/completions", json=body, timeout=240)
    return response.ok and response.json()["choices"][0]["message"]["content"]


def test_a_split_model_answers_as_a_whole_one_and_outlives_its_peers(panel, browser):
    whole = wait_for(lambda: answer(panel))
    size = psutil.Process(panel.status("brain")["pid"]).memory_info().rss
    with lending(panel, "attic", 600, *PATIENT) as attic, lending(panel, "shed", 600, *PATIENT) as shed:
        for each in (attic, shed):  # its server then has one thread, and none that spins while another waits for a core
            each.cpu_affinity(each.cpu_affinity()[-1:])
        wait_for(lambda: holders(panel) == ["attic", "shed"], 180, lambda: panel.log("brain"))
        assert answer(panel) == whole
        assert panel.get("/v1/status").json()["cpu_only"] is True
        for each in (attic, shed):
            [server] = each.children()
            assert 0.25 * size < server.memory_info().rss < 0.75 * size
        assert psutil.Process(panel.status("brain")["pid"]).memory_info().rss < 0.75 * size

        worker = panel.status("brain")["pid"]
        attic.children()[0].kill()  # the command starts its server again
        panel.wait_for_state("brain", "running", other_than_pid=worker)
        wait_for(lambda: holders(panel) == ["attic", "shed"], 180, lambda: panel.log("brain"))

        [server] = shed.children()
        shed.kill()
        assert not psutil.wait_procs([server], 60)[1] or server.status() == psutil.STATUS_ZOMBIE
        assert wait_for(lambda: answer(panel), 180, lambda: panel.log("brain")) == whole
        wait_for(lambda: holders(panel) == ["this machine", "attic"])
        assert model_of(panel)["departed"] == ["shed"]
        page = browser.new_page()
        open_tab(page, panel, "Brain")
        card = page.locator('.brain-model[data-model="main"]')
        card.get_by_text("shed left, so it was loaded again on the rest").wait_for()
        assert "attic: layers 8 to 30" in card.inner_text()

        attic.send_signal(signal.SIGINT)
        assert attic.wait(60) == 0
    wait_for(lambda: holders(panel) == ["this machine"], 180, lambda: panel.log("brain"))


def test_a_model_that_is_too_large_waits_for_a_peer(tmp_path):
    main, limit = {"path": attention_model()}, HEADROOM + attention_model().stat().st_size // 2
    with Worker(tmp_path, memory_limit=limit, main=main, split="main") as worker:
        assert "Lend more with `craftdeck join --memory`" in worker.wait_for_state("main", "failed")["error"]
        assert worker.post_chat("Hello").status_code == 503
        assert "Degraded: " in worker.log() and "Blocked: " not in worker.log()
        with contextlib.closing(Lender(900, f"127.0.0.1:{free_port()}", 600, "http://127.0.0.1")) as lender:
            assert worker.request("PUT", "/v1/peers/attic", json=lender.offer()).status_code == 201
            assert worker.wait_for_state("main", "loaded")["error"] is None
            assert worker.chat("Hello")["usage"]["completion_tokens"]


def test_a_lender_whose_heartbeats_are_no_longer_taken_starts_its_server_again_once(monkeypatch):
    monkeypatch.setattr("panel.lending._GRACE_SECONDS", 0)
    with contextlib.closing(Lender(64, f"127.0.0.1:{free_port()}", 0.5, "http://127.0.0.1")) as lender:
        first = lender.offer()
        lender.renew()
        wait_for(lambda: lender.offer() != first)
        assert lender.offer() == lender.offer()


def test_memory_and_a_server_are_lent_together(panel):
    listen = ("--listen", f"127.0.0.1:{free_port()}")
    with (
        contextlib.closing(Provider("attic")) as server,
        joining(panel, "--endpoint", server.url, "--memory", "64", "--name", "both", *listen, password=PASSWORD),
    ):
        wait_for(lambda: answer(panel) == "I am attic" and "both" in (panel.get("/v1/status").json()["peers"] or ()))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--memory", "900000000"], "--memory is in MB"),
        (["--memory", "100", "--listen", "0.0.0.0:50052"], "--listen must be one address on a private network"),
        (["--memory", "100", "--listen", "127.0.0.1:PORT"], "Cannot listen on 127.0.0.1:"),
    ],
)
def test_a_wrong_command_names_the_cause(panel, arguments, cause):
    with joining(panel, *(each.replace("PORT", str(panel.port)) for each in arguments)) as process:
        assert cause in process.stdout.read()
        assert process.wait() == 2
