"""Environment variables as people type them, and how they override the document."""

import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from panel.settings import yaml_text
from panel.settings.documents import value_at, with_value
from panel.settings.foreign import foreign_variables
from panel.settings.model import NAMED_SECTIONS, OPTIONAL_COMPONENTS, VARIABLES, Document, KeyPath, SettingsError
from stacks.settings import KINDS
from supervisor.reporting import REPORT_FD_VARIABLE

_OTHER_VARIABLES = ("CRAFTDECK_CONFIG", "CRAFTDECK_URL", "CRAFTDECK_CONTACT", REPORT_FD_VARIABLE)  # they set no key
_DEFAULT_KINDS = {section: next(iter(kinds)) for section, kinds in KINDS.items()}
_ASSIGNMENT = re.compile(r"\s*(export\s+)?[\w.-]+\s*=", re.ASCII)
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")


def read_environment(process: Mapping[str, str], env_file: Path) -> dict[str, str]:
    """The process's variables over those of a `.env` file, tidied. An empty one is unset."""
    from_file = _assignments(env_file) if env_file.is_file() else ()
    return {name: tidy for name, value in [*from_file, *process.items()] if (tidy := _tidy(value))}


def _assignments(file: Path) -> Iterator[tuple[str, str]]:
    """dotenv would pass over a line that it cannot read. The refusal does not quote the line, which may be a secret."""
    for entry in parse_stream(io.StringIO(yaml_text.decode(file.read_bytes(), file.name), newline=None)):
        text = entry.original.string.lstrip()
        line = entry.original.line + entry.original.string.removesuffix(text).count("\n")
        first, *further = text.split("\n")
        if (entry.error or entry.key) and (not _ASSIGNMENT.match(first) or "\0" in text):
            raise SettingsError(f"{file.name}, line {line}: write NAME=value, or start a comment with #.")
        if entry.error or any(_ASSIGNMENT.match(other) and not other.rstrip("\"'").endswith("=") for other in further):
            raise SettingsError(f"{file.name}, line {line}: a quote is not closed, or text follows it. Pair them.")
        if entry.key:
            yield entry.key, entry.value or ""


def _tidy(value: str) -> str:
    value = value.removeprefix("\ufeff").strip()
    return value[1:-1].strip() if len(value) > 1 and value[0] + value[-1] in _QUOTES else value


def in_space(environment: Mapping[str, str]) -> bool:
    return "SPACE_ID" in environment or environment.get("SYSTEM") == "spaces"


def override(document: Document, environment: Mapping[str, str]) -> tuple[Document, dict[KeyPath, str], list[str]]:
    """The document with variables applied, the variable behind each key that they set, and warnings."""
    for name, (section, entry) in OPTIONAL_COMPONENTS.items():
        elsewhere = any(name in _entries(document, other) for other in NAMED_SECTIONS if other != section)
        own = value_at(document, (section, name)) or {}
        if autostart_variable(name) in environment and not elsewhere and isinstance(own, dict) and "kind" not in own:
            document = with_value(document, (section, name), entry | own)
    targets = [(variable, path) for variable, key in VARIABLES.items() for path in _expand(document, key)]
    switches = [(autostart_variable(path[-1]), (*path, "autostart")) for path in _component_paths(document)]
    variables = {path: variable for variable, path in targets + switches if variable in environment}
    for path, variable in variables.items():
        if isinstance(value_at(document, path[:-1]), dict | None):  # anything else is an error to be reported
            document = with_value(document, path, environment[variable])
    known = [variable for variable, _ in switches] + [autostart_variable(name) for name in OPTIONAL_COMPONENTS]
    return document, variables, list(foreign_variables(environment, [*VARIABLES, *_OTHER_VARIABLES, *known]))


def autostart_variable(name: str) -> str:
    return name.upper().replace("-", "_") + "_AUTOSTART"


def _entries(document: Document, section: str) -> Document:
    entries = document.get(section)
    return (
        {name: entry for name, entry in entries.items() if isinstance(entry, dict)} if isinstance(entries, dict) else {}
    )


def _component_paths(document: Document) -> Iterator[KeyPath]:
    yield from (("minecraft",), ("brain",))
    yield from ((section, name) for section in NAMED_SECTIONS for name in _entries(document, section))


def _expand(document: Document, key: str) -> list[KeyPath]:
    """`bots.*voyager.path` stands for that key in every bot of the kind. `|` separates several kinds."""
    section, second, *rest = key.split(".")
    if not second.startswith("*"):
        return [(section, second, *rest)]
    kinds = {name: entry.get("kind", _DEFAULT_KINDS[section]) for name, entry in _entries(document, section).items()}
    return [(section, name, *rest) for name, kind in kinds.items() if kind in second[1:].split("|")]
