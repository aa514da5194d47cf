import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from tests.brain.provider import USAGE, chunk, completion, replying, streaming
from tests.brain.served import error_of, events_of

TOOL = {"type": "function", "name": "dig", "parameters": {"type": "object"}, "strict": False}
CALL = {"id": "call_1", "type": "function", "function": {"name": "dig", "arguments": '{"n":3}'}}
WHOLE = {**completion({"reasoning_content": "Hm.", "content": "Ok.", "tool_calls": [CALL]}), "usage": USAGE}
PIECES = [
    chunk({"reasoning_content": "Hm."}),
    chunk({"content": "O"}),
    chunk({"content": "k."}),
    chunk({"tool_calls": [{**CALL, "index": 0, "function": {"name": "dig", "arguments": '{"n"'}}]}),
    chunk({"tool_calls": [{"index": 0, "function": {"arguments": ":3}"}}]}),
    {**chunk({}, "tool_calls"), "usage": USAGE},
]


def test_instructions_history_images_and_tool_results_become_a_chat(forwarding, remote):
    image = {"type": "input_image", "image_url": "data:image/png;base64,AA=="}
    history = [
        {"role": "user", "content": [{"type": "input_text", "text": "Look"}, image]},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Ok."}]},
        {"type": "function_call", "call_id": "call_1", **CALL["function"]},
        {"type": "function_call_output", "call_id": "call_1", "output": "dug"},
    ]
    answer = forwarding.client().responses.create(
        model="main", instructions="Be brief.", input=history, tools=[TOOL], max_output_tokens=20
    )
    assert answer.output_text == "I am remote"
    system, user, assistant, tool = remote.last["messages"]
    assert system == {"role": "system", "content": "Be brief."}
    assert user["content"][1] == {"type": "image_url", "image_url": {"url": image["image_url"]}}
    assert (assistant["tool_calls"], tool["tool_call_id"]) == ([CALL], "call_1")
    assert (remote.last["max_tokens"], remote.last["tools"][0]["function"]["name"]) == (20, "dig")


def test_streamed_and_unstreamed_answers_agree_and_fit_the_sdks_types(forwarding, remote):
    remote.script = [replying(200, WHOLE), streaming(*PIECES, "[DONE]"), streaming(*PIECES, "[DONE]")]
    request = {"model": "main", "input": "Dig", "tools": [TOOL]}
    whole = Response.model_validate(forwarding.post("responses", request).json())
    events = events_of(forwarding.post("responses", {**request, "stream": True}))
    streamed = TypeAdapter(list[ResponseStreamEvent]).validate_python(events)[-1].response
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    without_ids = {"id": True, "created_at": True, "output": {"__all__": {"id"}}}
    assert whole.model_dump(exclude=without_ids) == streamed.model_dump(exclude=without_ids)
    assert [item.type for item in whole.output] == ["reasoning", "message", "function_call"]
    assert (whole.usage.input_tokens, whole.usage.input_tokens_details.cached_tokens) == (7, 2)
    with forwarding.client().responses.stream(**request) as stream:
        assert [event.snapshot for event in stream if event.type == "response.output_text.delta"] == ["O", "Ok."]
        assert stream.get_final_response().output[2].arguments == '{"n":3}'


def test_a_schema_is_passed_on_and_a_cut_answer_is_incomplete(forwarding, remote):
    class Goal(BaseModel):
        item: str

    remote.script = [
        replying(200, completion({"content": '{"item": "axe"}'})),
        replying(200, completion({"content": "a"}, "length")),
    ]
    assert forwarding.client().responses.parse(model="main", input="Go", text_format=Goal).output_parsed.item == "axe"
    assert remote.last["response_format"]["json_schema"]["schema"]["required"] == ["item"]
    cut = forwarding.client().responses.create(model="main", input="Go")
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")


def test_a_broken_stream_raises_in_the_sdk(forwarding, remote):
    remote.behave = streaming(chunk({"content": "half"}), then="cut")
    seen = []
    with pytest.raises(openai.APIError, match="broke off"):
        for event in forwarding.client().responses.create(model="main", input="Go", stream=True):
            seen.append(event.type)
    assert seen[-1] == "response.failed"


def test_what_needs_state_or_a_hosted_tool_is_refused_by_name(forwarding):
    for field, value in {"previous_response_id": "resp_1", "tools": [{"type": "web_search"}], "input": []}.items():
        response = forwarding.post("responses", {"input": "Go", "stream": True, field: value})
        assert error_of(response, 400)["param"] == field
