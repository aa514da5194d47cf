"""What a request demands of its answer. Many providers take these demands as mere hints, so each is checked."""

from collections.abc import Collection, Iterator

import pydantic_core

from brain.protocol.bodies import Json
from brain.protocol.request import ChatRequest
from brain.protocol.schemas import misfit
from brain.protocol.turn import Turn

_CUT_SHORT = ("length", "content_filter")


class Terms:
    def __init__(self, request: Json) -> None:
        asked = ChatRequest.parse({**request, "messages": [{"role": "assistant"}]})  # a long history is not read again
        self.choices, self.stop = asked.n, asked.stop
        self.tools, self.must_call, self.one_call_only = asked.callable_tools(), asked.must_call, asked.one_call_only
        self.schema = asked.response_format.required_schema()

    def may_show(self, turn: Turn) -> bool:
        """Whether this much of a streamed answer can be passed on before the whole is checked."""
        if turn.finish_reason or turn.calls or self.must_call:
            return False
        return self.schema is None or turn.content.lstrip()[:1] in "{["

    def breach(self, turns: Collection[Turn]) -> str | None:
        """The first way in which the answer breaks them. Blocks if there is a schema or a tool."""
        if len(turns) < self.choices:
            return f"it holds {len(turns)} of {self.choices} choices"
        return next((fault[:300] for turn in turns for fault in self._faults(turn) if fault), None)

    def _faults(self, turn: Turn) -> Iterator[str | None]:
        for name, _ in turn.functions:
            if name not in self.tools:
                yield f"it calls the tool {name!r}, which was not offered"
        if turn.finish_reason in _CUT_SHORT or turn.message.get("refusal"):
            return  # the answer itself says that it is not what was asked for
        for name, arguments in turn.functions:
            yield misfit(f"its call of {name}", arguments or "{}", {"type": "object", **self.tools[name]})
        if self.must_call and not turn.calls:
            yield "it calls no tool"
        if self.schema is not None and not turn.calls:
            yield misfit("it", turn.content, self.schema)


def bare_json(text: str) -> str:
    """A model that is only asked for JSON tends to put it in a code fence or a sentence."""
    spans = sorted(
        (text.find(opening), text.rfind(closing) + 1) for opening, closing in ("{}", "[]") if opening in text
    )
    for candidate in (text, *(text[start:end] for start, end in spans)):
        try:
            pydantic_core.from_json(candidate)
        except ValueError:
            continue
        return candidate
    return text
