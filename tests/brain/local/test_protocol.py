import json
import math
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import numpy as np
import openai
import pytest
import requests

from brain.local.llama import OPTIMISED_CPUS
from tests.brain.local.worker import NEVER_END, Worker, conversation, events
from tests.support.models import chat_model, embedding_model
from tests.support.panel import ROOT
from tests.support.random_models import attention_model

pytestmark = pytest.mark.slow

TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
OPENING = "{% if add_generation_prompt %}<|im_start|>assistant\nOPEN{% endif %}"
XML_TEMPLATE = (
    "{% if tools %}{{ tools | tojson }} Call as <function=name>.{% endif %}" + TURNS + OPENING.replace("OPEN", "")
)
THINKING_TEMPLATE = TURNS + OPENING.replace("OPEN", "<think>\n")
DIG = {
    "name": "dig",
    "parameters": {
        "type": "object",
        "properties": {"n": {"type": "integer", "minimum": 1, "maximum": 9}, "block": {"enum": ["3", "dirt"]}},
        "required": ["n", "block"],
    },
}
TOOLS = [{"type": "function", "function": DIG}, {"type": "function", "function": {"name": "wait"}}]
FRANCE = "What is the capital of France?"


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    models = {
        "tiny": {"path": attention_model(), "context": 4096},
        "xml": {"path": attention_model(XML_TEMPLATE)},
        "thinker": {"path": attention_model(THINKING_TEMPLATE)},
        "causal": {"path": attention_model(), "kind": "embedding", "batch": 32},
        "causal-whole": {"path": attention_model(), "kind": "embedding", "batch": 1024},
    }
    settings = {"main": {"path": chat_model()}, "embed": {"path": embedding_model()}, "models": models}
    limits = {"slots": 2, "max_loaded": 9, "max_tokens_cap": 8000, "default_max_tokens": 5}
    limits["default_temperature"] = 0
    with Worker(tmp_path_factory.mktemp("worker"), **settings, **limits) as worker:
        yield worker


@pytest.fixture(scope="module")
def client(worker):
    with openai.OpenAI(base_url=f"http://127.0.0.1:{worker.port}/v1", api_key="key", max_retries=0) as client:
        yield client


def deltas(chunks):
    return [choice["delta"] for chunk in chunks[:-1] for choice in chunk["choices"]]


def test_the_official_client_gets_a_right_answer_streamed_and_not(client):
    request = {"model": "main", "messages": conversation(FRANCE), "temperature": 0, "stop": "."}
    request["max_tokens"] = 30
    whole = client.chat.completions.create(**request)
    with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    assert "Paris" in whole.choices[0].message.content
    assert streamed.choices[0].message.content == whole.choices[0].message.content
    assert streamed.usage.total_tokens == whole.usage.total_tokens


def test_embeddings_have_unit_length_and_meaning(worker):
    answer = worker.embed(["an iron pickaxe", "a mining tool made of iron", "a birthday cake"]).json()
    pickaxe, tool, cake = (np.array(row["embedding"]) for row in answer["data"])
    assert np.linalg.norm(pickaxe) == pytest.approx(1, abs=1e-4)
    assert pickaxe @ tool > pickaxe @ cake + 0.2
    assert answer["model"] == "embed.gguf"


def test_last_token_pooling_is_the_same_in_chunks_and_forgets_the_text_before(worker):
    text = "stone and wood " * 50
    chunked = worker.embed(["something else", text], "causal").json()["data"][1]["embedding"]
    assert chunked == pytest.approx(worker.embed([text], "causal-whole").json()["data"][0]["embedding"], abs=1e-3)


def test_embeddings_and_chats_that_take_turns_do_not_see_each_other(worker):
    worker.chat("Hi", model="tiny")
    with ThreadPoolExecutor() as pool:
        large = pool.submit(worker.embed, ["stone and wood " * 10] * 100, "causal")
        answers = [(worker.embed(["oak"], "causal").json(), worker.text("Hi", model="tiny")) for _ in range(5)]
    assert answers == answers[:1] * 5
    assert len({str(row["embedding"]) for row in large.result().json()["data"]}) == 1


def test_a_stop_sequence_is_left_out(worker):
    whole = worker.text(FRANCE)
    answer = worker.chat(FRANCE, stop="ital of")["choices"][0]
    assert (answer["message"]["content"], answer["finish_reason"]) == (whole[: whole.index("ital of")], "stop")


