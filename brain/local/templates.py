"""A model's chat template, and the changes that a conversation needs before that template takes all of it.

Templates refuse some conversations, and silently drop parts of others. What one does is found by trying it, because
it differs even between the templates of one family.
"""

import json
from itertools import permutations, takewhile
from typing import Any

import jinja2
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from brain.errors import BrainError
from brain.protocol.bodies import Json
from brain.protocol.families import family_of
from common.errors import Refused

_TOOLS_INTRODUCTION = (
    "You have access to the following tools:\n{tools}\n\n"
    "To call a tool, answer in exactly this format, with no other text:\n{example}"
)
_AFTER_RESULT = "If that is all you need, now answer in plain words."  # else a small model repeats its call
_PROBE = "probe4321"  # also a valid name and call id


def _said(role: str, content: str = "x") -> Json:
    return {"role": role, "content": content}


def _called(*names: str) -> list[Json]:
    """A question, some calls, and the result of the first."""
    calls = [{"id": "a" * 9, "type": "function", "function": {"name": name, "arguments": {}}} for name in names]
    return [_said("user"), {**_said("assistant", ""), "tool_calls": calls}, {**_said("tool"), "tool_call_id": "a" * 9}]


class ChatTemplate:
    def __init__(self, source: str, start: str = "", end: str = "") -> None:
        """`start` and `end` are the texts of the tokens that begin and end a sequence."""
        try:
            self._open = Jinja2ChatFormatter(source, end, start, add_generation_prompt=True)
            self._closed = Jinja2ChatFormatter(source, end, start, add_generation_prompt=False)
        except jinja2.TemplateError as error:
            raise Refused(f"Its chat template is broken ({error}). Choose another file.") from None
        self.family = family_of(source)
        system, user = _said("system", _PROBE), _said("user")
        function = {"name": _PROBE, "description": "x", "parameters": {"type": "object", "properties": {}}}
        self._takes_system = self._shows([system, user])
        self._takes_later_system = all(self._shows([*two, user]) for two in permutations([system, _said("system")]))
        self._keeps_system_after_result = self._shows([system, *_called("x")])
        self._takes_any_order = self._shows([_said("user", _PROBE), user])
        self._lists_tools = self._shows([user], [{"type": "function", "function": function}])
        self._shows_calls = self._shows(_called(_PROBE))
        self._shows_parallel_calls = self._shows(_called("x", _PROBE))

    def render(self, messages: Any, tools: list[Json], *, opening: bool, **variables: Any) -> str:
        """`opening` adds what opens the answer."""
        formatter = self._open if opening else self._closed
        variables[self.family.tools_variable] = tools or None
        try:
            return formatter(messages=messages, **variables).prompt
        except (jinja2.TemplateError, ValueError, TypeError) as error:
            message = f"The model's chat template refuses these messages: {error}"
            raise BrainError(400, message, param="messages") from None

    def fit(self, messages: list[Json], tools: list[Json]) -> tuple[list[Json], list[Json]]:
        """The same conversation and tools, in a form that `render` takes whole."""
        if not self._shows_calls:
            messages = [self._with_calls_as_text(message) for message in messages]
        elif not self._shows_parallel_calls:
            messages = _one_call_a_turn(messages)
        if not self._takes_later_system:
            messages = _with_one_system_message(messages)
        if not self._lists_tools:
            messages, tools = self._with_tools_as_text(messages, tools), []
        takes_system = self._keeps_system_after_result if messages[-1]["role"] == "tool" else self._takes_system
        if messages[0]["role"] == "system" and not takes_system:
            messages = _alternating([{**messages[0], "role": "user"}, *messages[1:]])
        return messages if self._takes_any_order else _alternating(messages), tools

    def _shows(self, messages: list[Json], tools: list[Json] | None = None) -> bool:
        try:
            return _PROBE in self.render(messages, tools or [], opening=True)
        except BrainError:
            return False

    def _with_calls_as_text(self, message: Json) -> Json:
        if message["role"] == "tool" and not self._lists_tools:
            return _said("user", f"<tool_response>\n{message['content']}\n</tool_response>\n{_AFTER_RESULT}")
        if made := [
            (call["function"]["name"], call["function"]["arguments"]) for call in message.get("tool_calls", ())
        ]:
            return _said(message["role"], f"{message['content']}\n{self.family.write(*made)}".lstrip())
        return message

    def _with_tools_as_text(self, messages: list[Json], tools: list[Json]) -> list[Json]:
        if not tools:
            return messages
        listing = json.dumps([tool["function"] for tool in tools], ensure_ascii=False)
        example = self.family.write(("tool_name", {"parameter1": "value1", "parameter2": "value2"}))
        text = _TOOLS_INTRODUCTION.format(tools=listing, example=example)
        if messages[0]["role"] == "system":
            return [_joined([messages[0], _said("system", text)]), *messages[1:]]
        return [_said("system", text), *messages]


def _joined(messages: list[Json]) -> Json:
    return {**messages[0], "content": "\n\n".join(message["content"] for message in messages)}


def _with_one_system_message(messages: list[Json]) -> list[Json]:
    """Those at the start become one. A later one keeps its place, as a user's turn."""
    leading = list(takewhile(lambda message: message["role"] == "system", messages))
    rest = [{**each, "role": "user"} if each["role"] == "system" else each for each in messages[len(leading) :]]
    return [_joined(leading), *rest] if leading else rest


def _alternating(messages: list[Json]) -> list[Json]:
    """The user and the assistant take turns, and the user begins. Calls and their results do not count as turns."""
    turns: list[list[Json]] = []
    last = "assistant"
    for message in messages:
        role = message["role"]
        if role not in ("user", "assistant") or "tool_calls" in message:
            turns.append([message])
        elif turns and turns[-1][0]["role"] == role and "tool_calls" not in turns[-1][0]:
            turns[-1].append(message)
        else:
            if role == last:
                turns.append([_said("assistant" if role == "user" else "user", "...")])
            turns.append([message])
            last = role
    return [_joined(turn) for turn in turns]


def _one_call_a_turn(messages: list[Json]) -> list[Json]:
    """Of calls that were made together, each later one is put just before its result."""
    ordered: list[Json] = []
    waiting: dict[str, Json] = {}
    for message in messages:
        if calls := message.get("tool_calls"):
            waiting = {call["id"]: call for call in calls}
            ordered.append({**message, "tool_calls": calls[:1]})
            continue
        if call := waiting.pop(message.get("tool_call_id", ""), None):
            first = "tool_calls" in ordered[-1]
            ordered.append({**(ordered.pop() if first else _said("assistant", "")), "tool_calls": [call]})
        ordered.append(message)
    return ordered
