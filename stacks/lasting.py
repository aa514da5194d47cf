"""The one table of what outlives a wiped disk. Every path in the data folder has a row here."""

import json
from pathlib import Path, PurePath

import yaml

from stacks.minecraft import properties
from stacks.minecraft.players import LISTS
from storage.table import Lasting as Lasting
from storage.table import Row, Table
from supervisor.disk import STORED_SUFFIX
from supervisor.logs import last_lines

WORLD, STATE, SCRATCH = Lasting.WORLD, Lasting.STATE, Lasting.SCRATCH

# A bucket bills each write, so what changes all the time is stored at once at first, and then at these paces.
RECORDS_SECONDS = 7.5
LOGS_SECONDS = 30.0

GUEST_BOTS = "guest-bots"

# What a server or a map plugin makes again by itself, or that is no part of the server.
_MADE_AGAIN = (
    *("logs", "crash-reports", "debug", "cache", "versions", "backups", ".fabric", ".console_history", "lost+found"),
    *("bundler", ".mixin.out", "plugins/.paper-remapped", "plugins/spark/tmp", "config/spark/tmp", "bluemap/web/maps"),
    *(f"{folder}/web/tiles" for folder in ("dynmap", "squaremap", "config/pl3xmap")),
    *(f"plugins/{folder}/web/tiles" for folder in ("dynmap", "squaremap", "Pl3xMap")),
)


def _valid_json(path: Path) -> bytes:
    """A server rewrites its lists in place, so we may have caught one halfway."""
    try:
        json.loads(data := path.read_bytes())
    except (ValueError, RecursionError):
        raise ValueError("It is not valid JSON") from None
    return data


def _valid_overlay(path: Path) -> bytes:
    try:
        dict(yaml.safe_load(data := path.read_bytes())["changes"])
    except (yaml.YAMLError, LookupError, TypeError, ValueError, RecursionError):
        raise ValueError("It is damaged") from None
    return data


def without_passwords(data: bytes, *also: str) -> bytes:
    """Comments go too, since old passwords linger in them, and so do the switches that would open a port with none."""
    values = properties.parse(data)
    dropped = {*filter(properties.is_secret, values), "enable-rcon", "management-server-enabled", *also}
    return properties.edit(b"", {key: value for key, value in values.items() if key not in dropped})


TABLE = Table(
    # The server
    Row("servers/*/server.properties", STATE, lambda path: without_passwords(path.read_bytes())),
    *(Row(f"servers/*/{name}", STATE, _valid_json) for name in (*LISTS.values(), "craftdeck.json")),
    Row("servers/*/eula.txt", STATE),
    Row("servers/*/.craftdeck-new-world", STATE),
    *(Row(f"servers/*/{name}", SCRATCH) for name in (*_MADE_AGAIN, ".env", "craftdeck.yaml")),
    Row("servers", WORLD),
    Row("plugins/*.json", STATE, _valid_json, names_files=True),
    Row("state/abandoned-*.json", STATE, _valid_json),
    Row("state/world-*.json", SCRATCH),
    Row("backups", SCRATCH),
    # Programs. Large files come back in the order of their rows, and a start waits for these.
    Row("blobs/downloads", SCRATCH),
    Row("blobs", STATE),
    Row("programs.json", STATE, _valid_json, names_files=True),
    Row("programs", SCRATCH),
    # Bots and the brain
    Row("bots/_schematics", STATE),
    Row("bots", WORLD),
    # A panel that runs no server takes no checkpoints, so there `bots` also goes by this name.
    Row(f"{GUEST_BOTS}/_schematics", SCRATCH),
    Row(f"{GUEST_BOTS}/*/*.json", STATE, _valid_json, pace=LOGS_SECONDS),
    Row("work/brain/prompts", STATE, pace=LOGS_SECONDS),
    Row("state/daily-tokens.json", STATE, _valid_json, pace=RECORDS_SECONDS),
    Row("state/brain-port.json", SCRATCH),
    # The panel
    Row("overlay.yaml", STATE, _valid_overlay),
    Row("overlay.rejected.yaml", STATE),
    *(
        Row(f"state/{name}.json", STATE, _valid_json)
        for name in ("wishes", "accounts", "logins", "keys", "first-steps", "check", "backups")
    ),
    Row("state/visits.json", STATE, _valid_json, pace=LOGS_SECONDS),
    Row("state/keys.key", SCRATCH),  # only its wrapped copies, in keys.json, may leave this disk
    Row("state/*.lock", SCRATCH),
    Row("uploads", SCRATCH),
    Row("work", SCRATCH),
    # What has happened
    Row("history", STATE, pace=RECORDS_SECONDS),
    Row("state/history.sqlite*", SCRATCH),  # it is filled again from `history`
    Row("logs/events.jsonl", STATE, last_lines, RECORDS_SECONDS, back_as=STORED_SUFFIX),
    Row("logs/*.log", STATE, last_lines, LOGS_SECONDS, back_as=STORED_SUFFIX),
    Row("logs", SCRATCH),
    # The keeping of state itself
    *(Row(f"state/{name}", SCRATCH) for name in ("choices.json", "incoming", "replaced")),
)


def of(path: str | PurePath) -> Lasting | None:
    """`path` is relative to the data folder."""
    row = TABLE.row_of(str(path))
    return row.lasting if row else None


def in_server(folder: Path, path: str | PurePath) -> Lasting:
    """`path` is relative to a server's `folder`, which need not lie in the data folder."""
    # A jar that unpacks itself into `versions` unpacks its libraries too. Those of an installer would not come back.
    if (parts := PurePath(path).parts)[:1] == ("libraries",) and (folder / "versions").is_dir():
        return SCRATCH
    return of("/".join(("servers", "any", *parts))) or WORLD
