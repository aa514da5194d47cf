from concurrent.futures import ThreadPoolExecutor

import pytest

from brain.local.hub import parts
from tests.brain.local.fake_hub import FakeHub
from tests.brain.local.worker import NEVER_END, Worker, events
from tests.support.models import chat_model, embedding_model
from tests.support.random_models import attention_model, hybrid_model
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def hub():
    with FakeHub({"tiny.gguf": attention_model().read_bytes()}) as hub:
        yield hub


def downloading(folder, hub, file="tiny.gguf", **settings):
    return Worker(folder, env=hub.env, main={"repo": "test/tiny", "file": file}, hub_cache=folder / "hub", **settings)


def loaded(worker):
    return [model["name"] for model in worker.status()["models"] if model["state"] == "loaded"]


def three_models():
    return {"a": {"path": attention_model()}, "b": {"path": hybrid_model()}, "c": {"path": attention_model()}}


def test_the_least_recently_used_model_leaves(tmp_path):
    with Worker(tmp_path, models=three_models(), max_loaded=2) as worker:
        assert loaded(worker) == []
        for name in "abac":
            worker.chat("Hi", model=name)
        assert loaded(worker) == ["a", "c"]
        assert worker.request("POST", "/v1/models/a/unload").json()["state"] == "unloaded"
        assert worker.request("POST", "/v1/models/b/load").status_code == 202
        assert worker.wait_for_state("b", "loaded")["load_seconds"] >= 0
        assert worker.request("POST", "/v1/models/d/load").status_code == 404


def test_models_that_take_turns_in_memory_answer_everyone(tmp_path):
    with Worker(tmp_path, models=three_models(), max_loaded=1) as worker, ThreadPoolExecutor(9) as pool:
        answers = pool.map(lambda name: worker.chat("Hi", model=name, **NEVER_END), "abc" * 6)
        assert [answer["usage"]["completion_tokens"] for answer in answers] == [8] * 18
        with worker.post_chat("Hi", model="a", stream=True, max_tokens=1500, **NEVER_END) as stream:
            worker.request("POST", "/v1/models/a/unload")
            assert list(events(stream))[-1] == "[DONE]"


def test_bad_models_are_refused_with_the_reason_and_the_rest_serve(tmp_path):
    (tmp_path / "text.gguf").write_text("<html>")
    (tmp_path / "cut.gguf").write_bytes(attention_model().read_bytes()[:-5000])
    reasons = {
        "missing": (tmp_path / "none.gguf", "Correct the model's path"),
        "text": (tmp_path / "text.gguf", "not a GGUF file"),
        "cut": (tmp_path / "cut.gguf", "corrupted or incomplete"),
        "big": (chat_model(), "the limit here is 620 MB"),
        "embedder": (embedding_model(), "cannot chat"),
    }
    models = {name: {"path": path} for name, (path, _) in reasons.items()}
    with Worker(tmp_path, memory_limit=620 << 20, main={"path": attention_model()}, models=models) as worker:
        for name, (_, reason) in reasons.items():
            response = worker.post_chat("Hi", model=name)
            assert (response.status_code, response.json()["error"]["code"]) == (503, "model_failed")
            assert reason in response.json()["error"]["message"] and reason in worker.model(name)["error"]
        worker.chat("Hi")
        (tmp_path / "cut.gguf").write_bytes(attention_model().read_bytes())
        worker.request("POST", "/v1/models/cut/load")
        assert worker.wait_for_state("cut", "loaded")["error"] is None


def test_the_context_shrinks_to_fit_memory(tmp_path):
    with Worker(tmp_path, memory_limit=660 << 20, main={"path": chat_model()}, kv_type="f32") as worker:
        model = worker.wait_for_state("main", "loaded")
    assert 512 <= model["context"] < 8192
    assert model["memory_bytes"] < 660 << 20


def test_a_request_waits_for_a_download_that_resumes_after_a_kill(tmp_path, hub):
    hub.flowing.clear()
    with downloading(tmp_path, hub) as worker, ThreadPoolExecutor() as pool:
        wait_for(lambda: any(part.stat().st_size for part in tmp_path.rglob("*.part")), what=worker.log)
        assert worker.model("main")["state"] == "downloading"
        worker.kill()
        worker.start()
        answer = pool.submit(worker.chat, "Hi")
        wait_for(lambda: len(hub.offsets) == 2)
        assert worker.model("main")["state"] == "downloading" and not answer.done()
        hub.flowing.set()
        assert answer.result()["choices"]
        assert hub.offsets[0] == 0 < hub.offsets[1] and len(hub.offsets) == 2
        hub.files.clear()
        worker.kill()
        assert worker.start().chat("Hi")["choices"]


def test_waiting_has_a_limit(tmp_path, hub):
    hub.flowing.clear()
    with downloading(tmp_path, hub, load_wait=0.1) as worker:
        response = worker.post_chat("Hi")
    assert (response.status_code, response.json()["error"]["code"]) == (503, "model_loading")
    assert response.headers["Retry-After"]


def test_a_damaged_download_is_fetched_again(tmp_path, hub):
    hub.garble = 1
    with downloading(tmp_path, hub) as worker:
        worker.wait_for_state("main", "loaded")
    assert "does not match its published hash" in worker.log()
    assert hub.offsets == [0, 0]


def test_a_download_that_the_hub_refuses_names_the_token_and_is_tried_again(tmp_path, hub):
    hub.forbidden = True
    with downloading(tmp_path, hub) as worker:
        assert "(403). Check HF_TOKEN" in worker.wait_for_state("main", "failed")["error"]
        hub.forbidden = False
        worker.wait_for_state("main", "loaded")


def test_a_file_that_the_hub_lacks_or_memory_cannot_hold_is_not_downloaded(tmp_path, hub):
    models = {"typo": {"repo": "test/tiny", "file": "tiyn.gguf", "preload": True}}
    with downloading(tmp_path, hub, models=models, memory_limit=512 << 20) as worker:
        assert "The hub has no test/tiny/tiyn.gguf" in worker.wait_for_state("typo", "failed")["error"]
        assert "the limit here is 512 MB" in worker.wait_for_state("main", "failed")["error"]
    assert hub.offsets == []


def test_a_model_that_may_go_to_peers_is_downloaded_whatever_the_memory_here(tmp_path, hub):
    with downloading(tmp_path, hub, split="main", memory_limit=512 << 20) as worker:
        assert "Lend more" in worker.wait_for_state("main", "failed")["error"]
    assert hub.offsets == [0]


def test_a_split_model_has_all_its_parts():
    assert parts("q/m-00001-of-00002.gguf") == ["q/m-00001-of-00002.gguf", "q/m-00002-of-00002.gguf"]
