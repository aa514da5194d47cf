"""Shapes sampled tokens into OpenAI's chat completion. A whole answer is the sum of its stream, so the two agree."""

import codecs
import secrets
import time
from collections.abc import Iterable

from brain.local.backend import Json
from brain.local.request import ChatRequest
from brain.local.sampling import Logprob, Sample
from brain.protocol.families import GENERIC, Family
from brain.protocol.parsing import AnswerParser, Call, Content, Part, StopFilter
from brain.protocol.tool_calls import new_call_id


class Choice:
    """One of a request's `n` answers."""

    def __init__(self, index: int, request: ChatRequest, *, thinking: bool, family: Family = GENERIC) -> None:
        self.tokens = 0
        self.finish_reason: str | None = None
        self._index, self._request = index, request
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")  # a token may end inside a character
        self._stops = StopFilter(request.stop)
        self._parser = AnswerParser(thinking=thinking, tools=request.callable_tools(), family=family)
        self._texts = {"content": "", "reasoning_content": ""}
        self._calls: list[Json] = []
        self._logprobs: list[Json] = []
        self._logprobs_sent = 0

    def add(self, sample: Sample) -> list[Json]:
        """The entries for a stream's `choices` that this token completes."""
        self.tokens += 1
        parts = self._parser.feed(self._stops.feed(self._decoder.decode(sample.piece)))
        if sample.logprobs and not self._stops.stopped:
            own, *alternatives = map(_logprob, sample.logprobs)
            self._logprobs.append({**own, "top_logprobs": alternatives})
        entries = self._entries(parts)
        if self._stops.stopped or (self._calls and self._request.one_call_only):
            entries += self.finish("stop")
        return entries

    def finish(self, reason: str) -> list[Json]:
        entries = self._entries(self._parser.feed(self._stops.finish()) + self._parser.finish())
        self.finish_reason = "tool_calls" if self._calls and reason == "stop" else reason
        return [*entries, self.entry({})]

    def entry(self, delta: Json) -> Json:
        unsent, self._logprobs_sent = self._logprobs[self._logprobs_sent :], len(self._logprobs)
        logprobs = {"content": unsent, "refusal": None} if unsent else None
        return {"index": self._index, "delta": delta, "logprobs": logprobs, "finish_reason": self.finish_reason}

    def whole(self) -> Json:
        message: Json = {"role": "assistant", "content": None if self._calls else "", "refusal": None}
        message |= {key: value for key, value in (*self._texts.items(), ("tool_calls", self._calls)) if value}
        logprobs = {"content": self._logprobs, "refusal": None} if self._request.logprobs else None
        return {"index": self._index, "message": message, "logprobs": logprobs, "finish_reason": self.finish_reason}

    def _entries(self, parts: Iterable[Part]) -> list[Json]:
        deltas: list[Json] = []
        for part in parts:
            if self._calls and self._request.one_call_only:
                break
            if isinstance(part, Call):
                function = {"name": part.name, "arguments": part.arguments}
                call = {"id": new_call_id(), "type": "function", "function": function}
                deltas.append({"tool_calls": [{"index": len(self._calls), **call}]})
                self._calls.append(call)
            else:
                key = "content" if isinstance(part, Content) else "reasoning_content"
                deltas.append({key: part.text})
                self._texts[key] += part.text
        return [self.entry(delta) for delta in deltas]


def _logprob(entry: Logprob) -> Json:
    return {"token": entry.piece.decode(errors="replace"), "logprob": entry.logprob, "bytes": list(entry.piece)}


def envelope(request: ChatRequest) -> Json:
    """The fields that every chunk of one answer shares."""
    return {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": "chat.completion.chunk" if request.stream else "chat.completion",
        "created": int(time.time()),
        "model": request.model,
    }


def usage(prompt: int, cached: int, completion: int) -> Json:
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": cached},
    }
