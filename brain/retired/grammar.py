"""GBNF grammars that hold an answer to a JSON schema, or to a tool call.

llama-cpp-python's own converter lets raw control characters into strings, ignores bounds on numbers, reads an empty
schema as an object, and fails on escapes in patterns.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

from brain.errors import BrainError
from brain.local.request import ChatRequest
from brain.protocol.calls import parameter_types, resolve
from brain.retired.gbnf import literal, matching, numbers, repeat

MAX_RULES = 20_000
THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
_LARGEST = 10**16 - 1
_DATE = r"[1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_TIME = r"([01]\d|2[0-3])(:[0-5]\d){2}(\.\d{3})?(Z|[-+]([01]\d|2[0-3]):[0-5]\d)"
_FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}T{_TIME}",
    "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "email": r"[a-z0-9]+([._-][a-z0-9]+)*@[a-z0-9]+(\.[a-z0-9]+)+",
}

# Space is bounded, so that a model cannot spend its whole answer on it.
_COMMON = r"""
j-space ::= | " " | "\n"{1,2} [ \t]{0,20}
j-char ::= [^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" ([0-9a-cA-Ce-fE-F] [0-9a-fA-F] | [dD] [0-7]) [0-9a-fA-F]{2})
j-string ::= "\"" j-char* "\""
j-integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
j-number ::= j-integer ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,2})?
j-boolean ::= "true" | "false"
j-null ::= "null"
j-member ::= j-string ":" j-space j-value
j-object ::= "{" j-space (j-member ("," j-space j-member)* j-space)? "}"
j-array ::= "[" j-space (j-value ("," j-space j-value)* j-space)? "]"
j-value ::= j-object | j-array | j-string | j-number | j-boolean | j-null
j-bare ::= ([^<] | "<" [^/<] | "</" [^pf<])*
"""


def grammar_for(request: ChatRequest, *, xml_calls: bool) -> str | None:
    """None when the answer may be any text."""
    schema, tools = request.response_format.required_schema(), request.callable_tools()
    if schema is None and not request.must_call:
        return None
    builder, options = _Builder(), []
    try:
        if schema is not None and not request.must_call:
            options.append(builder.value(schema, schema))
        if tools:
            form = builder.xml_call if xml_calls else builder.json_call
            call = builder.rule(" | ".join(form(name, parameters) for name, parameters in tools.items()))
            options.append(call if request.one_call_only else f'{call} ("\\n" {call})*')
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError, OverflowError) as error:
        param = "tools" if request.must_call else "response_format"
        raise BrainError(400, f"Cannot enforce this JSON schema: {error}.", param=param) from None
    return builder.text(f'"\\n"{{0,2}} ({" | ".join(options)})')


def _constant(value: Any) -> str:
    return literal(json.dumps(value, ensure_ascii=False))


def _bounded(schema: Mapping[str, Any], places: int) -> tuple[int, int]:
    """The least and the greatest value allowed, in units of the last decimal place."""
    unit = 10**places
    lows, highs = [-_LARGEST], [_LARGEST]
    if "minimum" in schema:
        lows.append(math.ceil(round(schema["minimum"] * unit, 6)))
    if "exclusiveMinimum" in schema:
        lows.append(math.floor(round(schema["exclusiveMinimum"] * unit, 6)) + 1)
    if "maximum" in schema:
        highs.append(math.floor(round(schema["maximum"] * unit, 6)))
    if "exclusiveMaximum" in schema:
        highs.append(math.ceil(round(schema["exclusiveMaximum"] * unit, 6)) - 1)
    return max(lows), min(highs)


class _Builder:
    def __init__(self) -> None:
        self._rules: list[str] = []
        self._references: dict[int, str] = {}

    def text(self, root: str) -> str:
        rules = "".join(f"j{index} ::= {body}\n" for index, body in enumerate(self._rules))
        return f"root ::= {root}{_COMMON}{rules}"

    def rule(self, body: str) -> str:
        if len(self._rules) >= MAX_RULES:
            raise ValueError(f"it needs more than {MAX_RULES} rules")
        self._rules.append(body)
        return f"j{len(self._rules) - 1}"

    def json_call(self, name: str, parameters: Mapping[str, Any]) -> str:
        opening = literal(f'<tool_call>\n{{"name": {json.dumps(name)}, "arguments": ')
        return f'{opening} {self.value({"type": "object", **parameters}, parameters)} "}}\\n</tool_call>"'

    def xml_call(self, name: str, parameters: Mapping[str, Any]) -> str:
        parts = [literal(f"<tool_call>\n<function={name}>\n")]
        for key, schema in parameters.get("properties", {}).items():
            if "string" not in parameter_types(parameters, key):
                value = self.value(schema, parameters)
            elif choices := (resolve(parameters, schema.get("$ref")) or schema).get("enum"):
                value = self.rule(" | ".join(literal(str(choice)) for choice in choices))
            else:
                value = "j-bare"
            element = self.rule(" ".join((literal(f"<parameter={key}>\n"), value, literal("\n</parameter>\n"))))
            parts.append(element if key in parameters.get("required", ()) else f"{element}?")
        return " ".join([*parts, literal("</function>\n</tool_call>")])

    def value(self, schema: Any, root: Mapping[str, Any]) -> str:
        if schema is True:
            return "j-value"
        if not isinstance(schema, dict):
            raise ValueError(f"{json.dumps(schema)[:80]} is not a schema that a value can meet")
        if "$ref" in schema:
            return self._reference(schema["$ref"], root)
        if "const" in schema or "enum" in schema:
            return self._either([_constant(each) for each in schema.get("enum", [schema.get("const")])])
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                rest = {key: item for key, item in schema.items() if key != keyword}
                return self._either([self.value(_merged([rest, each], root), root) for each in schema[keyword]])
        if "allOf" in schema:
            rest = {key: item for key, item in schema.items() if key != "allOf"}
            return self.value(_merged([rest, *schema["allOf"]], root), root)
        kind = schema.get("type") or ("object" if "properties" in schema else "array" if "items" in schema else None)
        if isinstance(kind, list):
            return self._either([self._of_type(each, schema, root) for each in kind])
        return self._of_type(kind, schema, root) if kind else "j-value"

    def _either(self, options: list[str]) -> str:
        if not options:
            raise ValueError("no value can meet it")
        return self.rule(" | ".join(options))

    def _reference(self, reference: str, root: Mapping[str, Any]) -> str:
        target = _target(root, reference)
        if id(target) not in self._references:
            index = len(self._rules)
            self._references[id(target)] = self.rule("")  # named first, since it may refer to itself
            self._rules[index] = self.value(target, root)
        return self._references[id(target)]

    def _of_type(self, kind: str, schema: Mapping[str, Any], root: Mapping[str, Any]) -> str:
        match kind:
            case "object":
                return self._object(schema, root)
            case "array":
                return self._array(schema, root)
            case "string":
                return self._string(schema)
            case "integer" | "number" if _bounded(schema, 0) != (-_LARGEST, _LARGEST):
                all_places = range(7 if kind == "number" else 1)
                return self._either(
                    [each for places in all_places for each in numbers(*_bounded(schema, places), places)]
                )
            case "integer" | "number" | "boolean" | "null":
                return f"j-{kind}"
        raise ValueError(f"there is no type {kind!r}")

    def _string(self, schema: Mapping[str, Any]) -> str:
        if pattern := schema.get("pattern") or _FORMATS.get(schema.get("format", "")):
            return self.rule(matching(pattern))
        return self.rule(f'"\\"" j-char{repeat(schema.get("minLength", 0), schema.get("maxLength"))} "\\""')

    def _array(self, schema: Mapping[str, Any], root: Mapping[str, Any]) -> str:
        items, low, high = (
            schema.get("prefixItems", schema.get("items", True)),
            schema.get("minItems", 0),
            schema.get("maxItems"),
        )
        if isinstance(items, list):
            body = ' "," j-space '.join(self.value(item, root) for item in items)
        elif high == 0:
            body = ""
        else:
            item = self.value(items, root)
            body = f'({item} ("," j-space {item}){repeat(low - 1, high and high - 1)})' + ("" if low else "?")
        return self.rule(f'"[" j-space {body} j-space "]"')

    def _object(self, schema: Mapping[str, Any], root: Mapping[str, Any]) -> str:
        required, others = schema.get("required", []), schema.get("additionalProperties", True)
        properties = dict(schema.get("properties", {}))
        properties.update({key: others for key in required if key not in properties})
        if not properties:
            if others is False or ("properties" in schema and others is True):
                return '"{}"'
            member = self.rule(f'j-string ":" j-space {self.value(others, root)}')
            return self.rule(f'"{{" j-space ({member} ("," j-space {member})* j-space)? "}}"')
        # Built from the last member back. `first` is what may follow the brace, `later` what may follow a member.
        first = later = '""'
        for key, definition in reversed(properties.items()):
            member = self.rule(f'{_constant(key)} ":" j-space {self.value(definition, root)}')
            optional = key not in required
            first = self.rule(f"{member} {later}" + (f" | {first}" if optional else ""))
            later = self.rule(f'("," j-space {member}){"?" if optional else ""} {later}')
        return self.rule(f'"{{" j-space {first} j-space "}}"')


def _target(root: Mapping[str, Any], reference: str) -> Any:
    if (target := resolve(root, reference)) is None:
        raise ValueError(f"the reference {reference!r} points to nothing within it")
    return target


def _merged(schemas: list[Any], root: Mapping[str, Any]) -> Any:
    """One schema with the demands of all. A lone reference stays one, so that it may be recursive."""
    binding = [each for each in schemas if each is not True and each.keys() - {"title", "description", "default"}]
    if len(binding) == 1:
        return binding[0]
    merged: dict[str, Any] = {}
    for schema in binding:
        for key, item in (_target(root, schema["$ref"]) if "$ref" in schema else schema).items():
            joined = key in merged and key in ("properties", "required")
            merged[key] = (merged[key] | item if key == "properties" else merged[key] + item) if joined else item
    return merged
