"""Writes the tables of docs/configuration.md from the settings' models. Run it with `make docs`."""

from typing import get_args, get_origin

from pydantic import BaseModel

from panel.settings import schema
from panel.settings.model import VARIABLES, Settings
from stacks.options import ComponentSettings
from tests.support.panel import ROOT

PAGE = ROOT / "docs" / "configuration.md"
MARKER = "<!-- `make docs` writes the rest of this page from the settings. -->\n"
HEADER = "| Key | Variable | Default | Meaning |\n|---|---|---|---|\n"
LONGEST_DEFAULT = 60


def _default(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, BaseModel) or value in (None, [], {}):
        return ""
    text = f"[{', '.join(value)}]" if isinstance(value, list) else str(value)
    return f"`{text}`" if len(text) <= LONGEST_DEFAULT else "built in"


def _rows(model, path, shown=""):
    """`path` is spelled as in VARIABLES, and `shown` as it stands below the table's heading."""
    for key, field in model.model_fields.items():
        if model is not ComponentSettings and issubclass(model, ComponentSettings) and _is_common(key):
            continue
        variables = ", ".join(f"`{name}`" for name, target in VARIABLES.items() if _is_target(target, (*path, key)))
        models = list(filter(schema.is_model, schema.alternatives(field.annotation)))
        lock = " †" if not models and _is_file_only((*path, key)) else ""
        if field.description:
            yield f"| `{shown}{key}`{lock} | {variables} | {_default(field)} | {field.description} |\n"
        for inner in models if key != "restart" else ():
            yield from _rows(inner, (*path, key), f"{shown}{key}.")


def _is_target(target, path):
    choices = [part.lstrip("*").split("|") for part in target.split(".")]
    return len(choices) == len(path) and all(key.lstrip("*") in each for key, each in zip(path, choices, strict=True))


def _is_common(key):
    return key in ComponentSettings.model_fields


def _is_file_only(path):
    return path[0] != "panel" and schema.is_file_only(path)


def _tables():
    yield "Every component", _rows(ComponentSettings, ("services", "any"))
    for section, field in Settings.model_fields.items():
        if get_origin(field.annotation) is not dict:
            yield f"`{section}`", _rows(field.annotation, (section,))
            continue
        for model in filter(schema.is_model, schema.alternatives(get_args(field.annotation)[1])):
            kind = model.model_fields["kind"].default if "kind" in model.model_fields else ""
            yield f"`{section}.<name>`" + (kind and f", kind `{kind}`"), _rows(model, (section, f"*{kind}"))


def current_page():
    tables = "".join(f"\n### {title}\n\n{HEADER}{''.join(rows)}" for title, rows in _tables())
    return PAGE.read_text().partition(MARKER)[0] + MARKER + tables


if __name__ == "__main__":
    PAGE.write_text(current_page())
