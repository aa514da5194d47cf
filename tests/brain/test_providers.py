"""The bot's own client and the official SDK, against stand-ins that refuse and answer as real providers do."""

import json
from types import SimpleNamespace

import pytest
from aiohttp import web

from stacks.bots.player.brain_client import BrainClient
from stacks.bots.runners.requirements import wait_for_chat
from tests.brain import quirky
from tests.brain.provider import chunk, completion, replying, streaming
from tests.brain.quirky import DECISION, provider_that
from tests.brain.served import HELLO, error_of

SCHEMA = {
    "type": "object",
    "properties": {
        "tool": {"type": "string", "enum": ["obtain", "explore"]},
        "item": {"type": "string", "enum": ["oak_log"]},
        "count": {"type": "integer", "minimum": 1, "maximum": 64},
        "reason": {"type": "string", "maxLength": 100},
    },
    "required": list(DECISION),
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("dig", "walk")]
PROVIDERS = {
    "deepseek": (provider_that(quirky.deepseek), "no JSON schema"),
    "groq": (provider_that(quirky.groq), "no JSON schema"),
    "anthropic": (provider_that(quirky.anthropic), "no bounds"),
    "no format at all": (provider_that(quirky.without_any_format), "no JSON mode"),
    "gpt-5": (provider_that(quirky.gpt5, thinks=1408), "max_completion_tokens"),
    "long thoughts": (provider_that(thinks=3000), "at least 4,096"),
    "longer thoughts, then an error": (provider_that(quirky.gpt5, thinks=9000, then="fails"), "at least 16,384"),
    "gemini": (provider_that(thinks=2040, then="is cut"), "at least 4,096"),
}


def decide(brain):
    return BrainClient(brain.url, "scout").ask("main", "You choose.", "What next?", SCHEMA).content


def with_schema(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}}


@pytest.mark.parametrize("name", PROVIDERS)
def test_the_bot_gets_a_decision_and_the_route_remembers_and_shows_how(forwarding, remote, name):
    remote.behave, shown = PROVIDERS[name]
    assert decide(forwarding) == DECISION
    asked = len(remote.posts)
    assert decide(forwarding) == DECISION
    assert len(remote.posts) == asked + 1 > 2
    route = forwarding.route("remote")
    assert shown in " ".join(route["learnt"]) and (route["health"], route["errors"]) == ("healthy", 0)
    assert "maximum" in json.dumps(remote.last)  # the model still hears of the bounds


@pytest.mark.parametrize("rule", [quirky.deepseek, quirky.anthropic], ids=lambda rule: rule.__name__)
def test_json_mode_gives_bare_json(forwarding, remote, rule):
    remote.behave = provider_that(rule)
    chats = forwarding.client().chat.completions
    answer = chats.create(model="main", messages=HELLO, response_format={"type": "json_object"})
    assert json.loads(answer.choices[0].message.content) == DECISION


def test_bounds_go_at_any_depth_but_a_property_of_that_name_stays(forwarding, remote):
    remote.behave = provider_that(quirky.anthropic)
    forwarding.who_answers(**with_schema({"properties": {"maximum": {"anyOf": [{"type": "array", "minItems": 2}]}}}))
    loosened = {"properties": {"maximum": {"anyOf": [{"type": "array", "description": "(minItems: 2)"}]}}}
    assert remote.last["response_format"]["json_schema"]["schema"] == loosened


