"""Each syntax in which models write tool calls.

A `read_` function starts at the marker that opens a call, and raises ValueError if no call follows. It gives up by
the next such marker or the one after it, so that many broken calls take no longer than as many good ones.
"""

import ast
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from brain.protocol.reader import Reader, Waiting

Tools = Mapping[str, Mapping[str, Any]]  # name -> the schema of its arguments

GEMMA_QUOTE = '<|"|>'

_NAME = re.compile(r"[\w.:-]{1,128}")
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_PYTHON_TYPES = {"integer": int, "number": int | float, "boolean": bool, "array": list, "object": dict}
_STRING = r""""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?"""
_PYTHON_TOKEN = re.compile(rf"(?P<string>{_STRING})|(?P<word>\w[\w.:-]*)\s*(?P<sign>[(=])?|\)", re.DOTALL)
_GEMMA_TOKEN = re.compile(
    r'<\|"\|>(?P<text>.*?)<\|"\|>|"(?:[^"\\]|\\.)*"?|(?P<word>[\w$@][\w .$@-]*)(?P<colon>:)?', re.DOTALL
)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str  # a JSON object


def read_hermes(reader: Reader, tools: Tools) -> Waiting[list[Call]]:
    """JSON, a list of JSON calls, or Qwen's XML, whose models often leave out the outer tag."""
    yield from reader.skip("<tool_call>")
    yield from reader.skip_space()
    if (yield from reader.skip("<function=")):
        name, _, body = (yield from reader.until("</function>", "<function=")).partition(">")
        yield from reader.expect("</function>")
        pairs = (each.partition("</parameter>")[0].partition(">") for each in body.split("<parameter=")[1:])
        calls = [_bare_call(name, {key: text.removeprefix("\n").removesuffix("\n") for key, _, text in pairs}, tools)]
    else:
        calls = _json_calls((yield from reader.json()))
    yield from reader.skip_space()
    yield from reader.skip("</tool_call>")
    return calls


def read_llama(reader: Reader, _: Tools) -> Waiting[list[Call]]:
    """Bare JSON. Only its name tells a call from an answer that happens to be JSON."""
    yield from reader.skip("<|python_tag|>")
    yield from reader.skip_space()
    calls = _json_calls((yield from reader.json()))
    yield from reader.skip(";")
    return calls


def read_mistral(reader: Reader, _: Tools) -> Waiting[list[Call]]:
    yield from reader.expect("[TOOL_CALLS]")
    yield from reader.skip_space()
    if not (name := (yield from reader.until("["))):
        return _json_calls((yield from reader.json()))
    if (yield from reader.skip("[CALL_ID]")):
        yield from reader.until("[")
    yield from reader.expect("[ARGS]")
    yield from reader.skip_space()
    return [json_call(name, (yield from reader.json()))]


def read_gemma(reader: Reader, _: Tools) -> Waiting[list[Call]]:
    def as_json(token: re.Match[str]) -> str:
        if token["text"] is not None:
            return json.dumps(token["text"])
        return f'"{token["word"].strip()}":' if token["colon"] else _PYTHON_WORDS.get(token[0], token[0])

    name, brace, body = (yield from _between(reader, "<|tool_call>", "<tool_call|>")).partition("{")
    return [json_call(name.strip().removeprefix("call:"), _GEMMA_TOKEN.sub(as_json, brace + body))]


def read_glm(reader: Reader, tools: Tools) -> Waiting[list[Call]]:
    name, *members = (yield from _between(reader, "<tool_call>", "</tool_call>")).split("<arg_key>")
    pairs = (member.partition("</arg_key>") for member in members)
    texts = {key: rest.strip().removeprefix("<arg_value>").removesuffix("</arg_value>") for key, _, rest in pairs}
    return [_bare_call(name, texts, tools)]


def read_python(reader: Reader, _: Tools) -> Waiting[list[Call]]:
    """A list of Python calls. It is rewritten as JSON, since a tool's name need not be a Python name."""

    def as_json(token: re.Match[str]) -> str:
        if text := token["string"]:
            return text if text[0] == '"' else json.dumps(ast.literal_eval(text.replace("\n", "\\n")))
        if token["sign"] == "(":
            return f'{{"name": "{token["word"]}", "arguments": {{'
        if token["sign"] == "=":
            return f'"{token["word"]}":'
        return _PYTHON_WORDS.get(token["word"], token["word"]) if token["word"] else "}}"

    body = yield from _between(reader, "<|tool_call_start|>", "<|tool_call_end|>")
    try:
        return _json_calls(_PYTHON_TOKEN.sub(as_json, body))
    except SyntaxError as error:
        raise ValueError("a string is malformed") from error


def _between(reader: Reader, opening: str, closing: str) -> Waiting[str]:
    yield from reader.expect(opening)
    text = yield from reader.until(closing, opening)
    yield from reader.expect(closing)
    return text


def _json_calls(text: str) -> list[Call]:
    value = _DECODER.decode(text)
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, dict) for entry in entries):
        raise ValueError("a call is an object")
    return [json_call(entry.get("name"), entry.get("arguments", entry.get("parameters")) or {}) for entry in entries]


def json_call(name: object, arguments: object) -> Call:
    """`arguments` is an object, or the JSON of one."""
    arguments = _DECODER.decode(arguments) if isinstance(arguments, str) else arguments
    if not (isinstance(name, str) and _NAME.fullmatch(name.strip()) and isinstance(arguments, dict)):
        raise ValueError("a call has a name and an object of arguments")
    return Call(name.strip(), _dump(arguments))


def _bare_call(name: str, texts: Mapping[str, str], tools: Tools) -> Call:
    schema = tools.get(name.strip(), {})
    return json_call(
        name, {key.strip(): _typed(text, parameter_types(schema, key.strip())) for key, text in texts.items()}
    )


def parameter_types(tool: Mapping[str, Any], name: str) -> set[str]:
    """The JSON types that a tool's schema allows for one parameter; none if it does not say."""
    properties = tool.get("properties")
    unread = [properties.get(name)] if isinstance(properties, dict) else []
    types: set[str] = set()
    seen: set[int] = set()  # a schema may refer to itself
    while unread:
        if not isinstance(schema := unread.pop(), dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        values = [schema["const"]] if "const" in schema else schema.get("enum")
        if "$ref" in schema:
            unread.append(resolve(tool, schema["$ref"]))
        elif stated := schema.get("type"):
            types.update(map(str, stated if isinstance(stated, list) else [stated]))
        elif isinstance(values, list) and all(isinstance(value, str) for value in values):
            types.add("string")
        elif isinstance(options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"), list):
            unread += options
    return types


def resolve(root: Any, reference: object) -> Any:
    """What a reference such as `#/$defs/Item` points to within the schema, or None."""
    first, *steps = str(reference).split("/")
    target = root if first == "#" else None
    for step in steps:
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def _typed(text: str, types: set[str]) -> Any:
    """The XML forms write every value bare, so only the schema tells the string "3" from the number."""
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
