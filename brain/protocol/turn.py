"""One answer of the assistant, put together from the deltas of a stream."""

import codecs
import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from brain.protocol.bodies import Json

_OF_MESSAGE = {"role", "content", "reasoning_content", "refusal", "annotations", "audio", "tool_calls", "function_call"}
_OF_CALL = {"index", "id", "type", "function"}
_COMES_IN_PIECES = re.compile("text|content|reasoning|thinking|summary|refusal|arguments|name")
_TEXT_BLOCKS = ("reasoning.text", "reasoning.summary", "thinking")  # OpenRouter's two, and LiteLLM's


@dataclass
class Turn:
    message: Json = field(default_factory=dict)  # without its calls
    calls: dict[int, Json] = field(default_factory=dict)
    logprobs: list[Json] = field(default_factory=list)
    finish_reason: str | None = None

    @property
    def content(self) -> str:
        return self.message.get("content") or ""

    @property
    def reasoning(self) -> str:
        return self.message.get("reasoning_content") or ""

    @property
    def functions(self) -> list[tuple[str, str]]:
        """The name and the arguments of each call."""
        functions = (call["function"] for call in self.calls.values())
        return [(function.get("name", ""), function.get("arguments", "")) for function in functions]

    def add(self, choice: Json) -> None:
        delta = dict(choice["delta"])
        for call in delta.pop("tool_calls", None) or ():
            _merged(self.calls.setdefault(call["index"], {}), call)
        _merged(self.message, delta)
        self.logprobs += (choice.get("logprobs") or {}).get("content") or ()
        self.finish_reason = choice["finish_reason"] or self.finish_reason


def attached_to_message(message: Json) -> Json:
    """What a provider has added and may want back, such as OpenRouter's `reasoning_details`."""
    return {key: value for key, value in message.items() if value and key not in _OF_MESSAGE}


def attached_to_call(call: Json) -> Json:
    """The same for a tool call, such as the thought signature in Gemini's `extra_content`."""
    return {key: value for key, value in call.items() if value and key not in _OF_CALL}


def whole_characters(pieces: Iterable[bytes]) -> list[str]:
    """A text for each token. A character that takes several is given to the last of them."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return [decoder.decode(piece) for piece in pieces]


def _merged(old: Any, new: Any, key: str = "") -> Any:
    match old, new:
        case dict(), dict():
            old |= {name: _merged(old.get(name), value, name) for name, value in new.items() if value is not None}
        case list(), list():
            for block in new:
                if old and _continues(old[-1], block):
                    _merged(old[-1], block)
                else:
                    old.append(copy.deepcopy(block))
        case str(), str():
            return old + new if _COMES_IN_PIECES.search(key) else new or old
        case _:
            return copy.deepcopy(new)
    return old


def _continues(last: Any, block: Any) -> bool:
    """A block of reasoning is streamed in pieces, and ends with the signature of their whole text."""
    if not (isinstance(last, dict) and isinstance(block, dict) and last.get("type") in _TEXT_BLOCKS):
        return False
    return not last.get("signature") and all(last.get(key) == block.get(key) for key in ("type", "index"))
