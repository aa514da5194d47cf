"""Splits a model's text into reasoning, content and tool calls. The result never depends on how the text arrives."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
_CALL_OPEN, _CALL_CLOSE, _FUNCTION_OPEN = "<tool_call>", "</tool_call>", "<function="

_XML_CALL = re.compile(r"(?:<tool_call>\s*)?<function=([^>\n]+)>(.*?)</function>", re.DOTALL)
_XML_PARAMETER = re.compile(r"<parameter=([^>\n]+)>\n?(.*?)\n?(?:</parameter>|(?=<parameter=)|\Z)", re.DOTALL)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_PYTHON_TYPES = {"integer": int, "number": int | float, "boolean": bool, "array": list, "object": dict}


@dataclass(frozen=True)
class Reasoning:
    text: str


@dataclass(frozen=True)
class Content:
    text: str


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str  # a JSON object


Part = Reasoning | Content | Call


def _first(text: str, markers: Iterable[str]) -> int | None:
    return min((index for marker in markers if (index := text.find(marker)) >= 0), default=None)


def _certain(text: str, markers: Iterable[str]) -> int:
    """How much of the text cannot be the beginning of a marker."""
    starts = (
        start
        for marker in markers
        for start in range(max(0, len(text) - len(marker) + 1), len(text))
        if marker.startswith(text[start:])
    )
    return min(starts, default=len(text))


class StopFilter:
    """Passes text on up to the first stop sequence to be completed."""

    def __init__(self, stops: Iterable[str]) -> None:
        self._stops = [stop for stop in stops if stop]
        self._held = ""
        self.stopped = False

    def feed(self, text: str) -> str:
        if self.stopped:
            return ""
        text = self._held + text
        found = [(start + len(stop), start) for stop in self._stops if (start := text.find(stop)) >= 0]
        self.stopped = bool(found)
        end = min(found)[1] if found else _certain(text, self._stops)
        self._held = "" if found else text[end:]
        return text[:end]

    def finish(self) -> str:
        return self._held


class AnswerParser:
    def __init__(self, *, thinking: bool, tools: Mapping[str, Mapping[str, Any]]) -> None:
        """`thinking`: the prompt has opened a think block. `tools`: name -> schema; with none, no call is sought."""
        self._tools = tools
        self._text = ""
        self._ended = False
        self._parts = self._parse(thinking)

    def feed(self, text: str) -> list[Part]:
        self._text += text
        return list(iter(lambda: next(self._parts, None), None))

    def finish(self) -> list[Part]:
        self._ended = True
        return self.feed("")

    # These generators read `_text` as if it were all there, and yield None to wait for more of it.

    def _parse(self, thinking: bool) -> Iterator[Part | None]:
        yield from self._await_word(THINK_OPEN)
        if self._skip(THINK_OPEN) or thinking:
            yield from self._skip_space()
            yield from self._pass_until([THINK_CLOSE], Reasoning)
            self._skip(THINK_CLOSE)
            yield from self._skip_space()
        while self._text or not self._ended:
            yield from self._pass_until([_CALL_OPEN, _FUNCTION_OPEN] if self._tools else [], Content)
            if self._text:
                yield from self._read_call()

    def _pass_until(self, markers: list[str], kind: type[Reasoning | Content]) -> Iterator[Part | None]:
        """Space before a marker is held back, as it belongs to the marker."""
        while True:
            found = _first(self._text, markers)
            end = _certain(self._text, markers) if found is None else found
            if found is None and self._ended:
                end = len(self._text)
            elif markers:
                end = len(self._text[:end].rstrip())
            text, self._text = self._text[:end], self._text[end:]
            if text:
                yield kind(text)
            if found is not None or self._ended:
                return
            yield None

    def _read_call(self) -> Iterator[Part | None]:
        while not (call := self._take_call()) and not self._ended:
            yield None
        if call:
            yield call
            yield from self._await_word(_CALL_CLOSE)
            self._skip(_CALL_CLOSE)
            yield from self._skip_space()
        else:  # it was no call after all, but a later one may be
            end = self._text.index("<") + 1
            text, self._text = self._text[:end], self._text[end:]
            yield Content(text)

    def _take_call(self) -> Call | None:
        text = self._text.lstrip()
        if match := _XML_CALL.match(text):
            name, self._text = match[1].strip(), text[match.end() :]
            schema = self._tools.get(name, {})
            pairs = ((key.strip(), value) for key, value in _XML_PARAMETER.findall(match[2]))
            return Call(name, _dump({key: _typed(value, parameter_types(schema, key)) for key, value in pairs}))
        body = text.removeprefix(_CALL_OPEN).lstrip()
        with contextlib.suppress(ValueError, RecursionError):
            call, end = _DECODER.raw_decode(body)
            if isinstance(call, dict) and isinstance(call.get("name"), str):
                arguments = call.get("arguments", call.get("parameters")) or {}
                arguments = _DECODER.decode(arguments) if isinstance(arguments, str) else arguments
                if isinstance(arguments, dict):
                    found, self._text = Call(call["name"], _dump(arguments)), body[end:]
                    return found
        return None

    def _await_word(self, word: str) -> Iterator[None]:
        """Wait until it is known whether the text, after any space, begins with the word."""
        while not self._ended and len(text := self._text.lstrip()) < len(word) and word.startswith(text):
            yield None

    def _skip(self, word: str) -> bool:
        if found := self._text.lstrip().startswith(word):
            self._text = self._text.lstrip()[len(word) :]
        return found

    def _skip_space(self) -> Iterator[None]:
        while not self._text.strip() and not self._ended:
            yield None
        self._text = self._text.lstrip()


def parameter_types(tool: Mapping[str, Any], name: str) -> set[str]:
    """The JSON types that a tool's schema allows for one parameter; none if it does not say."""
    properties = tool.get("properties")
    return _types(properties.get(name), tool, depth=16) if isinstance(properties, dict) else set()


def _types(schema: Any, root: Mapping[str, Any], depth: int) -> set[str]:
    if not isinstance(schema, dict) or not depth:
        return set()
    if "$ref" in schema:
        return _types(resolve(root, schema["$ref"]), root, depth - 1)
    if stated := schema.get("type"):
        return {str(each) for each in (stated if isinstance(stated, list) else [stated])}
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    if isinstance(values, list) and all(isinstance(value, str) for value in values):
        return {"string"}
    options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    return {kind for each in options for kind in _types(each, root, depth - 1)} if isinstance(options, list) else set()


def resolve(root: Any, reference: object) -> Any:
    """What a reference such as `#/$defs/Item` points to within the schema, or None."""
    first, *steps = str(reference).split("/")
    target = root if first == "#" else None
    for step in steps:
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def _typed(text: str, types: set[str]) -> Any:
    """The XML form writes every value bare, so only the schema tells the string "3" from the number."""
    try:
        value = _DECODER.decode(_PYTHON_WORDS.get(text.strip(), text))
        _dump(value)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, float) and value.is_integer() and "integer" in types:
        return int(value)
    if "string" not in types:
        return value
    if value is None or isinstance(value, bool):
        return value if ("null" if value is None else "boolean") in types else text
    return value if any(isinstance(value, _PYTHON_TYPES[kind]) for kind in types & _PYTHON_TYPES.keys()) else text


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


_DECODER = json.JSONDecoder(strict=False, parse_constant=_refuse_constant)  # models put raw line breaks in strings
