"""Holds an answer to a JSON schema or to a tool call, with llguidance."""

import json
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from llguidance import LLMatcher, LLParserLimits
from llguidance.llamacpp import lltokenizer_from_vocab
from numpy.typing import NDArray

from brain.errors import BrainError
from brain.local.llama import LlamaError, Weights
from brain.local.request import ChatRequest
from brain.protocol.calls import parameter_types, resolve
from brain.protocol.families import Family, Members

MAX_FORCED_REPEATS = 10_000  # llguidance spells out all that a schema forces before it allows a token

# The spacing is fixed, so that all between two values is forced. `lenient` ignores keywords that it cannot enforce.
_OPTIONS = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "coerce_one_of": True,
    "lenient": True,
}
_TAIL = 200  # characters, which hold any sign
_LIMITS = LLParserLimits(verbose_errors=False)
_COMBINERS = {"allOf", "anyOf", "oneOf", "$ref"}
_DATA = ("const", "enum", "default", "examples")
_MAPS = ("properties", "patternProperties", "$defs", "definitions")


class Constraint:
    """Follows one answer through a grammar."""

    def __init__(
        self, matcher: LLMatcher, weights: Weights, think: tuple[str, str], signs: Mapping[str, str], thinking: bool
    ) -> None:
        """It binds once an open think block has ended and, if there are `signs` of a call, one has been written."""
        self.binds = not (signs or thinking)
        self._matcher, self._weights, self._signs = matcher, weights, signs
        self._think, self._thinking = think, thinking
        self._tail = ""

    def allowed(self) -> NDArray[np.intp]:
        mask = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)
        if self._matcher.is_error():
            raise LlamaError(f"the schema cannot be followed further ({_reason(self._matcher)})")
        return np.flatnonzero(mask[: self._weights.vocab_size])

    def accept(self, token: int, piece: bytes) -> None:
        if self.binds:
            self._matcher.consume_token(token)
            return
        self._tail = self._tail[-_TAIL:] + piece.decode(errors="replace")
        if self._think[self._thinking] in self._tail:
            self._thinking, self._tail = not self._thinking, ""
            self.binds = not (self._thinking or self._signs)
        elif not self._thinking and (sign := next((each for each in self._signs if each in self._tail), None)):
            written, self._tail = self._signs[sign] + self._tail[self._tail.index(sign) :], ""
            tokens = self._weights.tokenize(written, control=True)
            if self._matcher.validate_tokens(tokens) == len(tokens):  # else the sign's last token went astray already
                self.binds = self._matcher.consume_tokens(tokens)

    def forced(self) -> list[int]:
        """The tokens that must come next, whatever the model would say."""
        return self._matcher.compute_ff_tokens()

    def is_complete(self) -> bool:
        """Nothing but the end of the answer can follow."""
        return self._matcher.is_stopped() and not self._matcher.is_error()


class Constraints:
    """Makes one model's constraints. Safe on any thread."""

    def __init__(self, weights: Weights, family: Family) -> None:
        self._weights, self._family = weights, family
        tokens = range(weights.vocab_size)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            ends = [token for token in tokens if weights.ends_answer(token)]
            self._tokenizer = lltokenizer_from_vocab(weights.vocab, eos_token=ends or None)
        special = filter(self._tokenizer.is_special_token, tokens)
        self._writer = GrammarWriter(
            family, {weights.piece(token).decode(errors="replace"): token for token in special}
        )

    def for_request(self, request: ChatRequest, *, thinking: bool) -> list[Constraint | None]:
        """One for each choice, or None if the answer may be any text. Raises a 400 for a schema that cannot be met."""
        is_free = request.response_format.required_schema() is None and not request.must_call
        signs = self._family.signs_of_calls(request.callable_tools()) if is_free else {}
        if is_free and not signs:
            return [None] * request.n
        try:
            matcher = LLMatcher(self._tokenizer, self._writer.grammar(request), log_level=0, limits=_LIMITS)
            matcher.compute_bitmask()  # some faults show only now
            if matcher.is_error():
                raise ValueError(_reason(matcher))
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            if is_free:  # the answer may need no tool, and the gateway checks a call afterwards
                return [None] * request.n
            param = "tools" if request.must_call else "response_format"
            raise BrainError(400, f"Cannot enforce this JSON schema: {error}.", param=param) from None
        think = self._family.think
        return [Constraint(matcher.deep_copy(), self._weights, think, signs, thinking) for _ in range(request.n)]


def _reason(matcher: LLMatcher) -> str:
    """llguidance's error, without the lines of the grammar that it quotes."""
    text = re.split(r"\n\s*\d+ \||\n<non-verbose", matcher.get_error())[0].rpartition("JSON schema: ")[2]
    if text.startswith("NoExtension"):
        return "no value can meet it"
    return " ".join(text.replace("Unsatisfiable schema:", "no value can meet it:").split())[:300]


