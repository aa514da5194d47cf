"""Settings in the operator's words."""

import os
import re
from typing import Any

from panel.settings import schema
from panel.settings.model import VARIABLES, KeyPath

_ENTRIES = {"bots": "Bot", "relays": "Relay", "services": "Service", "phones": "Phone", "schedules": "Schedule"}
_INNER_ENTRIES = {"routes": "Route", "models": "Model", "budgets": "Budget of", "env": "Variable"}
_KEYS = {"minecraft": "Server", "url": "Address", "urls": "Addresses", "env": "Variables", "cwd": "Working folder"}
_WORDS = {"mb": "(MB)", "gb": "(GB)", **{word: word.upper() for word in ("api", "eula", "http", "tcp", "kv", "tps")}}
_SETTING = re.compile(  # a variable, with its value if it is a flag, or a dotted key; not where one is suggested
    r"(?<!mean )(?<![\w./$-])([A-Z]+(?:_[A-Z]+)+|(?:minecraft|backups|brain|alerts)(?:\.[a-z_]+)+)\b(?!:)(?:=(\w+))?"
)


def title(key: str) -> str:
    text = _KEYS.get(key) or " ".join(_WORDS.get(word, word) for word in key.split("_"))
    return text[:1].upper() + text[1:]


def label(path: KeyPath) -> str:
    """Such as "Bot scout › Goal"."""  # noqa: RUF002
    parts: list[str] = []
    keys = list(path)
    while keys:
        key = keys.pop(0)
        noun = (_INNER_ENTRIES if parts else _ENTRIES).get(key)
        parts.append(f"{noun} {keys.pop(0)}" if noun and keys else title(key))
    return " \u203a ".join(parts)


def for_the_page(text: str) -> str:
    """Names each setting by its place on the page, unless only the file can set it or a variable does."""

    def place(found: re.Match[str]) -> str:
        key = VARIABLES.get(found[1], found[1])
        path = tuple(part.lstrip("*").partition("|")[0] for part in key.split("."))
        has_field = path[-1] in schema.keys_at(path[:-1]) and (
            schema.is_typed_key(path) or not schema.is_file_only(path)
        )
        if not has_field or any(VARIABLES.get(name) == key for name in os.environ):
            return found[0]
        value = f": {({'1': 'on', '0': 'off'}).get(found[2], found[2])}" if found[2] else ""
        where = f"{_ENTRIES[path[0]]} \u203a {label(path[2:])}" if "*" in key else label(path)
        return f"“{where}{value}” (Settings tab)"

    return _SETTING.sub(place, text)


def as_words(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(as_words, value)) or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "not set" if value is None else "none" if value == {} else str(value)
