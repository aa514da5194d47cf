"""Manage the server's players and server.properties."""

from dataclasses import dataclass

from common.errors import Invalid
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from stacks.minecraft.live import SERVER
from stacks.minecraft.players import command, listed
from stacks.minecraft.properties import is_secret
from stacks.relays.listeners import GateSettings


@dataclass(frozen=True)
class Players:
    online: list[str]
    count: int  # a server elsewhere does not name them all
    managed: bool  # whether this panel runs the server, and so knows its lists
    lists: dict[str, list[str]]
    allowlist_on: bool
    turned_away: list[str]
    addresses: list[str]  # banned at the gates


@action(Role.OPERATOR, reads=True)
def players(deck: Deck, caller: Caller) -> Players:
    """Who is online, and who is an operator, allowed or banned."""
    stack = deck.stacks.minecraft
    online, external, watcher = stack.players(), stack.in_force.external, stack.live.watcher
    lists = listed(stack.folder.path)
    return Players(
        online,
        external.online if external else len(online),
        stack.backups.available,
        lists,
        stack.allowlist_is_on(),
        [name for name in watcher.turned_away if name not in lists["allowed"]] if watcher else [],
        sorted({address for banned in _address_bans(deck).values() for address in banned}),
    )


@action(Role.OPERATOR, destroys=True)
def manage_player(deck: Deck, caller: Caller, verb: str, name: str, reason: str = "") -> None:
    """Do op, deop, kick, ban, pardon, allow or disallow to a player."""
    deck.stacks.minecraft.manage_player(verb, name, reason)
    deck.supervisor.record(SERVER, f"Asked for: {command(verb, name)}", actor=caller.name)


@action(Role.OPERATOR)
def use_allowlist(deck: Deck, caller: Caller, on: bool) -> None:
    """Turn the allowlist on or off."""
    deck.stacks.minecraft.edit_properties({"white-list": str(on).lower()})
    deck.supervisor.record(SERVER, f"Turned the allowlist {'on' if on else 'off'}.", actor=caller.name)


@action(Role.OWNER)
def ban_address(deck: Deck, caller: Caller, address: str, *, banned: bool) -> None:
    """Ban an address or a range at the gates, or pardon it."""
    gates = _address_bans(deck)
    if not gates:
        raise Invalid("Only a gate can ban an address, and this panel has none.")
    if not address:
        raise Invalid("Give an address, such as 203.0.113.7, or a range, such as 203.0.113.0/24.")
    changes = {
        f"relays.{name}.banned_addresses": [each for each in addresses if each != address] + [address] * banned
        for name, addresses in gates.items()
    }
    deck.adopt(lambda current: current.with_changes(changes), actor=caller.name)


@action(Role.OWNER, reads=True)
def properties(deck: Deck, caller: Caller) -> dict[str, str | None]:
    """The keys of server.properties. A password that is set is null."""
    found = sorted(deck.stacks.minecraft.folder.properties().items())
    return {key: None if value and is_secret(key) else value for key, value in found}


@action(Role.OWNER, destroys=True)
def set_property(deck: Deck, caller: Caller, key: str, value: str | None) -> None:
    """Set a key of server.properties, or delete it with null."""
    deck.stacks.minecraft.edit_properties({key: value})
    text = f"{'Deleted' if value is None else 'Changed'} {key} in server.properties."
    deck.supervisor.record(SERVER, text, actor=caller.name, kind="settings")


def _address_bans(deck: Deck) -> dict[str, list[str]]:
    """By the name of each gate."""
    return {name: one.banned_addresses for name, one in deck.settings.relays.items() if isinstance(one, GateSettings)}