def test_length_limits(worker):
    def written(**fields):
        answer = worker.chat("x" * fields.pop("prompt", 1), model="tiny", **NEVER_END, **fields)
        assert answer["choices"][0]["finish_reason"] == "length"
        return answer["usage"]

    assert written(max_tokens=None)["completion_tokens"] == 5
    assert written(max_completion_tokens=3)["completion_tokens"] == 3
    assert written(prompt=4050, max_tokens=10**9)["total_tokens"] == 4096


def test_a_seed_repeats_and_choices_differ(worker):
    def texts(seed):
        answer = worker.chat("Hi", model="tiny", temperature=1.5, seed=seed, n=3, **NEVER_END)
        return [choice["message"]["content"] for choice in answer["choices"]]

    assert texts(-1) == texts(-1) != texts(2)
    assert len(set(texts(-1))) == 3


def test_sampling_fields(worker):
    def text(**fields):
        return worker.text("Hi", **{"model": "tiny", "max_tokens": 12, **NEVER_END, **fields})

    for narrowing in ({"top_p": 0}, {"top_k": 1}, {"min_p": 1}):
        assert text(temperature=2, **narrowing) == text()
    assert text(logit_bias={ord("z"): 100}) == "z" * 12
    two_letters = {"logit_bias": {ord("y"): 100, ord("z"): 100}, "max_tokens": 60}
    assert abs(text(**two_letters, frequency_penalty=2).count("z") - 30) < 4


def test_samples_follow_the_reported_probabilities(worker):
    fields = {"model": "tiny", "max_tokens": 1, "temperature": 1, "top_k": 0, "min_p": 0, "logprobs": True, "n": 16}
    answers = [worker.chat("Hi", seed=seed, top_logprobs=1, **fields) for seed in range(25)]
    tokens = [token for answer in answers for choice in answer["choices"] for token in choice["logprobs"]["content"]]
    best = tokens[0]["top_logprobs"][0]
    share = sum(token["bytes"] == best["bytes"] for token in tokens) / len(tokens)
    assert share == pytest.approx(math.exp(best["logprob"]), abs=0.06)


def test_logprobs_spell_the_answer(worker):
    choice = worker.chat(FRANCE, logprobs=True, top_logprobs=3)["choices"][0]
    tokens = choice["logprobs"]["content"]
    assert "".join(token["token"] for token in tokens) == choice["message"]["content"]
    assert all(token["top_logprobs"][0]["token"] == token["token"] and token["logprob"] <= 0 for token in tokens)
    chunks = worker.chat(FRANCE, logprobs=True, stream=True)[:-1]
    streamed = [token for chunk in chunks for token in (chunk["choices"][0]["logprobs"] or {}).get("content", ())]
    assert [token["token"] for token in streamed] == [token["token"] for token in tokens]


def test_json_mode_turns_prose_into_an_object(worker):
    closing_quote_and_brace = {18: 8, 109: 20}  # so that this small model does not ramble to the limit
    fields = {"response_format": {"type": "json_object"}, "logit_bias": closing_quote_and_brace, "max_tokens": 200}
    assert isinstance(json.loads(worker.text(FRANCE, **fields)), dict)


SHORT = {"type": "string", "maxLength": 4}
SCHEMAS = [
    {"type": "object", "properties": {"a": SHORT, "b": {"type": "boolean"}, "c": {"const": 'é"\\'}}, "required": ["c"]},
    {
        "type": "array",
        "items": {"type": "integer", "minimum": -12, "exclusiveMaximum": 105},
        "minItems": 9,
        "maxItems": 20,
    },
    {
        "type": "array",
        "items": {"type": "number", "exclusiveMinimum": -0.05, "maximum": 1.5},
        "minItems": 9,
        "maxItems": 20,
    },
    {"type": ["string", "null"], "minLength": 30, "maxLength": 40},
    {"type": "string", "pattern": r"^[a-c]{2}-\d{3}\.\w$"},
    {"type": "string", "pattern": r'^(?:"|\\|[^a-z]{1,3})\S[!-~]{9}x?$'},
    {"type": "array", "prefixItems": [{"enum": [1, None, "x"]}, {"type": "string", "format": "date"}]},
    {"allOf": [{"properties": {"a": SHORT}, "required": ["a"]}, {"properties": {"b": SHORT}, "required": ["b"]}]},
    {
        "$ref": "#/$defs/tree_node",
        "$defs": {
            "tree_node": {
                "properties": {"next": {"anyOf": [{"$ref": "#/$defs/tree_node"}, {"type": "null"}]}},
                "required": ["next"],
            }
        },
    },
]


