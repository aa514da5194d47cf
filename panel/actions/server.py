"""Manage the server's players and server.properties."""

from common.errors import Invalid
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from stacks.minecraft import players
from stacks.minecraft.live import SERVER
from stacks.relays.settings import address_bans


@action(Role.OPERATOR, destroys=True)
def manage_player(deck: Deck, caller: Caller, verb: str, name: str, reason: str = "") -> None:
    """Do op, deop, kick, ban, pardon, allow or disallow to a player."""
    deck.stacks.minecraft.manage_player(verb, name, reason)
    deck.supervisor.record(SERVER, f"Asked for: {players.command(verb, name)}", actor=caller.name)


@action(Role.OPERATOR)
def use_allowlist(deck: Deck, caller: Caller, on: bool) -> None:
    """Turn the allowlist on or off."""
    deck.stacks.minecraft.use_allowlist(on)
    deck.supervisor.record(SERVER, f"Turned the allowlist {'on' if on else 'off'}.", actor=caller.name)


@action(Role.OWNER)
def ban_address(deck: Deck, caller: Caller, address: str, *, banned: bool) -> None:
    """Ban an address or a range at the gates, or pardon it."""
    gates = address_bans(deck.settings.relays)
    if not gates:
        raise Invalid("Only a gate can ban an address, and this panel has none.")
    if not address:
        raise Invalid("Give an address, such as 203.0.113.7, or a range, such as 203.0.113.0/24.")
    changes = {
        f"relays.{name}.banned_addresses": [each for each in addresses if each != address] + [address] * banned
        for name, addresses in gates.items()
    }
    deck.adopt(lambda current: current.with_changes(changes), actor=caller.name)


@action(Role.OWNER, destroys=True)
def set_property(deck: Deck, caller: Caller, key: str, value: str | None) -> None:
    """Set a key of server.properties, or delete it with null."""
    deck.stacks.minecraft.edit_properties({key: value})
    text = f"{'Deleted' if value is None else 'Changed'} {key} in server.properties."
    deck.supervisor.record(SERVER, text, actor=caller.name, kind="settings")
