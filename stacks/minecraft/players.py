"""What the operator can do to a player."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from common.errors import Invalid
from common.files import write_atomically
from stacks.minecraft.console import PLAYER_NAME

COMMANDS = {
    "op": "op",
    "deop": "deop",
    "kick": "kick",
    "ban": "ban",
    "pardon": "pardon",
    "allow": "whitelist add",
    "disallow": "whitelist remove",
}
LISTS = {"operators": "ops.json", "allowed": "whitelist.json", "banned": "banned-players.json"}
MAX_REASON = 200


def checked_name(name: str) -> str:
    """Refuses selectors such as @a too, and whatever would add words or lines to a command."""
    if not re.fullmatch(PLAYER_NAME, name):
        raise Invalid(f"{name[:40]!r} is no player's name, which has up to 32 letters, digits or underscores.")
    return name


def command(action: str, name: str, reason: str = "") -> str:
    if action not in COMMANDS:
        raise Invalid(f"Choose one of {', '.join(COMMANDS)}.")
    if len(reason) > MAX_REASON or not reason.isprintable():
        raise Invalid(f"A reason is one line of up to {MAX_REASON} characters.")
    explained = action in ("kick", "ban")
    return f"{COMMANDS[action]} {checked_name(name)} {reason if explained else ''}".strip()


def offline_uuid(name: str) -> str:
    return str(
        uuid.UUID(bytes=hashlib.md5(f"OfflinePlayer:{name}".encode(), usedforsecurity=False).digest(), version=3)
    )


def listed(folder: Path) -> dict[str, list[str]]:
    """The names in each of the server's lists."""
    return {title: [str(entry.get("name")) for entry in _entries(folder / file) or []] for title, file in LISTS.items()}


def allow_offline(folder: Path, names: Iterable[str]) -> bool:
    """False if all were listed. `whitelist add` would store a Mojang account's id, which no offline player has."""
    file = folder / LISTS["allowed"]
    entries = _entries(file)
    if entries is None:
        raise Invalid(f"{file} is damaged. Mend or delete it.")
    known = [entry.get("uuid") for entry in entries]
    added = [{"uuid": offline_uuid(name), "name": name} for name in names if offline_uuid(name) not in known]
    if added:
        _write(file, entries + added)
    return bool(added)


def strike(folder: Path, title: str, name: str) -> None:
    """Take a name off one of the LISTS, in its file."""
    file = folder / LISTS[title]
    entries = _entries(file) or []
    kept = [entry for entry in entries if str(entry.get("name")).casefold() != name.casefold()]
    if kept != entries:
        _write(file, kept)


def parse_list(data: bytes) -> list[dict[str, Any]]:
    """The entries of one of the LISTS. Raises ValueError, which says what is wrong."""
    entries = json.loads(data if data.strip() else b"[]")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise Invalid('Expecting a list such as [{"uuid": "...", "name": "Alex"}]')
    return entries


def _write(file: Path, entries: list[dict[str, Any]]) -> None:
    write_atomically(file, json.dumps(entries, indent=2).encode() + b"\n", 0o644)


def _entries(file: Path) -> list[dict[str, Any]] | None:
    """None if it is damaged, or caught while the server writes it."""
    try:
        return parse_list(file.read_bytes())
    except FileNotFoundError:
        return []
    except ValueError:
        return None
