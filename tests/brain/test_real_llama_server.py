"""The remote client against llama.cpp's own server."""

import json
import math

import openai
import pytest

from brain.doctor import check_routes
from tests.brain.programs import llama_server
from tests.support.models import chat_model, embedding_model

pytestmark = pytest.mark.slow

FRANCE = {
    "model": "main",
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "temperature": 0,
    "max_tokens": 12,
}


@pytest.fixture(scope="module")
def servers():
    with (
        llama_server(chat_model(), "--ctx-size", "512", "--api-key", "llama-key") as chat,
        llama_server(embedding_model(), "--embeddings") as embed,
    ):
        yield chat, embed


@pytest.fixture
def brain(serve, servers):
    chat, embed = servers
    vectors = {"url": embed, "embed_model": "minilm", "aliases": []}
    return serve(remote={"url": chat, "api_key": "llama-key"}, routes={"vectors": vectors})


def test_chat_streamed_and_not_with_usage_and_logprobs(brain):
    create = brain.client("scout").chat.completions.create
    whole = create(**FRANCE, logprobs=True, top_logprobs=2)
    assert "Paris" in whole.choices[0].message.content
    assert len(whole.choices[0].logprobs.content[0].top_logprobs) == 2
    *chunks, last = create(**FRANCE, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.choices[0].message.content
    assert last.usage.total_tokens == whole.usage.total_tokens
    assert brain.gateway.usage_of("scout")["tokens_today"] == 2 * whole.usage.total_tokens


def test_a_schema_through_responses(brain):
    schema = {
        "type": "object",
        "properties": {"ok": {"type": "boolean"}},
        "required": ["ok"],
        "additionalProperties": False,
    }
    text = {"format": {"type": "json_schema", "name": "verdict", "schema": schema}}
    answer = brain.client().responses.create(model="main", input="Is it day? Answer in JSON.", text=text, temperature=0)
    assert json.loads(answer.output_text).keys() == {"ok"}


def test_embeddings_of_text_and_of_token_ids_agree(brain):
    embed = brain.client().embeddings.create
    from_text = embed(model="text-embedding-ada-002", input="Here is some text").data[0].embedding
    from_ids = embed(model="text-embedding-ada-002", input=[[8586, 374, 1063, 1495]]).data[0].embedding
    assert len(from_text) == 384 and math.dist(from_text, from_ids) < 1e-3


def test_its_errors_keep_their_meaning(brain, servers):
    with pytest.raises(openai.BadRequestError, match="context"):
        brain.client().chat.completions.create(
            model="main", messages=[{"role": "user", "content": "dig " * 900}], stream=True
        )
    assert all(check.ok for check in check_routes(brain.gateway.settings))
    brain.configure(remote={"url": servers[0], "api_key": "wrong-key"})
    with pytest.raises(openai.InternalServerError, match="refused its API key"):
        brain.client().chat.completions.create(**FRANCE)
