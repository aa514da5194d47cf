"""Renders a conversation with the model's own chat template."""

import contextlib
import functools
import json
import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from brain.errors import BrainError
from brain.local.llama import Weights
from brain.local.prefixes import Tokens, shared_length
from brain.local.request import ChatRequest
from brain.local.templates import ChatTemplate
from brain.protocol.bodies import Json
from brain.protocol.request import Message, Tool
from brain.protocol.tool_calls import short_call_id

MAX_CHARACTERS_A_TOKEN = 64  # a prompt longer than this allows is refused without being tokenized

_CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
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
        self._start, end = weights.frame_names()
        self._template = ChatTemplate(weights.chat_template() or _CHATML, self._start, end)
        self.family = self._template.family
        names = [re.escape(name) for name in weights.control_names() if len(name) > 1]
        self._control_names = re.compile("|".join(names) or "(?!)")
        self._tokenize_head = functools.lru_cache(32)(self._tokenize)

    def prompt(self, request: ChatRequest) -> Prompt:
        messages = [_for_template(message) for message in request.messages]
        tools = [_tool_for_template(tool) for tool in request.tools] if request.tool_choice != "none" else []
        messages, tools = self._defuse(messages), self._defuse(tools)
        variables: Json = {}
        if request.reasoning_effort:
            variables["enable_thinking"] = request.reasoning_effort not in ("none", "minimal")
        if request.reasoning_effort in ("low", "medium", "high"):
            variables["reasoning_effort"] = request.reasoning_effort
        fitted = self._template.fit(messages, tools)
        text = self._template.render(*fitted, opening=True, **variables)
        if len(text) > self._context * MAX_CHARACTERS_A_TOKEN:
            raise too_long(f"{len(text)} characters", self._context, "messages")
        tokens = self._tokenize(text)
        if len(tokens) >= self._context:
            raise too_long(str(len(tokens)), self._context, "messages")
        if not len(tokens):
            raise BrainError(400, "The messages give an empty prompt.", param="messages")
        opening = text[len(self._template.render(*fitted, opening=False, **variables)) :]
        history_length = len(tokens) - max(1, len(self._weights.tokenize(opening, control=True)))
        head = self._tokenize_head(self._head(messages, tools, variables))
        thinking = opening.rstrip().endswith(self.family.think[0])
        return Prompt(tokens, shared_length(head, tokens[:history_length]), history_length, thinking)

    def _head(self, messages: list[Json], tools: list[Json], variables: Json) -> str:
        """The text that comes before the first message from outside the system prompt."""
        system = takewhile(lambda message: message["role"] == "system", messages)
        marked = self._template.fit([*system, {"role": "user", "content": _MARK}], tools)
        return self._template.render(*marked, opening=False, **variables).partition(_MARK)[0]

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
    rendered = message.model_dump(exclude_none=True, include={"name", "reasoning_content"})
    if message.tool_call_id is not None:
        rendered["tool_call_id"] = short_call_id(message.tool_call_id)
    rendered |= {"role": _ROLES.get(message.role, message.role), "content": message.text}
    for call in message.tool_calls or ():
        function = {"name": call.function.name, "arguments": _as_object(call.function.arguments)}
        rendered.setdefault("tool_calls", []).append(
            {"id": short_call_id(call.id), "type": "function", "function": function}
        )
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
