"""Renders a conversation with the model's own chat template."""

import contextlib
import functools
import json
import re
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from brain.errors import BrainError
from brain.local.backend import Json, Refused
from brain.local.llama import Weights
from brain.local.prefixes import Tokens, shared_length
from brain.local.request import ChatRequest
from brain.protocol.request import Message, Tool

MAX_CHARACTERS_A_TOKEN = 64  # a prompt longer than this allows is refused without being tokenized

_CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_TOOLS_INTRODUCTION = (
    "You may call these tools:\n{}\nTo call one, answer with\n"
    '<tool_call>\n{{"name": "the tool\'s name", "arguments": {{"argument": "value"}}}}\n</tool_call>'
)
_ROLES = {"developer": "system", "function": "tool"}
# Unicode sets these two aside for a program's internal use.
_BREAK = "\ufdd0"  # put inside the name of a control token, so that a message cannot end its own turn
_MARK = "\ufdd1"


@dataclass(frozen=True)
class Prompt:
    tokens: Tokens
    system_length: int
    history_length: int
    thinking: bool  # the template has already opened a think block


def too_long(tokens: str, context: int, param: str) -> BrainError:
    return BrainError(
        400,
        f"This model's maximum context length is {context} tokens, and the request has {tokens}. Shorten it.",
        code="context_length_exceeded",
        param=param,
    )


class Prompter:
    def __init__(self, weights: Weights, context: int) -> None:
        self._weights, self._context = weights, context
        source = weights.chat_template() or _CHATML
        self._start, end = weights.frame_names()
        try:
            self._open = Jinja2ChatFormatter(source, end, self._start, add_generation_prompt=True)
            self._closed = Jinja2ChatFormatter(source, end, self._start, add_generation_prompt=False)
        except jinja2.TemplateError as error:
            raise Refused(f"Its chat template is broken ({error}). Choose another file.") from None
        self._knows_tools = "tools" in source
        self.xml_calls = "<function=" in source
        names = [re.escape(name) for name in weights.control_names() if len(name) > 1]
        self._control_names = re.compile("|".join(names) or "(?!)")
        self._tokenize_head = functools.lru_cache(32)(self._tokenize)

    def prompt(self, request: ChatRequest) -> Prompt:
        messages = [_for_template(message) for message in request.messages]
        tools = [_tool_for_template(tool) for tool in request.tools] if request.tool_choice != "none" else []
        if not self._knows_tools:
            messages, tools = _with_tools_as_text(messages, tools), []
        messages, variables = self._defuse(messages), {"tools": self._defuse(tools) or None}
        if request.reasoning_effort:
            variables["enable_thinking"] = request.reasoning_effort not in ("none", "minimal")
        text = self._render(self._open, messages, variables)
        if len(text) > self._context * MAX_CHARACTERS_A_TOKEN:
            raise too_long(f"{len(text)} characters", self._context, "messages")
        tokens = self._tokenize(text)
        if len(tokens) >= self._context:
            raise too_long(str(len(tokens)), self._context, "messages")
        if not len(tokens):
            raise BrainError(400, "The messages give an empty prompt.", param="messages")
        opening = text[len(self._render(self._closed, messages, variables)) :]
        history_length = len(tokens) - max(1, len(self._weights.tokenize(opening, control=True)))
        system_length = shared_length(self._tokenize_head(self._head(messages, variables)), tokens[:history_length])
        return Prompt(tokens, system_length, history_length, thinking=opening.rstrip().endswith("<think>"))

    def _head(self, messages: list[Json], variables: Json) -> str:
        """The text that comes before the first message from outside the system prompt."""
        count = next((index for index, message in enumerate(messages) if message["role"] != "system"), len(messages))
        marked = [*messages[:count], {"role": "user", "content": _MARK}]
        return self._render(self._closed, marked, variables).partition(_MARK)[0]

    def _render(self, formatter: Jinja2ChatFormatter, messages: Any, variables: Json) -> str:
        try:
            return formatter(messages=messages, **variables).prompt
        except (jinja2.TemplateError, ValueError, TypeError) as error:
            raise BrainError(
                400, f"The model's chat template refuses these messages: {error}", param="messages"
            ) from None

    def _tokenize(self, text: str) -> Tokens:
        if self._weights.wants_start_token() and not text.startswith(self._start):
            text = self._start + text
        parts = (self._weights.tokenize(part, control=True) for part in text.split(_BREAK))
        return np.array([token for part in parts for token in part], np.int32)

    def _defuse(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._control_names.sub(lambda name: name[0][0] + _BREAK + name[0][1:], value)
        if isinstance(value, dict):
            return {self._defuse(key): self._defuse(item) for key, item in value.items()}
        return [self._defuse(item) for item in value] if isinstance(value, list) else value


def _for_template(message: Message) -> Json:
    rendered = message.model_dump(exclude_none=True, include={"name", "reasoning_content", "tool_call_id"})
    rendered |= {"role": _ROLES.get(message.role, message.role), "content": message.text}
    for call in message.tool_calls or ():
        function = {"name": call.function.name, "arguments": _as_object(call.function.arguments)}
        rendered.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
    return rendered


def _tool_for_template(tool: Tool) -> Json:
    name, description, parameters = tool.function.name, tool.function.description, tool.function.parameters
    parameters = parameters or {"type": "object", "properties": {}}
    return {"type": "function", "function": {"name": name, "description": description or "", "parameters": parameters}}


def _as_object(arguments: str) -> Json:
    """Templates walk through a call's arguments, which the protocol carries as text."""
    with contextlib.suppress(ValueError):
        if isinstance(parsed := json.loads(arguments or "{}"), dict):
            return parsed
    return {"arguments": arguments}


def _with_tools_as_text(messages: list[Json], tools: list[Json]) -> list[Json]:
    """For a template that would drop tools, calls and results: write them out in the Hermes form."""
    plain = []
    for message in messages:
        role, parts = message["role"], [message["content"]]
        for call in message.get("tool_calls", ()):
            parts.append(f"<tool_call>\n{json.dumps(call['function'], ensure_ascii=False)}\n</tool_call>")
        if role == "tool":
            role, parts = "user", ["<tool_response>", *parts, "</tool_response>"]
        plain.append({"role": role, "content": "\n".join(filter(None, parts))})
    if tools:
        listing = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
        system = plain.pop(0)["content"] + "\n\n" if plain[0]["role"] == "system" else ""
        plain.insert(0, {"role": "system", "content": system + _TOOLS_INTRODUCTION.format(listing)})
    return plain