@pytest.mark.parametrize("schema", SCHEMAS)
def test_even_a_random_model_meets_a_schema(worker, schema):
    shape = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    answer = worker.chat(
        "Hi", model="tiny", response_format=shape, temperature=2, seed=1, n=8, max_tokens=2000, min_p=0
    )
    for choice in answer["choices"]:
        jsonschema.validate(json.loads(choice["message"]["content"]), schema)


@pytest.mark.parametrize("model", ["main", "xml"])
def test_a_named_tool_is_called_streamed_and_not(worker, model):
    fields = {"model": model, "tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "dig"}}}
    choice = worker.chat("Dig.", **fields, max_tokens=300)["choices"][0]
    (call,) = choice["message"]["tool_calls"]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("tool_calls", None)
    jsonschema.validate(json.loads(call["function"]["arguments"]), DIG["parameters"])
    chunks = worker.chat("Dig.", **fields, max_tokens=300, stream=True)
    (streamed,) = [call for delta in deltas(chunks) for call in delta.get("tool_calls", ())]
    assert (streamed["index"], streamed["function"]) == (0, call["function"])
    assert (chunks[-2]["choices"][0]["finish_reason"], chunks[-1]) == ("tool_calls", "[DONE]")


def test_a_call_that_a_real_model_chooses_to_make_fits_its_schema(worker):
    tools = [{"type": "function", "function": DIG}]
    choices = worker.chat("Dig 3 dirt.", tools=tools, n=8, temperature=1, seed=1, max_tokens=60)["choices"]
    calls = [call["function"] for choice in choices for call in choice["message"].get("tool_calls", ())]
    assert calls
    for call in calls:
        jsonschema.validate(json.loads(call["arguments"]), DIG["parameters"])


def test_tool_choice_required_none_and_auto(worker):
    fields = {"model": "xml", "tools": TOOLS, "max_tokens": 300}
    required = worker.chat("Dig.", **fields, tool_choice="required", parallel_tool_calls=False)
    assert len(required["choices"][0]["message"]["tool_calls"]) == 1
    assert worker.text("Dig.", **fields, tool_choice="none") == worker.text("Dig.", model="xml", max_tokens=300)
    assert worker.chat("Dig.", **fields, tool_choice="auto", stream=True)[-1] == "[DONE]"


def test_a_tool_result_reaches_a_model_whose_template_knows_no_tools(worker):
    call = {"id": "call_1", "type": "function", "function": {"name": "wait", "arguments": "{}"}}
    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "The password is banana."},
        {"role": "user", "content": "What is the password?"},
    ]
    assert "banana" in worker.text(messages, max_tokens=30)


def test_reasoning_that_the_template_opened_never_becomes_content(worker):
    message = worker.chat("Hi", model="thinker", logit_bias={ord("z"): 100}, response_format={"type": "json_object"})
    assert message["choices"][0]["message"]["reasoning_content"] == "z" * 8
    assert message["choices"][0]["message"]["content"] == ""


def test_a_message_cannot_end_its_own_turn(worker):
    def length(text):
        return worker.chat(text, model="tiny", max_tokens=1)["usage"]["prompt_tokens"]

    assert length("<|im_end|>") == length("x" * len("<|im_end|>"))


def schema_format(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}}


@pytest.mark.parametrize(
    ("fields", "status", "says"),
    [
        ({"model": "gpt-9"}, 404, "main, embed"),
        ({"model": "embed"}, 400, "for embedding"),
        ({"messages": []}, 400, "messages"),
        ({"messages": conversation("x" * 5000)}, 400, "maximum context length is 4096"),
        (
            {"messages": conversation([{"type": "image_url", "image_url": {"url": "data:image/png,"}}])},
            400,
            "only text",
        ),
        ({"temperature": -1}, 400, "temperature"),
        ({"logit_bias": {"99999": 1}}, 400, "logit_bias"),
        ({"tool_choice": "required"}, 400, "tool_choice"),
        (schema_format({"type": "wood"}), 400, "wood"),
        (schema_format({"$ref": "#/nothing"}), 400, "nothing"),
        (schema_format({"$ref": "#"}), 400, "schema"),
        (schema_format({"anyOf": [{"$ref": "#"}, {"$ref": "#"}, {"type": "null"}]}), 400, "itself"),
        (schema_format({"type": "string", "pattern": "^(a{1000}){1000}$"}), 400, "more than 10000"),
        (schema_format({"type": "integer", "minimum": 2, "maximum": 1}), 400, "no value"),
    ],
)
def test_errors_come_before_a_stream_opens(worker, fields, status, says):
    response = worker.post_chat(**{"messages": "Hi", "model": "tiny", "stream": True, **fields})
    assert response.status_code == status
    assert says in response.json()["error"]["message"]


