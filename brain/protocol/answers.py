"""Chat answers from any provider, checked and brought to OpenAI's form."""

import json
import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from brain.protocol.bodies import Json
from brain.protocol.calls import Call
from brain.protocol.families import Family
from brain.protocol.parsing import AnswerParser, Reasoning, StopFilter
from brain.protocol.terms import Terms
from brain.protocol.tool_calls import StreamedCalls
from brain.protocol.turn import Turn, attached_to_message

ReasoningForm = Literal["reasoning_content", "reasoning", "parts", "tags"]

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
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Logprobs(BaseModel):
    content: list[Json] | None = None


class _Choice(BaseModel):
    index: int | None = None
    delta: _Message | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Answer(BaseModel):
    choices: list[_Choice] | None = None
    usage: Json | None = None


@dataclass
class _Progress:
    """Of one choice."""

    stops: StopFilter
    markup: AnswerParser | None
    calls: StreamedCalls = field(default_factory=StreamedCalls)


class Answer:
    """Follows one answer as chunks in OpenAI's form. An answer that is not streamed is a single chunk."""

    def __init__(self, terms: Terms, model: str, family: Family | None, *, thinking: bool = False) -> None:
        """Think blocks and calls in the syntax of `family` move out of the text. See `AnswerParser` for `thinking`."""
        self.turns: dict[int, Turn] = {}  # by choice
        self.usage: Json = {}
        self.written = 0  # characters in the last chunk as it came, of which some may be held back
        self.reasoning_form: ReasoningForm | None = None
        self._terms, self._family, self._thinking = terms, family, thinking
        self._envelope = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._progress: dict[int, _Progress] = {}

    @property
    def finished(self) -> bool:
        return bool(self.turns) and all(turn.finish_reason for turn in self.turns.values())

    def needs_no_more(self, index: int) -> bool:
        """All that this choice goes on to write would be dropped."""
        return self._progress[index].stops.stopped or bool(self.turns[index].calls and self._terms.one_call_only)

    def whole(self, completion: Any) -> Json:
        """Raises ValueError for what is no chat completion."""
        choices = _objects(completion.get("choices")) if isinstance(completion, dict) else []
        if not choices or not all(isinstance(choice.get("message"), dict) and choice["message"] for choice in choices):
            raise ValueError("it holds no message")
        for position, choice in enumerate(choices):
            choice |= {"index": position, "delta": choice.pop("message")}
            choice["finish_reason"] = choice.get("finish_reason") or "stop"
            for index, call in enumerate(_objects(choice["delta"].get("tool_calls"))):
                call["index"] = index
        return self.chunk(completion)

    def chunk(self, chunk: Any) -> Json:
        """Raises ValueError for what is no chunk."""
        if isinstance(chunk, dict):
            self._reshape(chunk)
        _Answer.model_validate(chunk, strict=True)
        choices = chunk.get("choices") or []
        self.written, self.usage = 0, chunk.get("usage") or self.usage
        for choice in choices:
            self._follow(choice)
        self._envelope |= {key: chunk[key] for key in ("id", "created", "model") if chunk.get(key)}
        return {**chunk, **self._envelope, "object": "chat.completion.chunk", "choices": choices}

    def remainder(self) -> list[Json]:
        """For a stream that said it was done but gave no finish reason: a chunk that gives one, and any held text."""
        unfinished = [index for index, turn in self.turns.items() if not turn.finish_reason]
        return [self.chunk({"choices": [{"index": index, "finish_reason": "stop"}]}) for index in unfinished]

    def _follow(self, choice: Json) -> None:
        index = choice["index"] = choice.get("index") or 0
        delta = choice["delta"] = choice.get("delta") or {}
        choice.setdefault("logprobs", None)
        delta.pop("role", None)  # some providers repeat it, and clients would join the repeats
        if index not in self.turns:
            family, tools = self._family, self._terms.tools
            markup = AnswerParser(thinking=self._thinking, tools=tools, family=family) if family else None
            self.turns[index], self._progress[index] = Turn(), _Progress(StopFilter(self._terms.stop), markup)
            delta["role"] = "assistant"
        progress, reason = self._progress[index], choice.get("finish_reason")
        self.written += _length(delta)
        if progress.markup:
            self._move_markup(progress.markup, delta, is_last=bool(reason))
            progress.markup = None if reason else progress.markup
        text = progress.stops.feed(delta.get("content") or "") + (progress.stops.finish() if reason else "")
        if text or delta.get("content"):
            delta["content"] = text
        calls = delta.pop("tool_calls", None) or []
        if progress.stops.stopped:  # the provider has written past a stop sequence
            calls, reason, choice["logprobs"] = [], reason and "stop", None
        for call in calls:
            progress.calls.number(call)
        if calls := [call for call in calls if not (call["index"] and self._terms.one_call_only)]:
            delta["tool_calls"] = calls
        choice["finish_reason"] = _finish_reason(reason, bool(progress.calls))
        self.turns[index].add(choice)

    def _move_markup(self, parser: AnswerParser, delta: Json, *, is_last: bool) -> None:
        parts = parser.feed(delta.get("content") or "") + (parser.finish() if is_last else [])
        if delta.get("content"):
            delta["content"] = ""
        for part in parts:
            if isinstance(part, Call):
                call = {"function": {"name": part.name, "arguments": part.arguments}}
                delta["tool_calls"] = [*(delta.get("tool_calls") or ()), call]
                continue
            if is_reasoning := isinstance(part, Reasoning):
                self.reasoning_form = "tags"
            key = "reasoning_content" if is_reasoning else "content"
            delta[key] = (delta.get(key) or "") + part.text

    def _reshape(self, chunk: Json) -> None:
        """Bring the forms that only some providers use to OpenAI's. What is still malformed is refused afterwards."""
        if isinstance(groq := chunk.get("x_groq"), dict) and not chunk.get("usage"):
            chunk["usage"] = groq.get("usage")
        for choice in _objects(chunk.get("choices")):
            if not isinstance(delta := choice.setdefault("delta", choice.pop("message", None)), dict):
                continue
            if delta.get("reasoning_content"):
                self.reasoning_form = "reasoning_content"
            elif isinstance(delta.get("reasoning"), str):  # as vLLM, Ollama, Groq and OpenRouter name it
                delta["reasoning_content"], self.reasoning_form = delta.pop("reasoning"), "reasoning"
            if isinstance(parts := delta.get("content"), list):  # as Mistral's reasoning models answer
                delta["content"] = _text(parts)
                for part in (part for part in _objects(parts) if "thinking" in part):
                    delta["reasoning_content"] = (delta.get("reasoning_content") or "") + _text(part["thinking"])
                    delta |= {"thinking_signature": part["signature"]} if part.get("signature") else {}
                    self.reasoning_form = "parts"
            for call in _objects(delta.get("tool_calls")):
                match call:
                    case {"function": {"arguments": dict(arguments)}}:
                        call["function"]["arguments"] = json.dumps(arguments, ensure_ascii=False)


