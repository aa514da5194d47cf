"""Answers questions about a key from the settings' models."""

import functools
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from panel.settings.model import KeyPath, Settings


def alternatives(annotation: Any) -> Iterator[Any]:
    """The plain types that an annotation allows."""
    if get_origin(annotation) is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from alternatives(member)
    else:
        yield annotation


def is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def keys_at(path: KeyPath) -> list[str]:
    return [key for kind in _follow(path)[0] if is_model(kind) for key in kind.model_fields]


def is_mapping(path: KeyPath) -> bool:
    return any(is_model(kind) or get_origin(kind) is dict for kind in _follow(path)[0])


def is_optional(path: KeyPath) -> bool:
    return NoneType in _follow(path)[0]


def is_secret(path: KeyPath) -> bool:
    return any(SecretStr in (kind, *get_args(kind)) for kind in _follow(path)[0])


def is_typed_key(path: KeyPath) -> bool:
    """Whether it is a credential that the owner may type into the page."""
    return is_secret(path) and not any(_is_marked(field, "file_only") for field in _follow(path)[1])


def is_relative_to_config(path: KeyPath) -> bool:
    kinds, fields = _follow(path)
    return Path in kinds and not any(_is_marked(field, "as_typed") for field in fields)


def is_file_only(path: KeyPath) -> bool:
    """Whether the key can run code, reach files or hold a credential."""
    kinds, fields = _follow(path)
    return Path in kinds or is_secret(path) or any(_is_marked(field, "file_only") for field in fields)


def _is_marked(field: FieldInfo, mark: str) -> bool:
    # A mark inside `Annotated[...] | None` stays on the union's member.
    nested = [note for member in get_args(field.annotation) for note in getattr(member, "__metadata__", ())]
    extras = [getattr(candidate, "json_schema_extra", None) for candidate in (field, *nested)]
    return any(isinstance(extra, dict) and extra.get(mark) for extra in extras)


@functools.lru_cache(4096)
def _follow(path: KeyPath) -> tuple[list[Any], list[FieldInfo]]:
    """The types that the key may have, and every field passed on the way to it, under any `kind`."""
    kinds: list[Any] = [Settings]
    passed = []
    for key in path:
        fields = [kind.model_fields[key] for kind in kinds if is_model(kind) and key in kind.model_fields]
        entries = [get_args(kind)[1] for kind in kinds if get_origin(kind) is dict]
        kinds = [kind for hint in [*(field.annotation for field in fields), *entries] for kind in alternatives(hint)]
        passed += fields
    return kinds, passed
