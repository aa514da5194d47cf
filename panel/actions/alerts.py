"""Set up where alerts go."""

from pydantic import SecretStr

from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from supervisor.core import SELF


@action(Role.OWNER)
def send_to(deck: Deck, caller: Caller, addresses: str) -> None:
    """Send alerts to these addresses, starting with a test. They are stored as a key, since each holds a token."""
    deck.change("alerts.urls", SecretStr(addresses), actor=caller.name)
    deck.supervisor.record(
        SELF, "This is a test. Alerts from this panel will arrive here.", alert=True, actor=caller.name
    )
