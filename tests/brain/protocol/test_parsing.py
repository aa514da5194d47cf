import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brain.protocol.parsing import AnswerParser, Call, Content, Reasoning, StopFilter

TYPES = {
    "n": {"type": "integer"},
    "name": {"type": "string"},
    "fast": {"type": "boolean"},
    "at": {"$ref": "#/$defs/place"},
    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
}
TOOLS = {"dig": {"properties": TYPES, "$defs": {"place": {"type": "array"}}}}
XML = "<function=dig><parameter=n>3</parameter></function></tool_call>"
HERMES = '<tool_call>\n{"name": "dig", "arguments": {"n": 3}}\n</tool_call>'
DIG_3 = [("dig", {"n": 3})]


def parse(pieces, thinking=False, tools=TOOLS):
    parser = AnswerParser(thinking=thinking, tools=tools)
    parts = [part for piece in pieces for part in parser.feed(piece)] + parser.finish()
    reasoning, content = (
        "".join(part.text for part in parts if isinstance(part, kind)) for kind in (Reasoning, Content)
    )
    return reasoning, content, [(part.name, json.loads(part.arguments)) for part in parts if isinstance(part, Call)]


def splits(text):
    return [list(text), *([text[:offset], text[offset:]] for offset in range(len(text) + 1))]


def xml(**values):
    parameters = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items())
    return f"<tool_call>\n<function=dig>\n{parameters}</function>\n</tool_call>"


@pytest.mark.parametrize(
    ("text", "thinking", "expected"),
    [
        (f"Ok. <tool_call>{XML}", False, ("", "Ok.", DIG_3)),
        (f"Ok. {XML}", False, ("", "Ok.", DIG_3)),
        (f"Ok.\n{HERMES}\n{HERMES}\n", False, ("", "Ok.", DIG_3 * 2)),
        (xml(name="007", note="null", n="2.0"), False, ("", "", [("dig", {"name": "007", "note": None, "n": 2})])),
        (
            xml(name="12", fast="True", at="[1, 2]"),
            False,
            ("", "", [("dig", {"name": "12", "fast": True, "at": [1, 2]})]),
        ),
        (xml(name=" a\n<b> ", n="NaN"), False, ("", "", [("dig", {"name": " a\n<b> ", "n": "NaN"})])),
        (HERMES.replace("3", '"</tool_call>"'), False, ("", "", [("dig", {"n": "</tool_call>"})])),
        (HERMES.replace('{"n": 3}', '"{\\"n\\": 3}"'), False, ("", "", DIG_3)),
        (f"<tool_call>oops</tool_call> {HERMES}", False, ("", "<tool_call>oops</tool_call>", DIG_3)),
        ('<tool_call>{"name": "di', False, ("", '<tool_call>{"name": "di', [])),
        ("  a < b <tool \n", False, ("", "  a < b <tool \n", [])),
        ("x</think>y", True, ("x", "y", [])),
        ("y", False, ("", "y", [])),
        ("x, cut off </thi", True, ("x, cut off </thi", "", [])),
        ("\n<think>\nx\n</think>\n\ny", False, ("x", "y", [])),
        (f"<think>{HERMES}</think>{HERMES}", False, (HERMES, "", DIG_3)),
        ("say <think> aloud", False, ("", "say <think> aloud", [])),
    ],
)
def test_every_split_gives_the_same_parts(text, thinking, expected):
    for pieces in splits(text):
        assert parse(pieces, thinking) == expected


def test_without_tools_a_call_is_only_text():
    assert parse([HERMES], tools={}) == ("", HERMES, [])


def test_content_is_passed_on_before_the_answer_ends():
    assert AnswerParser(thinking=False, tools=TOOLS).feed("Hello <tool") == [Content("Hello")]


FRAGMENTS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<function=dig>", "</function>", "<parameter=n>"]
FRAGMENTS += ["</parameter>", HERMES, XML, '{"name": "dig"}', "<", "3", " ", "\n", "a"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join), st.booleans())
def test_any_mixture_parses_alike_at_every_split(text, thinking):
    whole = parse([text], thinking)
    assert all(parse(pieces, thinking) == whole for pieces in splits(text))


@given(st.text("abc", max_size=12), st.lists(st.text("abc", min_size=1, max_size=4), max_size=3))
def test_text_ends_before_the_first_stop_to_be_completed(text, stops):
    expected = text
    for so_far in itertools.accumulate(text):
        if completed := [stop for stop in stops if so_far.endswith(stop)]:
            expected = so_far[: -max(map(len, completed))]
            break
    for pieces in splits(text):
        stop_filter = StopFilter(stops)
        assert "".join(map(stop_filter.feed, pieces)) + stop_filter.finish() == expected
