import base64
import math
import struct

import pytest

from tests.brain.provider import replying, vector_of
from tests.brain.served import error_of

IDS = [8586, 374, 1063, 1495]
TEXT = "Here is some text"
ADA = "text-embedding-ada-002"


@pytest.mark.parametrize("given", [TEXT, [TEXT], IDS, [IDS]], ids=str)
def test_every_input_form_gives_the_vector_of_the_text(forwarding, remote, given):
    answer = forwarding.client().embeddings.create(model=ADA, input=given)  # the SDK asks for base64
    assert answer.data[0].embedding == vector_of(TEXT)
    assert remote.last == {"model": ADA, "input": [TEXT]}
    assert (answer.model, answer.usage.total_tokens) == (f"{ADA}-v2", 5)


def test_output_forms_and_dimensions(forwarding):
    def embedding(**fields):
        return forwarding.post("embeddings", {"input": TEXT, **fields}).json()["data"][0]["embedding"]

    assert embedding() == embedding(encoding_format="float") == vector_of(TEXT)
    assert list(struct.unpack("<8f", base64.b64decode(embedding(encoding_format="base64")))) == vector_of(TEXT)
    short = embedding(dimensions=3)
    assert len(short) == 3 and math.hypot(*short) == pytest.approx(1)
    error_of(forwarding.post("embeddings", {"input": TEXT, "dimensions": 9}), 400)


def test_bad_inputs_are_refused(forwarding, remote):
    for given in ("", [], [""], [[]], ["a", [1]], [1.5], [True], [-1], [10**30], [100_256], None, ["a"] * 2049):
        assert error_of(forwarding.post("embeddings", {"input": given}), 400)["param"] == "input"
    assert not remote.posts


def test_failover_goes_only_to_the_same_model(serve, remote, provider):
    other, twin = provider("other"), provider("twin")
    routes = {
        "other": {"url": other.url, "embed_model": "small", "rank": 1},
        "twin": {"url": twin.url, "embed_model": "large", "rank": 20},
    }
    brain = serve(remote={"url": remote.url, "embed_model": "large"}, routes=routes, retries=0)
    remote.stop()
    assert brain.client().embeddings.create(model=ADA, input=TEXT).model == "large-v2"
    twin.stop()
    error_of(brain.post("embeddings", {"model": ADA, "input": TEXT}), 503)
    assert not other.posts
    assert brain.client().embeddings.create(model="small", input=TEXT).model == "small-v2"


def test_an_answer_with_the_wrong_number_of_vectors_is_an_error(forwarding, remote):
    remote.behave = replying(200, {"data": [{"embedding": [0.5, 0.5]}]})
    error_of(forwarding.post("embeddings", {"input": ["a", "b"]}), 502)


def test_a_route_that_cannot_embed_stays_healthy_for_chat(forwarding, remote):
    forwarding.who_answers()
    remote.behave = replying(501)
    for _ in range(4):
        error_of(forwarding.post("embeddings", {"input": TEXT}), 502)
    assert forwarding.status()["ready"] and forwarding.route("remote")["health"] == "healthy"


def test_gemini_is_sent_batches_that_it_accepts(serve, remote):
    brain = serve(gemini={"url": remote.url, "api_key": "key", "embed_model": "gemini-embedding"})
    texts = [f"text {number}" for number in range(150)]
    answer = brain.client().embeddings.create(model=ADA, input=texts)
    assert [item.embedding for item in answer.data] == list(map(vector_of, texts))
    assert [len(post.body["input"]) for post in remote.posts] == [100, 50]
