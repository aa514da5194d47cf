"""What a provider attaches to a turn comes back to it, through each API, whole and streamed."""

import pytest

from brain.protocol.turn import Turn
from tests.brain import quirky
from tests.brain.provider import chunk, completion, replying, streaming
from tests.brain.served import HELLO, events_of

FUNCTION = {"name": "dig", "arguments": "{}"}
CALL = {"id": "abc123XYZ", "type": "function", "function": FUNCTION}
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
TEXT = {"type": "reasoning.text", "index": 0}
ENCRYPTED = {"type": "reasoning.encrypted", "id": CALL["id"], "data": "ZW5j", "index": 1}
TOOLS = [{"type": "function", "function": {"name": "dig"}}]


def thinking(text, **fields):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}], **fields}


# The message that a provider writes and wants back, and the deltas in which it streams that.
TURNS = {
    "Gemini": ({"tool_calls": [CALL | SIGNED]}, [{"tool_calls": [CALL | SIGNED]}]),
    "Gemini, signing late": (
        {"content": "Ok.", "tool_calls": [CALL | SIGNED], **SIGNED},
        [{"content": "Ok."}, {"tool_calls": [CALL]}, {"tool_calls": [SIGNED]}, SIGNED],
    ),
    "OpenRouter": (
        {
            "reasoning": "Hm, yes.",
            "reasoning_details": [TEXT | {"text": "Hm, yes.", "signature": "c2ln"}, ENCRYPTED],
            "tool_calls": [CALL],
        },
        [
            *({"reasoning": text, "reasoning_details": [TEXT | {"text": text}]} for text in ("Hm, ", "yes.")),
            {"reasoning_details": [TEXT | {"signature": "c2ln"}]},
            {"tool_calls": [CALL], "reasoning_details": [ENCRYPTED]},
        ],
    ),
    "LiteLLM": (
        {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}], "tool_calls": [CALL]},
        [
            {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": ""}]},
            {"thinking_blocks": [{"type": "thinking", "thinking": "", "signature": "c2ln"}]},
            {"tool_calls": [CALL]},
        ],
    ),
    "DeepSeek": (
        {"reasoning_content": "Hm.", "tool_calls": [CALL]},
        [{"reasoning_content": "H"}, {"reasoning_content": "m."}, {"tool_calls": [CALL]}],
    ),
    "Mistral": (
        {
            "content": [thinking("Hm.", closed=True, signature="c2ln"), {"type": "text", "text": "Ok."}],
            "tool_calls": [CALL],
        },
        [
            {"content": [thinking("H")]},
            {"content": [thinking("m.", signature="c2ln")]},
            {"content": "Ok.", "tool_calls": [CALL]},
        ],
    ),
    "MiniMax": (
        {"content": "<think>\nHm.\n</think>\n\nOk.", "tool_calls": [CALL]},
        [{"content": "<think>\nHm.\n</th"}, {"content": "ink>\n\nOk."}, {"tool_calls": [CALL]}],
    ),
}


def through_responses(brain, stream):
    responses, request = brain.client().responses, {"model": "main", "tools": [{"type": "function", "name": "dig"}]}
    if stream:
        events = responses.create(input=HELLO, stream=True, **request)
        output = [event.item for event in events if event.type == "response.output_item.done"]
    else:
        output = responses.create(input=HELLO, **request).output
    result = {"type": "function_call_output", "call_id": CALL["id"], "output": "dug"}
    responses.create(input=[*HELLO, *output, result], **request)


def message_from(brain, stream, **fields):
    response = brain.chat(stream=stream, **fields)
    if not stream:
        return response.json()["choices"][0]["message"]
    turn = Turn()
    for event in events_of(response)[:-1]:
        turn.add(event["choices"][0])
    calls = [{key: value for key, value in call.items() if key != "index"} for call in turn.calls.values()]
    return {**turn.message, "tool_calls": calls}


def through_chat(brain, stream):
    result = {"role": "tool", "tool_call_id": CALL["id"], "content": "dug"}
    assert brain.chat(messages=[*HELLO, message_from(brain, stream, tools=TOOLS), result], tools=TOOLS).ok


def through_functions(brain, stream):
    functions, result = [{"name": "dig"}], {"role": "function", "name": "dig", "content": "dug"}
    assert brain.chat(
        messages=[*HELLO, message_from(brain, stream, functions=functions), result], functions=functions
    ).ok


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("converse", [through_chat, through_functions, through_responses])
def test_each_providers_turn_comes_back_as_it_was_written(serve, remote, converse, stream):
    brain = serve()
    for name, (message, deltas) in TURNS.items():
        brain.configure(remote={"url": remote.url, "model": name})
        streamed = streaming(*map(chunk, deltas), chunk({}, "tool_calls"), "[DONE]")
        remote.script = [streamed if stream else replying(200, completion(message, "tool_calls"))]
        converse(brain, stream)
        _, returned, result = remote.last["messages"]
        assert {key: value for key, value in returned.items() if value} == {"role": "assistant", **message}, name
        assert result["tool_call_id"] == CALL["id"], name


@pytest.mark.parametrize(
    ("rule", "turn"),
    [
        (quirky.gemini, {"tool_calls": [CALL]}),
        (quirky.thinking_deepseek, {"tool_calls": [CALL]}),
        (quirky.mistral, {"tool_calls": [CALL | SIGNED], "reasoning_details": [ENCRYPTED]}),
    ],
)
def test_a_turn_that_another_route_wrote_is_made_acceptable(forwarding, remote, rule, turn):
    remote.behave = quirky.provider_that(rule)
    history = [*HELLO, {"role": "assistant", **turn}, {"role": "tool", "tool_call_id": CALL["id"], "content": "dug"}]
    assert forwarding.chat(messages=history, tools=TOOLS).ok
    assert len(remote.posts) == 2 and forwarding.route("remote")["learnt"]


@pytest.mark.parametrize("packed", ["gAAAA-from-another-server", "craftdeck1.!", "craftdeck1.W10=", 7])
def test_reasoning_that_is_not_ours_is_left_out(forwarding, remote, packed):
    reasoning = {"type": "reasoning", "summary": [], "encrypted_content": packed}
    assert forwarding.post("responses", {"input": [*HELLO, reasoning]}).ok
    assert remote.last["messages"] == HELLO
