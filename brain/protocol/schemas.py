"""Checking JSON against a caller's schema, whose patterns and references can make that take exponential time."""

import functools
import json
import time
from collections.abc import Callable
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

import pydantic_core
import regex  # type: ignore[import-untyped]

from brain.protocol.bodies import Json

_CHECK_SECONDS = 2

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


def misfit(subject: str, text: str, schema: Json) -> str | None:
    """How the text fails to fit, if it does. Blocks."""
    import jsonschema  # type: ignore[import-untyped]  # slow to import, and most panels never need it
    from referencing import Registry

    try:
        value = pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError:
        return f"{subject} is not JSON"
    named = {"$schema": str(schema.get("$schema"))}
    checker = _timed_checker(jsonschema.validators.validator_for(named, jsonschema.Draft202012Validator))
    own = json.loads(json.dumps(schema), object_hook=_without_draft)
    earlier = _deadline.set(time.monotonic() + _CHECK_SECONDS)
    try:
        for error in checker(own, registry=Registry()).iter_errors(value):  # the default registry fetches addresses
            if not (error.instance is None and isinstance(error.schema, dict) and error.schema.get("nullable")):
                return f"{subject} does not fit its schema at {error.json_path}: {error.message}"
    except TimeoutError:
        return f"{subject} could not be checked against its schema in {_CHECK_SECONDS} s"
    except Exception:  # the provider took a schema that is not standard, so only the provider knows what it means
        return None
    finally:
        _deadline.reset(earlier)
    return None


def _without_draft(schema: Json) -> Json:
    """Wherever a schema names its draft, jsonschema goes on with its own checker, which has no deadline."""
    return {key: each for key, each in schema.items() if not (key == "$schema" and isinstance(each, str))}


def _seconds_left() -> float | None:
    if (deadline := _deadline.get()) is None:  # another library is using jsonschema
        return None
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


@functools.cache
def _timed_checker(draft: Any) -> Any:
    import jsonschema

    def search(pattern: str, text: str) -> Any:
        return regex.search(pattern, text, timeout=_seconds_left(), concurrent=True)

    def timed(keyword: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: _seconds_left() and keyword(*arguments)

    # Four keywords match patterns with `re`, which cannot be interrupted, and jsonschema has no hook for another.
    for module in (jsonschema._keywords, jsonschema._legacy_keywords, jsonschema._utils):
        module.re = SimpleNamespace(search=search)
    return jsonschema.validators.extend(draft, {name: timed(keyword) for name, keyword in draft.VALIDATORS.items()})
