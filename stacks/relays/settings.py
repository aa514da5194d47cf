"""The `relays` section: one entry for each way into the server."""

from typing import TYPE_CHECKING

from stacks.kinds import KindSettings, entry_type, variable_keys
from stacks.relays.stack import KINDS

if TYPE_CHECKING:
    RelaySettings = KindSettings
else:
    RelaySettings = entry_type(KINDS)

VARIABLES = variable_keys("relays", KINDS)
