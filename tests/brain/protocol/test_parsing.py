import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brain.protocol import reader
from brain.protocol.calls import Call
from brain.protocol.families import FAMILIES, GENERIC
from brain.protocol.parsing import AnswerParser, Content, Reasoning, StopFilter

TYPES = {
    "n": {"type": "integer"},
    "name": {"type": "string"},
    "fast": {"type": "boolean"},
    "at": {"$ref": "#/$defs/place"},
    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
}
TOOLS = {"dig": {"properties": TYPES, "$defs": {"place": {"type": "array"}}}, "mc.wait-1": {}}
XML = "<function=dig><parameter=n>3</parameter></function></tool_call>"
HERMES = '<tool_call>\n{"name": "dig", "arguments": {"n": 3}}\n</tool_call>'
DIG_3 = [("dig", {"n": 3})]
BY_NAME = {family.name: family for family in (*FAMILIES, GENERIC)}


def parse(pieces, thinking=False, tools=TOOLS, family="Hermes"):
    parser = AnswerParser(thinking=thinking, tools=tools, family=BY_NAME[family])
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


DIRT = ("dig", {"name": "dirt", "n": 2})
ARGUMENTS = '{"name": "dirt", "n": 2}'
JSON_CALL = f'{{"name": "dig", "arguments": {ARGUMENTS}}}'
GLM = (
    "<tool_call>dig|<arg_key>name</arg_key>|<arg_value>dirt</arg_value>|<arg_key>n</arg_key>|<arg_value>2</arg_value>|"
)
ANALYSIS = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
CALLS = [
    ("Llama 3", JSON_CALL.replace("arguments", "parameters"), "", ""),
    ("Llama 3", "<|python_tag|>" + JSON_CALL, "", ""),
    ("Mistral Nemo", f'[TOOL_CALLS][{JSON_CALL[:-1]}, "id": "abc123XYZ"}}]', "", ""),
    ("Mistral Small 3.2", f"Ok. [TOOL_CALLS]dig[CALL_ID]abc123XYZ[ARGS]{ARGUMENTS}", "", "Ok."),
    ("Ministral 3", f"[THINK]Hm.[/THINK][TOOL_CALLS]dig[ARGS]{ARGUMENTS}", "Hm.", ""),
    (
        "Gemma 4",
        '<|channel>thought\nHm.\n<channel|><|tool_call>call:dig{name:<|"|>dirt<|"|>,n:2}<tool_call|>',
        "Hm.",
        "",
    ),
    ("gpt-oss", f"{ANALYSIS}<|channel|>commentary to=functions.dig <|constrain|>json<|message|>{ARGUMENTS}", "Hm.", ""),
    ("gpt-oss", f" to=functions.dig<|channel|>commentary json<|message|>{ARGUMENTS}<|call|>", "", ""),
    ("GLM 4.6", "\n<think>Hm.</think>\nOk.\n" + GLM.replace("|", "\n") + "</tool_call>", "Hm.", "Ok."),
    ("GLM 4.7", GLM.replace("|", "") + "</tool_call>", "", ""),
    ("LFM2", "<|tool_call_start|>[dig(name='dirt', n=2)]<|tool_call_end|>Digging.", "", "Digging."),
    ("SmolLM3", f"<tool_call>{JSON_CALL}</tool_call>", "", ""),
    ("SmolLM2", f"<tool_call>[{JSON_CALL}]</tool_call>", "", ""),
]


@pytest.mark.parametrize(("family", "text", "reasoning", "content"), CALLS)
def test_each_familys_call_is_read_at_every_split(family, text, reasoning, content):
    for pieces in splits(text):
        assert parse(pieces, family=family) == (reasoning, content, [DIRT])


@pytest.mark.parametrize("family", BY_NAME.values(), ids=BY_NAME)
def test_each_family_reads_what_it_writes_and_keeps_what_is_cut_off(family):
    awkward = {"name": 'a "b" (c=1), {d: [\\é\n]}\'', "fast": True, "at": [1.5, -2e-9, {"x": None}]}
    calls = [("dig", awkward), ("mc.wait-1", {})][: 1 if family.between is None else 2]
    text = family.write(*calls)
    for pieces in splits(text):
        assert parse(pieces, family=family.name) == ("", "", calls)
    assert parse([family.write(("fly", {}))], family=family.name)[2] == []
    cut = text[: text.index("fast")]
    _, content, made = parse([cut], family=family.name)
    assert not made and content == cut.rpartition("<|message|>")[2]


@pytest.mark.parametrize(
    ("family", "text", "expected"),
    [
        ("Llama 3", '{"name": "Alex", "age": 3}', ("", '{"name": "Alex", "age": 3}', [])),
        ("gpt-oss", f"{ANALYSIS}<|channel|>final<|message|>Yes.", ("Hm.", "Yes.", [])),
        ("gpt-oss", "Yes.", ("", "Yes.", [])),
        (
            "Gemma 4",
            "<|tool_call>call:dig{at:[{x y:None}],n:-1}<tool_call|>",
            ("", "", [("dig", {"at": [{"x y": None}], "n": -1})]),
        ),
        ("LFM2", "<|tool_call_start|>[dig(at={'a':True})]<|tool_call_end|>", ("", "", [("dig", {"at": {"a": True}})])),
    ],
)
def test_other_answers_of_the_families(family, text, expected):
    for pieces in splits(text):
        assert parse(pieces, family=family) == expected


@pytest.mark.parametrize("family", BY_NAME.values(), ids=BY_NAME)
def test_the_work_on_half_open_calls_is_in_step_with_their_number(family, monkeypatch):
    handled, more = [], reader.Reader._more
    monkeypatch.setattr(reader.Reader, "_more", lambda self: (handled.append(len(self._window) + 1), more(self))[1])

    def work(text):
        handled.clear()
        parse([text[start : start + 5] for start in range(0, len(text), 5)], family=family.name)
        return sum(handled)

    call = family.write(("dig", {"name": "dirt"}))
    for half_open in (call[: call.index("dirt")], call[: call.index("dig") + 3], " " * 30):
        assert work(half_open * 200) < 6 * work(half_open * 50)


def test_a_parameter_whose_schema_refers_to_itself_is_read():
    tools = {
        "dig": {"properties": {"n": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"anyOf": [{"$ref": "#/$defs/a"}] * 9}}}
    }
    assert parse([XML], tools=tools) == ("", "", DIG_3)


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
