"""What a request demands of its answer. Many providers take these demands as mere hints, so each is checked."""

import time
from collections.abc import Collection, Iterator
from typing import Any

import pydantic_core
import regex  # type: ignore[import-untyped]

from brain.protocol.bodies import Json
from brain.protocol.request import ChatRequest
from brain.protocol.turn import Turn

_CHECK_SECONDS = 2  # patterns and references can make a schema take exponential time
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
            yield _misfit(f"its call of {name}", arguments or "{}", {"type": "object", **self.tools[name]})
        if self.must_call and not turn.calls:
            yield "it calls no tool"
        if self.schema is not None and not turn.calls:
            yield _misfit("it", turn.content, self.schema)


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


def _misfit(subject: str, text: str, schema: Json) -> str | None:
    # Slow to import, and most panels never need it.
    import jsonschema  # type: ignore[import-untyped]
    from referencing import Registry

    try:
        value = pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError:
        return f"{subject} is not JSON"
    draft, deadline = jsonschema.Draft202012Validator, time.monotonic() + _CHECK_SECONDS
    draft = jsonschema.validators.validator_for({"$schema": str(schema.get("$schema"))}, draft)

    def pattern(_: Any, expression: str, instance: Any, __: Any) -> Iterator[jsonschema.ValidationError]:
        left = max(0, deadline - time.monotonic())
        if isinstance(instance, str) and not regex.search(expression, instance, timeout=left, concurrent=True):
            yield jsonschema.ValidationError(f"{instance!r} does not match {expression!r}")

    def reference(*arguments: Any) -> Any:
        if time.monotonic() > deadline:
            raise TimeoutError
        return draft.VALIDATORS["$ref"](*arguments)

    checker = jsonschema.validators.extend(draft, {"pattern": pattern, "$ref": reference})
    own = {key: each for key, each in schema.items() if key != "$schema"}  # with it, `#` would escape the deadline
    try:
        for error in checker(own, registry=Registry()).iter_errors(value):  # the default registry fetches addresses
            if not (error.instance is None and isinstance(error.schema, dict) and error.schema.get("nullable")):
                return f"{subject} does not fit its schema at {error.json_path}: {error.message}"
    except TimeoutError:
        return f"{subject} could not be checked against its schema in {_CHECK_SECONDS} s"
    except Exception:  # the provider took a schema that is not standard, so only the provider knows what it means
        return None
    return None
