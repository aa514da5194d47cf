import json

import openai
import pytest
import requests
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from brain.protocol.bodies import MAX_BODY_BYTES
from tests.brain.provider import USAGE, chunk, completion, replying, streaming
from tests.brain.served import HELLO, error_of, events_of

DIG = {"name": "dig", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}
TOOLS = [{"type": "function", "function": DIG}]
CALL = {"id": "call_1", "type": "function", "function": {"name": "dig", "arguments": '{"n": 3}'}}
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | st.sampled_from(["", "auto", "text", "user", "function"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "role", "content", "function", "name", "text"]), inner, max_size=3)
    ),
    max_leaves=6,
)


def test_with_no_brain_the_list_is_empty_and_requests_name_the_variables(serve):
    brain = serve()
    assert list(brain.client().models.list()) == []
    for response in (brain.chat(), brain.post("embeddings", {"input": "a"}), brain.post("responses", {"input": "a"})):
        message = error_of(response, 503)["message"]
        assert "BRAIN_BASE_URL" in message and "MINECRAFT_SERVER_ONLY=0" in message
    status = brain.status()
    assert (status["ready"], status["loading"], status["models"]) == (False, False, [])


def test_a_request_is_forwarded_with_the_routes_model_and_key_and_without_nulls(forwarding, remote):
    fields = {"temperature": 0, "seed": 4, "stop": "***", "top_k": 5, "logit_bias": {"12": -100}, "n": 1}
    answer = forwarding.chat("scout", max_tokens=None, stream=False, **fields).json()
    assert answer["choices"][0]["message"]["content"] == "I am remote"
    assert answer["usage"] == USAGE
    assert remote.last == {"model": "remote-large", "messages": HELLO, "stream": False, **fields}
    assert remote.posts[0].headers["Authorization"] == "Bearer sk-secret-key"


def test_names_aliases_and_the_model_list(serve, remote):
    brain = serve(remote={"url": remote.url, "model": "remote-large"}, main={"aliases": "gpt-4, gpt-3.5-turbo"})
    for asked, sent in {"gpt-4": "remote-large", "": "remote-large", "org/other": "org/other"}.items():
        brain.who_answers(model=asked)
        assert remote.last["model"] == sent
    listed = [model.id for model in brain.client().models.list()]
    assert listed[0] == "main" and {"gpt-4", "remote-small", "text-embedding-ada-002"} < set(listed)
    assert brain.client().models.retrieve("gpt-4").id == "gpt-4"
    remote.stop()
    assert "main" in [model.id for model in brain.client().models.list()]


def test_an_unknown_name_lists_the_known_ones_and_does_not_count_against_the_route(serve, remote, forwarding):
    brain = serve(routes={"lab": {"url": remote.url, "aliases": ["main", "fast"]}})
    assert "main, fast, lab" in error_of(brain.chat(model="gpt-9"), 404)["message"]
    remote.behave = replying(404)
    assert "Known models: main" in error_of(forwarding.chat(model="gpt-9"), 404)["message"]
    assert forwarding.route("remote")["health"] == "untried"
    assert "BRAIN_MODEL" in error_of(forwarding.chat(), 404)["message"]


@pytest.mark.parametrize("wants_usage", [True, False])
def test_a_stream_carries_usage_only_when_asked_but_is_always_counted(forwarding, wants_usage):
    options = {"stream_options": {"include_usage": True}} if wants_usage else {}
    chunks = list(
        forwarding.client("scout").chat.completions.create(model="main", messages=HELLO, stream=True, **options)
    )
    assert "".join(each.choices[0].delta.content or "" for each in chunks if each.choices) == "I am remote"
    assert [each.usage.total_tokens for each in chunks if not each.choices] == ([10] if wants_usage else [])
    assert forwarding.gateway.usage_of("scout")["tokens_today"] == 10


@pytest.mark.parametrize(
    "ending",
    [
        {"then": "cut"},
        {"then": "end"},
        {"then": "stall"},
        {"last": {"error": {"message": "out of memory"}}},
        {"last": "<html>"},
    ],
    ids=str,
)
def test_a_stream_that_breaks_ends_in_an_error_and_no_other_route_finishes_it(serve, remote, provider, ending):
    spare = provider("spare")
    brain = serve(remote={"url": remote.url, "timeout": 1}, routes={"spare": {"url": spare.url, "rank": 20}})
    events = [chunk({"content": "half"}), *([ending["last"]] if "last" in ending else [])]
    remote.behave = streaming(*events, then=ending.get("then", "end"))
    first, last = events_of(brain.chat(stream=True))
    assert first["choices"][0]["delta"]["content"] == "half"
    assert last["error"]["type"] == "server_error"
    with pytest.raises(openai.APIError, match="route remote"):
        list(brain.client().chat.completions.create(model="main", messages=HELLO, stream=True))
    assert not spare.posts


