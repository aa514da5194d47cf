"""A chat answer, told as the events of /v1/responses. An unstreamed answer is the last event's `response`."""

import copy
import itertools
import secrets
import time
from collections.abc import Iterator

from brain.errors import BrainError
from brain.protocol.bodies import Json
from brain.protocol.responses import pack
from brain.protocol.turn import Turn, attached_to_call

_ECHOED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
}
_CUT_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}


class ResponseEvents:
    def __init__(self, request: Json) -> None:
        self.response: Json = {
            "id": _new_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
            "store": False,
            "usage": None,
            **{key: default if request.get(key) is None else request[key] for key, default in _ECHOED.items()},
        }
        self._output: list[Json] = self.response["output"]
        self._sequence = itertools.count()
        self._text: int | None = None  # the place in the output of the open message or reasoning item
        self._calls: dict[int, int] = {}  # the places of tool calls; they may interleave, so all stay open to the end
        self._turn = Turn()
        self._packed: str | None = None

    def feed(self, chunk: Json) -> Iterator[Json]:
        if "model" not in self.response:
            self.response["model"] = chunk["model"]
            yield self._event("created", response=self.response)
            yield self._event("in_progress", response=self.response)
        if usage := chunk.get("usage"):
            self.response["usage"] = _usage(usage)
        for choice in chunk["choices"][:1]:
            delta = choice["delta"]
            self._turn.add(choice)
            logprobs = (choice.get("logprobs") or {}).get("content") or []
            if delta.get("reasoning_content"):
                yield from self._write("reasoning", delta["reasoning_content"], [])
            has_only_reasoned = all(item["type"] == "reasoning" for item in self._output)
            if has_only_reasoned and (delta.get("content") or delta.get("tool_calls")):
                yield from self._attach()
            if text := delta.get("content") or delta.get("refusal"):
                yield from self._write("message", text, logprobs)
            for call in delta.get("tool_calls") or ():
                yield from self._call(call)

    def finish(self) -> Iterator[Json]:
        reason = (
            "content_filter" if self._turn.message.get("refusal") else _CUT_SHORT.get(self._turn.finish_reason or "")
        )
        status = "incomplete" if reason else "completed"
        if self._text is not None and self._output[self._text]["type"] == "message":
            yield from self._close_text(status)
        yield from self._attach()  # a signature may come as late as the last chunk
        yield from self._close_text(status)
        for index, place in self._calls.items():
            item = self._output[place]
            item |= attached_to_call(self._turn.calls[index]) | item | {"arguments": item["arguments"] or "{}"}
            yield self._item_event(
                "function_call_arguments.done", place, name=item["name"], arguments=item["arguments"]
            )
            yield self._done(place, status)
        self.response |= {"status": status, "incomplete_details": reason and {"reason": reason}}
        yield self._event(status, response=self.response)

    def fail(self, error: BrainError) -> Iterator[Json]:
        self.response |= {"status": "failed", "error": {"code": "server_error", "message": error.message}}
        yield self._event("failed", response=self.response)
        # The reference puts the fields at the top. The SDKs raise only when they also find them under `error`.
        yield {**error.body()["error"], **error.body(), "type": "error", "sequence_number": next(self._sequence)}

    def _attach(self) -> Iterator[Json]:
        """What the provider wants back goes on the open reasoning item, or on one of its own."""
        if (packed := pack(self._turn)) == self._packed:
            return
        self._packed = packed
        if self._text is None:
            yield self._add({"id": _new_id("rs"), "type": "reasoning", "summary": [], "encrypted_content": packed})
            yield self._done(len(self._output) - 1, "completed")
        else:
            self._output[self._text]["encrypted_content"] = packed

    def _write(self, kind: str, text: str, logprobs: list[Json]) -> Iterator[Json]:
        if self._text is None or self._output[self._text]["type"] != kind:
            yield from self._close_text("completed")
            self._text = len(self._output)
            yield from self._open_text(kind, self._text)
        part = self._output[self._text]["content"][0]
        part["text"] += text
        if logprobs:
            part["logprobs"] += logprobs
        yield self._item_event(f"{part['type']}.delta", self._text, content_index=0, delta=text, logprobs=logprobs)

    def _open_text(self, kind: str, place: int) -> Iterator[Json]:
        if kind == "message":
            yield self._add({"id": _new_id("msg"), "type": kind, "role": "assistant", "content": []})
            part = {"type": "output_text", "text": "", "annotations": [], "logprobs": []}
        else:
            yield self._add({"id": _new_id("rs"), "type": kind, "summary": [], "content": []})
            part = {"type": "reasoning_text", "text": ""}
        self._output[place]["content"].append(part)
        yield self._item_event("content_part.added", place, content_index=0, part=part)

    def _close_text(self, status: str) -> Iterator[Json]:
        place, self._text = self._text, None
        if place is not None:
            part = self._output[place]["content"][0]
            whole = {"text": part["text"], "logprobs": part.get("logprobs", [])}
            yield self._item_event(f"{part['type']}.done", place, content_index=0, **whole)
            yield self._item_event("content_part.done", place, content_index=0, part=part)
            yield self._done(place, status)

    def _call(self, call: Json) -> Iterator[Json]:
        function = call.get("function") or {}
        if call["index"] not in self._calls:
            yield from self._close_text("completed")
            self._calls[call["index"]] = len(self._output)
            named = {"call_id": call.get("id"), "name": function.get("name") or "", "arguments": ""}
            yield self._add({"id": _new_id("fc"), "type": "function_call", **named})
        if arguments := function.get("arguments"):
            place = self._calls[call["index"]]
            self._output[place]["arguments"] += arguments
            yield self._item_event("function_call_arguments.delta", place, delta=arguments)

    def _add(self, item: Json) -> Json:
        self._output.append({**item, "status": "in_progress"})
        return self._event("output_item.added", output_index=len(self._output) - 1, item=self._output[-1])

    def _done(self, place: int, status: str) -> Json:
        self._output[place]["status"] = status
        return self._event("output_item.done", output_index=place, item=self._output[place])

    def _item_event(self, name: str, place: int, /, **fields: object) -> Json:
        return self._event(name, item_id=self._output[place]["id"], output_index=place, **fields)

    def _event(self, name: str, /, **fields: object) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._sequence), **copy.deepcopy(fields)}


def _usage(usage: Json) -> Json:
    def detail(group: str, key: str) -> object:
        details = usage.get(group)
        return (isinstance(details, dict) and details.get(key)) or 0

    return {
        "input_tokens": usage["prompt_tokens"],
        "input_tokens_details": {
            key: detail("prompt_tokens_details", key) for key in ("cached_tokens", "cache_write_tokens")
        },
        "output_tokens": usage["completion_tokens"],
        "output_tokens_details": {"reasoning_tokens": detail("completion_tokens_details", "reasoning_tokens")},
        "total_tokens": usage["total_tokens"],
    }


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"
