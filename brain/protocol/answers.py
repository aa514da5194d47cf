"""Chat answers from any provider, checked and brought to OpenAI's form."""

import secrets
import time
from typing import Any

from pydantic import BaseModel

from brain.protocol.bodies import Json
from brain.protocol.markup import MarkupParser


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


def normalize_completion(answer: Any, model: str, markup: MarkupParser | None) -> Json:
    """Raises ValueError for what is no chat completion."""
    _Answer.model_validate(answer, strict=True)
    if not answer.get("choices") or not all(choice.get("message") for choice in answer["choices"]):
        raise ValueError("it holds no message")
    for position, choice in enumerate(answer["choices"]):
        message = choice["message"] = {"role": "assistant", "content": None, **choice["message"]}
        _rename_reasoning(message)
        if markup:
            markup.rewrite(position, message, is_last=True)
        for call in message.get("tool_calls") or ():
            _identify(call)
        choice["index"] = choice.get("index") or position
        choice["finish_reason"] = _finish_reason(choice.get("finish_reason") or "stop", bool(message.get("tool_calls")))
    return {**_envelope("chat.completion", model), **answer}


class ChunkNormalizer:
    """Follows one stream, and fills the gaps that providers leave in its chunks."""

    def __init__(self, model: str, markup: MarkupParser | None) -> None:
        self.written = 0  # characters in the last chunk as it came, of which the parser may hold some back
        self._markup = markup
        self._envelope = _envelope("chat.completion.chunk", model)
        self._calls: dict[int, list[str]] = {}  # by choice, the ids of its tool calls so far
        self._finished: set[int] = set()

    @property
    def finished(self) -> bool:
        return bool(self._finished) and self._finished == self._calls.keys()

    def normalize(self, chunk: Any) -> Json:
        """Raises ValueError for what is no chunk."""
        _Answer.model_validate(chunk, strict=True)
        choices = chunk.get("choices") or []
        self.written = 0
        for choice in choices:
            index = choice["index"] = choice.get("index") or 0
            delta = choice["delta"] = choice.get("delta") or {}
            if index not in self._calls:
                delta.setdefault("role", "assistant")
            seen = self._calls.setdefault(index, [])
            _rename_reasoning(delta)
            self.written += _length(delta)
            if self._markup:
                self._markup.rewrite(index, delta, is_last=bool(choice.get("finish_reason")))
            for call in delta.get("tool_calls") or ():
                _number(call, seen)
            choice["finish_reason"] = _finish_reason(choice.get("finish_reason"), bool(seen))
            if choice["finish_reason"]:
                self._finished.add(index)
        self._envelope |= {key: chunk[key] for key in self._envelope if chunk.get(key)}
        return {**chunk, **self._envelope, "choices": choices}

    def remainder(self) -> list[Json]:
        """For a stream that said it was done but gave no finish reason: the chunk that lets held text out."""
        unfinished = self._markup.unfinished if self._markup else []
        choices = [{"index": index, "finish_reason": "stop"} for index in unfinished]
        return [self.normalize({"choices": choices})] if choices else []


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


def new_call_id() -> str:
    """Nine letters and digits, because Mistral's service and its models' templates take no other form."""
    return secrets.token_hex(5)[:9]


def _identify(call: Json) -> None:
    call["id"] = call.get("id") or new_call_id()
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


def output_length(completion: Json) -> int:
    return sum(_length(choice["message"]) for choice in completion["choices"])


def _length(message: Json) -> int:
    """The characters that the model wrote in a message or a delta."""
    functions = [call.get("function") or {} for call in message.get("tool_calls") or ()]
    texts = [message.get("content"), message.get("reasoning_content")]
    texts += [function.get(key) for function in functions for key in ("name", "arguments")]
    return sum(len(text) for text in texts if text)
