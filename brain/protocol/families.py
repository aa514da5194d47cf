"""The families of local models: how each writes reasoning and tool calls. A model's template gives its family."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from brain.protocol import calls
from brain.protocol.reader import Reader, Waiting


@dataclass(frozen=True)
class Members:
    """Arguments that are written one by one, and not as a JSON object."""

    form: str  # with KEY and VALUE
    separator: str = ""
    quote: str | None = ""  # around a string, which is not escaped; with None a string is JSON like any other value


@dataclass(frozen=True)
class Family:
    name: str
    signs: tuple[str, ...]  # its template holds one of these
    call: str  # one call, with NAME, ARGUMENTS and perhaps NUMBER, its id
    read: Callable[[Reader, calls.Tools], Waiting[list[calls.Call]]] | None  # None if the answer is in channels
    openers: tuple[str, ...] = ()  # what begins a call; with none, a call can only be the whole answer
    members: Members | None = None
    between: str | None = ""  # what stands between two calls; None if a turn holds only one
    around: tuple[str, str] = ("", "")  # what stands before the first call and after the last
    think: tuple[str, str] = ("<think>", "</think>")
    before_answer: str = ""
    tools_variable: str = "tools"  # where its template looks for the tools

    def write(self, *made: tuple[str, Mapping[str, Any]]) -> str:
        """Calls, each a name and its arguments, as the model would have written them."""
        forms = ((self.call.replace("NUMBER", "0" * 9).partition("ARGUMENTS"), name, values) for name, values in made)
        texts = (head.replace("NAME", name) + self._arguments(values) + tail for (head, _, tail), name, values in forms)
        return (self.between or "").join(texts).join(self.around)

    def signs_of_calls(self, names: Iterable[str]) -> dict[str, str]:
        """Each text that shows that the model has begun a call, with what this family writes before that text."""
        heads = {name: self.around[0] + self.call.replace("NAME", name) for name in names}
        if self.read and not self.openers:  # only its name tells such a call from an answer in JSON
            return {head[: head.index(name, head.index(":")) + len(name) + 1]: "" for name, head in heads.items()}
        signs = self.openers or ("to=functions.",)
        return {sign: head.partition(sign)[0] for sign in signs for head in heads.values() if sign in head}

    def _arguments(self, values: Mapping[str, Any]) -> str:
        if not (members := self.members):
            return json.dumps(values, ensure_ascii=False)
        head, _, tail = members.form.partition("VALUE")
        texts = []
        for key, value in values.items():
            bare = isinstance(value, str) and members.quote is not None
            text = f"{members.quote}{value}{members.quote}" if bare else json.dumps(value, ensure_ascii=False)
            texts.append(head.replace("KEY", key) + text + tail)
        return members.separator.join(texts)


_JSON_CALL = '{"name": "NAME", "arguments": ARGUMENTS}'
_MISTRAL = Family("", (), "", calls.read_mistral, ("[TOOL_CALLS]",), think=("[THINK]", "[/THINK]"))
_GLM = Family("", (), "", calls.read_glm, ("<tool_call>",))

# Also for Qwen 2.5 and 3, Granite 4, any template that no row claims, and text that a remote server has left unparsed.
GENERIC = Family(
    "Hermes",
    (),
    f"<tool_call>\n{_JSON_CALL}\n</tool_call>",
    calls.read_hermes,
    ("<tool_call>", "<function="),
    between="\n",
)

# The first row that matches is taken.
FAMILIES = (
    Family(
        "gpt-oss",
        ("<|channel|>",),
        "<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>ARGUMENTS",
        read=None,
        between=None,
        before_answer="<|channel|>final<|message|>",
    ),
    Family(
        "Gemma 4",
        ("<|tool_call>",),
        "<|tool_call>call:NAME{ARGUMENTS}<tool_call|>",
        calls.read_gemma,
        ("<|tool_call>",),
        Members("KEY:VALUE", ",", calls.GEMMA_QUOTE),
        think=("<|channel>thought", "<channel|>"),
    ),
    Family(
        "LFM2",
        ("<|tool_call_start|>", "List of tools: "),
        "NAME(ARGUMENTS)",
        calls.read_python,
        ("<|tool_call_start|>",),
        Members("KEY=VALUE", ", ", quote=None),
        between=", ",
        around=("<|tool_call_start|>[", "]<|tool_call_end|>"),
    ),
    Family(
        "Llama 3",
        ('"parameters": dictionary of argument name',),
        '{"name": "NAME", "parameters": ARGUMENTS}',
        calls.read_llama,
        between=None,
    ),
    replace(
        _MISTRAL, name="Mistral Small 3.2", signs=("[CALL_ID]",), call="[TOOL_CALLS]NAME[CALL_ID]NUMBER[ARGS]ARGUMENTS"
    ),
    replace(_MISTRAL, name="Ministral 3", signs=("[ARGS]",), call="[TOOL_CALLS]NAME[ARGS]ARGUMENTS"),
    replace(
        _MISTRAL,
        name="Mistral Nemo",
        signs=("[TOOL_CALLS]",),
        call='{"name": "NAME", "arguments": ARGUMENTS, "id": "NUMBER"}',
        between=", ",
        around=("[TOOL_CALLS][", "]"),
    ),
    replace(
        _GLM,
        name="GLM 4.7",
        signs=("</arg_key><arg_value>",),
        call="<tool_call>NAMEARGUMENTS</tool_call>",
        members=Members("<arg_key>KEY</arg_key><arg_value>VALUE</arg_value>"),
    ),
    replace(
        _GLM,
        name="GLM 4.6",
        signs=("<arg_key>",),
        call="<tool_call>NAME\nARGUMENTS</tool_call>",
        members=Members("<arg_key>KEY</arg_key>\n<arg_value>VALUE</arg_value>\n"),
        between="\n",
    ),
    replace(
        GENERIC,
        name="Qwen XML",
        signs=("<function=",),
        call="<tool_call>\n<function=NAME>\nARGUMENTS</function>\n</tool_call>",
        members=Members("<parameter=KEY>\nVALUE\n</parameter>\n"),
    ),
    replace(GENERIC, name="SmolLM3", signs=("xml_tools", "Reasoning Mode: "), tools_variable="xml_tools"),
    replace(
        GENERIC,
        name="SmolLM2",
        signs=("named SmolLM",),
        call=_JSON_CALL,
        between=", ",
        around=("<tool_call>[", "]</tool_call>"),
    ),
)


def family_of(template: str) -> Family:
    return next((family for family in FAMILIES if any(sign in template for sign in family.signs)), GENERIC)
