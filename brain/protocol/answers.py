"""Chat answers from any provider, checked and brought to OpenAI's form."""

import secrets
import time
from typing import Any

from pydantic import BaseModel

from brain.protocol.bodies import Json


class _Function(BaseModel):
    name: str | None = None
    arguments: str | None = None


class _Call(BaseModel):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Message(BaseModel):
    content: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Logprobs(BaseModel):
    content: list[Json] | None = None


class _Choice(BaseModel):
    index: int | None = None
    message: _Message | None = None
    delta: _Message | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Answer(BaseModel):
    choices: list[_Choice] | None = None
    usage: Json | None = None


def tidy_completion(answer: Any, model: str) -> Json:
    """Raises ValueError for what is no chat completion."""
    _Answer.model_validate(answer, strict=True)
    if not answer.get("choices") or not all(choice.get("message") for choice in answer["choices"]):
        raise ValueError("it holds no message")
    for position, choice in enumerate(answer["choices"]):
        message = choice["message"] = {"role": "assistant", "content": None, **choice["message"]}
        _rename_reasoning(message)
        for call in message.get("tool_calls") or ():
            _identify(call)
        choice["index"] = choice.get("index") or position
        choice["finish_reason"] = _finish_reason(choice.get("finish_reason") or "stop", bool(message.get("tool_calls")))
    return {**_envelope("chat.completion", model), **answer}


class ChunkTidier:
    """Follows one stream, and fills the gaps that providers leave in its chunks."""

    def __init__(self, model: str) -> None:
        self._envelope = _envelope("chat.completion.chunk", model)
        self._calls: dict[int, list[str]] = {}  # by choice, the ids of its tool calls so far
        self._finished: set[int] = set()

    @property
    def finished(self) -> bool:
        return bool(self._finished) and self._finished == self._calls.keys()

    def tidy(self, chunk: Any) -> Json:
        """Raises ValueError for what is no chunk."""
        _Answer.model_validate(chunk, strict=True)
        choices = chunk.get("choices") or []
        for choice in choices:
            index = choice["index"] = choice.get("index") or 0
            delta = choice["delta"] = choice.get("delta") or {}
            if index not in self._calls:
                delta.setdefault("role", "assistant")
            seen = self._calls.setdefault(index, [])
            _rename_reasoning(delta)
            for call in delta.get("tool_calls") or ():
                _number(call, seen)
            choice["finish_reason"] = _finish_reason(choice.get("finish_reason"), bool(seen))
            if choice["finish_reason"]:
                self._finished.add(index)
        return {**self._envelope, **chunk, "choices": choices}


def _number(call: Json, seen: list[str]) -> None:
    """Gemini sends whole calls with no index, and at times with no id."""
    if call.get("index") is None:
        if call.get("id") in seen:
            call["index"] = seen.index(call["id"])
        else:
            begins = (call.get("function") or {}).get("name") or not seen
            call["index"] = len(seen) if begins else len(seen) - 1
    if call["index"] >= len(seen):
        _identify(call)
        seen.append(call["id"])


def _identify(call: Json) -> None:
    call["id"] = call.get("id") or f"call_{secrets.token_hex(12)}"
    call.setdefault("type", "function")


def _rename_reasoning(message: Json) -> None:
    if isinstance(message.get("reasoning"), str) and not message.get("reasoning_content"):
        message["reasoning_content"] = message.pop("reasoning")  # vLLM's and Ollama's name for it


def _finish_reason(reason: str | None, called: bool) -> str | None:
    return "tool_calls" if reason == "stop" and called else reason or None


def _envelope(kind: str, model: str) -> Json:
    return {"id": f"chatcmpl-{secrets.token_hex(12)}", "object": kind, "created": int(time.time()), "model": model}


def as_chunk(completion: Json) -> Json:
    """A whole completion as the only chunk of a stream."""
    choices = []
    for choice in completion["choices"]:
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
        choices.append({**{key: value for key, value in choice.items() if key != "message"}, "delta": delta})
    return {**completion, "object": "chat.completion.chunk", "choices": choices}


def output_length(answer: Json) -> int:
    """The characters that the model wrote in a completion or a chunk."""
    length = 0
    for choice in answer["choices"]:
        message = choice.get("delta") or choice.get("message") or {}
        length += len(message.get("content") or "") + len(message.get("reasoning_content") or "")
        for call in message.get("tool_calls") or ():
            function = call.get("function") or {}
            length += len(function.get("name") or "") + len(function.get("arguments") or "")
    return length
