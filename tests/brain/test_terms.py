"""A 200 keeps its request, whatever the provider makes of it."""

import json

import pytest

from brain.protocol.terms import Terms
from brain.protocol.turn import Turn
from tests.brain import quirky
from tests.brain.provider import chunk, completion, replying, streaming
from tests.brain.served import error_of, events_of

COUNT = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 9}}, "required": ["n"]}
SCHEMA = {"response_format": {"type": "json_schema", "json_schema": {"name": "count", "schema": COUNT}}}
TOOLS = {"tools": [{"type": "function", "function": {"name": name, "parameters": COUNT}} for name in ("dig", "walk")]}


def calling(*names, arguments='{"n": 1}'):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}} for name in names]}


def answering(message, finish_reason="stop"):
    """Whole, or streamed a character at a time."""

    async def behave(request):
        if not (await request.json()).get("stream"):
            return await replying(200, completion(message, finish_reason))(request)
        deltas = [{"content": letter} for letter in message.get("content", "")]
        deltas += [{"tool_calls": [call]} for call in message.get("tool_calls", ())]
        return await streaming(*map(chunk, deltas), chunk({}, finish_reason), "[DONE]")(request)

    return behave


def turn_of(response):
    assert response.status_code == 200, response.text
    turn = Turn()
    if response.headers["content-type"] == "application/json":
        [choice] = response.json()["choices"]
        calls = [{**call, "index": index} for index, call in enumerate(choice["message"].get("tool_calls", ()))]
        turn.add({**choice, "delta": {**choice["message"], "tool_calls": calls}})
    for event in events_of(response)[:-1]:
        turn.add(event["choices"][0])
    return turn


BREACHES = {
    "prose": (SCHEMA, {"content": "Nine."}, {"content": '{"n": 9}'}),
    "a list for an object": ({"response_format": {"type": "json_object"}}, {"content": "Here: [1]"}, {"content": "{}"}),
    "a tool that was not offered": (TOOLS, calling("fly"), calling("dig")),
    "a call with no tools": ({}, calling("dig"), {"content": "Ok."}),
    "a call where none is allowed": ({**TOOLS, "tool_choice": "none"}, calling("dig"), {"content": "Ok."}),
    "no call": ({**TOOLS, "tool_choice": "required"}, {"content": "Ok."}, calling("dig")),
    "another than the named": (
        {**TOOLS, "tool_choice": {"type": "function", "function": {"name": "walk"}}},
        calling("dig"),
        calling("walk"),
    ),
    "a wrong parameter": (TOOLS, calling("dig", arguments='{"m": 1}'), calling("dig")),
    "broken arguments": (TOOLS, calling("dig", arguments='{"n": 1'), calling("dig")),
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", BREACHES)
def test_a_breach_is_asked_for_once_more_and_then_fails(forwarding, remote, name, stream):
    fields, bad, good = BREACHES[name]
    remote.script = [answering(bad), answering(good), answering(bad), answering(bad)]
    turn = turn_of(forwarding.chat(stream=stream, **fields))
    assert turn.content == good.get("content", "")
    assert [name for name, _ in turn.functions] == [call["function"]["name"] for call in good.get("tool_calls", ())]
    assert "refused, because it" in remote.last["messages"][0]["content"]
    assert error_of(forwarding.chat(stream=stream, **fields), 502)["code"] == "invalid_answer"
    assert len(remote.posts) == 4


@pytest.mark.parametrize("rule", [quirky.groq, quirky.anthropic, quirky.without_any_format])
@pytest.mark.parametrize("stream", [False, True])
def test_a_schema_that_was_only_told_is_checked_and_the_next_route_steps_in(serve, remote, provider, rule, stream):
    bounded = {**COUNT, "properties": {"n": {"type": "integer", "minimum": 1, "maximum": 9}}}
    wanted = {"type": "json_schema", "json_schema": {"name": "count", "schema": bounded}}
    remote.behave = quirky.provider_that(rule, decides={"n": 10})
    brain = serve(remote={"url": remote.url}, routes={"spare": {"url": provider("spare").url, "rank": 20}})
    assert json.loads(turn_of(brain.chat("scout", stream=stream, response_format=wanted)).content) == {"n": 1}
    assert "10 is greater than the maximum of 9" in brain.route("remote")["error"]
    assert brain.gateway.usage_of("scout")["prompt_tokens"] == 50 + 50 + 7


def test_a_stream_that_has_begun_and_then_breaks_its_schema_ends_in_an_error(forwarding, remote):
    remote.behave = answering({"content": '{"n": 10}'})
    *chunks, last = events_of(forwarding.chat(stream=True, **SCHEMA))
    assert last["error"]["code"] == "invalid_answer" and len(remote.posts) == 1
    assert chunks and not any(each["choices"][0]["finish_reason"] for each in chunks)
    remote.script = [answering({"content": '{"n": 10}'}), answering({"content": '{"n": 9}'})]
    assert turn_of(forwarding.chat(stream=True, **SCHEMA)).content == '{"n": 9}'  # it is no longer trusted


def test_a_refusal_is_no_completed_response(forwarding, remote):
    remote.behave = replying(200, completion({"content": None, "refusal": "I cannot."}))
    answer = forwarding.client().responses.create(model="main", input="Go", text={"format": {"type": "json_object"}})
    assert (answer.status, answer.output_text, len(remote.posts)) == ("incomplete", "I cannot.", 1)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "given", "reason", "kept"),
    [
        (SCHEMA, {"content": '```json\n{"n": 1}\n```'}, "stop", ('{"n": 1}', 0, "stop")),
        (SCHEMA, {"content": '{"n'}, "length", ('{"n', 0, "length")),
        ({"stop": ["END", "x"]}, {"content": "One END two"}, "length", ("One ", 0, "stop")),
        ({"stop": "END"}, {"content": "One EN"}, "stop", ("One EN", 0, "stop")),
        ({"stop": "END", **TOOLS}, {"content": "One END", **calling("dig")}, "tool_calls", ("One ", 0, "stop")),
        ({"parallel_tool_calls": False, **TOOLS}, calling("dig", "walk"), "stop", ("", 1, "tool_calls")),
        (TOOLS, {"content": '<tool_call>{"name": "fly"}'}, "stop", ('<tool_call>{"name": "fly"}', 0, "stop")),
    ],
)
def test_what_can_be_put_right_here_needs_no_second_request(forwarding, remote, stream, fields, given, reason, kept):
    remote.behave = answering(given, reason)
    turn = turn_of(forwarding.chat(stream=stream, **fields))
    assert (turn.content, len(turn.calls), turn.finish_reason) == kept and len(remote.posts) == 1