def test_a_finished_answer_is_whole_without_the_done_marker(forwarding, remote):
    remote.behave = streaming(chunk({"content": "I am here"}), chunk({}, "stop"), then="cut")
    assert forwarding.who_answers(stream=True) == "here"


def test_a_route_that_cannot_stream_still_serves_a_streaming_client(forwarding, remote):
    remote.behave = replying(200, completion({"content": "Ok.", "tool_calls": [CALL]}, "tool_calls"))
    with forwarding.client().chat.completions.stream(model="main", messages=HELLO, tools=TOOLS) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("Ok.", '{"n": 3}')


def test_streamed_tool_calls_get_indexes_stable_ids_and_their_finish_reason(forwarding, remote):
    whole_calls = [{"id": "", "function": {"name": "dig", "arguments": f'{{"n": {n}}}'}} for n in (1, 2)]
    events = [chunk({"reasoning": "Hm."}), *(chunk({"tool_calls": [call]}) for call in whole_calls), chunk({}, "stop")]
    remote.behave = streaming(*events, "[DONE]")
    with forwarding.client().chat.completions.stream(
        model="main", messages=HELLO, tools=TOOLS, tool_choice="auto"
    ) as stream:
        choice = stream.get_final_completion().choices[0]
    assert [json.loads(call.function.arguments) for call in choice.message.tool_calls] == [{"n": 1}, {"n": 2}]
    assert len({call.id for call in choice.message.tool_calls} - {""}) == 2
    assert (choice.finish_reason, choice.message.reasoning_content) == ("tool_calls", "Hm.")


@pytest.mark.slow
def test_thoughts_and_calls_that_a_remote_leaves_in_its_text_are_moved_wherever_it_is_cut(forwarding, remote):
    text = "<think>Hm.</think>Ok. <tool_call><function=dig><parameter=n>3</parameter></function></tool_call>"
    request = {"model": "main", "messages": HELLO, "tools": TOOLS}
    remote.behave = replying(200, completion({"content": text}))
    chats = forwarding.client().chat.completions
    choices = chats.create(**request).choices
    for offset in range(1, len(text)):
        ending = [chunk({}, "stop")] if offset % 2 else ["[DONE]"]
        remote.behave = streaming(chunk({"content": text[:offset]}), chunk({"content": text[offset:]}), *ending)
        with chats.stream(**request) as stream:
            choices += stream.get_final_completion().choices
    for choice in choices:
        [call] = choice.message.tool_calls
        assert (choice.message.reasoning_content, choice.message.content) == ("Hm.", "Ok.")
        assert (json.loads(call.function.arguments), choice.finish_reason) == ({"n": 3}, "tool_calls")


def test_allowed_tools_become_a_shorter_list(forwarding, remote):
    fly = {"type": "function", "function": {"name": "fly"}}
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [fly]}}
    remote.behave = replying(200, completion({"tool_calls": [{"function": {"name": "fly"}}]}))
    assert forwarding.chat(tools=[*TOOLS, fly], tool_choice=choice).ok
    assert (remote.last["tools"], remote.last["tool_choice"]) == ([fly], "required")
    error_of(forwarding.chat(tools=TOOLS, tool_choice=choice), 400)


