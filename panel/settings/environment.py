"""Environment variables as people type them, and how they override the document."""

import difflib
import io
from collections.abc import Iterator, Mapping
from pathlib import Path

from dotenv import dotenv_values

from panel.settings import yaml_text
from panel.settings.documents import nested, patched, value_at
from panel.settings.foreign import foreign_variables
from panel.settings.model import NAMED_SECTIONS, OPTIONAL_COMPONENTS, VARIABLES, Document, KeyPath
from stacks.settings import KINDS
from supervisor.reporting import REPORT_FD_VARIABLE

_AUTOSTART = "_AUTOSTART"
_OTHER_VARIABLES = ("CRAFTDECK_CONFIG", "CRAFTDECK_URL", REPORT_FD_VARIABLE)  # ours, though they set no key
_DEFAULT_KINDS = {section: next(iter(kinds)) for section, kinds in KINDS.items()}
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")


def read_environment(process: Mapping[str, str], env_file: Path) -> dict[str, str]:
    """The process's variables over those of a `.env` file, tidied. An empty one is unset."""
    text = yaml_text.decode(env_file.read_bytes(), env_file.name) if env_file.is_file() else ""
    from_file = dotenv_values(stream=io.StringIO(text, newline=None), interpolate=False)
    return {name: tidy for name, value in [*from_file.items(), *process.items()] if (tidy := _tidy(value or ""))}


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
            document = patched(document, nested((section, name), entry | own))
    targets = [(variable, path) for variable, key in VARIABLES.items() for path in _expand(document, key)]
    switches = [(autostart_variable(path[-1]), (*path, "autostart")) for path in _component_paths(document)]
    variables = {path: variable for variable, path in targets + switches if variable in environment}
    for path, variable in variables.items():
        if isinstance(value_at(document, path[:-1]), dict | None):  # anything else is an error to be reported
            document = patched(document, nested(path, environment[variable]))
    known = [variable for variable, _ in switches] + [autostart_variable(name) for name in OPTIONAL_COMPONENTS]
    warnings = [_unknown(name, known) for name in environment if _is_stray(name, known)]
    return document, variables, [*warnings, *foreign_variables(environment, [*VARIABLES, *_OTHER_VARIABLES, *known])]


def _is_stray(variable: str, known: list[str]) -> bool:
    return variable.endswith(_AUTOSTART) and variable not in known


def _unknown(variable: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(variable, known, n=1, cutoff=0)[0]
    return f"{variable} names no component, so it has no effect. Did you mean {nearest}?"


def autostart_variable(name: str) -> str:
    return name.upper().replace("-", "_") + _AUTOSTART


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
