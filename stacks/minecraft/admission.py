"""Keep who may join and command right when bots come and go, when the flavour changes, and when a list is edited."""

import contextlib
from collections.abc import Collection, Sequence

from stacks.minecraft import players, properties
from stacks.minecraft.folder import MANAGED, ServerFolder
from stacks.minecraft.health import round_trip
from stacks.minecraft.players import LISTS, VERBS, Entry, name_of
from stacks.minecraft.watcher import ServerWatcher
from supervisor.spec import ConsoleError

MAX_COMMANDS = 200  # for one edit of a running server's list
_ANSWER_SECONDS = 30


def admit_bots(folder: ServerFolder, names: Sequence[str], running: ServerWatcher | None) -> None:
    """For an offline server. The gate no longer keeps guests from a removed bot's name, so that loses its rights.

    Bots are listed even if the allowlist is off, since a command can turn it on. Raises ValueError or OSError.
    """
    removed = set(folder.recalled("bots")) - set(names)
    operators = players.strike(folder.path, "operators", removed)
    struck = players.strike(folder.path, "allowed", removed)
    added = players.allow_offline(folder.path, names)
    folder.remember(bots=list(names), former_bots=sorted({*folder.recalled("former_bots"), *removed} - set(names)))
    if running:
        running.send(*(f"deop {name}" for name in operators), *["whitelist reload"] * bool(added or struck))


def carry_over(old: ServerFolder, new: ServerFolder, *, online: bool) -> None:
    """Give a server that has never run the properties and lists of another, where it has none of its own."""
    before, own = old.properties(), new.properties()
    left = {*MANAGED, *own, "level-name", "level-seed"}
    properties.update(new.properties_file, {key: value for key, value in before.items() if key not in left})
    commands = []
    for title in (title for title, file in LISTS.items() if not (new.path / file).exists()):
        entries = [each for each in players.in_force(old.path, title) if name_of(each) not in old.recalled("bots")]
        if online and before.get("online-mode") == "false":  # only the server can look up their accounts
            for entry in entries:
                with contextlib.suppress(ValueError):  # no account has such a name
                    commands.append(players.adding(title, entry))
        elif entries:
            players.write(new.path, title, entries if online else list(map(_offline, entries)))
    new.remember(first_commands=commands)


def identified(entries: list[Entry], before: list[Entry], *, online: bool) -> list[Entry]:
    """A server goes by the uuid, so a name that was typed with none, or over another, would have no effect."""
    owners = {str(entry.get("uuid")): name_of(entry).casefold() for entry in before}

    def with_uuid(entry: Entry) -> Entry:
        if entry in before:
            return entry
        name = players.checked_name(str(entry.get("name") or ""))
        if str(entry.get("level", 4)).removesuffix(".0") not in ("0", "1", "2", "3", "4"):
            raise ValueError(f"The level of {name} must be a number from 0 to 4")
        if entry.get("uuid") and owners.get(str(entry["uuid"])) in (None, name.casefold()):
            return entry
        if online:
            raise ValueError(f"{name} needs the uuid of that account. The Console tab can look it up")
        return _offline(entry)

    return list(map(with_uuid, entries))


def enforce(running: ServerWatcher, title: str, entries: list[Entry]) -> None:
    """Make these the operators or bans of a server, which reads neither file again. Raises ValueError."""
    path = running.folder.path
    old = _by_name(players.in_force(path, title))
    new = _by_name([entry for entry in entries if not players.has_expired(entry)])
    plain = {"level": running.started_with.get("op-permission-level", "4"), "bypassesPlayerLimit": "False"}
    plain |= {"expires": "forever"}

    def terms(entry: Entry, keys: Collection[str] = (*plain, "reason")) -> dict[str, str]:
        return {key: str(entry.get(key, plain.get(key))) for key in keys}

    kept = {name for name in old.keys() & new.keys() if terms(old[name]) == terms(new[name])}
    added = [entry for name, entry in new.items() if name not in kept]
    lines = [players.command(VERBS[title][1], name_of(entry)) for name, entry in old.items() if name not in kept]
    lines += [players.adding(title, entry) for entry in added]
    if len(lines) > MAX_COMMANDS or any(terms(entry, plain) != plain for entry in added):
        raise ValueError(
            f"A running server can add or remove up to {MAX_COMMANDS} names, with no level, limit or end of their own. "
            "Stop the server to make this change"
        )
    running.send(*lines)
    try:  # answers come in order
        round_trip(running, _ANSWER_SECONDS)
    except ConsoleError:
        raise ValueError("The server did not answer. See its lists on the Console tab") from None
    if refused := _by_name(players.in_force(path, title)).keys() ^ new.keys():
        raise ValueError(f"The server took all but {', '.join(sorted(refused))}. The Console tab has its answer")


def _by_name(entries: list[Entry]) -> dict[str, Entry]:
    return {name_of(entry).casefold(): entry for entry in entries}


def _offline(entry: Entry) -> Entry:
    return entry | {"uuid": players.offline_uuid(name_of(entry))}
