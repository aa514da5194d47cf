"""Operations on nested mappings. A patch is a JSON merge patch: None deletes a key."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

from panel.settings.model import Document, KeyPath


def patched(document: Document, patch: Document) -> Document:
    result = dict(document)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = patched(result[key] if isinstance(result.get(key), dict) else {}, value)
        else:
            result[key] = value
    return result


def difference(before: Document, after: Document) -> Document:
    """The patch that turns one into the other."""
    patch: Document = dict.fromkeys(key for key in before if key not in after)
    for key, value in after.items():
        if value != before.get(key):
            both_mappings = isinstance(value, dict) and isinstance(before.get(key), dict)
            patch[key] = difference(before[key], value) if both_mappings else value
    return patch


def nested(values: Iterable[tuple[KeyPath, Any]]) -> Document:
    """The inverse of `leaves`."""
    document: Document = {}
    for (*parents, last), value in values:
        functools.reduce(lambda inner, key: inner.setdefault(key, {}), parents, document)[last] = value
    return document


def with_value(document: Document, path: KeyPath, value: Any) -> Document:
    """A mapping is merged into the one that is there."""
    return patched(document, nested([(path, value)]))


def value_at(document: Any, path: KeyPath) -> Any:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def leaves(document: Document, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in document.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def as_text(value: Any) -> Any:
    """The value as it would have been read from YAML."""
    if isinstance(value, dict):
        return {str(key): as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_text(item) for item in value]
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)