class GrammarWriter:
    """Writes llguidance's form of Lark. The rules that a piece needs are added to the list `rules`."""

    def __init__(self, family: Family, special: Mapping[str, int]) -> None:
        """`special` maps the names of the model's special tokens to their ids."""
        self._family = family
        self._special = {name: token for name, token in special.items() if len(name) > 1 and name in repr(family)}
        self._marks = re.compile("(" + "|".join(map(re.escape, [*self._special, "NAME", "ARGUMENTS", "NUMBER"])) + ")")

    def grammar(self, request: ChatRequest) -> str:
        schema, tools, family = request.response_format.required_schema(), request.callable_tools(), self._family
        rules: list[str] = []
        options = []
        if schema is not None and not request.must_call:
            options.append(f"{self._text(family.before_answer)} {_json(rules, schema)}")
        if tools:
            call = _rule(rules, " | ".join(self._call(rules, name, tools[name]) for name in tools))
            one = request.one_call_only or family.between is None
            more = "" if one else f"({self._text(family.between or '')} {call})*"
            options.append(f"{self._text(family.around[0])} {call} {more} {self._text(family.around[1])}")
        return "\n".join([f"start: {' | '.join(options)}", *rules])

    def _text(self, form: str, **fillings: str) -> str:
        """A part of one of the family's forms, with its special tokens as tokens."""
        fillings = {name: f"<[{token}]>" for name, token in self._special.items()} | fillings
        return " ".join(fillings.get(part, json.dumps(part)) for part in self._marks.split(form) if part)

    def _call(self, rules: list[str], name: str, schema: Mapping[str, Any]) -> str:
        members = self._family.members
        arguments = self._members(rules, members, schema) if members else _json(rules, {"type": "object", **schema})
        return self._text(self._family.call, NAME=_literal(name), ARGUMENTS=arguments, NUMBER="/[a-zA-Z0-9]{9}/")

    def _members(self, rules: list[str], members: Members, tool: Mapping[str, Any]) -> str:
        """Built from the last member back. `first` is what may open the arguments, `later` what may follow a member."""
        head, _, tail = members.form.partition("VALUE")
        before, _, after = head.partition("KEY")
        first = later = ""
        for key, schema in reversed(tool.get("properties", {}).items()):
            value = self._value(rules, members, tool, key, schema if isinstance(schema, dict) else {}, tail)
            member = _rule(rules, f"{self._text(before)} {_literal(key)} {self._text(after)} {value}")
            optional = key not in tool.get("required", ())
            first = _rule(rules, f"{member} {later}" + (f" | {first}" if optional else ""))
            later = _rule(rules, f"({self._text(members.separator)} {member}){'?' if optional else ''} {later}")
        return first

    def _value(
        self, rules: list[str], members: Members, tool: Mapping[str, Any], key: str, schema: dict[str, Any], tail: str
    ) -> str:
        """One argument's value, and the `tail` that ends it."""
        if members.quote is None or "string" not in parameter_types(tool, key):
            definitions = {name: tool[name] for name in ("$defs", "definitions") if name in tool}
            return f"{_json(rules, schema | definitions)} {self._text(tail)}"
        opening, closing = self._text(members.quote), members.quote + tail
        stated = resolve(tool, schema.get("$ref")) or schema
        if choices := [stated["const"]] if "const" in stated else stated.get("enum"):
            return f"{opening} ({' | '.join(_literal(str(choice)) for choice in choices)}) {self._text(closing)}"
        end = next(filter(None, self._marks.split(closing)))
        if end in self._special:
            return f"{opening} /(?s:.*)/ {self._text(closing)}"
        text = _rule(rules, f"/(?s:.*)/ {_literal(end)}", "[lazy]")
        return f"{opening} {text} {self._text(closing.removeprefix(end))}"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _rule(rules: list[str], body: str, attributes: str = "") -> str:
    rules.append(f"rule{len(rules)}{attributes}: {body}")
    return f"rule{len(rules) - 1}"


def _json(rules: list[str], schema: Mapping[str, Any]) -> str:
    """An object that lists its properties gets no others, unless its schema allows them or is merged from several."""
    own = json.loads(json.dumps(schema))
    nodes = list(_nodes(own, 1))
    _refuse_cycles(nodes, own)
    if not any(len(node.get("allOf", ())) > 1 or ("properties" in node and _COMBINERS & node.keys()) for node in nodes):
        for node in nodes:
            if "properties" in node and all(key in node["properties"] for key in _listed(node.get("required"))):
                node.setdefault("additionalProperties", False)
    for node in nodes:  # a schema that leaves its type unsaid does not mean that any other value will do
        if kind := "object" if "properties" in node else "array" if "items" in node else None:
            node.setdefault("type", kind)
    return _rule(rules, f"%json {json.dumps({**own, 'x-guidance': _OPTIONS}, ensure_ascii=False)}")


def _refuse_cycles(nodes: list[dict[str, Any]], root: dict[str, Any]) -> None:
    """A schema may hold itself as a property or an item, but it cannot be one of its own options."""
    options: dict[int, list[int]] = {}
    for node in nodes:
        listed = [each for key in _COMBINERS for each in _listed(node.get(key))]
        options[id(node)] = [*map(id, listed), id(resolve(root, node.get("$ref")))]
    try:
        TopologicalSorter(options).prepare()
    except CycleError:
        raise ValueError("it refers to itself, and not through a property or an item") from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _nodes(schema: Any, repeats: int) -> Iterator[dict[str, Any]]:
    """Each schema within this one. `repeats` is how often the schemas around it demand it."""
    for each in _listed(schema):
        yield from _nodes(each, repeats)
    if not isinstance(schema, dict):
        return
    pattern = str(schema.get("pattern", ""))
    in_pattern = math.prod(max(1, int(count)) for count in re.findall(r"\)\{(\d+)", pattern))
    in_pattern *= max([1, *map(int, re.findall(r"[^)]\{(\d+)", pattern))])
    repeats *= max(schema.get("minItems", 1), schema.get("minLength", 1), in_pattern)
    if repeats > MAX_FORCED_REPEATS:
        raise ValueError(f"its minimum lengths demand more than {MAX_FORCED_REPEATS} items or characters")
    yield schema
    for key, value in schema.items():
        if key not in _DATA:
            yield from _nodes(list(value.values()) if key in _MAPS else value, repeats)
