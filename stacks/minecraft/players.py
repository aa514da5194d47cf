"""Players' names, the commands about them, and the server's lists of them."""

import contextlib
import hashlib
import json
import re
import uuid
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from common.errors import Invalid
from common.files import write_atomically
from stacks.minecraft.log_rules import PLAYER_NAME
from stacks.versions import rank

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
# The keys of COMMANDS that put a name on each list, and take it off.
VERBS = {"operators": ("op", "deop"), "allowed": ("allow", "disallow"), "banned": ("ban", "pardon")}
MAX_REASON = 200
_ALLOWLIST_BY_DEFAULT = "26.3-snapshot-2"  # and every later version

Entry = dict[str, Any]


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


def adding(title: str, entry: Entry) -> str:
    """The command that puts this entry's name on a list."""
    return command(VERBS[title][0], name_of(entry), " ".join(str(entry.get("reason", "")).split())[:MAX_REASON])


def name_of(entry: Entry) -> str:
    return str(entry.get("name", ""))


def offline_uuid(name: str) -> str:
    return str(
        uuid.UUID(bytes=hashlib.md5(f"OfflinePlayer:{name}".encode(), usedforsecurity=False).digest(), version=3)
    )


def allowlist_is_on(stated: str | None, version: str | None) -> bool:
    """`stated` is the property white-list."""
    if stated is None:
        return (rank(version or "") or ()) >= (rank(_ALLOWLIST_BY_DEFAULT) or ())
    return stated.lower() == "true"


def listed(folder: Path) -> dict[str, list[str]]:
    """The names in each of the server's lists."""
    return {title: [name_of(entry) for entry in in_force(folder, title)] for title in LISTS}


def in_force(folder: Path, title: str) -> list[Entry]:
    """A server ignores a ban that has expired, and takes a damaged list for an empty one."""
    with contextlib.suppress(ValueError):
        return [entry for entry in read(folder, title) if not has_expired(entry)]
    return []


def has_expired(entry: Entry) -> bool:
    with contextlib.suppress(ValueError):
        return datetime.strptime(str(entry.get("expires")), "%Y-%m-%d %H:%M:%S %z") < datetime.now(UTC)
    return False


def allow_offline(folder: Path, names: Iterable[str]) -> bool:
    """False if all were listed. `whitelist add` would store a Mojang account's id, which no offline player has."""
    entries = read(folder, "allowed")
    known = [entry.get("uuid") for entry in entries]
    added = [{"uuid": offline_uuid(name), "name": name} for name in names if offline_uuid(name) not in known]
    if added:
        write(folder, "allowed", entries + added)
    return bool(added)


def strike(folder: Path, title: str, names: Collection[str]) -> list[str]:
    """Take names off one of the LISTS, in its file. Returns those that were on it."""
    entries, unwanted = read(folder, title), {name.casefold() for name in names}
    struck = [entry for entry in entries if name_of(entry).casefold() in unwanted]
    if struck:
        write(folder, title, [entry for entry in entries if entry not in struck])
    return list(map(name_of, struck))


def parse_list(data: bytes) -> list[Entry]:
    """The entries of one of the LISTS. Raises ValueError, which says what is wrong."""
    entries = json.loads(data if data.strip() else b"[]")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise Invalid('Expecting a list such as [{"uuid": "...", "name": "Alex"}]')
    return entries


def format_list(entries: list[Entry]) -> bytes:
    return json.dumps(entries, indent=2).encode() + b"\n"


def read(folder: Path, title: str) -> list[Entry]:
    """Raises ValueError if it is damaged, or caught while the server writes it."""
    try:
        return parse_list((folder / LISTS[title]).read_bytes())
    except FileNotFoundError:
        return []
    except ValueError:
        raise Invalid(f"{LISTS[title]} is damaged. Mend or delete it on the Files tab.") from None


def write(folder: Path, title: str, entries: list[Entry]) -> None:
    write_atomically(folder / LISTS[title], format_list(entries), 0o644)