def test_what_is_learnt_holds_for_one_model_and_a_bad_request_teaches_nothing(forwarding, remote):
    for words in ("Invalid schema for response_format 'answer': 'oneOf' is not permitted.", "'seed' is unsupported"):
        remote.behave = replying(400, {"error": {"message": words}})
        assert error_of(forwarding.chat(seed=1, **with_schema(SCHEMA)), 400)["message"] == words
    assert (len(remote.posts), forwarding.route("remote")["learnt"]) == (3, [])
    remote.behave = provider_that(quirky.groq)
    decide(forwarding)
    remote.behave = None
    forwarding.who_answers(model="another", **with_schema(SCHEMA))
    assert remote.last["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize("stream", [False, True])
def test_a_reasoning_model_gets_its_own_fields_and_room_to_think(forwarding, remote, stream):
    remote.behave = provider_that(quirky.gpt5, thinks=1408)
    assert "oak_log" in forwarding.who_answers("scout", temperature=0.2, max_tokens=100, stream=stream)
    assert (remote.last["max_completion_tokens"], "temperature" in remote.last) == (4096, False)
    assert forwarding.gateway.usage_of("scout")["prompt_tokens"] == 100  # the empty answer was billed too


def test_a_runners_short_question_is_answered_by_a_reasoning_model(forwarding, remote):
    remote.behave = provider_that(quirky.gpt5, thinks=1408, then="fails")
    context = SimpleNamespace(brain_url=forwarding.url, brain_token=str)
    wait_for_chat(context, "voyager", "main", SimpleNamespace(wait=lambda why, pause: pause and pytest.fail(why)))
    assert forwarding.route("remote")["health"] == "healthy"


def test_an_ordinary_answer_that_reaches_its_limit_is_left_alone(forwarding, remote):
    remote.behave = replying(200, completion({"content": "Once upon"}, "length"))
    assert forwarding.chat(max_tokens=20).json()["choices"][0]["finish_reason"] == "length"
    assert len(remote.posts) == 1


def test_thinking_that_is_only_in_the_total_is_counted(forwarding, remote):
    remote.behave = provider_that(thinks=478, then="is cut")
    total = forwarding.chat("scout").json()["usage"]["total_tokens"]
    assert forwarding.gateway.usage_of("scout")["tokens_today"] == total > 528


def test_mistral_gets_no_extra_fields_and_short_call_ids(forwarding, remote):
    remote.behave = provider_that(quirky.mistral)
    call = {"id": "call_0123456789abcdef", "type": "function", "function": {"name": "dig", "arguments": "{}"}}
    history = [
        {"role": "user", "name": "alex", "content": "Dig."},
        {"role": "assistant", "reasoning_content": "Hm.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "done"},
    ]
    options = {"max_completion_tokens": 99, "user": "u", "stream": True, "stream_options": {"include_usage": True}}
    *_, last = forwarding.client().chat.completions.create(model="main", messages=history, tools=TOOLS, **options)
    assert last.usage.prompt_tokens == 50
    question, asked, answered = remote.last["messages"]
    assert asked["tool_calls"][0]["id"] == answered["tool_call_id"]
    assert (remote.last["max_tokens"], remote.last["user"], question) == (99, "u", history[0])


def piece(index=None, call_id=None, name=None, arguments=None):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


ONE, TWO = '{"n": 1}', '{"n": 2}'
TWO_CALLS = {
    "one index": [piece(0, "a", "dig", ONE), piece(0, "b", "dig", TWO)],
    "one index, in parts": [
        *(piece(0, "a", "dig"), piece(0, arguments=ONE)),
        *(piece(0, "b", "dig", TWO[:3]), piece(0, arguments=TWO[3:])),
    ],
    "one index, interleaved": [
        piece(0, "a", "dig"),
        piece(0, "b", "dig"),
        piece(0, "a", None, ONE),
        piece(0, "b", None, TWO),
    ],
    "one index, no ids": [piece(0, "", "dig", ONE), piece(0, "", "dig", TWO)],
    "no index": [piece(None, "a", "dig"), piece(arguments=ONE), piece(None, "b", "dig", TWO)],
    "one id": [piece(0, "a", "dig"), piece(1, "a", "dig", TWO), piece(0, "a", None, ONE)],
    "counted from one": [piece(1, "a", "dig"), piece(1, arguments=ONE), piece(2, "b", "dig", TWO)],
    "id and name repeated": [piece(0, "a", "dig", ONE[:3]), piece(0, "a", "dig", ONE[3:]), piece(1, "b", "dig", TWO)],
    "a new id on each part": [piece(0, "a", "dig"), piece(0, "x", None, ONE), piece(1, "b", "dig", TWO)],
    "objects as arguments": [piece(0, "a", "dig", {"n": 1}), piece(1, "b", "dig", {"n": 2})],
}


def test_two_calls_stay_two_however_they_are_streamed(forwarding, remote):
    client, tools = forwarding.client(), [{"type": "function", "name": "dig"}]
    for shape, pieces in TWO_CALLS.items():
        chunks = [chunk({"role": "assistant", "tool_calls": [each]}) for each in pieces]
        remote.behave = streaming(*chunks, chunk({}, "stop"), "[DONE]")
        with client.chat.completions.stream(model="main", messages=HELLO, tools=TOOLS) as stream:
            message = stream.get_final_completion().choices[0].message
        calls = [(call.function.name, call.function.arguments) for call in message.tool_calls]
        assert calls == [("dig", ONE), ("dig", TWO)], shape
        assert len({call.id for call in message.tool_calls}) == 2 and message.role == "assistant", shape
        with client.responses.stream(model="main", input="Dig.", tools=tools) as stream:
            assert [(item.name, item.arguments) for item in stream.get_final_response().output] == calls, shape


def test_answers_in_other_shapes(forwarding, remote):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Ok."}]
    calls = [{"function": {"name": "dig", "arguments": given}} for given in ({"n": 1}, "")]
    remote.behave = replying(200, completion({"content": parts, "tool_calls": calls}, "TOOL_USE"))
    [choice] = forwarding.client().chat.completions.create(model="main", messages=HELLO, tools=TOOLS).choices
    assert (choice.message.reasoning_content, choice.message.content, choice.finish_reason) == (
        "Hm.",
        "Ok.",
        "tool_calls",
    )
    assert [call.function.arguments for call in choice.message.tool_calls] == [ONE, "{}"]


def test_streams_in_other_shapes(forwarding, remote):
    text, stop = json.dumps(chunk({"content": "I am here"})), json.dumps(chunk({}, "end_turn"))
    for content_type, body in (
        ("text/plain", f"data: {text}\n\ndata: {stop}\n\n"),
        ("text/event-stream", f"\ufeffdata: {text}\r\n\r\n: alive\r\n\r\ndata:{stop}"),
        ("text/event-stream", f"data: {text}\n\ndata: [DONE]\n"),
        ("text/event-stream", f"data: {json.dumps(completion({'content': 'I am here'}))}\n\n"),
    ):
        remote.behave = replying(text=body, content_type=content_type)
        with forwarding.client().chat.completions.stream(model="main", messages=HELLO) as stream:
            [choice] = stream.get_final_completion().choices
        assert (choice.message.content, choice.finish_reason) == ("I am here", "stop"), body


def serving_only(provider, base, otherwise=404):
    async def behave(request):
        if request.path.removeprefix(base) in ("/chat/completions", "/embeddings", "/models"):
            return await provider.answer(request)
        return web.Response(status=otherwise, text="<html>Nothing here</html>", content_type="text/html")

    provider.behave = behave
    return provider.url.removesuffix("/v1")


@pytest.mark.parametrize("served", ["/inference", "/inference/v1"])
def test_every_spelling_of_an_address_works_with_or_without_a_version(serve, remote, served):
    root, brain = serving_only(remote, served), serve()
    for typed in ("/inference", "/inference/", "/inference/chat/completions"):
        brain.configure(remote={"url": root + typed})
        assert brain.post("embeddings", {"input": "a"}).ok and brain.who_answers() == "remote"
        asked = len(remote.posts)
        assert brain.who_answers(stream=True) == "remote" and len(remote.posts) == asked + 1


@pytest.mark.parametrize("otherwise", [200, 401])
def test_the_whole_path_works_whatever_other_paths_answer(serve, remote, otherwise):
    root = serving_only(remote, "/inference", otherwise)
    assert serve(remote={"url": f"{root}/inference/chat/completions"}).who_answers() == "remote"


def test_a_404_says_which_address_was_asked(serve, remote):
    root = serving_only(remote, "/inference")
    assert (
        f"{root}/wrong/v1/chat/completions" in error_of(serve(remote={"url": f"{root}/wrong"}).chat(), 502)["message"]
    )
