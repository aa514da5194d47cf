"""The one form in which routes receive a chat request."""

from collections.abc import Iterator
from typing import Any

from brain.errors import BrainError
from brain.protocol.bodies import Json, without_nulls
from brain.protocol.request import MAIN, ChatRequest


def chat_request(body: Json) -> Json:
    """The request, checked and without nulls. What the client left out stays out, so each route's defaults hold."""
    ChatRequest.parse(body)
    request = without_nulls(body)
    request["model"] = request.get("model") or MAIN
    request["messages"] = [_plain_message(message) for message in request["messages"]]
    if not request.get("stream"):
        request.pop("stream_options", None)
    match request.get("tool_choice"):
        case {"allowed_tools": {"mode": mode, "tools": list(allowed)}}:
            request |= {"tool_choice": mode, "tools": _only(request.get("tools", []), allowed)}
    if not request.get("tools"):
        for key in ("tools", "tool_choice", "parallel_tool_calls"):
            request.pop(key, None)
    return request


def _only(tools: list[Json], allowed: list[Any]) -> list[Json]:
    """Few servers know `allowed_tools`, and all understand a shorter list."""
    names = [
        entry["function"].get("name")
        for entry in allowed
        if isinstance(entry, dict) and isinstance(entry.get("function"), dict)
    ]
    if kept := [tool for tool in tools if tool["function"]["name"] in names]:
        return kept
    raise BrainError(400, "'tool_choice' allows none of the tools.", param="tool_choice")


def _plain_message(message: Json) -> Json:
    plain = without_nulls(message)
    if not plain.get("tool_calls"):
        plain.pop("tool_calls", None)
        plain.setdefault("content", "")
    return plain


def as_player(request: Json, prompt: str) -> Json:
    """PLAYER_MODE. The prompt joins the first system message, because many templates refuse a second one."""
    messages = list(request["messages"])
    first = next((at for at, message in enumerate(messages) if message["role"] in ("system", "developer")), None)
    if first is None:
        messages.insert(0, {"role": "system", "content": prompt})
    elif not (text := prompt_text({"messages": [messages[first]]})).startswith(prompt):  # another panel may add it too
        messages[first] = {**messages[first], "content": f"{prompt}\n\n{text}"}
    defaults = {} if request.get("tools") else {"response_format": {"type": "json_object"}}
    return {**defaults, **request, "messages": messages}


def parts(request: Json) -> Iterator[Json]:
    for message in request["messages"]:
        content = message.get("content", [])
        yield from [{"type": "text", "text": content}] if isinstance(content, str) else content


def has_images(request: Json) -> bool:
    return any(part["type"] == "image_url" for part in parts(request))


def prompt_text(request: Json) -> str:
    return "\n".join(part["text"] for part in parts(request) if part["type"] == "text")
