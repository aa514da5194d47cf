"""Changes made in the panel. They travel in backups, so they may hold no command, path or credential."""

from collections.abc import Mapping
from pathlib import Path

import yaml

from common.files import NewerFormat, write_atomically
from panel.settings import schema, yaml_text
from panel.settings.documents import leaves, value_at
from panel.settings.model import Document, KeyPath, SettingsError
from panel.settings.validation import locate

FORMAT = 1


def read_overlay(file: Path) -> Document:
    return parse_overlay(file.read_bytes(), file) if file.exists() else {}


def parse_overlay(data: bytes, file: Path) -> Document:
    stored, _ = yaml_text.parse(data, file.name, keep_nulls=True)  # a null deletes its key
    version, changes = str(stored.get("format")), stored.get("changes")
    if version.isdecimal() and float(version) > FORMAT:
        raise NewerFormat(f"{file} was written by a later release. Upgrade Craftdeck.")
    if not version.isdecimal() or not isinstance(changes, dict):
        raise SettingsError(f"{file.name} is damaged.")
    return changes


def write_overlay(file: Path, changes: Document) -> None:
    write_atomically(file, yaml.safe_dump({"format": FORMAT, "changes": changes}, sort_keys=False).encode())


def check_overlay(changes: Document, result: Document, places: Mapping[KeyPath, str]) -> None:
    """`result` is the document in force once the changes and the variables are applied."""
    for path, value in leaves(changes):
        # Otherwise a changed address would be sent a key that the panel never shows.
        redirects_key = path[-1] in ("url", "preset") and value_at(result, (*path[:-1], "api_key"))
        if (schema.is_file_only(path) and value != {}) or redirects_key:
            text = "commands, paths and credentials are set only in the file on disk, or by a variable"
            raise SettingsError(locate(path, text, places))
