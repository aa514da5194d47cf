"""A request to /v1/responses, as a chat request. Nothing is stored, so each one must hold its whole conversation."""

import base64
import contextlib
import json
from typing import Any

from pydantic import Field

from brain.errors import BrainError
from brain.protocol.bodies import Items, Json, Shape, check, parse_object, without_nulls
from brain.protocol.request import MAX_MESSAGES, MAX_TOOLS, TokenLimit
from brain.protocol.turn import Turn, attached_to_call, attached_to_message

_SHARED = ("model", "stream", "temperature", "top_p", "parallel_tool_calls", "user", "seed", "stop")
_STATEFUL = ("previous_response_id", "conversation", "prompt", "background")
_LOGPROBS = "message.output_text.logprobs"
_OF_CALL_ITEM = ("call_id", "name", "arguments", "status", "namespace", "parsed_arguments")
_PACKED = "craftdeck1."  # the number is the version of the format


class _Text(Shape):
    format: Json | None = None


class _Reasoning(Shape):
    effort: str | None = None


class _Attached(Shape):
    message: Json = Field({})
    calls: dict[str, Json] = Field({})


class _Request(Shape):
    input: Any
    instructions: str | None = None
    max_output_tokens: TokenLimit | None = None
    tools: Items[Json] = Field([], max_length=MAX_TOOLS)
    text: _Text = _Text()
    reasoning: _Reasoning = _Reasoning()
    include: Items[str] = Field([])


def as_chat_request(body: Json) -> Json:
    """Only the translation is checked here: the result is checked as any chat request is."""
    body = without_nulls(body)
    request = check(_Request, body)
    for key in _STATEFUL:
        if body.get(key):
            message = (
                f"This server stores no responses, so it cannot use '{key}'. Send the whole conversation as 'input'."
            )
            raise BrainError(400, message, code="unsupported_parameter", param=key)
    instructions = [{"role": "system", "content": request.instructions}] if request.instructions else []
    return {
        **{key: body.get(key) for key in _SHARED},
        "messages": [*instructions, *_messages(request.input)],
        "max_tokens": request.max_output_tokens,
        "reasoning_effort": request.reasoning.effort,
        "response_format": _response_format(request.text.format),
        "tools": [_tool(tool) for tool in request.tools],
        "tool_choice": _tool_choice(body.get("tool_choice")),
        "logprobs": bool(_LOGPROBS in request.include or body.get("top_logprobs")) or None,
        "top_logprobs": body.get("top_logprobs") or None,
        "stream_options": {"include_usage": True},
    }


def _messages(given: Any) -> list[Json]:
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    if not isinstance(given, list) or not 0 < len(given) <= MAX_MESSAGES:
        raise BrainError(400, f"'input' must be a text, or a list of 1 to {MAX_MESSAGES} items.", param="input")
    messages: list[Json] = []
    on_calls: Json = {}  # by call id, what the provider attached

    def turn(*, speaks: bool = False) -> Json:
        """The assistant's reasoning, text and calls are items of their own, and together one message."""
        if not messages or messages[-1]["role"] != "assistant" or (speaks and "content" in messages[-1]):
            messages.append({"role": "assistant"})
        return messages[-1]

    for position, item in enumerate(given):
        param = f"input.{position}"
        match item:
            case {"type": "function_call", "call_id": str(call_id), "name": name, "arguments": arguments}:
                call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
                attached = {key: value for key, value in attached_to_call(item).items() if key not in _OF_CALL_ITEM}
                turn().setdefault("tool_calls", []).append(attached | call)
            case {"type": "function_call_output", "call_id": call_id, "output": output}:
                messages.append({"role": "tool", "tool_call_id": call_id, "content": _content(output, param)})
            case {"type": "reasoning"}:
                unpacked = _unpack(item.get("encrypted_content"))
                on_calls |= unpacked.calls
                turn().update(attached_to_message(unpacked.message))
                if thoughts := _thoughts(item):
                    turn()["reasoning_content"] = turn().get("reasoning_content", "") + thoughts
            case {"role": "assistant", "content": content}:
                turn(speaks=True)["content"] = _content(content, param)
            case {"role": role, "content": content}:
                messages.append({"role": role, "content": _content(content, param)})
            case _:
                raise BrainError(400, f"'{param}' must be a message, a function_call or its output.", param=param)
    for call in (call for message in messages for call in message.get("tool_calls", ())):
        call |= attached_to_call(on_calls.get(call["id"], {}))
    return [message for message in messages if "content" in message or "tool_calls" in message]


def pack(turn: Turn) -> str | None:
    """What the provider attached to a turn, as the `encrypted_content` that clients send back unread."""
    calls = {call["id"]: attached for call in turn.calls.values() if (attached := attached_to_call(call))}
    if not ((message := attached_to_message(turn.message)) or calls):
        return None
    return _PACKED + base64.urlsafe_b64encode(json.dumps({"message": message, "calls": calls}).encode()).decode()


def _unpack(packed: object) -> _Attached:
    """Empty for what another server has encrypted, which no route here could read."""
    if isinstance(packed, str) and packed.startswith(_PACKED):
        with contextlib.suppress(ValueError, BrainError):
            return check(_Attached, parse_object(base64.urlsafe_b64decode(packed.removeprefix(_PACKED))))
    return _Attached()


def _thoughts(item: Json) -> str:
    parts = item.get("content") or item.get("summary")
    return (
        "".join(str(each.get("text", "")) for each in parts if isinstance(each, dict))
        if isinstance(parts, list)
        else ""
    )


def _content(content: Any, param: str) -> Any:
    """A lone text becomes a plain string, which is all that some providers take from the assistant or a tool."""
    match parts := [_part(part, param) for part in content] if isinstance(content, list) else content:
        case [{"text": str(text)}]:
            return text
    return parts


def _part(part: Any, param: str) -> Json:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": text} | {"type": "refusal", "refusal": text}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image_url", "image_url": without_nulls({"url": url, "detail": part.get("detail")})}
    raise BrainError(400, f"'{param}' may hold only text, and images given by 'image_url'.", param=param)


def _tool(tool: Json) -> Json:
    if tool.get("type") != "function":
        raise BrainError(400, "Only tools of the type function are served here.", param="tools")
    return {"type": "function", "function": _picked(tool, "name", "description", "parameters", "strict")}


def _tool_choice(choice: Any) -> Any:
    match choice:
        case {"type": "function", "name": name}:
            return {"type": "function", "function": {"name": name}}
    return choice


def _response_format(wanted: Json | None) -> Json | None:
    if wanted and wanted.get("type") == "json_schema":
        return {"type": "json_schema", "json_schema": _picked(wanted, "name", "description", "schema", "strict")}
    return wanted


def _picked(fields: Json, *keys: str) -> Json:
    return {key: fields[key] for key in keys if fields.get(key) is not None}
