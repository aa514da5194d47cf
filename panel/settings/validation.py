"""Checks a document, and words each problem so that the operator can find and mend it."""

import difflib
import re
from collections.abc import Iterator, Mapping

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from panel.access.identity import CALLERS
from panel.settings import schema
from panel.settings.documents import value_at
from panel.settings.model import (
    NAME_PATTERN,
    NAMED_SECTIONS,
    OVERLAY,
    ROUTE_NAMES,
    Document,
    KeyPath,
    Settings,
    SettingsError,
)
from panel.settings.words import label
from supervisor.core import SELF

MAX_PROBLEMS = 20
# By the type of pydantic's error, or by its first word.
_PLAIN_WORDS = {
    **dict.fromkeys(("model", "dict", "union"), "expected keys with values here"),
    **dict.fromkeys(("float", "finite"), "write a number"),
    "bool": "write 1 or 0, true or false, yes or no, on or off",
    "int": "write a whole number",
    "path": "write a path",
    "missing": "this key is required; add it",
    "list": "write a list, such as [one, two]",
    "string_type": "write a single value, in quotes if it holds a colon or brackets",
}
_PYDANTICS_WORDS = re.compile(r"^Value error, |^(Input|String|List|Value|Dictionary) (?=should)| after validation")


def validate(document: Document, places: Mapping[KeyPath, str]) -> Settings:
    """`places` says where keys were set, for the messages."""
    problems = [locate(path, text, places) for path, text in _name_problems(document)]
    try:
        settings = Settings.model_validate(document)
    except ValidationError as error:
        for details in error.errors()[:MAX_PROBLEMS]:
            path, text = _problem(document, details)
            item = places.get((*path, *(str(index) for index in details["loc"][-1:] if isinstance(index, int))))
            problems.append(locate(path, text, {**places, path: item} if item and _is_line(places[path]) else places))
    if problems:
        raise SettingsError("\n".join(dict.fromkeys(problems[:MAX_PROBLEMS])))
    return settings


def locate(path: KeyPath, text: str, places: Mapping[KeyPath, str]) -> str:
    """The problem with its place: a line and the key that is typed there, a variable, or a field of the page."""
    place, text = place_of(path, text, places), f"{text.rstrip('.')}{'' if text.endswith('?') else '.'}"
    where = (
        [place, ".".join(path)] if place and _is_line(place) else [label(path) if place in (None, OVERLAY) else place]
    )
    return ": ".join([*filter(None, where), text])


def place_of(path: KeyPath, text: str, places: Mapping[KeyPath, str]) -> str | None:
    """For a problem with a whole section, the key in it that the text speaks of most. The earlier of equals wins."""
    words = set(re.findall(r"[\w-]+", text))
    mentions = {key: len(words.intersection(key[len(path) :])) for key in places if key[: len(path)] == path}
    best = max(mentions, key=mentions.__getitem__, default=None)
    if best and (path or mentions[best]):
        return places[best]
    return next((places[path[:length]] for length in range(len(path), 0, -1) if path[:length] in places), None)


def _is_line(place: str) -> bool:
    return ", line " in place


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
    given = error.get("input")
    if error["type"] == "string_pattern_mismatch":
        text = _why_no_match(error.get("ctx", {})["pattern"], str(given))
    else:
        plain = _PLAIN_WORDS.get(error["type"]) or _PLAIN_WORDS.get(error["type"].partition("_")[0])
        text = plain or _PYDANTICS_WORDS.sub("", error["msg"])
    if isinstance(given, str) and error["type"] != "value_error" and not _may_be_secret(path):
        text = f"{given[:80]!r} will not do: {text}"
    return path, text


def _why_no_match(pattern: str, text: str) -> str:
    """Finds out by trying, so that no pattern needs a description of its own."""

    def fits(candidate: str) -> bool:
        return bool(re.fullmatch(pattern, candidate))

    text = text[:3000]
    if not text:
        return "it may not be empty"
    start = next((start for start in ("", "https://", "@") if fits(f"{start}a")), "")
    if not text.startswith((start, "http://")):
        return f"it must start with {start}"
    if wrong := [one for one in dict.fromkeys(text) if not fits(f"{start}a{one}") and not fits(f"{start}a{one}a")]:
        names = ["spaces" if one == " " else one if one.isprintable() else "control characters" for one in wrong[:9]]
        return f"it may not hold {' or '.join(dict.fromkeys(names))}"
    if not start and not fits(text[0]):
        return f"it may not start with {text[0]!r}"
    if longest := next((length for length in range(1, len(text)) if not fits(f"{start}{'a' * (length + 1)}")), None):
        return f"it may have at most {longest} characters"
    return "it does not have the form that this setting takes"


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
