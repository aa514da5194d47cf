"""A request to /v1/responses, as a chat request. Nothing is stored, so each one must hold its whole conversation."""

from typing import Any

from pydantic import Field

from brain.errors import BrainError
from brain.protocol.bodies import Items, Json, Shape, check, without_nulls
from brain.protocol.request import MAX_MESSAGES, MAX_TOOLS, TokenLimit

_SHARED = ("model", "stream", "temperature", "top_p", "parallel_tool_calls", "user", "seed", "stop")
_STATEFUL = ("previous_response_id", "conversation", "prompt", "background")
_LOGPROBS = "message.output_text.logprobs"


class _Text(Shape):
    format: Json | None = None


class _Reasoning(Shape):
    effort: str | None = None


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
    for position, item in enumerate(given):
        param = f"input.{position}"
        match item:
            case {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}:
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant"})
                call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
                messages[-1].setdefault("tool_calls", []).append(call)
            case {"type": "function_call_output", "call_id": call_id, "output": output}:
                messages.append({"role": "tool", "tool_call_id": call_id, "content": _content(output, param)})
            case {"type": "reasoning"}:
                pass  # earlier thoughts are not shown to the model again
            case {"role": role, "content": content}:
                messages.append({"role": role, "content": _content(content, param)})
            case _:
                raise BrainError(400, f"'{param}' must be a message, a function_call or its output.", param=param)
    return messages


def _content(content: Any, param: str) -> Any:
    return [_part(part, param) for part in content] if isinstance(content, list) else content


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
