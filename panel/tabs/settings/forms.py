"""Makes a form of each part of the settings from its model, and reads a filled form as changes."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from panel.settings import schema
from panel.settings.configuration import Configuration
from panel.settings.documents import as_text, value_at
from panel.settings.model import Document, KeyPath, Settings, SettingsError
from panel.settings.words import as_words, label, title
from stacks.options import ComponentSettings

NEW = "*"  # stands for the name of an entry that is yet to be added
_FLAGS = {"true": "on", "false": "off"}

Widget = Literal["text", "number", "choice", "lines", "pairs", "secret", "fixed"]


@dataclass(frozen=True)
class Part:
    """What one form edits."""

    path: KeyPath
    model: type[BaseModel]
    is_entry: bool = False

    @property
    def is_new(self) -> bool:
        return self.path[-1] == NEW

    @property
    def kind(self) -> str | None:
        has_kinds = len(self.path) == 2 and "kind" in self.model.model_fields
        return self.model.model_fields["kind"].default if has_kinds else None

    @property
    def title(self) -> str:
        if not self.is_new:
            return label(self.path)
        return f"New {self.path[-2].removesuffix('s')}" + (f": {self.kind}" if self.kind else "")


@dataclass(frozen=True)
class Input:
    name: str  # the path beneath the part, as JSON
    group: str
    title: str
    meaning: str
    widget: Widget
    value: str  # as written, or for a fixed one as in force
    default: str
    choices: Mapping[str, str]
    origin: str


def parts(settings: Settings) -> dict[str, Part]:
    """By title. `panel`, new services and new phones have no form, since only the file or a variable may set them."""
    found = [part for part in _parts(settings, ()) if part.path[0] != "panel"]
    return {part.title: part for part in sorted(found, key=lambda part: part.is_new)}


def inputs(configuration: Configuration, part: Part, mask: Callable[[str], str]) -> list[Input]:
    written, in_force = configuration.written(mask), dict(configuration.values_in_force(mask))
    found = []
    for keys, field in _fields(part.model, ()):
        if keys == ("kind",) and part.kind:
            continue
        path = (*part.path, *keys)
        widget, choices = _widget(path, field)
        value = _as_typed(value_at(written, path))
        if path in configuration.variables or widget == "fixed":
            widget, value = "fixed", as_words(in_force.get(path, value or None))
        elif widget == "secret":
            value = "set" if in_force.get(path) else ""
        elif widget == "choice" and value:
            value = as_text(in_force.get(path))
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        is_common = issubclass(part.model, ComponentSettings) and keys[0] in ComponentSettings.model_fields
        found.append(
            Input(
                name=json.dumps(keys),
                group=label(keys[:-1]) or ("Starting and limits" if is_common else ""),
                title=title(keys[-1]),
                meaning=field.description or "",
                widget=widget,
                value=value,
                default=as_words(default) if default not in (None, [], {}) else "",
                choices=choices,
                origin=configuration.origin(path),
            )
        )
    return found


def changes_in(configuration: Configuration, part: Part, form: Mapping[str, str]) -> dict[KeyPath, object]:
    """Only what was typed over counts, so what somebody else has changed meanwhile stays."""
    changes: dict[KeyPath, object] = {}
    for keys, field in _fields(part.model, ()):
        name, path = json.dumps(keys), (*part.path, *keys)
        widget, _ = _widget(path, field)
        typed = form.get(name, "").replace("\r\n", "\n").strip()
        if widget == "secret":
            if typed or f"forget {name}" in form:
                changes[keys] = SecretStr(typed) if typed else None
        elif name in form and typed != form.get(f"was {name}", "").replace("\r\n", "\n").strip():
            changes[keys] = _from_typed(path, widget, typed)
    if not part.is_new:
        return {(*part.path, *keys): value for keys, value in changes.items()}
    name = form.get("name", "").strip()
    path = (*part.path[:-1], name)
    if not name or value_at(configuration.settings.model_dump(), path) is not None:
        raise SettingsError(f"The name {name} is in use. Choose another." if name else "Give it a name.")
    entry: Document = {"kind": part.kind} if part.kind else {}
    return {path: entry, **{(*path, *keys): value for keys, value in changes.items() if value is not None}}


def _parts(owner: BaseModel, path: KeyPath) -> Iterator[Part]:
    for key, field in type(owner).model_fields.items():
        value, here = getattr(owner, key), (*path, key)
        if isinstance(value, BaseModel) and _has_own_form(here):
            yield Part(here, type(value))
            yield from _parts(value, here)
        elif models := _entry_models(field):
            yield from (Part((*here, name), type(entry), is_entry=True) for name, entry in value.items())
            yield from (Part((*here, NEW), model) for model in models if key not in ("services", "models", "phones"))


def _has_own_form(path: KeyPath) -> bool:
    return len(path) == 1 or (path[0] == "brain" and path[1] not in ComponentSettings.model_fields and len(path) == 2)


def _entry_models(field: FieldInfo) -> list[type[BaseModel]]:
    entries = [get_args(kind)[1] for kind in schema.alternatives(field.annotation) if get_origin(kind) is dict]
    return [kind for entry in entries for kind in schema.alternatives(entry) if schema.is_model(kind)]


def _fields(model: type[BaseModel], keys: KeyPath) -> Iterator[tuple[KeyPath, FieldInfo]]:
    is_brain = model is Settings.model_fields["brain"].annotation
    # A component's own settings come before those that every component has.
    for key, field in sorted(model.model_fields.items(), key=lambda item: item[0] in ComponentSettings.model_fields):
        inner = next(filter(schema.is_model, schema.alternatives(field.annotation)), None)
        if inner and not (is_brain and _has_own_form(("brain", key))):
            yield from _fields(inner, (*keys, key))
        elif not inner and not _entry_models(field):
            yield (*keys, key), field


def _widget(path: KeyPath, field: FieldInfo) -> tuple[Widget, Mapping[str, str]]:
    kinds = list(schema.alternatives(field.annotation))
    origins = [get_origin(kind) for kind in kinds]
    if schema.is_typed_key(path):
        return "secret", {}
    if schema.is_file_only(path):
        return "fixed", {}
    if bool in kinds:
        return "choice", _FLAGS
    if Literal in origins and str not in kinds:
        return "choice", {str(one): str(one) for kind in kinds if get_origin(kind) is Literal for one in get_args(kind)}
    if list in origins or tuple in origins or dict in origins:
        return "pairs" if dict in origins else "lines", {}
    return "number" if (int in kinds or float in kinds) and str not in kinds else "text", {}


def _as_typed(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {item}" for key, item in value.items())
    return "\n".join(map(str, value)) if isinstance(value, list) else value or ""


def _from_typed(path: KeyPath, widget: Widget, typed: str) -> object:
    items = [item.strip() for item in re.split(r"[,\n]", typed) if item.strip()]
    if widget == "pairs" and items:
        if not all(":" in item for item in items):
            raise SettingsError(f"{label(path)}: write each as a name, a colon and a value.")
        return {name.strip(): value.strip() for name, _, value in (item.partition(":") for item in items)}
    return (items if widget == "lines" else typed) or None
