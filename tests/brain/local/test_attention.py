from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from brain.local.api import Attention
from tests.brain.local.worker import Worker, conversation, events
from tests.support.models import exact_chat_model
from tests.support.random_models import hybrid_model

pytestmark = pytest.mark.slow

QUESTION, ANSWER = "What is the capital of France?", "The capital of France is Paris."
# (layer, token of the answer) -> the three largest weights by position, from transformers 5.17 with eager attention.
REFERENCE = {
    (0, 0): {32: 0.1254, 36: 0.0901, 30: 0.0535},
    (9, 3): {0: 0.2607, 26: 0.2393, 38: 0.2330},
    (18, 5): {0: 0.6681, 38: 0.0639, 36: 0.0492},
    (23, 5): {0: 0.5974, 29: 0.1917, 40: 0.0962},
    (29, 6): {0: 0.6128, 42: 0.1913, 36: 0.0278},
}


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    models = {"main": {"path": exact_chat_model()}, "aux": {"path": hybrid_model()}}
    with Worker(tmp_path_factory.mktemp("worker"), **models, flash_attention=True) as worker:
        yield worker


def post(worker, model, question=QUESTION, answer=ANSWER):
    body = {"model": model, "messages": conversation(question), "answer": answer}
    return worker.request("POST", "/v1/attention", json=body)


def test_the_weights_agree_with_transformers(worker):
    attention = Attention.model_validate_json(post(worker, "main").content)
    assert ("".join(attention.answer), attention.prompt[29], len(attention.layers)) == (ANSWER, " France", 30)
    for place, expected in REFERENCE.items():
        assert {index: float(attention.of(*place)[index]) for index in expected} == pytest.approx(expected, abs=0.003)


def test_a_hybrid_model_shows_its_layers_of_attention_for_the_start_of_a_long_answer(worker):
    attention = Attention.model_validate_json(post(worker, "aux", answer="x" * 500).content)
    assert (attention.layers, len(attention.answer)) == ([1], 128)
    assert [float(attention.of(1, token).sum()) for token in range(128)] == pytest.approx([1] * 128, abs=0.01)


def test_a_long_prompt_and_an_empty_answer_are_refused(worker):
    assert "up to 896 tokens" in post(worker, "aux", "x" * 900).json()["error"]["message"]
    assert post(worker, "aux", answer="").status_code == 400


def test_it_waits_for_requests_and_is_read_for_one_answer_at_a_time(worker):
    with ThreadPoolExecutor() as pool:
        with worker.post_chat("Count.", stream=True, max_tokens=2000, logit_bias={2: -100}) as response:
            stream = events(response)
            next(stream)
            asked = [pool.submit(post, worker, "aux") for _ in range(2)]
            assert next(as_completed(asked)).result().status_code == 429
            for _ in range(15):
                next(stream)
            assert not all(each.done() for each in asked)
        assert sorted(each.result().status_code for each in asked) == [200, 429]
