"""What differs between two configurations."""

from collections.abc import Callable
from typing import NamedTuple

from panel.settings.configuration import Configuration
from panel.settings.documents import difference, leaves, value_at
from panel.settings.model import KeyPath
from panel.settings.words import as_words, label

_MOST_NAMED = 5


class Difference(NamedTuple):
    path: KeyPath
    before: str
    after: str


def differences(before: Configuration, after: Configuration, mask: Callable[[str], str] = str) -> list[Difference]:
    """Of what is written, so a default is "not set". Secrets are never shown."""
    old, new = before.written(mask), after.written(mask)
    found = []
    for path, becomes in leaves(difference(old, new)):  # a removed entry is one, and an added one each of its values
        was = value_at(old, path)
        is_removed = isinstance(was, dict) and becomes is None
        found.append(Difference(path, _shown(was), "removed" if is_removed else _shown(becomes)))
    for path in dict.fromkeys([*before.keys, *after.keys]):
        if before.keys.get(path) != after.keys.get(path):
            was, becomes = "stored" if path in before.keys else "not set", "new" if path in after.keys else "not set"
            found.append(Difference(path, was, becomes))
    return found


def summary(before: Configuration, after: Configuration) -> str:
    names = [label(one.path) for one in differences(before, after)]
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return (", ".join(names[:_MOST_NAMED]) or "the settings") + more


def _shown(value: object) -> str:
    is_entry = isinstance(value, dict) and value
    return "set up" if is_entry else {"true": "on", "false": "off"}.get(str(value)) or as_words(value)