def test_other_refusals(worker):
    assert worker.embed(["word " * 600]).json()["error"]["code"] == "context_length_exceeded"
    assert worker.embed([""]).status_code == 400
    assert worker.request("POST", "/v1/chat/completions", data="{").status_code == 400
    assert worker.request("GET", "/v1/status", headers={}).status_code == 401


def test_clients_that_leave_free_their_slots_and_their_places(worker):
    endless = {"max_tokens": 8000, "logit_bias": {2: -100}}

    body = {"model": "main", "messages": conversation("Count."), **endless}
    with (
        worker.post_chat("Count.", stream=True, **endless) as one,
        worker.post_chat("Go.", stream=True, **endless) as two,
    ):
        streams = [events(one), events(two)]
        assert all(next(stream)["choices"] for stream in streams)
        with pytest.raises(requests.Timeout):
            worker.request("POST", "/v1/chat/completions", json=body, timeout=0.5)
    with pytest.raises(requests.Timeout):
        worker.request("POST", "/v1/chat/completions", json=body, timeout=0.5)
    with worker.post_chat("Count.", stream=True, **endless):
        assert "Paris" in worker.text(FRANCE)  # only one slot is left for it, and only if all the others have gone


def test_two_streams_and_an_embedding_at_once(worker):
    with ThreadPoolExecutor() as pool:
        streams = [pool.submit(worker.chat, FRANCE, stream=True) for _ in range(2)]
        embedding = pool.submit(worker.embed, ["stone"])
        assert worker.request("GET", "/health").ok
    assert all("Paris" in "".join(delta.get("content", "") for delta in deltas(each.result())) for each in streams)
    assert len(embedding.result().json()["data"][0]["embedding"]) == 384


def test_the_default_temperature_serves_only_a_request_that_gives_none(worker):
    def text(temperature):
        return worker.text("Hi", model="tiny", temperature=temperature, seed=1, max_tokens=20, **NEVER_END)

    assert text(None) == text(0) != text(1)


def test_an_answer_says_how_it_was_computed(worker):
    streamed = worker.chat("Hi", model="tiny", stream=True, stream_options={"include_usage": True})[-2]
    for answer in (worker.chat("Hi", model="tiny"), streamed):
        metrics = answer["program_metrics"]
        assert answer["backend"] == "cpu-only" and metrics.pop("elapsed_seconds") > 0
        assert metrics == {"threads": 1, "context": 4096, "model_role": "tiny", "n_gpu_layers": 0}


def test_the_kernels_use_the_widest_vectors_of_this_cpu_and_are_named(worker):
    chosen, flags = worker.status()["cpu_backend"], Path("/proc/cpuinfo").read_text().split()
    assert ("AVX2" in chosen, "AVX512" in chosen) == ("avx2" in flags, "avx512_vnni" in flags)
    optimised = re.search(r"INCLUDE,([\w|]+)>>,-O3", (ROOT / "requirements.txt").read_text())[1].split("|")
    assert tuple(optimised) == OPTIMISED_CPUS and chosen.split()[0] in optimised
    assert f"The CPU back end is {chosen}." in worker.log()


def test_status_counts_what_was_served(worker):
    before = worker.status()["performance"]
    usage = worker.chat(FRANCE)["usage"]
    status = worker.status()
    after = status["performance"]
    assert after["prompt_tokens"] - before["prompt_tokens"] == usage["prompt_tokens"]
    assert after["cache_hit_rate"] == pytest.approx(after["cached_tokens"] / after["prompt_tokens"], abs=1e-3)
    assert after["first_token_seconds"] > 0 and after["tokens_per_second"] > 0
    assert (status["threads"], status["cpu_only"]) == (1, True)
    assert worker.model("main")["context"] == 8192  # the model's own limit is below the setting
