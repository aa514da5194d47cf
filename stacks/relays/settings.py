"""The `relays` section: one entry for each way into the server."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from stacks.kinds import KindSettings, entry_type, variable_keys
from stacks.relays.listeners import GateSettings
from stacks.relays.stack import KINDS

if TYPE_CHECKING:
    RelaySettings = KindSettings
else:
    RelaySettings = entry_type(KINDS)

VARIABLES = variable_keys("relays", KINDS)


def address_bans(relays: Mapping[str, KindSettings]) -> dict[str, list[str]]:
    """By the name of each gate."""
    return {name: list(relay.banned_addresses) for name, relay in relays.items() if isinstance(relay, GateSettings)}
