import json

import numpy as np
import pytest

from brain.local.constraints import Constraints
from brain.local.llama import Weights
from brain.local.request import ChatRequest
from brain.local.sampling import Sampler
from brain.protocol.calls import Call
from brain.protocol.families import FAMILIES, GENERIC
from brain.protocol.parsing import AnswerParser
from tests.support.random_models import attention_model

pytestmark = pytest.mark.slow

SPECIAL = ["[TOOL_CALLS]", "[CALL_ID]", "[ARGS]", "<|channel|>", "<|constrain|>", "<|message|>", "<|tool_call>"]
SPECIAL += ["<tool_call|>", '<|"|>', "<|tool_call_start|>", "<|tool_call_end|>", "<tool_call>", "</tool_call>"]
SPECIAL += ["<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"]
DIG = {
    "type": "object",
    "properties": {
        "fast": {"type": "boolean"},
        "block": {"enum": ["3", "dirt"]},
        "note": {"type": "string"},
        "at": {"$ref": "#/$defs/place"},
    },
    "required": ["block", "at"],
    "$defs": {"place": {"type": "array", "items": {"type": "integer", "minimum": 0, "maximum": 9}, "maxItems": 3}},
}
TOOLS = [{"type": "function", "function": {"name": "dig", "parameters": DIG}}]
TOOLS += [{"type": "function", "function": {"name": "wait"}}]
ALL = (*FAMILIES, GENERIC)


@pytest.fixture(scope="module", params=[SPECIAL, []], ids=["markers are tokens", "markers are text"])
def weights(request):
    weights = Weights(attention_model(special=request.param))
    yield weights
    weights.close()


def request_with(**fields):
    return ChatRequest.parse({"messages": [{"role": "user", "content": "Go."}], "temperature": 0, **fields})


def write_like(weights, request, grammar, text):
    """Samples from logits that favour `text`, and returns what was written."""
    sampler, written = Sampler(weights, request, 0, grammar), b""
    for token in weights.tokenize(text, control=True):
        logits = np.zeros(weights.vocab_size, np.float32)
        logits[token] = 1
        written += sampler.sample(logits).piece
    return written.decode()


@pytest.mark.parametrize("family", ALL, ids=lambda family: family.name)
def test_a_required_call_is_held_to_the_familys_own_syntax(weights, family):
    constraints, request = Constraints(weights, family), request_with(tools=TOOLS, tool_choice="required")

    def written(*calls):
        return write_like(weights, request, constraints.for_request(request, thinking=False)[0], family.write(*calls))

    good = [("dig", {"block": "3", "note": "a <b>\n", "at": [1, 2]}), ("wait", {})][
        : 1 if family.between is None else 2
    ]
    assert written(*good) == family.write(*good)
    parser = AnswerParser(thinking=False, tools=request.callable_tools(), family=family)
    assert parser.feed(written(*good)) + parser.finish() == [Call(name, json.dumps(values)) for name, values in good]
    for bad in (("fly", {}), ("dig", {"block": "sand", "at": []}), ("dig", {"block": "3"})):
        assert written(bad) != family.write(bad)


def test_json_is_written_in_gpt_oss_s_final_channel(weights):
    request = request_with(response_format={"type": "json_object"})
    (grammar,) = Constraints(weights, FAMILIES[0]).for_request(request, thinking=False)
    forced = Sampler(weights, request, 0, grammar).forced(100)
    assert b"".join(sample.piece for sample in forced) == b"<|channel|>final<|message|>{"


@pytest.mark.parametrize("family", ALL, ids=lambda family: family.name)
def test_a_call_that_the_model_chooses_is_held_to_its_schema_and_other_text_is_free(weights, family):
    constraints, request = Constraints(weights, family), request_with(tools=TOOLS)

    def is_allowed(text):
        return write_like(weights, request, constraints.for_request(request, thinking=False)[0], text) == text

    good, bad = family.write(("dig", {"block": "3", "at": []})), family.write(("dig", {"blok": "3", "at": []}))
    assert is_allowed(good) and is_allowed("I will dig. " + good) and is_allowed('{"name": "Steve"} needs no tool.')
    assert not is_allowed(bad) and not is_allowed("I will dig. " + bad)
    assert is_allowed(bad.join(family.think) + good) and not is_allowed("Hm.".join(family.think) + bad)
