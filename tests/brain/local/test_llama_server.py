"""The engine `llama-server`, with the real program."""

import contextlib

import psutil
import pytest
import requests

from tests.brain.local.worker import Worker, events
from tests.brain.programs import llama_server_program
from tests.support.models import chat_model, embedding_model
from tests.support.random_models import END_TOKEN, attention_model
from tests.support.waiting import is_alive, wait_for

pytestmark = pytest.mark.slow

ENDLESS = {"stream": True, "max_tokens": 2000, "logit_bias": {END_TOKEN: -100, ord("z"): 100}}


@pytest.fixture
def engine():
    return {"engine": "llama-server", "llama_server": [llama_server_program()], "context": 4096}


def test_it_serves_the_same_api(tmp_path, engine):
    (tmp_path / "bad.gguf").write_bytes(b"GGUF" + bytes(100))
    models = {"main": {"path": chat_model()}, "embed": {"path": embedding_model(), "context": 512}}
    with Worker(tmp_path, **engine, **models, aux={"path": tmp_path / "bad.gguf"}, max_tokens_cap=9) as worker:
        answer = worker.chat("What is the capital of France?", max_tokens=500)
        assert "Paris" in answer["choices"][0]["message"]["content"]
        assert answer["usage"]["completion_tokens"] <= 9
        assert worker.chat("Hi", stream=True)[-1] == "[DONE]"
        assert len(worker.embed(["stone", "wood"]).json()["data"][1]["embedding"]) == 384
        assert worker.post_chat("word " * 5000, stream=True).json()["error"]["code"] == "context_length_exceeded"
        assert "llama-server ended with code 1" in worker.post_chat("Hi", model="aux").json()["error"]["message"]
        status = worker.status()
        assert status["performance"]["tokens_per_second"] > 0 and status["cpu_only"] is True
        children = psutil.Process(worker.process.pid).children()
    assert len(children) == 2 and not any(is_alive(child.pid) for child in children)


def test_a_frozen_server_fails_the_health_check_and_a_dead_one_ends_the_worker(tmp_path, engine):
    with Worker(tmp_path, **engine, main={"path": attention_model()}, stall_seconds=1) as worker:
        worker.wait_for_state("main", "loaded")
        (server,) = psutil.Process(worker.process.pid).children()
        with worker.post_chat("Hi", **ENDLESS) as stream:
            server.suspend()
            try:
                wait_for(lambda: worker.request("GET", "/health").status_code == 503)
            finally:
                server.kill()
            with contextlib.suppress(requests.RequestException):
                assert "[DONE]" not in events(stream)
        worker.process.wait(60)
    assert "the llama-server of main ended with code -9" in worker.log()
