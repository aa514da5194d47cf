"""Checks a document, and words each problem so that the operator can find and mend it."""

import difflib
import re
from collections.abc import Iterator, Mapping

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from panel.access import CALLERS
from panel.settings import schema
from panel.settings.documents import value_at
from panel.settings.model import NAME_PATTERN, NAMED_SECTIONS, ROUTE_NAMES, Document, KeyPath, Settings, SettingsError
from supervisor.core import SELF

MAX_PROBLEMS = 20
_PLAIN_WORDS = {
    "bool_parsing": "write 1 or 0, true or false, yes or no, on or off",
    "int_parsing": "write a whole number",
    "float_parsing": "write a number",
    "missing": "this key is required; add it",
    "model_type": "expected keys with values here",
    "dict_type": "expected keys with values here",
    "model_attributes_type": "expected keys with values here",
    "list_type": "write a list, such as [one, two]",
    "string_type": "write a single value, in quotes if it holds a colon or brackets",
}


def validate(document: Document, places: Mapping[KeyPath, str]) -> Settings:
    """`places` says where keys were set, for the messages."""
    problems = list(_name_problems(document))
    try:
        settings = Settings.model_validate(document)
    except ValidationError as error:
        problems += [_problem(document, details) for details in error.errors()]
    if problems:
        raise SettingsError("\n".join(locate(path, text, places) for path, text in problems[:MAX_PROBLEMS]))
    return settings


def locate(path: KeyPath, text: str, places: Mapping[KeyPath, str]) -> str:
    beneath = (place for key, place in places.items() if key[: len(path)] == path)
    above = (places[path[:length]] for length in range(len(path), 0, -1) if path[:length] in places)
    place = next(above, None) or next(beneath, None)
    return f"{f'{place}: ' if place else ''}{'.'.join(path)}: {text.rstrip('.')}{'' if text.endswith('?') else '.'}"


def _name_problems(document: Document) -> Iterator[tuple[KeyPath, str]]:
    taken = {"minecraft": "the server", "brain": "the local brain", SELF: "the supervisor's own log"}
    for section in NAMED_SECTIONS:
        entries = document.get(section)
        for name in entries if isinstance(entries, dict) else ():
            if not re.fullmatch(NAME_PATTERN, name):
                yield (section, name), "a name has up to 64 letters, digits, - or _; rename it"
            elif name in ROUTE_NAMES:
                yield (section, name), f"the name {name} would hide the route /{name}; choose another"
            elif section == "bots" and name in CALLERS:
                yield (section, name), f"the brain's usage is counted under the name {name} already; choose another"
            elif name in taken:
                yield (section, name), f"the name {name} is already that of {taken[name]}; choose another"
            taken[name] = f"an entry of {section}"


def _problem(document: Document, error: ErrorDetails) -> tuple[KeyPath, str]:
    path = _key_path(document, error)
    if error["type"] == "extra_forbidden":
        return path, f"unknown key. {_suggestion(path)}"
    if error["type"] == "union_tag_invalid":
        return (*path, "kind"), f"unknown kind; write one of {error.get('ctx', {}).get('expected_tags')}"
    text = _PLAIN_WORDS.get(error["type"]) or error["msg"].removeprefix("Value error, ").replace(
        "Input should", "should"
    )
    given = error.get("input")
    if isinstance(given, str) and error["type"] != "value_error" and not _may_be_secret(path):
        text = f"{given[:80]!r} will not do: {text}"
    return path, text


def _may_be_secret(path: KeyPath) -> bool:
    return "env" in path or schema.is_secret(path) or schema.is_mapping(path)


def _key_path(document: Document, error: ErrorDetails) -> KeyPath:
    """The error's location, without the names of union members that pydantic puts in it."""
    path: KeyPath = ()
    for index, part in enumerate(map(str, error["loc"]), 1):
        is_missing_key = error["type"] == "missing" and index == len(error["loc"])
        if value_at(document, (*path, part)) is not None or is_missing_key:
            path = (*path, part)
    return path


def _suggestion(path: KeyPath) -> str:
    keys = [key for key in dict.fromkeys(schema.keys_at(path[:-1])) if key != path[-1]]
    if nearest := difflib.get_close_matches(path[-1].lower(), keys, n=1, cutoff=0.5):
        return f"Did you mean `{nearest[0]}`?"
    return f"The keys here are: {', '.join(keys)}."