def test_the_responses_api_and_the_old_functions_are_checked_too(forwarding, remote):
    remote.behave = answering(calling("fly"))
    dig = {"name": "dig", "parameters": COUNT}
    error_of(forwarding.post("responses", {"input": "Go", "tools": [{"type": "function", **dig}]}), 502)
    error_of(forwarding.chat(functions=[dig]), 502)
    remote.behave = None
    assert "1 of 2 choices" in error_of(forwarding.chat(n=2), 502)["message"]


def test_odd_schemas_neither_hang_nor_fetch_nor_refuse_a_good_answer(remote, monkeypatch):
    def breach(schema, value):
        terms = Terms({"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}})
        return terms.breach([Turn({"content": json.dumps(value)})])

    assert breach({"$ref": f"{remote.url}/models"}, 1) is None and not remote.gets
    assert breach({"type": "OBJECT"}, {}) is None
    assert breach({"properties": {"a": {"type": "string", "nullable": True}}}, {"a": None}) is None
    assert breach({"pattern": r"^\p{L}+$"}, "é") is None and breach({"pattern": r"^\p{L}+$"}, "1")
    monkeypatch.setattr("brain.protocol.schemas._CHECK_SECONDS", 0.05)
    doubling = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": {}}
    assert "could not be checked" in breach({"$ref": "#/$defs/0", "$defs": doubling}, 1)
    assert "could not be checked" in breach({"pattern": "^(a|aa)+$"}, "a" * 200 + "b")
    slow, key = {"patternProperties": {"^(a|aa)+$": {}}}, {"a" * 200 + "b": 1}
    draft = {"$schema": "https://json-schema.org/draft/2019-09/schema"}
    for first in ({}, {"additionalProperties": False}, {"unevaluatedProperties": False}):
        for schema in (first | slow, draft | first | slow, {"allOf": [draft | first | slow]}):
            assert "could not be checked" in breach(schema, key)
    assert "could not be checked" in breach({"allOf": [draft | {"$ref": "#/$defs/0"}], "$defs": doubling}, 1)
    monkeypatch.undo()
    named = {"patternProperties": {"^n_": {"type": "integer"}}, "additionalProperties": False}
    assert breach(named, {"n_a": 1}) is None and breach(named, {"n_a": "1"}) and breach(named, {"m": 1})
