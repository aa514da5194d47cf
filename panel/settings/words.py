"""Settings in the operator's words."""

from typing import Any

from panel.settings.model import KeyPath

_ENTRIES = {"bots": "Bot", "relays": "Relay", "services": "Service", "phones": "Phone", "schedules": "Schedule"}
_INNER_ENTRIES = {"routes": "Route", "models": "Model", "budgets": "Budget of", "env": "Variable"}
_KEYS = {"minecraft": "Server", "url": "Address", "urls": "Addresses", "env": "Variables", "cwd": "Working folder"}
_WORDS = {"mb": "(MB)", "gb": "(GB)", **{word: word.upper() for word in ("api", "eula", "http", "tcp", "kv", "tps")}}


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


def as_words(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(as_words, value)) or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "not set" if value is None else "none" if value == {} else str(value)
