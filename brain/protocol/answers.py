"""Chat answers from any provider, checked and brought to OpenAI's form."""

import json
import secrets
import time
from typing import Any

from pydantic import BaseModel

from brain.protocol.bodies import Json
from brain.protocol.markup import MarkupParser
from brain.protocol.tool_calls import StreamedCalls
from brain.protocol.tool_calls import new_call_id as new_call_id

_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "eos", "eos_token"), "stop"),
    **dict.fromkeys(("max_tokens", "model_length"), "length"),
    "tool_use": "tool_calls",
}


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
    _reshape(answer, "message")
    _Answer.model_validate(answer, strict=True)
    if not answer.get("choices") or not all(choice.get("message") for choice in answer["choices"]):
        raise ValueError("it holds no message")
    for position, choice in enumerate(answer["choices"]):
        message = choice["message"] = {"role": "assistant", "content": None, **choice["message"]}
        if markup:
            markup.rewrite(position, message, is_last=True)
        for call in message.get("tool_calls") or ():
            function = call.get("function") or {}
            call["function"] = {**function, "arguments": function.get("arguments") or "{}"}
            call.update(id=call.get("id") or new_call_id(), type=call.get("type") or "function")
        choice["index"] = choice.get("index") or position
        choice["finish_reason"] = _finish_reason(choice.get("finish_reason") or "stop", bool(message.get("tool_calls")))
    return {**_envelope("chat.completion", model), **answer}


class ChunkNormalizer:
    """Follows one stream, and fills the gaps that providers leave in its chunks."""

    def __init__(self, model: str, markup: MarkupParser | None) -> None:
        self.written = 0  # characters in the last chunk as it came, of which the parser may hold some back
        self._markup = markup
        self._envelope = _envelope("chat.completion.chunk", model)
        self._calls: dict[int, StreamedCalls] = {}  # by choice
        self._finished: set[int] = set()

    @property
    def finished(self) -> bool:
        return bool(self._finished) and self._finished == self._calls.keys()

    def normalize(self, chunk: Any) -> Json:
        """Raises ValueError for what is no chunk."""
        _reshape(chunk, "delta")
        _Answer.model_validate(chunk, strict=True)
        choices = chunk.get("choices") or []
        self.written = 0
        for choice in choices:
            index = choice["index"] = choice.get("index") or 0
            delta = choice["delta"] = choice.get("delta") or {}
            if index not in self._calls:
                delta["role"] = delta.get("role") or "assistant"
                self._calls[index] = StreamedCalls()
            else:
                delta.pop("role", None)  # some providers repeat it, and clients would join the repeats
            calls = self._calls[index]
            self.written += _length(delta)
            if self._markup:
                self._markup.rewrite(index, delta, is_last=bool(choice.get("finish_reason")))
            for call in delta.get("tool_calls") or ():
                calls.number(call)
            choice["finish_reason"] = _finish_reason(choice.get("finish_reason"), bool(calls))
            if choice["finish_reason"]:
                self._finished.add(index)
        self._envelope |= {key: chunk[key] for key in ("id", "created", "model") if chunk.get(key)}
        return {**chunk, **self._envelope, "choices": choices}

    def remainder(self) -> list[Json]:
        """For a stream that said it was done but gave no finish reason: a chunk that gives one, and any held text."""
        holding = self._markup.unfinished if self._markup else []
        unfinished = sorted({*holding, *self._calls.keys() - self._finished})
        choices = [{"index": index, "finish_reason": "stop"} for index in unfinished]
        return [self.normalize({"choices": choices})] if choices else []


def _reshape(answer: Any, field: str) -> None:
    """Bring the forms that only some providers use to OpenAI's. What is still malformed is refused afterwards."""
    if not isinstance(answer, dict):
        return
    if isinstance(groq := answer.get("x_groq"), dict) and not answer.get("usage"):
        answer["usage"] = groq.get("usage")
    for choice in _objects(answer.get("choices")):
        if field == "delta" and "delta" not in choice:
            choice["delta"] = choice.pop("message", None)
        if not isinstance(message := choice.get(field), dict):
            continue
        if isinstance(message.get("reasoning"), str) and not message.get("reasoning_content"):
            message["reasoning_content"] = message.pop("reasoning")  # vLLM's and Ollama's name for it
        if isinstance(parts := message.get("content"), list):  # as Mistral's reasoning models answer
            message["content"] = _text(parts)
            if thoughts := "".join(_text(part.get("thinking")) for part in _objects(parts)):
                message["reasoning_content"] = thoughts
        for call in _objects(message.get("tool_calls")):
            match call:
                case {"function": {"arguments": dict(arguments)}}:
                    call["function"]["arguments"] = json.dumps(arguments, ensure_ascii=False)


def _objects(items: Any) -> list[Json]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _text(parts: Any) -> str:
    return parts if isinstance(parts, str) else "".join(str(part.get("text") or "") for part in _objects(parts))


def _finish_reason(reason: str | None, called: bool) -> str | None:
    reason = _FINISH_REASONS.get(reason.lower(), reason.lower()) if reason else None
    return "tool_calls" if reason == "stop" and called else reason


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
