"""Tool calls in a stream, numbered and named as OpenAI's clients expect, however the provider cuts them up."""

import hashlib
import json
import re
import secrets
from dataclasses import dataclass, field

from brain.protocol.bodies import Json


def new_call_id() -> str:
    """Nine letters and digits, because Mistral's service and its models' templates take no other form."""
    return secrets.token_hex(5)[:9]


def short_call_id(call_id: str) -> str:
    """An id from elsewhere, in the form of `new_call_id`."""
    return call_id if re.fullmatch(r"[A-Za-z0-9]{9}", call_id) else hashlib.sha256(call_id.encode()).hexdigest()[:9]


@dataclass
class _Call:
    index: int
    name: str = ""
    arguments: list[str] = field(default_factory=list)

    def is_whole(self) -> bool:
        if self.arguments and not self.arguments[-1].rstrip().endswith("}"):
            return False
        try:
            return isinstance(json.loads("".join(self.arguments)), dict)
        except (ValueError, RecursionError):
            return False


class StreamedCalls:
    """The calls of one choice. Providers omit the index, give every call the same one, or repeat the id and name."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_id: dict[str, _Call] = {}
        self._by_index: dict[int, _Call] = {}  # by the provider's index, the latest call that had it

    def __bool__(self) -> bool:
        return bool(self._calls)

    def number(self, piece: Json) -> None:
        """Rewrite one entry of a delta's `tool_calls` in place."""
        function = piece["function"] = piece.get("function") or {}
        given_id, given_index = piece.pop("id", None), piece.get("index")
        call = self._continued(given_id, given_index, function)
        if call is None:
            call = _Call(len(self._calls))
            self._calls.append(call)
            piece["id"] = given_id if given_id and given_id not in self._by_id else new_call_id()
            piece["type"] = piece.get("type") or "function"
        if given_id:
            self._by_id[given_id] = call
        if given_index is not None:
            self._by_index[given_index] = call
        if function.get("name") == call.name:
            del function["name"]  # clients join the pieces of a name, so a repeated one would be doubled
        call.name += function.get("name") or ""
        call.arguments += filter(None, [function.get("arguments")])
        piece["index"] = call.index

    def _continued(self, given_id: str | None, given_index: int | None, function: Json) -> _Call | None:
        """The call that this piece belongs to, or None if it begins one."""
        by_id = self._by_id.get(given_id or "")
        latest = self._calls[-1] if self._calls else None
        by_index = latest if given_index is None else self._by_index.get(given_index)
        if not function.get("name"):
            shares_index = given_index is None or len(self._by_index) < len(self._calls)
            return (by_id or by_index) if shares_index else by_index
        if by_index is None or (given_id and by_id is None):
            return None
        call = by_id or by_index
        begins_another = function["name"] != call.name or (function.get("arguments") or "").lstrip().startswith("{")
        return None if begins_another and call.is_whole() else call
