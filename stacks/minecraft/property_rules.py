"""What a server accepts in server.properties. It stops at some other values, and silently ignores the rest."""

import difflib
import re
from collections.abc import Collection

import javaproperties

from stacks.minecraft.properties import PropertiesError, is_secret

_INT = 2**31 - 1
_WORDS = {
    "difficulty": ("peaceful", "easy", "normal", "hard"),
    "gamemode": ("survival", "creative", "adventure", "spectator"),
    "region-file-compression": ("deflate", "lz4", "none"),
}
_NUMBERED = ("difficulty", "gamemode")  # also by their place in the list, which is all that servers before 1.14 take
_RANGES = {
    "entity-broadcast-range-percentage": (10, 1000),
    "function-permission-level": (0, 4),
    "management-server-port": (0, 65535),
    "max-chained-neighbor-updates": (-_INT, _INT),
    "max-players": (0, _INT),
    "max-tick-time": (-1, 2**63 - 1),
    "max-world-size": (1, 29_999_984),
    "network-compression-threshold": (-1, _INT),
    "op-permission-level": (0, 4),
    "pause-when-empty-seconds": (-1, _INT),
    "player-idle-timeout": (0, _INT),
    "query.port": (1, 65535),
    "rate-limit": (0, _INT),
    "rcon.port": (1, 65535),
    "simulation-distance": (2, 32),
    "spawn-protection": (-1, _INT),
    "view-distance": (2, 32),
}
_SWITCHES = (
    *("accepts-transfers", "allow-flight", "allow-nether", "broadcast-console-to-ops", "broadcast-rcon-to-ops"),
    *("enable-code-of-conduct", "enable-command-block", "enable-jmx-monitoring", "enable-query", "enable-rcon"),
    *("enable-status", "enforce-secure-profile", "enforce-whitelist", "force-gamemode", "generate-structures"),
    *("hardcore", "hide-online-players", "log-ips", "management-server-enabled", "online-mode"),
    *("prevent-proxy-connections", "pvp", "require-resource-pack", "spawn-animals", "spawn-monsters", "spawn-npcs"),
    *("sync-chunk-writes", "use-native-transport", "white-list"),
)
_TEXTS = (
    *("generator-settings", "level-name", "level-seed", "level-type", "motd", "rcon.password", "resource-pack"),
    *("resource-pack-id", "resource-pack-prompt", "resource-pack-sha1", "server-ip", "server-port"),
)
KNOWN = (*_WORDS, *_RANGES, *_SWITCHES, *_TEXTS)
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), "true") | dict.fromkeys(("false", "no", "off", "0"), "false")
_ESCAPES = re.compile(r"(?:\\u[0-9A-Fa-f]{4}|\\[nrt\\:=#!])+")


def expected(key: str) -> str:
    """The values that a key takes, in words. Empty if it takes any text."""
    if key in _RANGES:
        least, most = _RANGES[key]
        return f"a whole number{f' from {least}' * (least > -_INT)}{f' to {most}' * (most < _INT)}"
    *others, last = _WORDS.get(key) or (("true", "false") if key in _SWITCHES else ("",))
    return last and f"{', '.join(others)} or {last}"


def corrected(key: str, value: str) -> str:
    """The value as the server spells it. Raises PropertiesError, with the choices."""
    word = value.strip().lower()
    if key in _WORDS:
        spelled = word if word in _WORDS[key] or (key in _NUMBERED and word in ("0", "1", "2", "3")) else None
    elif key in _RANGES:
        least, most = _RANGES[key]
        spelled = str(int(word)) if re.fullmatch(r"[-+]?[0-9]{1,19}", word) and least <= int(word) <= most else None
    else:
        spelled = _BOOLEANS.get(word) if key in _SWITCHES else value
    if spelled is None:
        raise PropertiesError(f"{key} takes {expected(key)}, and not “{value[:40]}”.")
    return spelled


def key_meant(typed: str, present: Collection[str]) -> str:
    """Corrects case and separators, and refuses a near miss, which the server would ignore. Others may be a mod's."""
    if (key := typed.strip()) in present:
        return key
    if re.search(r"[=:]", key):
        raise PropertiesError("Give the property's name alone, and its value in the other field.")
    known, letters = {_letters(name): name for name in (*present, *KNOWN)}, _letters(key)
    if letters not in known and (close := difflib.get_close_matches(letters, known, 1, 0.87)):
        raise PropertiesError(f"The server has no property {key}. Did you mean {known[close[0]]}?")
    return known.get(letters, key)


def from_typed(key: str, text: str) -> str:
    r"""Reads the file's own escapes, such as the \u00A7 and \n that makers of a motd give. Other backslashes stay."""
    return text if is_secret(key) else _ESCAPES.sub(lambda escapes: javaproperties.unescape(escapes[0]), text)


def as_typed(value: str) -> str:
    """One line that `from_typed` reads back as `value`."""
    return re.sub(r"[\\\n\r\t]", lambda character: javaproperties.escape(character[0]), value)


def _letters(key: str) -> str:
    return re.sub(r"[-_. ]", "", key.lower())