def with_reasoning_as(form: ReasoningForm, message: Json) -> Json:
    """An earlier answer, with its reasoning put back where the provider had it."""
    if form == "reasoning_content" or not isinstance(thoughts := message.get("reasoning_content"), str):
        return message
    rest = {key: value for key, value in message.items() if key not in ("reasoning_content", "thinking_signature")}
    text = _text(message.get("content"))
    if form == "reasoning":
        return {**rest, "reasoning": thoughts}
    if form == "tags":
        return {**rest, "content": f"<think>\n{thoughts}\n</think>\n\n{text}"}
    signed = {"signature": message["thinking_signature"]} if "thinking_signature" in message else {}
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": thoughts}], "closed": True, **signed}
    return {**rest, "content": [thinking, *([{"type": "text", "text": text}] if text else [])]}


def _objects(items: Any) -> list[Json]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _text(parts: Any) -> str:
    return parts if isinstance(parts, str) else "".join(str(part.get("text") or "") for part in _objects(parts))


def _finish_reason(reason: str | None, called: bool) -> str | None:
    reason = _FINISH_REASONS.get(reason.lower(), reason.lower()) if reason else None
    return "tool_calls" if reason == "stop" and called else reason


def as_completion(chunk: Json) -> Json:
    """The only chunk of an answer, as an answer that is not streamed."""
    for choice in chunk["choices"]:
        choice["message"] = {"content": None, **choice.pop("delta")}
        for call in choice["message"].get("tool_calls") or ():
            del call["index"]
            call["function"]["arguments"] = call["function"].get("arguments") or "{}"
    return {**chunk, "object": "chat.completion"}


def _length(delta: Json) -> int:
    """The characters that the model wrote. Reasoning that comes only as an attachment counts as one."""
    functions = [call.get("function") or {} for call in delta.get("tool_calls") or ()]
    texts = [delta.get("content"), delta.get("reasoning_content")]
    texts += [function.get(key) for function in functions for key in ("name", "arguments")]
    return sum(len(text) for text in texts if text) or bool(attached_to_message(delta))