def test_the_old_functions_are_served_as_tools(forwarding, remote):
    remote.behave = replying(200, completion({"content": None, "tool_calls": [CALL]}, "tool_calls"))
    history = [
        *HELLO,
        {"role": "assistant", "content": None, "function_call": CALL["function"]},
        {"role": "function", "name": "dig", "content": "done"},
    ]
    choice = forwarding.chat(messages=history, functions=[DIG], function_call={"name": "dig"}).json()["choices"][0]
    assert (choice["message"]["function_call"], choice["finish_reason"]) == (CALL["function"], "function_call")
    _, asked, answered = remote.last["messages"]
    assert answered == {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": "done"}
    assert (remote.last["tools"], remote.last["tool_choice"]["function"]) == (TOOLS, {"name": "dig"})


def test_bad_requests_name_their_field_and_never_open_a_stream_or_reach_a_route(forwarding, remote):
    image = {"type": "image_url", "image_url": {"url": "file:///etc/hosts"}}
    faults = [
        ("messages", {"messages": []}),
        ("messages", {"messages": "Hello"}),
        ("messages.0.role", {"messages": [{"role": "robot", "content": "a"}]}),
        ("content", {"messages": [{"role": "user"}]}),
        ("tool_call_id", {"messages": [{"role": "tool", "content": "a"}]}),
        ("image_url.url", {"messages": [{"role": "user", "content": [image]}]}),
        ("temperature", {"temperature": 2.5}),
        ("temperature", {"temperature": "hot"}),
        ("max_tokens", {"max_tokens": 0}),
        ("top_logprobs", {"logprobs": True, "top_logprobs": 21}),
        ("top_logprobs", {"top_logprobs": 2}),
        ("stop", {"stop": [1]}),
        ("json_schema", {"response_format": {"type": "json_schema"}}),
        ("tools.0.function", {"tools": [{"type": "function"}]}),
        ("tool_choice", {"tool_choice": "required"}),
        ("tool_choice", {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "fly"}}}),
    ]
    for field, fields in faults:
        assert field in error_of(forwarding.chat(stream=True, **fields), 400)["message"]
    assert not remote.posts


def test_bodies_that_are_no_json_object_or_too_large_are_refused(forwarding):
    url = f"{forwarding.url}/chat/completions"
    for data in (b"", b"{", b"[]", b"\xff", b'{"temperature": NaN}', b"[" * 100_000, rb'{"model": "\ud83d"}'):
        assert error_of(requests.post(url, data=data), 400)["code"] == "invalid_json"
    megabyte = b" " * (1 << 20)
    error_of(requests.post(url, data=(megabyte for _ in range((MAX_BODY_BYTES >> 20) + 1))), 413)
    assert "/v1/chat/completions" in error_of(forwarding.post("completions", {}), 404)["message"]


@pytest.mark.slow
@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    path=st.sampled_from(["chat/completions", "responses", "embeddings"]),
    field=st.sampled_from(
        [
            "model",
            "messages",
            "input",
            "tools",
            "tool_choice",
            "functions",
            "function_call",
            "response_format",
            "text",
            "stream",
            "stream_options",
            "stop",
            "instructions",
            "reasoning",
            "include",
            "dimensions",
        ]
    ),
    value=ANY_JSON,
)
def test_no_json_value_in_any_field_causes_a_server_error(forwarding, path, field, value):
    assert forwarding.post(path, {"messages": HELLO, "input": "Hello", field: value}).status_code in (200, 400)


def test_player_mode_puts_its_prompt_first_and_asks_for_json_unless_told_otherwise(serve, remote):
    brain = serve(remote={"url": remote.url}, player_mode=True, player_prompt="Survive.")
    brain.who_answers()
    assert remote.last["messages"] == [{"role": "system", "content": "Survive."}, *HELLO]
    assert remote.last["response_format"] == {"type": "json_object"}
    brain.who_answers(tools=TOOLS)
    assert "response_format" not in remote.last
    brain.who_answers(messages=remote.last["messages"], response_format={"type": "text"})
    assert (remote.last["response_format"], len(remote.last["messages"])) == ({"type": "text"}, 2)


def test_presets_send_each_provider_only_what_it_accepts(serve, remote):
    brain = serve(
        gemini={"url": remote.url, "api_key": "key", "model": "gemini-x"},
        routes={"openai": {"url": remote.url, "preset": "openai", "model": "gpt-x"}},
    )
    fields = {"frequency_penalty": 1, "top_k": 4, "max_tokens": 9, "response_format": {"type": "json_object"}}
    brain.who_answers(model="gemini", **fields)
    assert remote.last.keys() == {"model", "messages", "max_tokens", "response_format"}
    brain.who_answers(**fields)
    assert remote.last.keys() == {"model", "messages", "max_completion_tokens", "frequency_penalty", "response_format"}
    assert "JSON" in remote.last["messages"][0]["content"]


def test_gemini_without_its_key_or_model_names_the_variables(serve):
    for gemini in ({}, {"api_key": "key"}):
        assert "GEMINI_MODEL" in error_of(serve(gemini=gemini).chat(model="gemini"), 503)["message"]


def test_connections_are_reused(forwarding, remote):
    for stream in (False, True) * 10:
        forwarding.who_answers(stream=stream)
    assert len(remote.peers) < 5
